//! Compaction on three replicas, of which some are away, idle, new or left behind.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use fastrand::Rng;
use klamm_log::{Disk, LogConfig, Origin, ReadLimits, SimDisk};
use klamm_records::{BatchBuilder, Compression, batches};
use klamm_replication::{Acks, FetchLink, FetchStep, LinkAction};
use klamm_wire::{NodeId, Offset};

use crate::cluster::{A, B, C, Cluster};
use crate::host::Wakes;

const DELETE_RETENTION: Duration = Duration::from_millis(100);

/// A key, and its value unless it is deleted.
type Entry = (u8, Option<u8>);

/// Each batch gets a segment of its own.
fn eager() -> LogConfig {
    LogConfig {
        compact: true,
        delete: false,
        segment_ms: 1,
        min_cleanable_dirty_ratio: 0.0,
        delete_retention_ms: DELETE_RETENTION.as_millis() as i64,
        ..LogConfig::default()
    }
}

fn wipe(disk: &SimDisk) {
    disk.kill();
    disk.remove_dir_all("/data".as_ref()).unwrap();
}

impl Cluster {
    fn put(&mut self, entries: &[Entry]) {
        let leader = self.partition.leader.unwrap();
        for (key, value) in entries {
            self.pass(Duration::from_millis(2));
            let mut builder = BatchBuilder::new(Compression::None);
            builder.push(
                self.now.wall,
                Some(&[*key]),
                value.as_ref().map(std::slice::from_ref),
                &[],
            );
            let replica = self.replica(leader);
            replica.append(builder.build(), Acks::Leader, Origin::Client, None, self.now).unwrap();
            self.host(leader).write();
        }
    }

    /// One look by the cleaner of `node`.
    fn clean(&self, node: NodeId) {
        let (dir, replica) = (&self.host(node).dir, self.replica(node));
        while dir.maintain(self.now, &mut Vec::new()).is_some_and(|at| at <= self.now.monotonic) {}
        if replica.review_compaction(self.now).is_some() {
            replica.compact(self.now, 1 << 16, &mut |_| ControlFlow::Continue(())).unwrap();
        }
    }

    fn catch_up(&mut self, follower: NodeId) {
        let end = self.replica(self.partition.leader.unwrap()).log().offsets().end;
        let has_all = (0..100).any(|_| {
            self.replicate(&[follower]);
            self.pass(Duration::from_millis(10));
            self.replica(follower).log().offsets().end == end
        });
        assert!(has_all, "node {follower} does not reach offset {end}");
    }

    /// Lets `nodes` copy and compact until whatever they can remove is gone.
    fn settle(&mut self, nodes: &[NodeId]) {
        for _ in 0..6 {
            self.replicate(nodes);
            nodes.iter().for_each(|&node| self.clean(node));
            self.pass(DELETE_RETENTION);
        }
    }

    fn entries(&self, node: NodeId) -> Vec<Entry> {
        let (log, mut entries) = (self.replica(node).log(), Vec::new());
        let (mut from, upto) = (log.offsets().start, log.offsets().written);
        while from < upto {
            let limits = ReadLimits { upto, max_bytes: 1 << 20, at_least_one: true };
            let read = log.read(from, limits).unwrap();
            from = read.next;
            for bytes in read.chunks.into_iter().map(|chunk| chunk.into_bytes().unwrap()) {
                for mut records in batches(&bytes).map(|batch| batch.unwrap().records()) {
                    while let Some(record) = records.next_record().unwrap() {
                        entries.push((record.key.unwrap()[0], record.value.map(|it| it[0])));
                    }
                }
            }
        }
        entries
    }

    /// All three have key 1. Then C is away while it is deleted.
    fn with_deletion_unknown_to_c() -> Cluster {
        let mut cluster = Cluster::of(1, eager());
        cluster.put(&[(1, Some(1)), (2, Some(2))]);
        cluster.settle(&[A, B, C]);
        cluster.commit_in_sync(vec![A, B]);
        cluster.put(&[(1, None), (3, Some(3)), (4, Some(4))]);
        cluster.settle(&[A, B]);
        cluster
    }
}

