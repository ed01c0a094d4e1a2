//! Finding offsets: by time, by leader epoch, and after DeleteRecords.

use klamm_wire::messages::delete_records::DeleteRecordsRequest;
use klamm_wire::messages::list_offsets::ListOffsetsRequest;
use klamm_wire::messages::offset_for_leader_epoch::*;

use crate::support::*;

const MAX_TIMESTAMP: i64 = -3;
const EARLIEST_LOCAL: i64 = -4;
const LATEST_TIERED: i64 = -5;
const EARLIEST_PENDING_UPLOAD: i64 = -6;

const KEPT_FOR_EVER: (&str, &str) = ("retention.ms", "-1");

/// The offset and the timestamp of the answer.
#[track_caller]
fn find(client: &mut Client, topic: &Topic, timestamp: i64) -> (i64, i64) {
    let response = listed(client.ask(&list_offsets_request(topic, timestamp)));
    assert_eq!(response.error_code, ErrorCode::NONE);
    (response.offset, response.timestamp)
}

fn epoch_request(topic: &Topic, current: i32, leader_epoch: i32) -> OffsetForLeaderEpochRequest {
    let partitions = vec![OffsetForLeaderPartition {
        partition: 0,
        current_leader_epoch: current,
        leader_epoch,
    }];
    let topics = vec![OffsetForLeaderTopic { topic: topic.name.clone(), partitions }];
    OffsetForLeaderEpochRequest { topics, ..default() }
}

fn epoch_end(response: OffsetForLeaderEpochResponse) -> (ErrorCode, i32, i64) {
    let partition = only(only(response.topics).partitions);
    (partition.error_code, partition.leader_epoch, partition.end_offset)
}

#[test]
fn a_time_finds_the_first_record_at_or_after_it_inside_any_batch() {
    let broker = Broker::any();
    let mut client = broker.connect();
    for compression in Compression::ALL {
        let topic = client.topic(&[KEPT_FOR_EVER]);
        for times in [&[100, 300, 200][..], &[150], &[400, 900, 900, 500], &[900, 600]] {
            client.append(&topic, &batch_at(compression, times));
        }
        let found = [0, 100, 101, 200, 301, 450, 901].map(|time| find(&mut client, &topic, time));
        assert_eq!(found, [(0, 100), (0, 100), (1, 300), (1, 300), (4, 400), (5, 900), (-1, -1)]);
        assert_eq!(find(&mut client, &topic, MAX_TIMESTAMP), (5, 900));
    }
}

#[test]
fn a_time_is_found_across_segments_and_index_entries() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[KEPT_FOR_EVER, ("segment.bytes", "1048576")]);
    let mut rng = fastrand::Rng::with_seed(1);
    let times: Vec<_> = (0..150).map(|index| 10 * index + rng.i64(0..100)).collect();
    for &time in &times {
        let mut builder = BatchBuilder::new(Compression::None);
        builder.push(Timestamp(time), None, Some(&vec![0; [100, 50_000][rng.usize(..2)]]), &[]);
        client.append(&topic, &builder.build().to_bytes());
    }
    for target in (0..1700).step_by(13) {
        let expected = (0..).zip(times.iter().copied()).find(|&(_, time)| time >= target);
        assert_eq!(find(&mut client, &topic, target), expected.unwrap_or((-1, -1)), "{target}");
    }
}

#[test]
fn an_empty_partition_has_ends_but_no_times() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    let found = [EARLIEST, LATEST, MAX_TIMESTAMP, 0].map(|time| find(&mut client, &topic, time));
    assert_eq!(found, [(0, -1), (0, -1), (-1, -1), (-1, -1)]);
}

#[test]
fn each_special_timestamp_works_from_the_version_that_added_it() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[KEPT_FOR_EVER]);
    client.append(&topic, &batch_at(Compression::None, &[10, 20, 90, 30]));
    assert_eq!(client.delete_records(&topic, 1), Ok(1));
    let epoch = client.leader_epoch(&topic);
    for version in ListOffsetsRequest::VERSIONS {
        for (timestamp, since, offset) in [
            (25, 1, 2),
            (LATEST, 1, 4),
            (EARLIEST, 1, 1),
            (MAX_TIMESTAMP, 7, 2),
            (EARLIEST_LOCAL, 8, 1),
            (LATEST_TIERED, 9, -1),
            (EARLIEST_PENDING_UPLOAD, 11, -1),
            (-7, i16::MAX, -1),
        ] {
            let found = listed(client.ask_at(version, &list_offsets_request(&topic, timestamp)));
            let expected = if version >= since {
                (ErrorCode::NONE, offset, if version >= 4 && offset >= 0 { epoch } else { -1 })
            } else {
                (ErrorCode::UNSUPPORTED_VERSION, -1, -1)
            };
            let found = (found.error_code, found.offset, found.leader_epoch);
            assert_eq!(found, expected, "timestamp {timestamp} at version {version}");
        }
    }
}

