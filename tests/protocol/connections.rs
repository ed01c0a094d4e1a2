//! The order of requests on a connection, and the framing that they may use.

use klamm_wire::frame;
use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::messages::fetch::FetchRequest;
use klamm_wire::messages::produce::ProduceRequest;

use crate::support::*;

#[test]
fn pipelined_requests_take_effect_and_are_answered_in_order() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    // A large compressed batch takes longer, and must not be overtaken.
    let slow = builder(Compression::Gzip, &[&"x".repeat(2 << 20)]).build().to_bytes();
    let mut rounds = Vec::new();
    for _ in 0..5 {
        let produces = [&slow, &batch(&["quick"]), &batch(&["quick"])]
            .map(|batch| client.send(&produce_request(&topic, &[(0, batch.clone())])));
        rounds.push((produces, client.send(&list_offsets_request(&topic, LATEST))));
    }
    let mut next = 0;
    for (produces, end) in rounds {
        for produce in produces {
            assert_eq!(produced(client.receive(produce)).base_offset, next);
            next += 1;
        }
        assert_eq!(listed(client.receive(end)).offset, next);
    }
}

#[test]
fn a_request_behind_a_long_poll_waits_its_turn() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    let poll = FetchRequest { max_wait_ms: 200, min_bytes: 1, ..fetch_request(&topic, &[(0, 0)]) };
    let poll = client.send(&poll);
    let produce = client.send(&produce_request(&topic, &[(0, batch(&["later"]))]));
    assert_eq!(bytes_of(&fetched(client.receive(poll))), "");
    assert_eq!(produced(client.receive(produce)).base_offset, 0);
}

#[test]
fn a_frame_may_arrive_a_byte_at_a_time_and_have_bytes_left_over() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let mut content = unsized_frame(0, &ApiVersionsRequest::default());
    content.extend_from_slice(b"left over");
    for byte in sized(&content) {
        client.write(&[byte]);
    }
    let (_, response) =
        frame::decode_response::<ApiVersionsRequest>(client.read_frame(), 0).unwrap();
    assert_eq!(response.error_code, ErrorCode::NONE);
    client.assert_open();
}

#[test]
fn a_client_id_may_be_null() {
    let broker = Broker::any();
    let mut client = broker.connect();
    client.write(&frame::encode_request(&ApiVersionsRequest::default(), 0, 77, None).unwrap());
    assert_eq!(client.read_frame()[..6], [0, 0, 0, 77, 0, 0]);
}

#[test]
fn acks_0_is_never_answered_and_a_failure_closes_the_connection() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    let unacknowledged = |partition| ProduceRequest {
        acks: 0,
        ..produce_request(&topic, &[(partition, batch(&["unheard"]))])
    };
    client.send(&unacknowledged(0));
    wait_until("the record", || client.values(&topic) == ["unheard"]);
    client.send(&unacknowledged(1));
    client.assert_closed("acks=0 to a missing partition");
}

#[test]
fn acks_0_records_are_kept_when_the_producer_leaves_at_once() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    let mut producer = broker.connect();
    for _ in 0..10 {
        producer
            .send(&ProduceRequest { acks: 0, ..produce_request(&topic, &[(0, batch(&["x"]))]) });
    }
    drop(producer);
    wait_until("all the records", || client.offset_at(&topic, LATEST) == 10);
}

#[test]
fn produce_versions_that_are_advertised_but_gone_close_the_connection() {
    let broker = Broker::any();
    for version in 0..3 {
        let mut client = broker.connect();
        client.send_at(version, &produce_request(&Topic::unknown(), &[(0, batch(&["old"]))]));
        client.assert_closed("an old Produce");
    }
}

#[test]
fn an_idle_connection_is_closed() {
    Node::start(&["connections.max.idle.ms=200"]).connect().assert_closed("idleness");
}

#[test]
fn a_long_poll_is_not_idle() {
    let mut node = Node::start(&[]);
    let topic = node.connect().topic(&[]);
    node.settings.push("connections.max.idle.ms=2000".into());
    let poll = FetchRequest { max_wait_ms: 2500, min_bytes: 1, ..fetch_request(&topic, &[(0, 0)]) };
    assert_eq!(fetched(node.crash_and_resume().ask(&poll)).error_code, ErrorCode::NONE);
}
