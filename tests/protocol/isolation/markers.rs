//! WriteTxnMarkers and DescribeProducers, with which an operator ends a hung transaction.

use klamm_wire::messages::write_txn_markers::*;

use super::*;

fn abort(topic: &Topic, producer: Producer) -> WritableTxnMarker {
    WritableTxnMarker {
        producer_id: producer.id,
        producer_epoch: producer.epoch,
        transaction_result: false,
        topics: vec![WritableTxnMarkerTopic {
            name: topic.name.clone(),
            partition_indexes: vec![0],
        }],
        coordinator_epoch: 7,
        transaction_version: 0,
    }
}

impl Client {
    fn write_marker(&mut self, marker: WritableTxnMarker) -> ErrorCode {
        let result = only(self.ask(&WriteTxnMarkersRequest { markers: vec![marker] }).markers);
        only(only(result.topics).partitions).error_code
    }
}

#[test]
fn an_operator_finds_an_open_transaction_and_aborts_it() {
    let broker = Broker::any();
    let (mut client, mut writer) = (broker.connect(), Writer::new(broker.connect()));
    let topic = client.topic(&[]);
    client.append(&topic, &batch(&["first"]));
    writer.write(IMPLICIT, &topic, 0).unwrap();
    let described = |client: &mut Client| {
        let it = only(client.describe_producers(&topic, 0).active_producers);
        assert_eq!((it.producer_id, it.producer_epoch), (writer.who.producer.id, 0));
        assert!(it.last_timestamp > 0);
        (it.last_sequence, it.coordinator_epoch, it.current_txn_start_offset)
    };
    assert_eq!(described(&mut client), (0, -1, 1));

    assert_eq!(client.write_marker(abort(&topic, writer.who.producer)), ErrorCode::NONE);
    assert_eq!(described(&mut client), (0, 7, -1));
    let partition = fetched(client.ask(&committed_fetch(&topic, 0)));
    assert_eq!(partition.last_stable_offset, 3);
    assert_eq!(aborted_in(&partition), [(writer.who.producer.id, 1)]);
}

#[test]
fn markers_from_an_earlier_epoch_or_coordinator_are_refused_and_repeats_are_not() {
    let broker = Broker::any();
    let (mut client, mut writer) = (broker.connect(), Writer::new(broker.connect()));
    let topic = client.topic(&[]);
    writer.write(IMPLICIT, &topic, 0).unwrap();
    let mut send = |producer_epoch, coordinator_epoch, transaction_version| {
        let marker = abort(&topic, writer.who.producer);
        client.write_marker(WritableTxnMarker {
            producer_epoch,
            coordinator_epoch,
            transaction_version,
            ..marker
        })
    };
    assert_eq!(send(0, 7, 2), ErrorCode::INVALID_PRODUCER_EPOCH);
    assert_eq!([send(1, 7, 2), send(1, 7, 2), send(1, 8, 1)], [ErrorCode::NONE; 3]);
    assert_eq!(send(0, 8, 1), ErrorCode::INVALID_PRODUCER_EPOCH);
    assert_eq!(send(2, 7, 2), ErrorCode::TRANSACTION_COORDINATOR_FENCED);
    assert_eq!(client.committed_offset_at(&topic, LATEST), 4);
    assert_eq!(only(client.describe_producers(&topic, 0).active_producers).last_sequence, -1);
}

#[test]
fn partitions_that_do_not_exist_have_no_producers_and_take_no_markers() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let (topic, unknown) = (client.topic(&[]), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    let empty = client.describe_producers(&topic, 0);
    assert_eq!((empty.error_code, empty.active_producers), (ErrorCode::NONE, vec![]));
    assert_eq!(client.describe_producers(&topic, 1).error_code, unknown);
    assert_eq!(client.describe_producers(&Topic::unknown(), 0).error_code, unknown);
    let illegal = Topic { name: "no topic!".into(), ..Topic::unknown() };
    assert_eq!(
        client.describe_producers(&illegal, 0).error_code,
        ErrorCode::INVALID_TOPIC_EXCEPTION
    );
    assert_eq!(
        client.write_marker(abort(&Topic::unknown(), Producer { id: 1, epoch: 0 })),
        unknown
    );
}

#[test]
fn a_marker_that_names_no_producer_is_not_written() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    let topic = client.topic(&[]);
    for producer in [Producer { id: -1, epoch: 0 }, Producer { id: 1, epoch: -1 }] {
        assert_eq!(client.write_marker(abort(&topic, producer)), ErrorCode::INVALID_REQUEST);
    }
    assert_eq!(client.offset_at(&topic, LATEST), 0);
}

#[test]
fn a_coordinator_cannot_vouch_for_a_write_after_its_successors_marker() {
    let node = Node::start(&[]);
    let mut writer = Writer::new(node.connect());
    let topic = writer.client.topic(&[]);
    writer.add(&topic, 0);
    let from_successor = abort(&topic, writer.who.producer);
    assert_eq!(writer.client.write_marker(from_successor), ErrorCode::NONE);
    assert_eq!(writer.write(CLASSIC, &topic, 0), Err(ErrorCode::NOT_ENOUGH_REPLICAS));
    assert_eq!(writer.client.committed_offset_at(&topic, LATEST), 1);
}
