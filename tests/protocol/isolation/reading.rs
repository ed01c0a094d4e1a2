//! What `read_committed` consumers are shown.

use klamm_records::{Marker, Verdict, batches};

use super::*;

const MAX_TIMESTAMP: i64 = -3;

#[test]
fn a_committed_read_stops_at_the_first_open_transaction() {
    let broker = Broker::any();
    let (mut client, mut writer) = (broker.connect(), Writer::new(broker.connect()));
    let topic = client.topic(&[]);
    let past = now().0 - 10_000;
    client.append(&topic, &batch_at(Compression::None, &[past]));
    writer.write(IMPLICIT, &topic, 0).unwrap();
    client.append(&topic, &batch(&["after"]));

    let marks =
        |it: &PartitionData| (headers_of(it).len(), it.last_stable_offset, it.high_watermark);
    assert_eq!(marks(&client.fetch(&topic, 0)), (3, 1, 3));
    for (offset, batches) in [(0, 1), (1, 0), (3, 0)] {
        let partition = fetched(client.ask(&committed_fetch(&topic, offset)));
        assert_eq!((partition.error_code, marks(&partition)), (ErrorCode::NONE, (batches, 1, 3)));
    }
    let times = [EARLIEST, LATEST, past, past + 1];
    assert_eq!(times.map(|time| client.committed_offset_at(&topic, time)), [0, 1, 0, -1]);
    assert!(client.committed_offset_at(&topic, MAX_TIMESTAMP) < 1);
    assert_eq!([LATEST, past + 1].map(|time| client.offset_at(&topic, time)), [3, 1]);
}

#[test]
fn a_session_that_stops_reading_committed_gets_what_was_held_back() {
    let broker = Broker::any();
    let (mut client, mut writer) = (broker.connect(), Writer::new(broker.connect()));
    let topic = client.topic(&[]);
    writer.write(IMPLICIT, &topic, 0).unwrap();
    let opened = client.ask(&FetchRequest { session_epoch: 0, ..committed_fetch(&topic, 0) });
    let next = FetchRequest { session_id: opened.session_id, session_epoch: 1, ..default() };
    assert_eq!(headers_of(&fetched(opened)).len(), 0);
    assert_eq!(headers_of(&fetched(client.ask(&next))).len(), 1);
}

#[test]
fn a_waiting_fetch_is_woken_by_the_marker() {
    let broker = Broker::any();
    let (mut client, mut writer) = (broker.connect(), Writer::new(broker.connect()));
    let topic = client.topic(&[]);
    writer.write(IMPLICIT, &topic, 0).unwrap();
    let waiting =
        FetchRequest { max_wait_ms: FOREVER_MS, min_bytes: 1, ..committed_fetch(&topic, 0) };
    let waiting = client.send(&waiting);
    writer.end(IMPLICIT, true);

    let partition = fetched(client.receive(waiting));
    assert_eq!((partition.last_stable_offset, aborted_in(&partition)), (2, vec![]));
    let bytes = bytes_of(&partition);
    let marker = Marker::of(batches(&bytes).last().unwrap().unwrap()).unwrap();
    assert_eq!(
        (marker.verdict, marker.producer_epoch.0),
        (Verdict::Commit, writer.who.producer.epoch)
    );
}

/// Leaves `long` aborted from 0 to 7, and `short` aborted at 1 and 5 and committed at 3.
fn interleave(topic: &Topic, long: &mut Writer, short: &mut Writer) {
    long.add(topic, 0);
    long.write(CLASSIC, topic, 0).unwrap();
    for committed in [false, true, false] {
        short.write(IMPLICIT, topic, 0).unwrap();
        short.end(IMPLICIT, committed);
    }
    wait_until("the markers", || long.client.offset_at(topic, LATEST) == 7);
    long.end(CLASSIC, false);
    long.client.await_stable(topic, 8);
}

#[test]
fn a_fetch_lists_the_aborted_transactions_that_reach_into_it() {
    let broker = Broker::any();
    let [mut long, mut short] = [(); 2].map(|()| Writer::new(broker.connect()));
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    interleave(&topic, &mut long, &mut short);

    let (long, short) = (long.who.producer.id, short.who.producer.id);
    let mut aborted_from = |offset| {
        let mut aborted = aborted_in(&fetched(client.ask(&committed_fetch(&topic, offset))));
        // Clients need only each producer's own in order, and this sort is stable.
        aborted.sort_by_key(|(producer, _)| *producer != long);
        aborted
    };
    assert_eq!(aborted_from(0), [(long, 0), (short, 1), (short, 5)]);
    assert_eq!(aborted_from(3), [(long, 0), (short, 5)]);
    assert_eq!(aborted_from(7), [(long, 0)]);
    assert_eq!(aborted_from(8), []);
    assert_eq!(client.fetch(&topic, 0).aborted_transactions, None);

    assert_eq!(client.delete_records(&topic, 5), Ok(5));
    let mut aborted = aborted_in(&fetched(client.ask(&committed_fetch(&topic, 5))));
    aborted.sort_by_key(|(_, first)| *first);
    assert_eq!(aborted, [(long, 0), (short, 5)]);
}

#[test]
fn deleting_the_start_of_an_open_transaction_holds_readers_at_the_logs_start() {
    let broker = Broker::any();
    let mut writer = Writer::new(broker.connect());
    let topic = writer.client.topic(&[]);
    assert_eq!([0, 1].map(|sequence| writer.write(IMPLICIT, &topic, sequence)), [Ok(0), Ok(1)]);
    assert_eq!(writer.client.delete_records(&topic, 1), Ok(1));
    assert_eq!(writer.client.committed_offset_at(&topic, LATEST), 1);
    writer.end(IMPLICIT, true);
    writer.client.await_stable(&topic, 3);
}

#[test]
fn open_and_aborted_transactions_outlive_a_crash_and_a_clean_stop() {
    let mut node = Node::start(&[]);
    let [mut long, mut short] = [(); 2].map(|()| Writer::new(node.connect()));
    let topic = long.client.topic(&[]);
    interleave(&topic, &mut long, &mut short);
    short.write(IMPLICIT, &topic, 0).unwrap();

    let (long, short) = (long.who.producer.id, short.who.producer.id);
    let check = |mut client: Client| {
        let partition = fetched(client.ask(&committed_fetch(&topic, 0)));
        assert_eq!((partition.last_stable_offset, partition.high_watermark), (8, 9));
        assert_eq!(aborted_in(&partition), [(long, 0), (short, 1), (short, 5)]);
    };
    check(node.crash_and_resume());
    node.stop();
    node.resume();
    check(node.connect());
}
