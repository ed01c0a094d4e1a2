//! What Fetch returns, and when.

use std::time::Instant;

use klamm_wire::messages::fetch::FetchRequest;

use crate::support::*;

#[test]
fn a_fetch_inside_a_batch_returns_all_of_it() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    for values in [&["a"][..], &["b", "c", "d"], &["e"]] {
        client.append(&topic, &batch(values));
    }
    assert_eq!(values_of(&client.fetch(&topic, 3)), ["b", "c", "d", "e"]);
}

#[test]
fn only_offsets_outside_the_log_are_out_of_range() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    client.append(&topic, &batch(&["a", "b", "c"]));
    assert_eq!(client.delete_records(&topic, 1), Ok(1));
    for offset in [-5, 0, 4, i64::MAX] {
        let partition = client.fetch(&topic, offset);
        assert_eq!(partition.error_code, ErrorCode::OFFSET_OUT_OF_RANGE, "offset {offset}");
        assert_eq!(bytes_of(&partition), "");
    }
    let end = client.fetch(&topic, 3);
    assert_eq!((end.error_code, bytes_of(&end).len()), (ErrorCode::NONE, 0));
    assert_eq!((end.log_start_offset, end.high_watermark, end.last_stable_offset), (1, 3, 3));
}

#[test]
fn an_error_is_answered_at_once_with_empty_records() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    for (version, request, code) in [
        (18, fetch_request(&topic, &[(1, 0)]), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (18, fetch_request(&topic, &[(-1, 0)]), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (18, fetch_request(&topic, &[(0, 1)]), ErrorCode::OFFSET_OUT_OF_RANGE),
        (18, fetch_request(&Topic::unknown(), &[(0, 0)]), ErrorCode::UNKNOWN_TOPIC_ID),
        (4, fetch_request(&Topic::unknown(), &[(0, 0)]), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
    ] {
        let request = FetchRequest { max_wait_ms: FOREVER_MS, min_bytes: 1, ..request };
        let partition = fetched(client.ask_at(version, &request));
        assert_eq!((partition.error_code, partition.high_watermark), (code, -1));
        assert_eq!(bytes_of(&partition), "");
    }
}

#[test]
fn only_the_first_partition_with_records_may_pass_the_limits() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.create_topic(&unique_name(), 3, &[]);
    let large = batch(&[&"x".repeat(1000)]);
    for partition in [1, 1, 2] {
        client.append_to(&topic, partition, &large);
    }
    for (max_bytes, partition_max_bytes) in [(100, 1 << 20), (1 << 20, 100), (0, 0)] {
        let mut request = fetch_request(&topic, &[(0, 0), (2, 0), (1, 0)]);
        request.max_bytes = max_bytes;
        for partition in &mut request.topics[0].partitions {
            partition.partition_max_bytes = partition_max_bytes;
        }
        let partitions = only(client.ask(&request).responses).partitions;
        let sizes: Vec<_> =
            partitions.iter().map(|p| (p.partition_index, bytes_of(p).len())).collect();
        assert_eq!(sizes, [(0, 0), (2, large.len()), (1, 0)]);
    }
}

#[test]
fn a_size_limit_drops_only_a_tail() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[("segment.bytes", "1048576")]);
    // Small and large batches take different ways to the disk, and these fill several segments.
    let sizes = [10, 300_000, 20, 30, 5_000, 70_000].repeat(7);
    for size in &sizes {
        client.append(&topic, &batch(&[&"x".repeat(*size)]));
    }
    for limit in [1, 200, 6_000, 400_000] {
        let mut position = 0;
        while position < sizes.len() {
            let mut request = fetch_request(&topic, &[(0, position as i64)]);
            request.topics[0].partitions[0].partition_max_bytes = limit as i32;
            let partition = fetched(client.ask(&request));
            assert!(bytes_of(&partition).len() <= headers_of(&partition)[0].size.max(limit));
            for record in records_of(&partition) {
                assert_eq!(record.offset, position as i64);
                assert_eq!(record.value.unwrap().len(), sizes[position]);
                position += 1;
            }
        }
    }
}

#[test]
fn a_fetch_is_held_until_max_wait() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    client.append(&topic, &batch(&["too little"]));
    for (offset, min_bytes, values) in [(1, 1, &[][..]), (0, 10_000, &["too little"])] {
        let request = fetch_request(&topic, &[(0, offset)]);
        let began = Instant::now();
        let response = client.ask(&FetchRequest { max_wait_ms: 300, min_bytes, ..request });
        assert!(began.elapsed().as_millis() >= 290, "the fetch was not held");
        assert_eq!(values_of(&fetched(response)), values);
    }
}

#[test]
fn a_held_fetch_returns_once_its_partitions_add_up_to_min_bytes() {
    let broker = Broker::any();
    let (mut consumer, mut producer) = (broker.connect(), broker.connect());
    let topic = producer.create_topic(&unique_name(), 2, &[]);
    let half = batch(&["half"]);
    let poll = consumer.send(&FetchRequest {
        max_wait_ms: FOREVER_MS,
        min_bytes: 2 * half.len() as i32,
        ..fetch_request(&topic, &[(0, 0), (1, 0)])
    });
    producer.append_to(&topic, 0, &half);
    producer.append_to(&topic, 1, &half);
    let partitions = only(consumer.receive(poll).responses).partitions;
    assert!(partitions.iter().map(values_of).eq([["half"], ["half"]]));
}

#[test]
fn deleting_a_topic_ends_a_held_fetch() {
    let broker = Broker::any();
    let (mut consumer, mut admin) = (broker.connect(), broker.connect());
    let topic = admin.topic(&[]);
    let request = fetch_request(&topic, &[(0, 0)]);
    let poll = consumer.send(&FetchRequest { max_wait_ms: FOREVER_MS, min_bytes: 1, ..request });
    admin.delete_topic(&topic);
    let code = fetched(consumer.receive(poll)).error_code;
    // Java's consumer throws on a code that it does not expect here.
    let understood = [
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        ErrorCode::NOT_LEADER_OR_FOLLOWER,
        ErrorCode::UNKNOWN_TOPIC_ID,
    ];
    assert!(understood.contains(&code), "{code}");
}

#[test]
fn read_committed_gets_a_list_of_aborted_transactions_and_read_uncommitted_none() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    client.append(&topic, &batch(&["plain"]));
    for (isolation_level, aborted) in [(0, None), (1, Some(vec![]))] {
        let request = FetchRequest { isolation_level, ..fetch_request(&topic, &[(0, 0)]) };
        let partition = fetched(client.ask(&request));
        assert_eq!(values_of(&partition), ["plain"]);
        assert_eq!(partition.aborted_transactions, aborted);
    }
}
