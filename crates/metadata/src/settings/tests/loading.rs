//! Files, variables and flags.

use std::path::{Path, PathBuf};
use std::time::Duration;

use klamm_wire::NodeId;

use crate::settings::*;

/// What Kafka's sample file for a single node sets.
const SINGLE_NODE: &str = "\
# A comment
process.roles=broker,controller
node.id=1
controller.quorum.bootstrap.servers=localhost:9093
listeners=PLAINTEXT://:9092,CONTROLLER://:9093
inter.broker.listener.name=PLAINTEXT
advertised.listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
num.network.threads=3
num.io.threads=8
socket.send.buffer.bytes=102400
log.dirs=/tmp/kraft-combined-logs
num.recovery.threads.per.data.dir=2
offsets.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
transaction.state.log.min.isr=1
log.retention.hours=168
log.segment.bytes=1073741824
log.retention.check.interval.ms=300000
";

fn file(contents: &(impl AsRef<[u8]> + ?Sized)) -> Sources<'_> {
    let file = Some((Path::new("server.properties"), contents.as_ref()));
    Sources { file, hostname: "this-host", ..Sources::default() }
}

fn pairs(text: &str) -> Vec<(String, String)> {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(name, value)| (name.into(), value.into())).collect()
}

fn variables(text: &str) -> Sources<'static> {
    Sources { environment: pairs(text), hostname: "this-host", ..Sources::default() }
}

/// The settings, the warnings, and what was ignored.
fn load_noting(sources: &Sources<'_>) -> (Result<BrokerSettings, LoadError>, Vec<String>, String) {
    let (mut warnings, mut ignored) = (Vec::new(), String::new());
    let settings = BrokerSettings::load(sources, |notice| match notice {
        Notice::Warning(text) => warnings.push(text),
        Notice::Ignored(text) => ignored += &text,
    });
    (settings, warnings, ignored)
}

fn load(sources: &Sources<'_>) -> BrokerSettings {
    let (settings, warnings, _) = load_noting(sources);
    assert_eq!(warnings, [""; 0]);
    settings.unwrap()
}

fn listeners(sources: &Sources<'_>) -> Vec<String> {
    let listeners = load(sources).listeners.into_iter();
    listeners.map(|it| format!("{} {} {}", it.name, it.bind, it.advertised)).collect()
}

#[test]
fn with_no_settings_only_loopback_is_bound() {
    assert_eq!(listeners(&Sources::default()), ["PLAINTEXT localhost:9092 localhost:9092"]);
    assert_eq!(listeners(&file("num.partitions=3")), ["PLAINTEXT localhost:9092 localhost:9092"]);
    let settings = BrokerSettings::default();
    assert_eq!(settings.http_listener.unwrap().to_string(), "localhost:8081");
    assert_eq!(settings.log_dirs, [Path::new("klamm-data")]);
    assert_eq!(
        (settings.socket_send_buffer_bytes, settings.queued_max_request_bytes),
        (None, None)
    );
    assert_eq!(settings.group_initial_rebalance_delay, Duration::ZERO);
    assert_eq!(settings.offsets_retention, Duration::from_secs(7 * 24 * 3600));
}

#[test]
fn kafkas_file_works_and_what_is_ignored_is_named_once() {
    assert_eq!(listeners(&file(SINGLE_NODE)), ["PLAINTEXT 0.0.0.0:9092 localhost:9092"]);
    let (settings, _, ignored) = load_noting(&file(SINGLE_NODE));
    let settings = settings.unwrap();
    assert_eq!(settings.socket_send_buffer_bytes, Some(102_400));
    assert_eq!(settings.group_initial_rebalance_delay, Duration::from_secs(3));
    assert_eq!(ignored.matches("num.io.threads").count(), 1);
    assert!(!ignored.contains("log.segment.bytes"));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "num.partitions=3\nlog.dirs=/données,/b\nlisteners=PLAINTEXT://localhost:1\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        clean.replace('\n', " \t\n\n  ").into_bytes(),
        clean.replace('=', " = ").into_bytes(),
        clean.replace('=', ": ").into_bytes(),
        clean.replace(',', ", \\\r\n    ").into_bytes(),
        clean.replace("num.partitions", "Num.Partitions").into_bytes(),
        clean.replace('é', "\\u00e9").into_bytes(),
        clean.trim_end().into(),
        format!("\u{feff}{clean}").into_bytes(),
        [b"# caf\xe9\n", clean.as_bytes()].concat(),
        utf16,
    ] {
        assert_eq!(
            load(&file(&saved)),
            load(&file(clean)),
            "{:?}",
            saved.escape_ascii().to_string()
        );
    }
    assert_eq!(load(&file(clean)).log_dirs, ["/données", "/b"].map(PathBuf::from));
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let mut sources = file("num.partitions=1\nbroker.rack=file\ngroup.max.size=1\nnode.id=4");
    sources.environment = pairs("KAFKA_NUM_PARTITIONS=2 KAFKA_CFG_BROKER_RACK=env KAFKA_NODE_ID=");
    sources.overrides = pairs("num.partitions=9 num.partitions=3");
    let settings = load(&sources);
    assert_eq!((settings.num_partitions, settings.broker_rack.unwrap()), (3, "env".into()));
    assert_eq!((settings.group_max_size, settings.node_id), (1, NodeId(4)));
}

