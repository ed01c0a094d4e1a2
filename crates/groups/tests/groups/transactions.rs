//! Offsets that are committed in transactions.

use fastrand::Rng;
use klamm_coordinator::{Marker, Verdict};
use klamm_wire::messages::offset_fetch::{OffsetFetchRequestGroup, OffsetFetchRequestTopics};
use klamm_wire::messages::txn_offset_commit::{
    TxnOffsetCommitRequest, TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use klamm_wire::{ErrorCode, LeaderEpoch, ProducerEpoch, ProducerId, Str};

use crate::consumer::readers::Reader;
use crate::node::{CHECK_INTERVAL, Node, RETENTION};
use crate::requests::{Consumer, GROUP};

impl Node {
    /// A commit for `orders-0` that names no member.
    fn offer(&self, producer_id: i64, committed_offset: i64) -> TxnOffsetCommitRequest {
        let partition = TxnOffsetCommitRequestPartition { committed_offset, ..Default::default() };
        let topic = TxnOffsetCommitRequestTopic {
            name: "orders".into(),
            topic_id: self.image.topic_named("orders").unwrap().id.0,
            partitions: vec![partition],
        };
        let (group_id, topics) = (GROUP.into(), vec![topic]);
        TxnOffsetCommitRequest { group_id, producer_id, topics, ..Default::default() }
    }

    fn send_offer(&mut self, version: i16, request: &TxnOffsetCommitRequest) -> ErrorCode {
        let response = self.run(|groups, step, image| {
            groups.commit_offsets_in_transaction(step, image, version, request)
        });
        response.topics[0].partitions[0].error_code
    }

    fn commit_in(&mut self, producer: i64, offset: i64) {
        assert_eq!(self.send_offer(6, &self.offer(producer, offset)), ErrorCode::NONE);
    }

    /// The codes that a member's commit gets at v5 and at v6.
    fn codes_for(&mut self, member_id: Str, generation_id_or_member_epoch: i32) -> [ErrorCode; 2] {
        let request =
            TxnOffsetCommitRequest { member_id, generation_id_or_member_epoch, ..self.offer(1, 1) };
        [5, 6].map(|version| self.send_offer(version, &request))
    }

    fn end(&mut self, producer: i64, verdict: Verdict) {
        let (producer, producer_epoch) = (ProducerId(producer), ProducerEpoch(0));
        self.end_transaction(Marker {
            producer,
            producer_epoch,
            verdict,
            coordinator_epoch: LeaderEpoch(0),
        });
    }

    /// The offset of `orders-0`.
    fn position(&mut self, require_stable: bool) -> Result<i64, ErrorCode> {
        let (name, partition_indexes) = ("orders".into(), vec![0]);
        let topics =
            Some(vec![OffsetFetchRequestTopics { name, partition_indexes, ..Default::default() }]);
        let request =
            OffsetFetchRequestGroup { group_id: GROUP.into(), topics, ..Default::default() };
        let topics =
            self.run(|groups, _, image| groups.fetch_offsets(image, 9, &request, require_stable));
        let found = &topics?[0].partitions[0];
        if found.error_code == ErrorCode::NONE {
            Ok(found.committed_offset)
        } else {
            Err(found.error_code)
        }
    }
}

const UNSTABLE: Result<i64, ErrorCode> = Err(ErrorCode::UNSTABLE_OFFSET_COMMIT);

#[test]
fn an_offset_counts_once_its_transaction_commits_even_across_a_failover() {
    for (verdict, outcome) in [(Verdict::Commit, 2), (Verdict::Abort, 1)] {
        let mut node = Node::new();
        node.commit(&Consumer::new(), "orders", 1);
        node.commit_in(7, 2);
        node.restart();
        assert_eq!((node.position(false), node.position(true)), (Ok(1), UNSTABLE));
        node.end(7, verdict);
        assert_eq!([node.position(true), node.successor().position(true)], [Ok(outcome); 2]);
    }
}

#[test]
fn a_commit_that_names_a_member_is_fenced_with_the_codes_of_its_version() {
    use ErrorCode as E;
    let mut node = Node::new();
    assert_eq!(node.codes_for("ada".into(), 1), [E::ILLEGAL_GENERATION, E::GROUP_ID_NOT_FOUND]);

    let [ada] = node.gather([Consumer::new()]);
    assert_eq!(node.codes_for(ada.id(), 1), [E::NONE; 2], "even before the leader has assigned");
    assert_eq!(node.codes_for(ada.id(), 2), [E::ILLEGAL_GENERATION; 2]);
    assert_eq!(node.codes_for("bob".into(), 1), [E::UNKNOWN_MEMBER_ID; 2]);
    assert_eq!(node.codes_for(Str::new(), -1), [E::NONE; 2]);
    node.leave(&[ada.identity()]);

    node.settle([Reader::new("ada"), Reader::new("bob")]);
    for epoch in [2, 3] {
        assert_eq!(node.codes_for("ada".into(), epoch), [E::NONE; 2]);
    }
    assert_eq!(node.codes_for("bob".into(), 2), [E::ILLEGAL_GENERATION, E::STALE_MEMBER_EPOCH]);
    assert_eq!(node.codes_for("cyd".into(), 3), [E::UNKNOWN_MEMBER_ID; 2]);
    assert_eq!(node.codes_for(Str::new(), -1), [E::NONE; 2]);
}

#[test]
fn an_open_transaction_keeps_its_group_from_expiring_and_outlives_a_conversion() {
    let mut node = Node::new();
    node.commit_in(7, 2);
    node.wait(RETENTION + CHECK_INTERVAL);
    let [ada] = node.settle([Reader::new("ada")]);
    node.quit(&ada, -1);
    node.form([Consumer::new()]);
    node.restart();
    node.end(7, Verdict::Commit);
    assert_eq!(node.position(true), Ok(2));
}

#[test]
fn deleting_a_group_or_a_topic_voids_what_is_pending() {
    let deletions: [fn(&mut Node); 2] = [
        |node| node.run(|groups, step, _| groups.delete_group(step, GROUP)).unwrap(),
        |node| {
            node.delete_topic("orders");
            node.create_topic("orders");
            node.publish();
        },
    ];
    for delete in deletions {
        let mut node = Node::new();
        node.commit_in(7, 2);
        delete(&mut node);
        assert_eq!(node.position(true), Ok(-1));
        node.end(7, Verdict::Commit);
        assert_eq!([node.position(true), node.successor().position(true)], [Ok(-1); 2]);
    }
}

/// Compaction keeps the last record of a key that was not aborted, so that one must be the offset
/// in whatever order the transactions end.
#[test]
fn the_offset_is_the_last_in_the_log_that_counts() {
    enum Fate {
        Open(i64),
        Counts,
        Aborted,
    }
    for seed in 0..100 {
        let (mut random, mut node) = (Rng::with_seed(seed), Node::new());
        // Each commit is of its own place in this list.
        let mut fates = Vec::new();
        for _ in 0..30 {
            let (producer, offset) = (random.i64(1..4), fates.len() as i64);
            match random.u8(..10) {
                0..4 => {
                    node.commit_in(producer, offset);
                    fates.push(Fate::Open(producer));
                }
                4 => {
                    node.commit(&Consumer::new(), "orders", offset);
                    fates.push(Fate::Counts);
                }
                5..9 => {
                    let commits = random.bool();
                    node.end(producer, if commits { Verdict::Commit } else { Verdict::Abort });
                    for fate in fates
                        .iter_mut()
                        .filter(|it| matches!(it, Fate::Open(id) if *id == producer))
                    {
                        *fate = if commits { Fate::Counts } else { Fate::Aborted };
                    }
                }
                _ => node.restart(),
            }
            let last = fates.iter().rposition(|fate| matches!(fate, Fate::Counts));
            assert_eq!(node.position(false), Ok(last.map_or(-1, |at| at as i64)), "seed {seed}");
            let is_open = fates.iter().any(|fate| matches!(fate, Fate::Open(_)));
            assert_eq!(node.position(true) == UNSTABLE, is_open, "seed {seed}");
        }
    }
}
