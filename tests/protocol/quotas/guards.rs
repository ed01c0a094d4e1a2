//! What topics require of producers, and the cap on a user's producers.

use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::produce::ProduceRequest;

use super::*;

#[test]
fn a_topic_can_require_acks_all_from_one_moment_to_the_next() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    let topic = client.topic(&[("klamm.require.acks.all", "true")]);
    let with = |acks| ProduceRequest { acks, ..produce_request(&topic, &[(0, batch(&["x"]))]) };
    let refused = produced(client.ask(&with(1)));
    assert_eq!((refused.error_code, refused.base_offset), (ErrorCode::INVALID_REQUIRED_ACKS, -1));
    assert!(refused.error_message.unwrap().contains("must set acks=all"));
    let mut silent = node.connect();
    silent.send(&with(0));
    silent.assert_closed("acks=0 to a topic that requires acks=all");

    assert_eq!(produced(client.ask(&with(-1))).base_offset, 0);
    client.set(&topic, "klamm.require.acks.all", "false");
    assert_eq!(produced(client.ask(&with(1))).base_offset, 1);
}

#[test]
fn a_topic_can_require_idempotence() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    let (topic, producer) =
        (client.topic(&[("klamm.require.idempotence", "true")]), client.producer());
    assert_eq!(client.try_append(&topic, &batch(&["x"])), Err(ErrorCode::POLICY_VIOLATION));
    assert_eq!(client.try_append(&topic, &producer.batch(0, &["x"])), Ok(0));
}

#[test]
fn a_leak_of_producer_ids_stops_new_producers_until_old_ones_expire() {
    let node = Node::start(&["producer.id.expiration.check.interval.ms=20"]);
    let mut client = node.connect();
    let topic = client.topic(&[]);
    set(&mut client, ANY_USER, "klamm_max_producer_ids", 2.0);
    // An id need not have come from InitProducerId to take memory.
    let write = |id, sequence| {
        let batch = Producer { id, epoch: 0 }.batch(sequence, &["x"]);
        node.connect().try_append(&topic, &batch).map(drop)
    };
    let full = Err(ErrorCode::POLICY_VIOLATION);
    assert_eq!(
        [write(1, 0), write(2, 0), write(3, 0), write(1, 1)],
        [Ok(()), Ok(()), full, Ok(())]
    );
    client.append(&topic, &batch(&["a producer with no id takes none"]));

    let code = client.edit((BROKER_RESOURCE, ""), Edit::Set, "producer.id.expiration.ms", "1");
    assert_eq!(code, ErrorCode::NONE);
    wait_until("room for another", || write(3, 0).is_ok());
}

#[test]
fn a_leak_of_transactional_ids_is_stopped_too() {
    let node = Node::start(&["transaction.state.log.num.partitions=1"]);
    let mut client = node.connect();
    set(&mut client, ANY_USER, "klamm_max_producer_ids", 1.0);
    let mut init = |id: &str| {
        let transactional_id = Some(id.into());
        client.ask(&InitProducerIdRequest { transactional_id, ..default() }).error_code
    };
    let is_refused = ["first", "second", "first"].map(|id| init(id) == ErrorCode::POLICY_VIOLATION);
    assert_eq!(is_refused, [false, true, false]);
}