const HELD: [Entry; 4] = [(2, Some(2)), (1, None), (3, Some(3)), (4, Some(4))];
const DROPPED: [Entry; 3] = [(2, Some(2)), (3, Some(3)), (4, Some(4))];

#[test]
fn a_tombstone_stays_for_a_replica_that_is_away_whoever_leads_and_goes_once_it_is_back() {
    let mut cluster = Cluster::with_deletion_unknown_to_c();
    assert_eq!([A, B].map(|node| cluster.entries(node)), [HELD; 2]);
    cluster.restart(A, SimDisk::kill);
    cluster.elect(B, &[A, B]);
    cluster.settle(&[A, B]);
    assert_eq!([A, B].map(|node| cluster.entries(node)), [HELD; 2]);

    cluster.replicate(&[C]);
    cluster.settle(&[A, B]);
    assert_eq!(cluster.entries(B), HELD, "C has the tombstone, but could hand on the old value");
    cluster.settle(&[A, B, C]);
    assert_eq!([A, B, C].map(|node| cluster.entries(node)), [DROPPED; 3]);
}

#[test]
fn a_replica_that_was_not_waited_for_starts_afresh_and_only_once() {
    let mut cluster = Cluster::with_deletion_unknown_to_c();
    cluster.partition.replicas = vec![A, B];
    cluster.elect(A, &[A, B]);
    cluster.settle(&[A, B]);
    assert_eq!(cluster.entries(A), DROPPED);
    assert_eq!(cluster.entries(C), [(1, Some(1)), (2, Some(2))]);

    cluster.partition.replicas = vec![A, B, C];
    cluster.elect(B, &[A, B]);
    cluster.replicate(&[A, C]);
    assert_eq!(cluster.entries(C), DROPPED);
}

#[test]
fn a_wiped_replica_is_waited_for_again() {
    let mut cluster = Cluster::of(1, eager());
    cluster.put(&[(1, Some(1)), (2, Some(2)), (1, None), (3, Some(3)), (4, Some(4))]);
    cluster.replicate(&[B, C]);
    [B, C].into_iter().for_each(|node| cluster.clean(node));
    cluster.replicate(&[B, C]);

    cluster.restart(C, wipe);
    cluster.commit_in_sync(vec![A, B]);
    while cluster.entries(C).is_empty() {
        cluster.fetch(C);
    }
    assert_eq!(cluster.entries(C), [(1, Some(1))]);
    cluster.settle(&[A, B]);
    assert_eq!(cluster.entries(A), HELD);
    cluster.settle(&[A, B, C]);
    assert_eq!([A, B, C].map(|node| cluster.entries(node)), [DROPPED; 3]);
}

#[test]
fn an_idle_follower_rolls_and_compacts_once_a_tombstone_waits_for_it_alone() {
    let mut cluster = Cluster::of(1, eager());
    let mut lazy = (*cluster.replica(C).config()).clone();
    lazy.log =
        Arc::new(LogConfig { segment_ms: i64::MAX, min_cleanable_dirty_ratio: 1.0, ..eager() });
    cluster.replica(C).set_config(Arc::new(lazy));
    cluster.put(&[(1, Some(1)), (2, Some(2)), (1, None), (3, Some(3)), (4, Some(4))]);
    for _ in 0..3 {
        cluster.replicate(&[B, C]);
        [A, B, C].into_iter().for_each(|node| cluster.clean(node));
    }
    assert_eq!(cluster.replica(C).log().cleaned_to(), Offset(0));
    cluster.settle(&[A, B, C]);
    assert_eq!([A, B, C].map(|node| cluster.entries(node)), [DROPPED; 3]);
}

