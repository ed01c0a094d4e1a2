//! Bad bytes cost one connection or one partition, and one line in the log.

use std::net::{Shutdown, SocketAddr};

use klamm_records::HEADER_BYTES;
use klamm_wire::messages::metadata::MetadataRequest;
use klamm_wire::messages::visit_requests;
use klamm_wire::{Request, RequestVisitor, frame};

use crate::support::*;

/// Bytes that must close a connection, each with a word that the log must use for the cause.
fn fatal_input() -> Vec<(Vec<u8>, &'static str)> {
    let header = |key: i16, version: i16| {
        [&key.to_be_bytes()[..], &version.to_be_bytes(), &[0, 0, 0, 1, 0xff, 0xff]].concat()
    };
    let metadata = |version, body: &[u8]| sized(&[&header(3, version), body].concat());
    let produce = unsized_frame(7, &produce_request(&Topic::unknown(), &[(0, batch(&["x"]))]));
    vec![
        ((-1_i32).to_be_bytes().into(), "size"),
        ((100 << 20 | 1_i32).to_be_bytes().into(), "socket.request.max.bytes"),
        (b"GET / HTTP/1.1\r\n\r\n".into(), "HTTP"),
        (vec![0x16, 0x03, 0x01, 0x02, 0x00, 0x01], "TLS"),
        (sized(&[]), "header"),
        (sized(&[0, 3, 0]), "header"),
        (sized(&[0, 3, 0, 1, 0, 0, 0, 1, 0x7f, 0xff]), "header"),
        (sized(&header(999, 0)), "999"),
        (sized(&header(-1, 0)), "-1"),
        (metadata(99, &[0; 8]), "version 99"),
        (metadata(-1, &[0; 8]), "version -1"),
        (metadata(1, &[]), "malformed"),
        (metadata(1, &i32::MAX.to_be_bytes()), "malformed"),
        (metadata(1, &[0, 0, 0, 1, 0x7f, 0xff, b'x']), "malformed"),
        (metadata(1, &[0, 0, 0, 1, 0xff, 0xff]), "null"),
        (metadata(12, &[0, 0xff, 0xff, 0xff, 0xff, 0x07]), "malformed"),
        (metadata(12, &[0xff; 20]), "malformed"),
        (sized(&produce[..produce.len() - 1]), "Produce"),
    ]
}

#[track_caller]
fn assert_logged_once(node: &Node, peer: SocketAddr, cause: &str) {
    let lines = wait_for(&format!("a log line about {cause:?}"), || {
        Some(node.log_lines_naming(peer)).filter(|lines| !lines.is_empty())
    });
    assert!(matches!(&lines[..], [line] if line.contains(cause)), "{cause:?}: {lines:#?}");
}

#[test]
fn a_bad_frame_closes_its_connection_and_no_other() {
    let broker = Broker::any();
    let mut bystander = broker.connect();
    for (bytes, _) in fatal_input() {
        let mut client = broker.connect();
        client.write(&bytes);
        client.assert_closed(&format!("{bytes:02x?}"));
        bystander.assert_open();
    }
}

#[test]
fn a_produce_of_little_but_empty_entries_is_refused_whole() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    let topic = client.topic(&[]);
    let empty = |count| produce_request(&topic, &vec![(0, Bytes::new()); count]);
    assert_eq!(only(client.ask(&empty(1000)).responses).partition_responses.len(), 1000);

    let mut client = node.connect();
    let peer = client.socket.local_addr().unwrap();
    client.send(&empty(1001));
    client.assert_closed("a Produce of empty entries");
    assert_logged_once(&node, peer, "no batch");
}

#[test]
fn a_bad_frame_is_logged_once_with_its_peer_and_cause() {
    let node = Node::start(&[]);
    let truncated = (sized(&[0; 100])[..50].to_vec(), "truncated");
    // The connections are kept, so that no two have the same port.
    let mut clients = Vec::new();
    for (bytes, cause) in fatal_input().into_iter().chain([truncated]) {
        let mut client = node.connect();
        let peer = client.socket.local_addr().unwrap();
        client.write(&bytes);
        // This fails if the node has closed the connection already.
        let _ = client.socket.shutdown(Shutdown::Write);
        client.assert_closed(cause);
        clients.push((client, peer, cause));
    }
    for (_, peer, cause) in &clients {
        assert_logged_once(&node, *peer, cause);
    }
    assert_eq!(node.log().matches("WARN").count(), clients.len());
}

