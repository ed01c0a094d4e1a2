//! Rules and teams, as clients that know nothing of them meet them.

use klamm_metadata::{NamePattern, Rule, Team};
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::klamm_governance::*;
use klamm_wire::messages::metadata::MetadataRequest;
use klamm_wire::messages::offset_fetch::OffsetFetchRequest;

use crate::support::*;

const NONE: ErrorCode = ErrorCode::NONE;
const REFUSED: ErrorCode = ErrorCode::POLICY_VIOLATION;

fn govern(client: &mut Client, request: AlterGovernanceRequest) {
    let response = client.ask(&request);
    assert_eq!(response.error_code, NONE, "{:?}", response.error_message);
}

fn require_dotted_names(client: &mut Client) {
    let rule = Rule { name: "naming".into(), names: Some(NamePattern::Dotted), ..default() };
    govern(client, AlterGovernanceRequest { rules: vec![(&rule).into()], ..default() });
}

fn set_team(client: &mut Client, name: &str, team: Team) {
    let team = Team { name: name.into(), prefixes: [format!("{name}.")].into(), ..team };
    govern(client, AlterGovernanceRequest { teams: vec![(&team).into()], ..default() });
}

fn try_create(client: &mut Client, name: &str) -> ErrorCode {
    only(client.ask(&create_request(name, 1, &[])).topics).error_code
}

#[test]
fn with_a_rule_topics_are_created_on_first_use_only_if_that_is_set() {
    let is_created = |client: &mut Client, name| {
        client.ask(&metadata_request(name, true));
        client.metadata(name).error_code == NONE
    };
    let mut node = Node::start(&["node.id=1"]);
    let mut client = node.connect();
    assert!(is_created(&mut client, "Before"));
    require_dotted_names(&mut client);
    assert!(!is_created(&mut client, "fine"));
    let setting = client.setting((BROKER_RESOURCE, "1"), "auto.create.topics.enable");
    assert_eq!(setting.value.as_deref(), Some("false"));

    node.settings.push("auto.create.topics.enable=true".into());
    let mut client = node.crash_and_resume();
    assert!(is_created(&mut client, "fine") && !is_created(&mut client, "After"));
}

#[test]
fn a_refusal_is_in_the_audit_trail() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    require_dotted_names(&mut client);
    assert_eq!(try_create(&mut client, "Shouting"), REFUSED);
    wait_until("the event", || {
        let trail = client.metadata(klamm_metadata::AUDIT_TOPIC);
        let topic = Topic { name: klamm_metadata::AUDIT_TOPIC.into(), id: trail.topic_id };
        let tells = |event: &String| {
            event.contains("Topic:Shouting") && event.contains("break rule naming")
        };
        trail.error_code == NONE && values_of(&client.fetch(&topic, 0)).iter().any(tells)
    });
}

#[test]
fn violations_come_in_pages() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    (0..21).for_each(|number| assert_eq!(try_create(&mut client, &format!("T{number:02}")), NONE));
    let rule = |number: i32| Rule {
        name: number.to_string(),
        names: Some(NamePattern::Dotted),
        ..default()
    };
    let rules = (0..100).map(|number| (&rule(number)).into()).collect();
    govern(&mut client, AlterGovernanceRequest { rules, ..default() });

    let first = client.ask(&ListViolationsRequest::default());
    assert_eq!((first.violations.len(), first.next_topic.as_deref()), (2000, Some("T20")));
    let last = client.ask(&ListViolationsRequest { first_topic: "T20".into() });
    assert_eq!((last.violations.len(), last.next_topic), (100, None));
}

#[test]
fn past_its_bytes_only_that_team_is_refused_until_space_is_freed() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    for name in ["a", "b"] {
        set_team(&mut client, name, Team { bytes_max: Some(10_000), ..default() });
    }
    let [bulk, other, neighbour] =
        ["a.bulk", "a.other", "b.x"].map(|it| client.create_topic(it, 1, &[]));
    let large = client.producer().batch(0, &[&"x".repeat(10_000)]);
    assert_eq!(client.append(&bulk, &large), 0);
    let refusal = wait_for("a refusal", || {
        Some(client.produce(&other, &batch(&["x"]))).filter(|response| response.error_code != NONE)
    });
    assert_eq!(refusal.error_code, REFUSED);
    assert!(refusal.error_message.unwrap().contains("team a has spent its budget of 10000 bytes"));
    assert_eq!(
        client.try_append(&bulk, &large),
        Ok(0),
        "a resend is in the log, and must be told so"
    );
    assert_eq!(client.try_append(&neighbour, &batch(&["x"])), Ok(0));
    assert_eq!(client.values(&bulk).len(), 1);

    client.delete_topic(&other);
    assert_eq!(client.delete_records(&bulk, 1), Ok(1));
    wait_until("the refusal to lift", || client.try_append(&bulk, &batch(&["x"])).is_ok());
}

#[test]
fn a_teams_names_are_for_its_members_and_others_read_only_what_is_public() {
    let node = Node::start(&[
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found=true",
    ]);
    let mut client = node.connect();
    set_team(&mut client, "a", Team { members: ["User:ANONYMOUS".into()].into(), ..default() });
    let private = client.create_topic("a.private", 1, &[]);
    let marked = client.create_topic("a.marked", 1, &[("klamm.public", "true")]);
    let named = client.create_topic("public.a.named", 1, &[]);
    for topic in [&private, &marked, &named] {
        client.append(topic, &batch(&["x"]));
    }

    set_team(&mut client, "a", Team::default());
    let denied = ErrorCode::TOPIC_AUTHORIZATION_FAILED;
    for topic in [&marked, &named] {
        assert_eq!(client.values(topic), ["x"]);
        assert_eq!(client.try_append(topic, &batch(&["y"])), Err(denied));
        assert_eq!(
            client.edit((TOPIC_RESOURCE, &topic.name), Edit::Set, "retention.ms", "1"),
            denied
        );
    }
    assert_eq!(client.fetch(&private, 0).error_code, denied);
    assert_eq!(
        [try_create(&mut client, "public.a.new"), try_create(&mut client, "b.new")],
        [denied, NONE]
    );
    let listed = client.ask(&MetadataRequest { topics: None, ..default() }).topics;
    let listed =
        listed.into_iter().filter(|topic| !topic.is_internal).filter_map(|topic| topic.name);
    assert_eq!(Vec::from_iter(listed), ["a.marked", "b.new", "public.a.named"]);

    let offsets = client.ask_at(7, &OffsetFetchRequest { group_id: "a.app".into(), ..default() });
    assert_eq!(offsets.error_code, ErrorCode::GROUP_AUTHORIZATION_FAILED);
    let transactional_id = Some("a.app".into());
    let producer = client.ask(&InitProducerIdRequest { transactional_id, ..default() });
    assert_eq!(producer.error_code, ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED);
}