#[test]
fn news_of_compaction_wakes_no_fetch_and_other_topics_have_none() {
    for config in [eager(), LogConfig { compact: false, ..eager() }] {
        let mut cluster = Cluster::of(1, config.clone());
        cluster.put(&[(1, Some(1)), (1, Some(2)), (1, Some(3))]);
        cluster.replicate(&[C]);
        let (leader, now) = (cluster.host(A), cluster.now);
        let mut link = cluster.host(B).board.poll_new_link(Waker::noop()).unwrap();
        let mut park = || loop {
            let LinkAction::Send(request) = link.poll_action(now.monotonic, Waker::noop()) else {
                panic!("the link sends nothing");
            };
            let mut fetch =
                leader.sessions.begin(&request, FetchLink::VERSION, now.monotonic).unwrap();
            let is_idle = leader.advance(&mut fetch, now) != FetchStep::Ready;
            let wakes = Arc::<Wakes>::default();
            if is_idle {
                let waker = wakes.clone().into();
                assert!(fetch.poll_changed(&mut Context::from_waker(&waker)).is_pending());
                cluster.clean(A);
                leader.advance(&mut fetch, now);
            }
            let response = leader.sessions.finish(fetch, now.monotonic);
            let told = response.responses.first().map(|topic| topic.partitions[0].all_cleaned_to);
            link.handle_response(response, now);
            cluster.host(B).write();
            if is_idle {
                let asked = request.topics.first().map(|topic| topic.partitions[0].cleaned_to);
                break (asked, told, wakes.count());
            }
        };
        park();
        cluster.replicate(&[C]);
        [B, C].into_iter().for_each(|node| cluster.clean(node));
        cluster.replicate(&[C]);
        let expected = Some(2).filter(|_| config.compact);
        assert_eq!(park(), (expected, expected, 0));
        assert_eq!(park(), (None, None, 0));
    }
}

/// Two replicas are in sync and change places. The third is slow, and at times wiped.
fn run_history(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let mut cluster = Cluster::of(1, LogConfig { segment_ms: random.i64(1..8), ..eager() });
    let ([mut leader, mut partner, mut slow], mut table) = ([A, B, C], BTreeMap::new());
    cluster.commit_in_sync(vec![leader, partner]);
    for step in 0..150 {
        let node = random.choice([A, B, C]).unwrap();
        match random.u8(..100) {
            0..35 => {
                let entry = (random.u8(..12), random.bool().then_some(step));
                cluster.put(&[entry]);
                table.insert(entry.0, entry.1);
                (0..4).for_each(|_| _ = cluster.fetch(partner));
            }
            35..50 => _ = cluster.fetch(slow),
            50..80 => cluster.clean(node),
            80..90 => cluster.pass(DELETE_RETENTION),
            event => {
                cluster.catch_up(partner);
                match event {
                    90..92 => cluster.restart(slow, wipe),
                    92..94 => cluster.restart(slow, SimDisk::lose_power),
                    94..96 => cluster.restart(node, SimDisk::kill),
                    96..98 => {
                        cluster.catch_up(slow);
                        (partner, slow) = (slow, partner);
                    }
                    _ => {}
                }
                (leader, partner) = (partner, leader);
                cluster.elect(leader, &[leader, partner]);
            }
        }
    }
    for key in [100, 101] {
        cluster.pass(DELETE_RETENTION);
        cluster.put(&[(key, Some(0))]);
        table.insert(key, Some(0));
    }
    [partner, slow].into_iter().for_each(|node| cluster.catch_up(node));
    cluster.settle(&[A, B, C]);
    table.retain(|_, value| value.is_some());
    for node in [A, B, C] {
        assert_eq!(BTreeMap::from_iter(cluster.entries(node)), table, "seed {seed}, node {node}");
    }
}

#[test]
fn no_history_brings_a_key_back_or_keeps_a_tombstone() {
    (0..40).for_each(run_history);
}
