//! Nodes that know each other by their certificates.

use std::fs;

use klamm_certificates::{Authority, Issued};
use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::messages::klamm_peer::PulseRequest;
use tempfile::TempDir;

use crate::harness::Role::{Broker, Combined};
use crate::harness::*;
use crate::logins::SCRAM_MODULE;

/// The clients' listener stays plaintext, and the two between nodes take nothing but TLS.
const SETTINGS: [&str; 3] = [
    "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,BROKERS:SSL,CONTROLLER:SSL",
    "inter.broker.listener.name=BROKERS",
    "ssl.client.auth=required",
];

struct Encrypted {
    cluster: Cluster,
    /// Those of the listener `BROKERS`, in the order of the nodes.
    ports: Vec<Port>,
    /// Holds `node.pem` and `ca.pem`, which the nodes share.
    directory: TempDir,
}

impl Encrypted {
    fn plan(roles: &[Role], authority: &Authority, settings: &[&str]) -> Encrypted {
        let mut cluster = Cluster::plan(roles, &[&SETTINGS, settings].concat());
        let ports = Vec::from_iter(roles.iter().map(|_| Port::reserve()));
        for (id, port) in (1..).zip(&ports) {
            cluster[id].add_listener(&format!("BROKERS://{port}"));
        }
        let mut it = Encrypted { cluster, ports, directory: TempDir::new().unwrap() };
        let key = it.save("node.pem", &authority.issue("CN=node").pem());
        let trust = it.save("ca.pem", &authority.pem());
        it.cluster.set_all(&format!("ssl.keystore.location={key}"));
        it.cluster.set_all(&format!("ssl.truststore.location={trust}"));
        it
    }

    fn save(&self, name: &str, text: &str) -> String {
        let path = self.directory.path().join(name);
        fs::write(&path, text).unwrap();
        path.display().to_string()
    }

    /// Waits until each listener that is between nodes does, or does not, serve `own`'s holder.
    fn await_verdict(&self, trusted: &str, own: &Issued, is_served: bool) {
        let controllers = self.cluster.nodes().map(|node| &node.controller_port);
        for address in controllers.chain(&self.ports).map(Port::to_string) {
            wait_until(&format!("the stores of {address}"), || {
                let answers = |mut client: Client| {
                    client.send_at(0, &ApiVersionsRequest::default());
                    client.socket.peek(&mut [0]).is_ok_and(|count| count > 0)
                };
                Client::over_tls(&address, trusted, Some(own)).is_ok_and(answers) == is_served
            });
        }
    }
}

#[test]
fn a_cluster_replicates_elects_and_moves_to_a_new_authority_over_tls() {
    let (old, new) = (Authority::new("Old"), Authority::new("New"));
    let mut it = Encrypted::plan(&[Combined; 3], &old, &[]);
    it.cluster.start_all();
    let topic = it.cluster.create("orders", 1, 3, &[("min.insync.replicas", "2")]);
    let large = "x".repeat(500_000);
    it.cluster.produce(&topic, 0, &[&large]);
    it.cluster.await_in_sync(&topic);

    let (both, renewed) = (old.pem() + &new.pem(), new.issue("CN=node"));
    it.await_verdict(&both, &renewed, false);
    it.save("ca.pem", &both);
    it.await_verdict(&both, &renewed, true);
    it.save("node.pem", &renewed.pem());
    it.await_verdict(&new.pem(), &renewed, true);
    it.save("ca.pem", &new.pem());
    it.await_verdict(&both, &old.issue("CN=node"), false);

    // The two that were never restarted make new connections, to each other and to the third.
    let (cluster, mut values) = (&mut it.cluster, vec![large]);
    let leader = cluster.quorum_leader();
    cluster[leader].kill();
    values.push("after".into());
    cluster.produce(&topic, 0, &["after"]);
    cluster[leader].start();
    cluster.await_in_sync(&topic);
    assert!(cluster.values(&topic, 0) == values);
}

#[test]
fn neither_a_client_nor_a_node_from_another_authority_can_act_as_a_node() {
    let authority = Authority::new("Shop");
    let settings = [
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:CN=node;User:ANONYMOUS",
    ];
    let mut it = Encrypted::plan(&[Combined, Broker], &authority, &settings);
    let foreign = it.save("foreign.pem", &Authority::new("Shop").issue("CN=node").pem());
    let cluster = &mut it.cluster;
    cluster[2].set(&format!("ssl.keystore.location={foreign}")).launch();
    cluster[1].start();
    wait_until("both to say why", || {
        cluster[1].log().contains("is not from a trusted authority")
            && cluster[2].log().contains("does not accept this end's certificate")
    });
    assert!(!cluster[2].is_serving());
    fs::write(foreign, authority.issue("CN=node").pem()).unwrap();
    cluster[2].await_serving();

    let topic = cluster.create_on("orders", &[&[1, 2]], &[]);
    cluster.produce(&topic, 0, &["a"]);
    let alice = authority.issue("CN=alice");
    let as_alice =
        |port: &Port| Client::over_tls(&port.to_string(), &authority.pem(), Some(&alice)).unwrap();
    let heartbeat = PulseRequest { broker_id: 2, ..default() };
    let answer = as_alice(&cluster[1].controller_port).ask(&heartbeat);
    assert_eq!(answer.error_code, ErrorCode::CLUSTER_AUTHORIZATION_FAILED);

    // The second is a super user, but on the clients' listener.
    let mut fetch = fetch_request(&topic, &[(0, 0)]);
    fetch.replica_state.replica_id = 2;
    for mut client in [as_alice(&it.ports[0]), cluster[1].connect()] {
        assert_eq!(fetched(client.ask(&fetch)).error_code, ErrorCode::TOPIC_AUTHORIZATION_FAILED);
    }
}

#[test]
fn nodes_and_commands_log_in_over_tls() {
    let jaas =
        format!(r#"sasl.jaas.config={SCRAM_MODULE} username="node" password="node-secret";"#);
    let settings = [
        "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,BROKERS:SASL_SSL,CONTROLLER:SASL_SSL",
        "sasl.enabled.mechanisms=SCRAM-SHA-512",
        &jaas,
    ];
    let mut it = Encrypted::plan(&[Combined, Broker], &Authority::new("Shop"), &settings);
    it.cluster.start_all();
    let topic = it.cluster.create_on("orders", &[&[1, 2]], &[("min.insync.replicas", "2")]);
    it.cluster.produce(&topic, 0, &["a"]);

    // It has no certificate: `ssl.client.auth` with no prefix is not for listeners with logins.
    let properties = format!(
        "security.protocol=SASL_SSL\nssl.ca.location={}\n{jaas}",
        it.directory.path().join("ca.pem").display()
    );
    let consume = format!("consume orders --from-beginning --until-end -b {}", it.ports[1]);
    let mut consume = it.cluster.klamm(&consume);
    consume.args(["--command-config", &it.save("client.properties", &properties)]);
    let output = consume.output().unwrap();
    assert_eq!(output.stdout, b"a\n", "{output:?}");
}
