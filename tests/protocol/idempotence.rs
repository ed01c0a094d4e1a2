//! Sequences and epochs of idempotent producers.

use crate::support::*;

const OUT_OF_ORDER: Result<i64, ErrorCode> = Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);

#[test]
fn the_last_five_batches_may_be_resent() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (topic, producer) = (client.topic(&[]), client.producer());
    let batches: Vec<_> = (0..6).map(|index| producer.batch(2 * index, &["a", "b"])).collect();
    for batch in &batches {
        client.append(&topic, batch);
    }
    let resent: Vec<_> = batches.iter().map(|batch| client.try_append(&topic, batch)).collect();
    assert_eq!(resent, [OUT_OF_ORDER, Ok(2), Ok(4), Ok(6), Ok(8), Ok(10)]);
    assert_eq!(client.offset_at(&topic, LATEST), 12);
}

#[test]
fn a_resend_right_behind_its_original_is_stored_once() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (topic, producer) = (client.topic(&[("flush.messages", "1")]), client.producer());
    let request = produce_request(&topic, &[(0, producer.batch(0, &["once"]))]);
    for sent in [client.send(&request), client.send(&request)] {
        let response = produced(client.receive(sent));
        assert_eq!((response.error_code, response.base_offset), (ErrorCode::NONE, 0));
    }
    assert_eq!(client.values(&topic), ["once"]);
}

#[test]
fn a_gap_or_an_overlap_is_out_of_order() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (topic, producer) = (client.topic(&[]), client.producer());
    client.append(&topic, &producer.batch(0, &["a", "b"]));
    assert_eq!(client.try_append(&topic, &producer.batch(3, &["gap"])), OUT_OF_ORDER);
    assert_eq!(client.try_append(&topic, &producer.batch(1, &["b", "c"])), OUT_OF_ORDER);
    assert_eq!(client.try_append(&topic, &producer.batch(0, &["a"])), OUT_OF_ORDER);
    assert_eq!(client.try_append(&topic, &producer.batch(2, &["c"])), Ok(2));
}

#[test]
fn sequences_wrap_between_batches_and_inside_one() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (topic, between, inside) = (client.topic(&[]), client.producer(), client.producer());
    client.append(&topic, &batch(&["first"]));
    client.append(&topic, &between.batch(i32::MAX, &["last"]));
    client.append(&topic, &between.batch(0, &["zero"]));

    let wrapping = inside.batch(i32::MAX - 1, &["a", "b", "zero", "one"]);
    assert_eq!([client.append(&topic, &wrapping), client.append(&topic, &wrapping)], [3, 3]);
    assert_eq!(client.try_append(&topic, &inside.batch(2, &["two"])), Ok(7));
}

#[test]
fn an_unknown_producer_may_start_at_any_sequence() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (topic, producer) = (client.topic(&[]), client.producer());
    assert_eq!(client.try_append(&topic, &producer.batch(500, &["x"])), Ok(0));
}

#[test]
fn a_new_epoch_starts_at_0_and_fences_the_old() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (topic, old) = (client.topic(&[]), client.producer());
    let new = Producer { epoch: old.epoch + 1, ..old };
    client.append(&topic, &old.batch(0, &["old"]));
    assert_eq!(client.try_append(&topic, &new.batch(1, &["new"])), OUT_OF_ORDER);
    assert_eq!(client.try_append(&topic, &new.batch(0, &["new"])), Ok(1));
    let fenced = client.try_append(&topic, &old.batch(1, &["zombie"]));
    assert_eq!(fenced, Err(ErrorCode::INVALID_PRODUCER_EPOCH));
}

#[test]
fn a_producer_is_remembered_through_deleted_records_and_restarts() {
    let mut node = Node::start(&[]);
    let mut client = node.connect();
    let (topic, producer) = (client.topic(&[]), client.producer());
    let batches = [producer.batch(0, &["a"]), producer.batch(1, &["b", "c"])];
    let assert_remembered = |client: &mut Client| {
        assert_eq!(batches.each_ref().map(|batch| client.append(&topic, batch)), [0, 1]);
        assert_eq!(client.try_append(&topic, &producer.batch(9, &["gap"])), OUT_OF_ORDER);
        assert_ne!(client.producer().id, producer.id);
    };
    assert_remembered(&mut client);
    client = node.crash_and_resume();
    assert_remembered(&mut client);

    assert_eq!(client.delete_records(&topic, 3), Ok(3));
    assert_remembered(&mut client);
    assert_remembered(&mut node.crash_and_resume());
    node.stop();
    node.resume();
    assert_remembered(&mut node.connect());
}

#[test]
fn a_quiet_producer_is_forgotten() {
    let node = Node::start(&[
        "producer.id.expiration.ms=200",
        "producer.id.expiration.check.interval.ms=50",
    ]);
    let mut client = node.connect();
    let (topic, producer) = (client.topic(&[]), client.producer());
    client.append(&topic, &producer.batch(0, &["a"]));
    let after_a_gap = producer.batch(9, &["b"]);
    wait_until("the producer to expire", || client.try_append(&topic, &after_a_gap) == Ok(1));
}
