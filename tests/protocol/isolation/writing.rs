//! No write lands outside an open transaction.

use klamm_wire::messages::produce::ProduceRequest;

use super::*;

#[test]
fn a_write_to_a_partition_that_was_not_added_is_refused_in_each_versions_words() {
    let broker = Broker::any();
    let mut writer = Writer::new(broker.connect());
    let topic = writer.client.create_topic(&unique_name(), 2, &[]);
    for is_open_elsewhere in [false, true] {
        if is_open_elsewhere {
            writer.add(&topic, 1);
        }
        for version in 3..CLASSIC {
            assert_eq!(writer.write(version, &topic, 0), Err(ErrorCode::INVALID_TXN_STATE));
        }
        assert_eq!(writer.write(CLASSIC, &topic, 0), Err(ErrorCode::TRANSACTION_ABORTABLE));
    }
    assert_eq!(writer.write(IMPLICIT, &topic, 0), Ok(0));
}

#[test]
fn the_partitions_of_one_request_are_verified_apart() {
    let broker = Broker::any();
    let mut writer = Writer::new(broker.connect());
    let topic = writer.client.create_topic(&unique_name(), 3, &[]);
    writer.add(&topic, 1);
    let (ours, plain) = (writer.who.batch(0, "x"), batch(&["x"]));
    let request = writer
        .who
        .produce_request(&topic, &[(0, ours.clone()), (1, ours.clone()), (2, plain), (3, ours)]);
    let mut answers = only(writer.client.ask_at(10, &request).responses).partition_responses;
    answers.sort_by_key(|answer| answer.index);
    let codes: Vec<_> = answers.iter().map(|answer| answer.error_code).collect();
    let (refused, unknown) = (ErrorCode::INVALID_TXN_STATE, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!(codes, [refused, ErrorCode::NONE, ErrorCode::NONE, unknown]);
}

#[test]
fn a_late_write_is_refused_after_its_transaction_has_ended() {
    let broker = Broker::any();
    let mut writer = Writer::new(broker.connect());
    let topic = writer.client.topic(&[]);
    writer.add(&topic, 0);
    assert_eq!([0, 0].map(|sequence| writer.write(CLASSIC, &topic, sequence)), [Ok(0); 2]);
    writer.end(CLASSIC, false);
    writer.client.await_stable(&topic, 2);
    let late = wait_for("the coordinator to finish", || {
        writer.write(10, &topic, 1).err().filter(|code| !code.is_retriable())
    });
    assert_eq!(late, ErrorCode::INVALID_TXN_STATE);

    let old = writer.who.producer;
    assert_eq!(writer.write(IMPLICIT, &topic, 1), Ok(2));
    writer.end(IMPLICIT, true);
    writer.client.await_stable(&topic, 4);
    writer.who.producer = old;
    assert_eq!(writer.write(IMPLICIT, &topic, 2), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
    assert_eq!(writer.client.offset_at(&topic, LATEST), 4);
}

#[test]
fn a_fenced_producer_is_refused_even_where_it_never_wrote() {
    let broker = Broker::any();
    let mut writer = Writer::new(broker.connect());
    let topic = writer.client.topic(&[]);
    writer.be_fenced();
    for version in [3, CLASSIC, IMPLICIT] {
        assert_eq!(writer.write(version, &topic, 0), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
    }
}

#[test]
fn a_batch_needs_the_transactional_id_of_its_own_producer() {
    let broker = Broker::any();
    let [mut writer, other] = [(); 2].map(|()| Writer::new(broker.connect()));
    let topic = writer.client.create_topic(&unique_name(), 2, &[]);
    let ours = writer.who.produce_request(&topic, &[(0, writer.who.batch(0, "x"))]);
    let mismatch = ErrorCode::INVALID_PRODUCER_ID_MAPPING;
    for (transactional_id, code) in [
        (None, ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED),
        (Some(other.who.id.clone()), mismatch),
        (Some(unique_name()), mismatch),
        (Some("".into()), ErrorCode::INVALID_REQUEST),
    ] {
        let request = ProduceRequest { transactional_id, ..ours.clone() };
        assert_eq!(produced(writer.client.ask(&request)).error_code, code);
    }
    let mixed = writer
        .who
        .produce_request(&topic, &[(0, writer.who.batch(0, "x")), (1, other.who.batch(0, "x"))]);
    let answers = only(writer.client.ask(&mixed).responses).partition_responses;
    assert_eq!([answers[0].error_code, answers[1].error_code], [mismatch; 2]);
}

#[test]
fn each_epoch_starts_at_sequence_zero_if_it_lasts_for_one_transaction() {
    let broker = Broker::any();
    let mut writer = Writer::new(broker.connect());
    let topic = writer.client.topic(&[]);
    let out_of_order = Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
    for offset in [0, 2] {
        assert_eq!(writer.write(IMPLICIT, &topic, 1), out_of_order);
        assert_eq!(writer.write(IMPLICIT, &topic, 0), Ok(offset));
        writer.end(IMPLICIT, true);
    }
}

#[test]
fn a_refused_first_batch_keeps_the_second_out() {
    let broker = Broker::any();
    let mut writer = Writer::new(broker.connect());
    let topic = writer.client.topic(&[]);
    writer.client.append(&topic, &batch(&["first"]));
    assert_eq!(writer.write(CLASSIC, &topic, 4), Err(ErrorCode::TRANSACTION_ABORTABLE));
    writer.add(&topic, 0);
    assert_eq!(writer.write(CLASSIC, &topic, 5), Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER));
    assert_eq!([4, 5].map(|sequence| writer.write(CLASSIC, &topic, sequence)), [Ok(1), Ok(2)]);
}

#[test]
fn pipelined_batches_keep_their_order_behind_the_one_that_is_verified() {
    let broker = Broker::any();
    let mut writer = Writer::new(broker.connect());
    let topic = writer.client.topic(&[]);
    let requests = [0, 1, 2, 3, 4]
        .map(|it| writer.who.produce_request(&topic, &[(0, writer.who.batch(it, "x"))]));
    let sent = requests.map(|request| writer.client.send(&request));
    let offsets = sent.map(|sent| produced(writer.client.receive(sent)).base_offset);
    assert_eq!(offsets, [0, 1, 2, 3, 4]);
}

#[test]
fn a_producer_cannot_write_outside_its_open_transaction() {
    let broker = Broker::any();
    let mut writer = Writer::new(broker.connect());
    let topic = writer.client.topic(&[]);
    writer.write(IMPLICIT, &topic, 0).unwrap();
    let outside = writer.client.try_append(&topic, &writer.who.producer.batch(1, &["x"]));
    assert_eq!(outside, Err(ErrorCode::INVALID_TXN_STATE));
}
