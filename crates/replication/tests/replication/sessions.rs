//! Fetch on one node: waiting, limits and sessions.

use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use klamm_log::SimDisk;
use klamm_metadata::Partition;
use klamm_replication::{Acks, FetchStep};
use klamm_wire::messages::fetch::{FetchPartition, FetchRequest, FetchResponse, ForgottenTopic};
use klamm_wire::{Chunk, ErrorCode, Monotonic, NodeId, Now};

use crate::host::{Host, LIMITS, TOPIC, VERSION, Wakes, at, request, values};

const NOW: Now = Now { wall: klamm_wire::Timestamp(0), monotonic: Monotonic(Duration::ZERO) };

fn leader_of(partitions: i32) -> Host {
    leader_on(SimDisk::new(1), partitions)
}

fn leader_on(disk: SimDisk, partitions: i32) -> Host {
    let node = NodeId(1);
    let host = Host::start(node, disk, partitions, &Arc::default(), 1);
    let (replicas, in_sync) = (vec![node], vec![node]);
    let state =
        Partition { leader: Some(node), replicas, in_sync, min_in_sync: 1, ..Default::default() };
    host.replicas.iter().for_each(|replica| replica.assign(&state, NOW.monotonic));
    host
}

fn produce(host: &Host, partition: usize, value: &str) {
    host.stage(partition, value, None, Acks::InSync, NOW).unwrap();
    host.write();
}

fn opening(partitions: i32) -> FetchRequest {
    FetchRequest {
        session_epoch: 0,
        ..request((0..partitions).map(|index| at(index, 0)).collect())
    }
}

fn next(session_id: i32, session_epoch: i32, moved: Vec<FetchPartition>) -> FetchRequest {
    FetchRequest { session_id, session_epoch, ..request(moved) }
}

/// Each partition in the response, with its values joined.
fn contents(response: &FetchResponse) -> Vec<(i32, String)> {
    let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
    let joined = |bytes: &[u8]| values(bytes).concat();
    partitions
        .map(|p| (p.partition_index, joined(&p.records.as_ref().unwrap().to_bytes().unwrap())))
        .collect()
}

#[test]
fn a_fetch_waits_for_its_minimum_and_is_woken_only_by_written_records() {
    let (host, wakes) = (leader_of(2), Arc::<Wakes>::default());
    let waker = Waker::from(wakes.clone());
    let request = FetchRequest { min_bytes: 100, ..request(vec![at(0, 0)]) };
    let mut fetch = host.sessions.begin(&request, VERSION, NOW.monotonic).unwrap();
    let waiting = FetchStep::WaitUntil(NOW.monotonic + Duration::from_millis(500));
    assert_eq!(host.advance(&mut fetch, NOW), waiting);
    assert!(fetch.poll_changed(&mut Context::from_waker(&waker)).is_pending());

    produce(&host, 1, "elsewhere");
    host.stage(0, "a", None, Acks::InSync, NOW).unwrap();
    assert_eq!(wakes.count(), 0);
    host.write();
    assert_eq!(wakes.count(), 1);
    assert_eq!(host.advance(&mut fetch, NOW), waiting);

    produce(&host, 0, "b");
    assert_eq!(host.advance(&mut fetch, NOW), FetchStep::Ready);
    assert_eq!(contents(&host.sessions.finish(fetch, NOW.monotonic)), [(0, "ab".into())]);
}

#[test]
fn a_waiting_fetch_ends_as_soon_as_leadership_does() {
    let host = leader_of(1);
    let mut fetch = host.sessions.begin(&opening(1), VERSION, NOW.monotonic).unwrap();
    host.advance(&mut fetch, NOW);
    host.replicas[0].resign();

    assert_eq!(host.advance(&mut fetch, NOW), FetchStep::Ready);
    let response = host.sessions.finish(fetch, NOW.monotonic);
    assert_eq!(response.responses[0].partitions[0].error_code, ErrorCode::NOT_LEADER_OR_FOLLOWER);
}

