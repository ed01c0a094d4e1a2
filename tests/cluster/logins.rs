//! Nodes that log in to each other.

use std::time::Duration;

use klamm_wire::messages::describe_quorum::DescribeQuorumRequest;
use klamm_wire::messages::klamm_peer::{DecideRequest, PulseRequest, QuorumMessageRequest};

use crate::harness::Role::{Broker, Combined};
use crate::harness::*;

const SCRAM: &str = "SCRAM-SHA-256";
pub(crate) const SCRAM_MODULE: &str =
    "org.apache.kafka.common.security.scram.ScramLoginModule required";
const SECURED: [&str; 3] = [
    "listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
    "klamm.bootstrap.user=admin",
    "klamm.bootstrap.password=admin-secret",
];

fn admin(node: &Node) -> Client {
    node.connect().logged_in(SCRAM, "admin", "admin-secret")
}

/// Writes with acks=all to a new topic that needs every one of `brokers` for that, and goes on doing
/// so for `span`.
fn assert_replicates(cluster: &Cluster, brokers: usize, span: Duration) -> Topic {
    let (name, all) = (unique_name(), brokers.to_string());
    let mut request = create_request(&name, 1, &[("min.insync.replicas", &all)]);
    request.topics[0].replication_factor = brokers as i16;
    assert_eq!(only(admin(&cluster[1]).ask(&request).topics).error_code, ErrorCode::NONE);
    let found = admin(&cluster[1]).metadata(&name);
    let (leader, topic) = (found.partitions[0].leader_id, Topic { name, id: found.topic_id });
    for offset in 0..4 {
        assert_eq!(admin(&cluster[leader]).append(&topic, &batch(&["a"])), offset);
        std::thread::sleep(span / 4);
    }
    topic
}

#[test]
fn nodes_found_a_cluster_by_scram_before_it_has_users_and_outlive_changes_to_them() {
    let jaas =
        format!(r#"sasl.jaas.config={SCRAM_MODULE} username="node" password="node-secret";"#);
    let settings = [&SECURED[..], &["sasl.enabled.mechanisms=SCRAM-SHA-256", &jaas]].concat();
    let mut cluster = Cluster::plan(&[Combined, Combined, Combined, Broker], &settings);
    cluster.start_all();
    assert_replicates(&cluster, 4, Duration::ZERO);

    admin(&cluster[1]).alter_user(&set_password_request("cat", "x"));
    let clients =
        Vec::from_iter(cluster.brokers().map(|it| it.connect().logged_in(SCRAM, "cat", "x")));
    admin(&cluster[2]).alter_user(&delete_user_request("cat"));
    clients.into_iter().for_each(|mut client| client.assert_closed("deleting its user elsewhere"));

    let mut stranger = Client::connect(&cluster[1].controller_port.to_string());
    stranger.send(&DescribeQuorumRequest::default());
    stranger.assert_closed("a request to a controller with no login");

    // A stored user of the nodes' name has a password of its own beside theirs.
    admin(&cluster[1]).alter_user(&set_password_request("node", "other"));
    cluster.kill_all();
    cluster.start_all();
    assert_eq!(cluster[3].connect().log_in(SCRAM, "node", "other"), Ok(0));
    assert_replicates(&cluster, 4, Duration::ZERO);
}

#[test]
fn a_user_cannot_pose_as_a_node_even_on_the_listeners_that_nodes_use() {
    let jaas =
        format!(r#"sasl.jaas.config={SCRAM_MODULE} username="node" password="node-secret";"#);
    let own = [
        "sasl.enabled.mechanisms=SCRAM-SHA-256",
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:admin;User:node",
        &jaas,
    ];
    let mut cluster = Cluster::plan(&[Combined, Broker], &[&SECURED[..], &own].concat());
    cluster.start_all();
    let topic = assert_replicates(&cluster, 2, Duration::ZERO);
    admin(&cluster[1]).alter_user(&set_password_request("cat", "x"));

    // One of the two reaches the leader of `_schemas` as a node.
    for (node, id, kind) in [(1, 1, "int"), (2, 2, "long")] {
        let (registry, schema) = (cluster[node].registry(), avro_record("R", kind));
        assert_eq!(registry.logged_in("cat", "x").register("s", &schema), Err(40301));
        assert_eq!(registry.logged_in("admin", "admin-secret").register("s", &schema), Ok(id));
    }

    let mut fetch = fetch_request(&topic, &[(0, 0)]);
    fetch.replica_state.replica_id = 2;
    let fetched = cluster[1].connect().logged_in(SCRAM, "cat", "x").ask(&fetch);
    let partition = only(only(fetched.responses).partitions);
    assert_eq!(partition.error_code, ErrorCode::TOPIC_AUTHORIZATION_FAILED);

    let controller = Client::connect(&cluster[1].controller_port.to_string());
    let mut cat = controller.logged_in(SCRAM, "cat", "x");
    let denied = ErrorCode::CLUSTER_AUTHORIZATION_FAILED;
    assert_eq!(cat.ask(&DecideRequest::default()).error_code, denied);
    assert_eq!(cat.ask(&PulseRequest::default()).error_code, denied);
    let refusal = cat.ask(&QuorumMessageRequest::default()).error_message.unwrap();
    assert!(refusal.contains("needs ClusterAction"), "{refusal}");
}

#[test]
fn nodes_renew_their_logins_by_plain_and_by_token_and_one_with_a_wrong_password_stays_out() {
    let provider = Provider::start(None);
    provider.state().token_seconds = 3.0;
    let jaas = |password| {
        let login = format!(r#"username="node" password="{password}" user_node="node-secret";"#);
        format!("listener.name.controller.plain.sasl.jaas.config={PLAIN_MODULE} {login}")
    };
    let mut cluster = Cluster::plan(&[Combined, Broker], &SECURED);
    let own = [
        "sasl.enabled.mechanisms=SCRAM-SHA-256,OAUTHBEARER",
        "sasl.mechanism.inter.broker.protocol=OAUTHBEARER",
        "listener.name.controller.sasl.enabled.mechanisms=PLAIN",
        "listener.name.controller.connections.max.reauth.ms=2000",
        "sasl.oauthbearer.client.credentials.client.id=app",
        "sasl.oauthbearer.client.credentials.client.secret=app-secret",
        &format!("sasl.oauthbearer.token.endpoint.url={}/token", provider.url),
        &jaas("node-secret"),
    ];
    own.into_iter()
        .chain(provider.settings().iter().map(String::as_str))
        .for_each(|it| cluster.set_all(it));
    cluster[2].set(&jaas("wrong")).launch();
    cluster[1].start();
    wait_until("both to say why", || {
        cluster[1].log().contains("the password is wrong")
            && cluster[2].log().contains("was refused")
    });
    assert!(!cluster[2].is_serving());

    cluster[2].stop();
    cluster[2].set(&jaas("node-secret")).start();
    assert_replicates(&cluster, 2, Duration::from_secs(4));
    assert!(provider.state().token_requests >= 2);
}

#[test]
fn a_node_that_has_nothing_to_log_in_with_says_what_to_set() {
    let settings = [&SECURED[..], &["sasl.enabled.mechanisms=SCRAM-SHA-256"]].concat();
    let mut cluster = Cluster::plan(&[Combined; 3], &settings);
    cluster[1].spawn();
    assert_eq!(cluster[1].await_exit().code(), Some(1));
    assert!(
        cluster[1].log().contains("Set listener.name.plaintext.scram-sha-256.sasl.jaas.config=")
    );
}
