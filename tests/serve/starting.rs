//! Starting and stopping the binary.

use std::io::ErrorKind;
use std::net::TcpListener;

use klamm_wire::messages::metadata::MetadataRequest;
use rustix::process::Signal;
use tempfile::tempdir;

use crate::kafka::Kafka;
use crate::process::{ANY_PORT, Server, http_status, refused, serve, write_settings};

const CLIENTS: &str = "Kafka clients";

#[test]
fn a_node_prints_its_addresses_stops_on_either_signal_and_keeps_its_data() {
    let directory = tempdir().unwrap();
    for (offset, signal) in [(0, Signal::TERM), (1, Signal::INT)] {
        let flags = ["--listen", "localhost:0", "--http", "localhost:0"];
        let mut server = Server::spawn(serve(directory.path()).args(flags));
        let (kafka, http) = (Kafka::connect(&server.address(CLIENTS)), server.address("HTTP"));
        assert_eq!((http_status(&http, "/healthz"), http_status(&http, "/readyz")), (200, 200));
        if offset == 0 {
            kafka.create("orders", &[]);
        }
        assert_eq!(kafka.produce("orders", 1), Ok(offset));
        let log = server.stop(signal);
        assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
    }
    assert!(directory.path().join("klamm-data/orders-0").is_dir());
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let directory = tempdir().unwrap();
    let file = write_settings(
        directory.path(),
        "num.partitions=2\nnode.id=4\nbroker.rack=file\nlog.dirs=file\nnum.io.threads=8\n\
         ssl.key.password=hunter2\nlog.retension.hours=1\n",
    );
    let mut command = serve(directory.path());
    command.arg(file).args(ANY_PORT).args(["--override", "num.partitions=5", "--data-dir", "flag"]);
    command.envs([("KAFKA_NUM_PARTITIONS", "3"), ("KAFKA_BROKER_RACK", "variable")]);
    let mut server = Server::spawn(command.env("CLUSTER_ID", "MkU3OEVBNTcwNTJENDM2Qk"));

    let kafka = Kafka::connect(&server.address(CLIENTS));
    assert_eq!(kafka.create("orders", &[]), 5);
    let metadata = kafka.call(&MetadataRequest::default());
    assert_eq!(metadata.cluster_id.as_deref(), Some("MkU3OEVBNTcwNTJENDM2Qk"));
    assert_eq!(
        (metadata.brokers[0].node_id, metadata.brokers[0].rack.as_deref()),
        (4, Some("variable"))
    );
    assert!(directory.path().join("flag").exists() && !directory.path().join("file").exists());

    let log = server.stop(Signal::TERM);
    assert_eq!(log.matches("num.io.threads").count(), 1, "{log}");
    assert!(log.contains("did you mean log.retention.hours?") && !log.contains("hunter2"), "{log}");
}

#[test]
fn each_listener_gives_its_own_address() {
    let directory = tempdir().unwrap();
    let file = write_settings(
        directory.path(),
        "listeners=CONTROLLER://127.0.0.1:0,INSIDE://127.0.0.1:0,OUTSIDE://127.0.0.1:0\n\
         advertised.listeners=OUTSIDE://localhost:0\n\
         listener.security.protocol.map=INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT\n\
         controller.listener.names=CONTROLLER\nklamm.http.listener=off\n",
    );
    let mut server = Server::spawn(serve(directory.path()).arg(file));
    for host in ["127.0.0.1", "localhost"] {
        let address = server.address(CLIENTS);
        let broker = &Kafka::connect(&address).call(&MetadataRequest::default()).brokers[0];
        assert_eq!((&*broker.host, format!("{host}:{}", broker.port)), (host, address));
    }
    server.stop(Signal::TERM);
}

#[test]
fn a_taken_http_port_is_an_error_only_if_it_was_asked_for() {
    let directory = tempdir().unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("localhost:{}", taken.local_addr().unwrap().port());
    let flags = ["--listen", "127.0.0.1:0", "--http", &address];
    let (status, log) = refused(serve(directory.path()).args(flags));
    assert!(status == 1 && log.contains(&address) && log.contains("--http off"), "{log}");

    // If something else on this machine has the default port, that serves as well.
    let default = TcpListener::bind("127.0.0.1:8081");
    assert!(default.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::AddrInUse));
    let mut server = Server::spawn(serve(directory.path()).args(["--listen", "127.0.0.1:0"]));
    Kafka::connect(&server.address(CLIENTS)).create("orders", &[]);
    assert!(server.stop(Signal::TERM).contains("without HTTP"));
}

#[test]
fn a_taken_kafka_port_or_data_directory_is_an_error() {
    let (first, second) = (tempdir().unwrap(), tempdir().unwrap());
    let mut server =
        Server::spawn(serve(first.path()).args(["--listen", "localhost:0", "--http", "off"]));
    let address = server.address(CLIENTS);

    let (status, log) = refused(serve(second.path()).args(["--listen", &address, "--http", "off"]));
    assert!(status == 1 && log.contains(&address), "{log}");
    let (status, log) = refused(serve(first.path()).args(ANY_PORT));
    assert!(status == 1 && log.contains("klamm-data"), "{log}");

    Kafka::connect(&address).create("orders", &[]);
    server.stop(Signal::TERM);
}

#[test]
fn a_mistake_is_named_before_anything_is_written() {
    let directory = tempdir().unwrap();
    for (flags, expected_status, expected) in [
        (&["missing.properties"][..], 1, "cannot read the settings file \"missing.properties\""),
        (&["/dev/zero"], 1, "too large"),
        (&["--override", "num.partitions=0"], 1, "num.partitions cannot be \"0\""),
        (&["--override", "zookeeper.connect=z:2181"], 1, "klamm.standalone=true"),
        (&["--http", "0.0.0.0:0"], 1, "Kafka listeners are on loopback"),
        (&["--override", "num.partitions"], 2, "KEY=VALUE"),
        (&["--listen", "9092"], 2, "HOST:PORT"),
        (&["--http", "none"], 2, "HOST:PORT"),
        (&["--data-dir", "a,b"], 2, "log.dirs"),
    ] {
        let (status, log) = refused(serve(directory.path()).args(flags));
        assert!(status == expected_status && log.contains(expected), "{flags:?}: {status} {log}");
    }
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}
