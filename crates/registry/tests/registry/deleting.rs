//! Soft and permanent deletion.

use klamm_schemas::SchemaName;

use crate::rig::*;

#[tokio::test]
async fn a_version_is_deleted_in_two_steps_and_can_be_read_by_its_id_between_them() {
    let node = Node::new();
    node.register("s", record("R", "")).await.unwrap();
    node.register("s", record("R", "x:int?")).await.unwrap();
    for (line, reply) in [
        ("DELETE /subjects/s/versions/2?permanent=true", Err(40407)),
        ("DELETE /subjects/s/versions/latest", Ok(json!(2))),
        ("DELETE /subjects/s/versions/2", Err(40406)),
        ("GET /subjects/s/versions", Ok(json!([1]))),
        ("GET /subjects/s/versions?deleted=true", Ok(json!([1, 2]))),
        ("GET /subjects/s/versions?deletedOnly=true", Ok(json!([2]))),
        ("GET /subjects/s/versions/2", Err(40402)),
        ("GET /schemas/ids/2/versions", Ok(json!([]))),
        ("GET /schemas/ids/2/subjects?deleted=true", Ok(json!(["s"]))),
    ] {
        assert_eq!(node.ask(line).await, reply, "{line}");
    }
    assert_eq!(node.ask("GET /schemas/ids/2").await.unwrap()["deleted"], true);
    let view = node.registry.view();
    assert_eq!([1, 2].map(|id| view.live("s", SchemaName::Id(id)).is_some()), [true, false]);

    assert_eq!(node.ask("DELETE /subjects/s/versions/2?permanent=true").await, Ok(json!(2)));
    assert_eq!(node.ask("GET /schemas/ids/2").await, Err(40403));
    assert_eq!(node.register("s", record("R", "y:int?")).await, Ok((3, 2)));
}

#[tokio::test]
async fn a_subject_goes_with_its_config_and_its_schemas_come_back_with_their_ids() {
    let node = Node::new();
    node.register("s", record("R", "")).await.unwrap();
    node.set_level("s", "FULL").await;
    for (line, reply) in [
        ("DELETE /subjects/t", Err(40401)),
        ("DELETE /subjects/s?permanent=true", Err(40405)),
        ("DELETE /subjects/s", Ok(json!([1]))),
        ("DELETE /subjects/s", Err(40404)),
        ("GET /subjects", Ok(json!([]))),
        ("GET /subjects?deleted_only=True", Ok(json!(["s"]))),
        ("GET /subjects/s/versions/latest", Err(40401)),
        ("GET /config/s", Err(40408)),
    ] {
        assert_eq!(node.ask(line).await, reply, "{line}");
    }
    assert_eq!(node.register("s", record("R", "")).await, Ok((1, 2)));
    assert_eq!(node.ask("DELETE /subjects/s").await, Ok(json!([2])));
    assert_eq!(node.ask("DELETE /subjects/s?permanent=true").await, Ok(json!([2])));
    assert_eq!(node.ask("GET /subjects?deleted=true").await, Ok(json!([])));
}

#[tokio::test]
async fn what_is_referred_to_outlasts_what_refers_to_it() {
    let node = Node::new();
    node.register("part", record("Part", "")).await.unwrap();
    node.register("whole", using_part("part", 1)).await.unwrap();
    assert_eq!(node.ask("DELETE /subjects/part").await, Err(42206));
    assert_eq!(node.ask("DELETE /subjects/part/versions/1").await, Err(42206));
    node.ask("DELETE /subjects/whole").await.unwrap();
    node.ask("DELETE /subjects/part").await.unwrap();
    assert_eq!(node.register("another", using_part("part", 1)).await, Err(42201));
    assert_eq!(node.ask("DELETE /subjects/part?permanent=true").await, Err(42206));
    node.ask("DELETE /subjects/whole?permanent=true").await.unwrap();
    node.ask("DELETE /subjects/part?permanent=true").await.unwrap();
}

#[tokio::test]
async fn after_a_lost_reply_a_registration_is_found_and_a_deletion_is_not_repeated() {
    let node = Node::new();
    node.register("s", record("R", "")).await.unwrap();
    node.topic.0.lock().loses_a_reply = true;
    assert_eq!(node.register("s", record("R", "x:int?")).await, Ok((2, 2)));
    node.topic.0.lock().loses_a_reply = true;
    assert_eq!(node.ask("DELETE /subjects/s/versions/latest").await, Err(50002));
    assert_eq!(node.ask("GET /subjects/s/versions").await, Ok(json!([1])));
}