#[test]
fn a_bad_batch_is_logged_once_and_its_connection_goes_on() {
    let node = Node::start(&[]);
    let topic = node.connect().topic(&[]);
    let mut flipped = batch(&["value"]).to_vec();
    flipped[HEADER_BYTES + 8] ^= 1;
    let claims_a_gibibyte = [0x80, 0x80, 0x80, 0x80, 0x08];
    let bomb = forged(&batch_at(Compression::Snappy, &[0]), HEADER_BYTES, &claims_a_gibibyte);
    for (bytes, code, cause) in [
        (flipped.into(), ErrorCode::CORRUPT_MESSAGE, "checksum"),
        (bomb, ErrorCode::INVALID_RECORD, "decompress"),
    ] {
        let mut client = node.connect();
        assert_eq!(client.try_append(&topic, &bytes), Err(code));
        client.append(&topic, &batch(&["sound"]));
        assert_logged_once(&node, client.socket.local_addr().unwrap(), cause);
    }
}

#[test]
fn requests_before_a_bad_frame_are_answered() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[("flush.messages", "1")]);
    let produce = client.send(&produce_request(&topic, &[(0, batch(&["x"]))]));
    client.write(&sized(&[0]));
    assert_eq!(produced(client.receive(produce)).base_offset, 0);
    client.assert_closed("a bad header");
}

#[test]
fn a_client_id_cannot_forge_a_log_line() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    let id = "x\nERROR forged \u{1b}[31m";
    client.write(&frame::encode_request(&MetadataRequest::default(), 99, 1, Some(id)).unwrap());
    client.assert_closed("an unknown version");
    assert_logged_once(&node, client.socket.local_addr().unwrap(), "version 99");
    assert!(!node.log().contains("\nERROR forged") && !node.log().contains('\u{1b}'));
}

#[test]
fn a_frame_that_stops_arriving_is_closed() {
    let node = Node::start(&["klamm.request.read.timeout.ms=200"]);
    let mut client = node.connect();
    client.write(&sized(&[0; 100])[..50]);
    client.assert_closed("a stalled frame");
    assert_logged_once(&node, client.socket.local_addr().unwrap(), "stopped arriving");
}

/// Sends every API requests that decode, but whose fields are nonsense.
struct Nonsense<'a> {
    node: &'a Node,
    rng: fastrand::Rng,
}

impl Nonsense<'_> {
    /// Grows a request from the left, keeping each random byte that the decoder allows there.
    fn request<R: Request>(&mut self, version: i16) -> R {
        let empty = u8::from(version >= R::FLEXIBLE_FROM);
        let (mut request, mut at) = (R::default(), 0);
        while let bytes = request.to_bytes(version)
            && at < bytes.len()
        {
            let byte =
                self.rng.choice([0, 0, empty + 1, empty + 1, empty + 2, b'a', 0x7f, 0x80, 0xff]);
            let grown = [&bytes[..at], &[byte.unwrap()], &[empty; 200]].concat();
            let is_small = |grown: &R| grown.to_bytes(version).len() < 150;
            request = R::from_bytes(grown.into(), version).ok().filter(is_small).unwrap_or(request);
            at += 1;
        }
        request
    }
}

impl RequestVisitor for Nonsense<'_> {
    fn visit<R: Request>(&mut self) {
        for version in R::VERSIONS {
            for _ in 0..5 {
                let mut client = self.node.connect();
                client.send_at(version, &self.request::<R>(version));
                // Any answer will do, or none: a Fetch may have asked to wait for days.
                client.socket.shutdown(Shutdown::Write).ok();
                std::io::copy(&mut client.socket, &mut std::io::sink()).unwrap();
            }
        }
    }
}

#[test]
fn nonsense_in_every_field_of_every_api_panics_nothing() {
    let mut node = Node::start(&["offsets.topic.num.partitions=1"]);
    let mut client = node.connect();
    let (topic, _) = (client.topic(&[]), client.group());
    visit_requests(&mut Nonsense { node: &node, rng: fastrand::Rng::with_seed(1) });
    client.append(&topic, &batch(&["still serving"]));
    assert!(!node.log().contains("panicked"));
    assert_eq!(node.crash_and_resume().values(&topic), ["still serving"]);
}
