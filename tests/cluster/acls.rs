//! Nodes that are anonymous, under an authorizer, and with a listener of their own.

use klamm_wire::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;

use crate::harness::*;
use crate::moving::{NO_COPYING, plan_brokers, reassign};

const OPEN: [&str; 2] = [
    "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found=true",
];

/// What a command complains of, if it fails.
fn failure(cluster: &Cluster, arguments: &str) -> Option<String> {
    let output = cluster.klamm(arguments).output().unwrap();
    (!output.status.success()).then(|| String::from_utf8(output.stderr).unwrap())
}

#[test]
fn anonymous_nodes_replicate_what_is_protected_and_cannot_be_locked_out() {
    let cluster = Cluster::start(3, &OPEN);
    let topic = cluster.create("t", 1, 3, &[("min.insync.replicas", "3")]);
    assert_eq!(failure(&cluster, "acl add ANONYMOUS --allow write --topic t"), None);
    cluster.produce(&topic, 0, &["a"]);
    for node in cluster.brokers() {
        assert_eq!(
            node.connect().fetch(&topic, 0).error_code,
            ErrorCode::TOPIC_AUTHORIZATION_FAILED
        );
    }

    // The first ACL on the cluster closes it to everyone that it does not name.
    let refusal = failure(&cluster, "acl add ops --allow describe --cluster").unwrap();
    assert!(refusal.contains("take ClusterAction from User:ANONYMOUS at 127.0.0.1"), "{refusal}");
    assert_eq!(failure(&cluster, "acl add ANONYMOUS --allow cluster-action,alter --cluster"), None);
    for change in ["remove ANONYMOUS --allow cluster-action --yes", "add * --deny all --cluster"] {
        assert!(
            failure(&cluster, &format!("acl {change}")).unwrap().contains("take ClusterAction")
        );
    }
    assert_eq!(cluster.produce(&topic, 0, &["b"]), 1);
}

#[test]
fn a_protected_topics_move_is_hidden_on_every_broker_and_after_a_restart() {
    let mut cluster = plan_brokers(2, &[OPEN[0], OPEN[1], NO_COPYING]);
    cluster.start_all();
    for name in ["open", "secret"] {
        let topic = cluster.create_on(name, &[&[2]], &[]);
        cluster.produce(&topic, 0, &["a"]);
        assert_eq!(reassign(cluster.any(), &topic, Some(&[3])), ErrorCode::NONE);
    }
    let assert_moving = |cluster: &Cluster, expected: &[&str]| {
        for node in cluster.brokers() {
            let topics = node.ask(&ListPartitionReassignmentsRequest::default()).topics;
            let mut names = Vec::from_iter(topics.iter().map(|topic| &*topic.name));
            names.sort();
            assert_eq!(names, expected);
        }
    };
    assert_moving(&cluster, &["open", "secret"]);
    assert_eq!(failure(&cluster, "acl add bob --allow read --topic secret"), None);
    assert_moving(&cluster, &["open"]);
    cluster[3].stop();
    cluster[3].start();
    assert_moving(&cluster, &["open"]);
}

#[test]
fn nodes_that_may_not_act_as_nodes_say_so() {
    let mut cluster = Cluster::plan(&[Role::Combined; 3], &OPEN[..1]);
    (1..=3).for_each(|id| cluster[id].spawn());
    let remedy = "which User:ANONYMOUS is not allowed: if that is how the nodes log in, add it to super.users";
    wait_until("a complaint", || cluster[1].log().contains(remedy));
    assert!(!cluster[1].is_serving());
}

#[test]
fn replication_goes_on_while_the_brokers_differ_in_their_inter_broker_listener() {
    let mut cluster = Cluster::plan(
        &[Role::Combined; 3],
        &["listener.security.protocol.map=PLAINTEXT:PLAINTEXT,NEW:PLAINTEXT"],
    );
    for id in 1..=3 {
        let (clients, controller) =
            (cluster[id].address(), cluster[id].controller_port.to_string());
        cluster[id].set(&format!(
            "listeners=PLAINTEXT://{clients},NEW://127.0.0.1:0,CONTROLLER://{controller}"
        ));
    }
    cluster[3].set("inter.broker.listener.name=NEW");
    cluster.start_all();
    let topic = cluster.create("t", 3, 3, &[("min.insync.replicas", "3")]);
    for index in 0..3 {
        assert_eq!(cluster.produce(&topic, index, &["a"]), 0);
    }
}