#[test]
fn a_missing_or_repeated_partition_is_refused() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let missing = listed(client.ask(&list_offsets_request(&Topic::unknown(), LATEST)));
    assert_eq!((missing.error_code, missing.offset), (ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, -1));

    let mut request = list_offsets_request(&client.topic(&[]), LATEST);
    request.topics[0].partitions.extend_from_within(..);
    let partitions = only(client.ask(&request).topics).partitions;
    assert_eq!(partitions[0].error_code, ErrorCode::INVALID_REQUEST);
}

#[test]
fn delete_records_moves_the_start_forward_only_and_hides_what_is_before_it() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[KEPT_FOR_EVER]);
    client.append(&topic, &batch_at(Compression::Lz4, &[10, 20, 30, 40, 50]));
    for version in DeleteRecordsRequest::VERSIONS {
        let start = i64::from(version) + 1;
        let response = client.ask_at(version, &delete_records_request(&topic, start));
        assert_eq!(only(only(response.topics).partitions).low_watermark, start);
    }
    assert_eq!(find(&mut client, &topic, 0), (3, 40));
    let out_of_range = Err(ErrorCode::OFFSET_OUT_OF_RANGE);
    let outcomes = [1, 6, -2, -1].map(|before| client.delete_records(&topic, before));
    assert_eq!(outcomes, [Ok(3), out_of_range, out_of_range, Ok(5)]);
    assert_eq!(client.produce(&topic, &batch(&["next"])).log_start_offset, 5);

    let compacted = client.topic(&[("cleanup.policy", "compact")]);
    assert_eq!(client.delete_records(&compacted, 0), Err(ErrorCode::POLICY_VIOLATION));
    let missing = client.delete_records(&Topic::unknown(), 0);
    assert_eq!(missing, Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));
}

#[test]
fn the_current_epoch_ends_at_the_logs_end_and_a_later_one_is_unknown() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let topic = client.topic(&[]);
    client.append(&topic, &batch(&["a", "b"]));
    let epoch = client.leader_epoch(&topic);
    for version in OffsetForLeaderEpochRequest::VERSIONS {
        let mut end =
            |current, of| epoch_end(client.ask_at(version, &epoch_request(&topic, current, of)));
        assert_eq!(end(epoch, epoch), (ErrorCode::NONE, epoch, 2));
        assert_eq!(end(-1, epoch + 1), (ErrorCode::NONE, -1, -1));
        assert_eq!(end(epoch + 1, epoch), (ErrorCode::UNKNOWN_LEADER_EPOCH, -1, -1));
        assert_eq!(end(-2, epoch), (ErrorCode::FENCED_LEADER_EPOCH, -1, -1));
    }
}

#[test]
fn a_restart_starts_an_epoch_and_fences_the_one_before() {
    let mut node = Node::start(&[]);
    let mut client = node.connect();
    let topic = client.topic(&[KEPT_FOR_EVER]);
    client.append(&topic, &batch_at(Compression::None, &[10, 20]));
    let old = client.leader_epoch(&topic);

    let mut client = node.crash_and_resume();
    client.append(&topic, &batch_at(Compression::None, &[30]));
    let new = client.leader_epoch(&topic);
    assert!(new > old);
    assert_eq!(epoch_end(client.ask(&epoch_request(&topic, new, old))), (default(), old, 2));
    for (timestamp, epoch) in [(EARLIEST, old), (20, old), (30, new), (LATEST, new)] {
        assert_eq!(
            listed(client.ask(&list_offsets_request(&topic, timestamp))).leader_epoch,
            epoch
        );
    }

    for (current, code) in [
        (-1, ErrorCode::NONE),
        (old, ErrorCode::FENCED_LEADER_EPOCH),
        (new, ErrorCode::NONE),
        (new + 1, ErrorCode::UNKNOWN_LEADER_EPOCH),
    ] {
        let mut fetch = fetch_request(&topic, &[(0, 0)]);
        fetch.topics[0].partitions[0].current_leader_epoch = current;
        assert_eq!(fetched(client.ask(&fetch)).error_code, code);
        let mut list = list_offsets_request(&topic, LATEST);
        list.topics[0].partitions[0].current_leader_epoch = current;
        assert_eq!(listed(client.ask(&list)).error_code, code);
        assert_eq!(epoch_end(client.ask(&epoch_request(&topic, current, new))).0, code);
    }
}
