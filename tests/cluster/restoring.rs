//! Restoring a topic, and keeping the audit trail, while nodes come and go.

use klamm_metadata::{AUDIT_TOPIC, AuditLine};
use klamm_wire::messages::klamm_admin::{AwaitAuditTrailRequest, RestoreTopicRequest};

use crate::harness::*;

#[test]
fn a_leader_that_was_wiped_while_its_topic_was_deleted_does_not_lead_it_empty() {
    let mut cluster = Cluster::start(3, &[]);
    let topic = cluster.create("orders", 1, 3, &[]);
    cluster.await_in_sync(&topic);
    cluster.produce(&topic, 0, &["a", "b"]);
    let leader = cluster.leader(&topic, 0);
    cluster.any().connect().delete_topic(&topic);

    cluster[leader].kill();
    cluster[leader].wipe();
    cluster[leader].start();
    let request = RestoreTopicRequest { topic_id: topic.id, name: "back".into() };
    retry("the restoration", || cluster.any().ask(&request).error_code.into_result());

    let topic = Topic { name: "back".into(), id: topic.id };
    cluster.await_in_sync(&topic);
    assert_eq!(cluster.produce(&topic, 0, &["c"]), 2);
    assert_eq!(cluster.values(&topic, 0), ["a", "b", "c"]);
}

#[test]
fn the_audit_trail_has_each_change_once_although_its_leader_is_killed() {
    let mut cluster = Cluster::start(3, &[]);
    let await_relay = |cluster: &Cluster| {
        let request = AwaitAuditTrailRequest { timeout_ms: 1000 };
        wait_until("the relay", || cluster.any().ask(&request).waiting == 0);
    };
    let mut names = vec![cluster.create("first", 1, 1, &[]).name];
    await_relay(&cluster);
    let id = cluster.any().connect().metadata(AUDIT_TOPIC).topic_id;
    let audit = Topic { name: AUDIT_TOPIC.into(), id };

    for round in 0..2 {
        cluster.await_isr(&audit, 0, &[1, 2, 3]);
        let leader = cluster.leader(&audit, 0);
        names.push(cluster.create(&format!("before-{round}"), 1, 1, &[]).name);
        cluster[leader].kill();
        names.push(cluster.create(&format!("after-{round}"), 1, 2, &[]).name);
        cluster[leader].start();
    }
    await_relay(&cluster);
    let lines = cluster.values(&audit, 0).into_iter();
    let told = lines.map(|line| serde_json::from_str::<AuditLine>(&line).unwrap().resource);
    assert_eq!(
        Vec::from_iter(told),
        Vec::from_iter(names.iter().map(|name| format!("Topic:{name}")))
    );
}