#[test]
fn a_session_lists_only_the_partitions_with_news_and_repeats_what_was_not_taken() {
    let host = leader_of(100);
    let opened = host.fetch(&opening(100), NOW);
    let id = opened.session_id;
    assert_eq!(contents(&opened).len(), 100);
    assert_eq!(contents(&host.fetch(&next(id, 1, vec![]), NOW)), []);

    produce(&host, 42, "x");
    assert_eq!(contents(&host.fetch(&next(id, 2, vec![]), NOW)), [(42, "x".into())]);
    assert_eq!(contents(&host.fetch(&next(id, 3, vec![]), NOW)), [(42, "x".into())]);
    assert_eq!(contents(&host.fetch(&next(id, 4, vec![at(42, 1)]), NOW)), []);
    produce(&host, 42, "y");
    assert_eq!(contents(&host.fetch(&next(id, 5, vec![]), NOW)), [(42, "y".into())]);
}

#[test]
fn a_forgotten_partition_is_silent_until_it_is_added_again() {
    let host = leader_of(3);
    let id = host.fetch(&opening(2), NOW).session_id;
    let forgotten = ForgottenTopic { topic_id: TOPIC.0, partitions: vec![0], ..Default::default() };
    host.fetch(
        &FetchRequest { forgotten_topics_data: vec![forgotten], ..next(id, 1, vec![]) },
        NOW,
    );
    assert_eq!(contents(&host.fetch(&next(id, 2, vec![at(2, 0)]), NOW)), [(2, String::new())]);

    produce(&host, 0, "x");
    assert_eq!(contents(&host.fetch(&next(id, 3, vec![]), NOW)), []);
    assert_eq!(contents(&host.fetch(&next(id, 4, vec![at(0, 0)]), NOW)), [(0, "x".into())]);
}

#[test]
fn partitions_take_turns_when_a_response_has_room_for_one_batch() {
    let host = leader_of(3);
    let id = host.fetch(&opening(3), NOW).session_id;
    for partition in [0, 1, 2].repeat(5) {
        produce(&host, partition, "x");
    }
    let (mut offsets, mut moved) = ([0; 3], vec![]);
    for epoch in 1..=6 {
        let response = host.fetch(&FetchRequest { max_bytes: 1, ..next(id, epoch, moved) }, NOW);
        let served: Vec<_> =
            contents(&response).into_iter().filter(|(_, got)| !got.is_empty()).collect();
        let [(partition, value)] = &served[..] else { panic!("served {served:?}") };
        assert_eq!(value, "x");
        offsets[*partition as usize] += 1;
        moved = vec![at(*partition, offsets[*partition as usize])];
    }
    assert_eq!(offsets, [2, 2, 2]);
}

#[test]
fn a_wrong_session_id_or_epoch_is_refused_and_a_closed_session_is_gone() {
    let host = leader_of(1);
    let id = host.fetch(&opening(1), NOW).session_id;
    let code = |id, epoch| host.fetch(&next(id, epoch, vec![]), NOW).error_code;
    assert_eq!(code(id ^ 1, 1), ErrorCode::FETCH_SESSION_ID_NOT_FOUND);
    assert_eq!(code(id, 2), ErrorCode::INVALID_FETCH_SESSION_EPOCH);
    assert_eq!(code(id, 1), ErrorCode::NONE);
    assert_eq!(code(id, -1), ErrorCode::NONE);
    assert_eq!(code(id, 2), ErrorCode::FETCH_SESSION_ID_NOT_FOUND);
}

#[test]
fn a_full_cache_declines_sessions_until_one_is_stale() {
    let host = leader_of(1);
    for _ in 0..LIMITS.sessions {
        assert_ne!(host.fetch(&opening(1), NOW).session_id, 0);
    }
    let declined = host.fetch(&opening(1), NOW);
    assert_eq!((declined.session_id, contents(&declined).len()), (0, 1));
    assert_ne!(host.fetch(&opening(1), NOW + Duration::from_secs(121)).session_id, 0);
}

#[test]
fn responses_hold_only_so_many_files_open_and_copy_the_rest() {
    let (host, large) = (leader_of(5), "x".repeat(100_000));
    (0..5).for_each(|partition| produce(&host, partition, &large));
    host.dir.close().unwrap();
    host.disk.kill();
    let host = leader_on(host.disk, 5);

    for _ in 0..2 {
        let response = host.fetch(&opening(5), NOW);
        let partitions = response.responses[0].partitions.iter();
        let chunks = partitions.flat_map(|partition| &partition.records.as_ref().unwrap().0);
        assert_eq!(
            chunks.filter(|chunk| matches!(chunk, Chunk::File(_))).count(),
            LIMITS.open_files
        );
        assert!(contents(&response).iter().map(|(_, value)| value).eq([&large; 5]));
    }
}
