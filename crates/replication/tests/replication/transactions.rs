//! The last stable offset, and the guard that keeps writes inside their transactions.

use std::sync::Arc;
use std::task::{Context, Waker};

use klamm_log::{Origin, SimDisk};
use klamm_records::Verdict::{self, Abort, Commit};
use klamm_records::{BatchBuilder, Compression, Marker};
use klamm_replication::TransactionProtocol::{self, Classic, EpochPerTransaction};
use klamm_replication::{Acks, Admission, Asker, FetchStep, Guard, OffsetQuery, ReplicaError};
use klamm_wire::messages::fetch::{FetchRequest, PartitionData};
use klamm_wire::{ErrorCode, LeaderEpoch, NodeId, Offset, ProducerEpoch, ProducerId, Timestamp};

use crate::cluster::{A, B, C, Cluster};
use crate::host::{VERSION, Wakes, at, request};

const PRODUCER: ProducerId = ProducerId(7);

impl Cluster {
    fn admit(&self, node: NodeId, epoch: i16, protocol: TransactionProtocol) -> Option<Guard> {
        let replica = self.replica(node);
        match replica.admit_transactional(PRODUCER, ProducerEpoch(epoch), protocol, self.now) {
            Ok(Admission::Open) => None,
            Ok(Admission::Verify(guard)) => Some(guard),
            Err(error) => panic!("{error}"),
        }
    }

    fn write(&self, node: NodeId, epoch: i16, sequence: i32) -> Result<Offset, ErrorCode> {
        let mut builder = BatchBuilder::new(Compression::None);
        builder.set_producer(PRODUCER, ProducerEpoch(epoch), sequence).set_transactional();
        let batch = builder.push(Timestamp(5), None, Some(b"x"), &[]).build();
        let ticket = self.replica(node).append(batch, Acks::InSync, Origin::Client, None, self.now);
        self.host(node).write();
        ticket.map(|ticket| ticket.base).map_err(|error| error.code())
    }

    /// Has A take the first batch of a classic transaction.
    fn begin(&self, sequence: i32) {
        self.replica(A).confirm_transactional(self.admit(A, 0, Classic).unwrap()).unwrap();
        self.write(A, 0, sequence).unwrap();
    }

    fn end(&self, node: NodeId, epoch: i16, verdict: Verdict, protocol: TransactionProtocol) {
        let (producer_epoch, coordinator_epoch) = (ProducerEpoch(epoch), LeaderEpoch(0));
        let marker = Marker { producer: PRODUCER, producer_epoch, verdict, coordinator_epoch };
        self.replica(node).append_marker(marker, protocol, None, self.now).unwrap();
        self.host(node).write();
    }

    fn read_committed(&self, node: NodeId) -> PartitionData {
        let mut response = self.host(node).fetch(&committed_from(0), self.now);
        response.responses.remove(0).partitions.remove(0)
    }
}

fn committed_from(offset: i64) -> FetchRequest {
    FetchRequest { isolation_level: 1, ..request(vec![at(0, offset)]) }
}

/// The last stable offset, the number of batches, and where the aborted transactions begin.
fn summary(answer: PartitionData) -> (i64, usize, Vec<i64>) {
    let batches = klamm_records::batches(&answer.records.unwrap().to_bytes().unwrap()).count();
    let aborted = answer.aborted_transactions.unwrap();
    (answer.last_stable_offset, batches, aborted.iter().map(|it| it.first_offset).collect())
}

#[test]
fn a_transaction_is_shown_once_its_marker_is_committed_by_the_leader_and_by_followers() {
    let cluster = Cluster::new();
    cluster.produce("before");
    cluster.begin(0);
    cluster.produce("after");
    cluster.replicate(&[B, C]);
    cluster.end(A, 0, Abort, Classic);
    cluster.replicate(&[B]);
    for node in [A, B] {
        assert_eq!(summary(cluster.read_committed(node)), (1, 1, vec![]));
    }
    let uncommitted = cluster.consume_from(0);
    assert_eq!((uncommitted.last_stable_offset, uncommitted.aborted_transactions), (1, None));

    cluster.replicate(&[C, B]);
    for node in [A, B] {
        assert_eq!(summary(cluster.read_committed(node)), (4, 4, vec![1]));
    }
}

#[test]
fn offsets_are_listed_only_below_the_last_stable_one() {
    let cluster = Cluster::new();
    cluster.begin(0);
    cluster.replicate(&[B, C]);
    let find = |query, asker| {
        cluster.replica(A).find_offset(query, asker, None).unwrap().map(|found| found.offset.0)
    };
    let queries =
        [OffsetQuery::Latest, OffsetQuery::LargestTimestamp, OffsetQuery::AtOrAfter(Timestamp(0))];
    assert_eq!(queries.map(|it| find(it, Asker::Consumer)), [Some(1), Some(0), Some(0)]);
    assert_eq!(queries.map(|it| find(it, Asker::CommittedConsumer)), [Some(0), None, None]);
}