#[test]
fn the_variables_of_kafkas_image_work() {
    let sources = variables(
        "KAFKA_NODE_ID=1 KAFKA_PROCESS_ROLES=broker,controller CLUSTER_ID=4L6g3nShT-eMCtK--X86sw
         KAFKA_LISTENERS=CONTROLLER://:29093,PLAINTEXT_HOST://:9092,PLAINTEXT://:19092
         KAFKA_ADVERTISED_LISTENERS=PLAINTEXT_HOST://localhost:9092,PLAINTEXT://broker:19092
         KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=CONTROLLER:PLAINTEXT,PLAINTEXT_HOST:PLAINTEXT
         KAFKA_CONTROLLER_LISTENER_NAMES=CONTROLLER KAFKA_CONTROLLER_QUORUM_VOTERS=1@broker:29093
         KAFKA_TRANSACTION_STATE_LOG_MIN_ISR=1 KAFKA_HEAP_OPTS=-Xmx1G KAFKA_JMX_PORT=9101
         KAFKA_PORT=tcp://10.0.0.1:9092 KAFKA_SERVICE_HOST=10.0.0.1 KAFKA_PORT_9092_TCP_PORT=9092
         KAFKA_LISTENER_NAME_PLAINTEXT__HOST_SCRAM___SHA___256_SASL_JAAS_CONFIG=x PATH=/bin
         KAFKA_OPTS=-Djava.security.auth.login.config=/etc/jaas.conf",
    );
    assert_eq!(
        listeners(&sources),
        ["PLAINTEXT_HOST 0.0.0.0:9092 localhost:9092", "PLAINTEXT 0.0.0.0:19092 broker:19092"]
    );
    let (settings, _, ignored) = load_noting(&sources);
    let settings = settings.unwrap();
    assert_eq!(settings.cluster_id.as_deref(), Some("4L6g3nShT-eMCtK--X86sw"));
    assert!(ignored.contains("KAFKA_HEAP_OPTS"), "{ignored}");
    let host = settings.of_listener("PLAINTEXT_HOST");
    assert_eq!(host.of_mechanism("SCRAM-SHA-256", "sasl.jaas.config"), Some("x"));
    assert_eq!(settings.jaas_file.as_deref(), Some("/etc/jaas.conf".as_ref()));

    let alone = variables("KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://kafka:29092");
    assert_eq!(listeners(&alone), ["PLAINTEXT 0.0.0.0:29092 kafka:29092"]);
}

#[test]
fn listeners_take_ipv6_lower_case_and_no_host() {
    let sources = file(
        "listeners=a://[::1]:0,B://:2\nlistener.security.protocol.map=A:plaintext,b:PLAINTEXT",
    );
    assert_eq!(listeners(&sources), ["A [::1]:0 [::1]:0", "B 0.0.0.0:2 this-host:2"]);
}

#[test]
fn listen_moves_the_first_listener_and_what_the_file_advertises_for_it() {
    let listen = |to: &str, sources| listeners(&Sources { listen: to.parse().ok(), ..sources });
    assert_eq!(listen("127.0.0.1:0", file(SINGLE_NODE)), ["PLAINTEXT 127.0.0.1:0 127.0.0.1:0"]);
    assert_eq!(listen("0.0.0.0:5", variables("")), ["PLAINTEXT 0.0.0.0:5 this-host:5"]);
    let told = variables("KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://outside:6");
    assert_eq!(listen("0.0.0.0:5", told), ["PLAINTEXT 0.0.0.0:5 outside:6"]);
}

#[test]
fn what_would_be_unsafe_or_wrong_stops_start_up_with_the_remedy() {
    for (contents, expected) in [
        ("listeners=SSL://:1,CONTROLLER://:2", "add CONTROLLER:SSL"),
        ("listener.security.protocol.map=PLAINTEXT:TLS", "not one of PLAINTEXT, SSL"),
        ("listener.name.ssl.principal.builder.class=a.B", "see ssl.principal.mapping.rules"),
        ("security.inter.broker.protocol=SSL", "no such listener"),
        ("authorizer.class.name=a.B", "every client could do everything"),
        ("create.topic.policy.class.name=a.B", "Remove the setting"),
        ("zookeeper.connect=z:2181", "klamm.standalone=true"),
        ("process.roles=broker", "must join others"),
        ("process.roles=controller", "add CONTROLLER://HOST:PORT"),
        ("process.roles=controller\nlisteners=PLAINTEXT://:1,CONTROLLER://:2", "serve nobody"),
        ("process.roles=broker\ncontroller.quorum.voters=1@a:1", "a node.id of its own"),
        ("controller.quorum.voters=1@a:1,1@b:1", "lists node 1 twice"),
        ("controller.quorum.voters=1@a:1,2@a:1", "lists a:1 twice"),
        ("controller.quorum.voters=1@0.0.0.0:1,2@b:1", "no machine's address"),
        ("inter.broker.listener.name=INSIDE", "no such listener"),
        ("broker.heartbeat.interval.ms=3000", "taken for dead"),
        ("controller.quorum.voters=a:1", "ID@HOST:PORT"),
        ("controller.quorum.bootstrap.servers=a", "HOST:PORT"),
        ("listeners=PLAINTEXT://0.0.0.0:1", "advertised.listeners=PLAINTEXT://HOST:1"),
        ("advertised.listeners=PLAINTEXT://[::]:1", "advertised.listeners=PLAINTEXT://HOST:1"),
        ("advertised.listeners=OTHER://a:1", "listeners does not"),
        ("listeners=localhost:9092", "NAME://HOST:PORT"),
        ("listeners=PLAINTEXT://a:65536", "NAME://HOST:PORT"),
        ("listeners=PLAINTEXT://:1,plaintext://:2", "twice"),
        ("listeners=INSIDE://:1", "add INSIDE:PLAINTEXT"),
        ("listeners=C://:1\ncontroller.listener.names=C", "none for clients"),
        ("klamm.http.listener=0.0.0.0:80", "Use localhost:80"),
        ("klamm.http.listener=80", "HOST:PORT"),
        ("node.id=1\nbroker.id=2", "remove one"),
        ("group.max.session.timeout.ms=1", "may not be above"),
        ("log.dirs=", "log.dirs is empty"),
        ("\nnum.partitions=3 # three", "line 2: num.partitions cannot be \"3 # three\""),
        ("\n\nlog.dirs=C:\\users", "line 3 has a backslash"),
    ] {
        let error = load_noting(&file(contents)).0.expect_err(contents).to_string();
        assert!(error.contains(expected), "{contents}: {error}");
    }
    let latin1 = load_noting(&file(b"log.dirs=/donn\xe9es")).0.unwrap_err();
    assert!(latin1.to_string().contains("not UTF-8"), "{latin1}");
}

#[test]
fn a_zookeeper_file_starts_once_it_says_that_it_is_alone() {
    for consent in ["klamm.standalone=true", "controller.quorum.voters=0@localhost:9093"] {
        let contents =
            format!("broker.id=0\nzookeeper.connect=z:2181\nauthorizer.class.name=\n{consent}");
        assert_eq!(load(&file(&contents)).node_id, NodeId(0));
    }
}

#[test]
fn roles_and_the_controller_listener_follow_from_the_voters() {
    let voters = "controller.quorum.voters=1@a:7,2@b:7,3@c:7";
    let listed = load(&file(&format!("node.id=2\n{voters}"))).membership;
    assert!(listed.is_broker && listed.is_controller);
    assert_eq!(listed.controller_listener.unwrap().bind.to_string(), "b:7");

    let other = load(&file(&format!("node.id=4\n{voters}"))).membership;
    assert!(other.is_broker && !other.is_controller && other.controller_listener.is_none());

    let contents = format!("process.roles=controller\nlisteners=CONTROLLER://0.0.0.0:7\n{voters}");
    let controller = load(&file(&contents));
    assert!(controller.listeners.is_empty() && !controller.membership.is_broker);
    let listener = controller.membership.controller_listener.unwrap();
    assert_eq!((&*listener.bind.host, &*listener.advertised.host), ("0.0.0.0", "a"));
}

#[test]
fn a_slip_is_a_warning_with_the_nearest_name() {
    let (settings, warnings, _) =
        load_noting(&file("num.partition=3\nretention.ms=1\nnode.id=2\nnode.id=3"));
    assert_eq!(settings.unwrap().node_id, NodeId(3));
    assert_eq!(
        warnings,
        [
            r#""server.properties", line 4: node.id replaces its value on line 3"#,
            r#""server.properties", line 1: "num.partition" is not a broker setting: did you mean num.partitions?"#,
            r#""server.properties", line 2: "retention.ms" is not a broker setting: did you mean log.retention.ms?"#,
        ]
    );
    assert!(BrokerSettings::from_pairs([("num.partition", "3")]).is_err());
}

#[test]
fn no_secret_is_logged() {
    let contents =
        "ssl.key.password=hunter2\nmy.plugin.token=hunter2\nsasl.jaas.config=a\n hunter2;\n";
    let sources = Sources { environment: pairs("KAFKA_OPTS=-Dkey=hunter2"), ..file(contents) };
    let everything = format!("{:?}", load_noting(&sources));
    assert!(
        everything.contains("my.plugin.token") && !everything.contains("hunter2"),
        "{everything}"
    );
}