#[test]
fn a_waiting_session_is_answered_when_the_last_stable_offset_moves() {
    let cluster = Cluster::new();
    cluster.begin(0);
    cluster.replicate(&[B, C]);
    let (leader, now) = (cluster.host(A), cluster.now);
    let opened = leader.fetch(&FetchRequest { session_epoch: 0, ..committed_from(0) }, now);
    let (session_id, topics) = (opened.session_id, Vec::new());
    let next = FetchRequest { session_id, session_epoch: 1, topics, ..committed_from(0) };
    let mut fetch = leader.sessions.begin(&next, VERSION, now.monotonic).unwrap();
    assert!(matches!(leader.advance(&mut fetch, now), FetchStep::WaitUntil(_)));
    let wakes = Arc::new(Wakes::default());
    assert!(fetch.poll_changed(&mut Context::from_waker(&Waker::from(wakes.clone()))).is_pending());

    cluster.end(A, 0, Commit, Classic);
    cluster.replicate(&[B, C]);
    assert_eq!((wakes.count(), leader.advance(&mut fetch, now)), (1, FetchStep::Ready));
    let mut response = leader.sessions.finish(fetch, now.monotonic);
    assert_eq!(summary(response.responses.remove(0).partitions.remove(0)), (2, 2, vec![]));
}

#[test]
fn a_new_leader_holds_an_inherited_transaction_open_though_the_old_one_had_ended_it() {
    let mut cluster = Cluster::new();
    cluster.begin(0);
    cluster.replicate(&[B, C]);
    cluster.end(A, 0, Abort, Classic);
    cluster.restart(B, SimDisk::kill);
    cluster.elect(B, &[A, B, C]);
    cluster.produce("in place of the marker");
    cluster.replicate(&[A, C]);
    assert_eq!([A, B, C].map(|node| cluster.replica(node).last_stable_offset()), [Offset(0); 3]);

    assert_eq!(cluster.write(B, 0, 1), Ok(Offset(2)));
    cluster.end(B, 0, Commit, Classic);
    cluster.replicate(&[A, C]);
    assert_eq!(summary(cluster.read_committed(B)), (4, 4, vec![]));
    assert_eq!(summary(cluster.read_committed(A)).2, [], "the abort that it took back is listed");
}

#[test]
fn only_a_confirmed_transaction_takes_writes_and_only_until_its_marker() {
    let cluster = Cluster::new();
    let guard = cluster.admit(A, 0, Classic).unwrap();
    assert_eq!(cluster.write(A, 0, 0), Err(ErrorCode::INVALID_TXN_STATE));
    cluster.replica(A).confirm_transactional(guard).unwrap();
    assert_eq!(cluster.write(A, 1, 0), Err(ErrorCode::INVALID_TXN_STATE));
    assert_eq!(cluster.write(A, 0, 0), Ok(Offset(0)));
    assert!(cluster.admit(A, 0, Classic).is_none());

    cluster.end(A, 0, Commit, Classic);
    assert_eq!(cluster.write(A, 0, 1), Err(ErrorCode::INVALID_TXN_STATE));
    cluster.end(A, 1, Abort, Classic);
    assert_eq!(cluster.write(A, 0, 1), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
}

#[test]
fn the_coordinators_word_is_void_after_a_marker_or_a_change_of_leader() {
    let marker: fn(&mut Cluster) = |cluster| cluster.end(A, 0, Abort, Classic);
    let there_and_back: fn(&mut Cluster) =
        |cluster| [B, A].into_iter().for_each(|leader| cluster.elect(leader, &[A, B, C]));
    for interruption in [marker, there_and_back] {
        let mut cluster = Cluster::new();
        let stale = cluster.admit(A, 0, Classic).unwrap();
        interruption(&mut cluster);
        // The next transaction's verification must not revive it.
        let fresh = cluster.admit(A, 0, Classic).unwrap();
        let refused = cluster.replica(A).confirm_transactional(stale);
        assert!(matches!(refused, Err(ReplicaError::Unverified)));

        cluster.replica(A).confirm_transactional(fresh).unwrap();
        interruption(&mut cluster);
        assert_eq!(cluster.write(A, 0, 0), Err(ErrorCode::INVALID_TXN_STATE));
    }
}

#[test]
fn the_marker_that_opens_an_epoch_spares_that_epochs_verification() {
    let cluster = Cluster::new();
    let [old, new] = [3, 4].map(|epoch| cluster.admit(A, epoch, EpochPerTransaction).unwrap());
    cluster.end(A, 4, Commit, EpochPerTransaction);
    assert!(cluster.replica(A).confirm_transactional(old).is_err());
    cluster.replica(A).confirm_transactional(new).unwrap();
    assert_eq!(cluster.write(A, 4, 0), Ok(Offset(1)));
}

#[test]
fn an_unknown_producer_starts_anywhere_unless_each_transaction_has_its_own_epoch() {
    let out_of_order = Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
    for (protocol, outcome) in [(Classic, Ok(Offset(0))), (EpochPerTransaction, out_of_order)] {
        let cluster = Cluster::new();
        cluster.replica(A).confirm_transactional(cluster.admit(A, 0, protocol).unwrap()).unwrap();
        assert_eq!(cluster.write(A, 0, 5), outcome);
    }
}
