//! Compaction: by key, with transactions, beside other replicas, within its limits, and in crashes.

mod histories;
mod keys;
mod limits;
mod replicas;
mod transactions;

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use klamm_log::{Compacted, Log, LogConfig, Origin, ReadLimits, StorageError, TransactionProtocol};
use klamm_records::{BatchBuilder, BatchView, Compression, Marker, Verdict, batches};
use klamm_wire::{LeaderEpoch, Offset, ProducerEpoch, ProducerId};

use crate::support::*;

const ALL: Offset = Offset(i64::MAX);
const ROOMY: usize = 1 << 20;

type Records<'a> = &'a [(&'a str, Option<&'a str>)];

/// Each batch gets a segment of its own, if time passes between them.
fn compacted() -> LogConfig {
    LogConfig { delete: false, compact: true, segment_ms: 1, ..LogConfig::default() }
}

fn keeping_tombstones(delete_retention_ms: i64) -> LogConfig {
    LogConfig { delete_retention_ms, ..compacted() }
}

fn keyed(node: &Node, records: Records<'_>) -> BatchBuilder {
    let mut builder = BatchBuilder::new(Compression::None);
    for (key, value) in records {
        builder.push(node.now.wall, Some(key.as_bytes()), value.map(str::as_bytes), &[]);
    }
    builder
}

fn put(node: &mut Node, log: &Log, records: Records<'_>) {
    node.append(log, keyed(node, records).build());
    node.pass(2);
}

/// A transactional producer. What it writes is committed at once, as on a lone replica.
struct Writer {
    id: ProducerId,
    protocol: TransactionProtocol,
    epoch: ProducerEpoch,
    sequence: i32,
}

impl Writer {
    fn new(id: i64, protocol: TransactionProtocol) -> Writer {
        Writer { id: ProducerId(id), protocol, epoch: ProducerEpoch(0), sequence: 0 }
    }

    fn put(&mut self, node: &mut Node, log: &Log, records: Records<'_>) {
        let mut builder = keyed(node, records);
        builder.set_producer(self.id, self.epoch, self.sequence).set_transactional();
        self.sequence += builder.record_count();
        log.note_high_watermark(node.append(log, builder.build()).end);
        node.pass(2);
    }

    fn end(&mut self, node: &mut Node, log: &Log, verdict: Verdict) {
        self.end_unreplicated(node, log, verdict);
        log.note_high_watermark(log.offsets().end);
    }

    fn end_unreplicated(&mut self, node: &mut Node, log: &Log, verdict: Verdict) {
        if self.protocol == TransactionProtocol::EpochPerTransaction {
            (self.epoch, self.sequence) = (ProducerEpoch(self.epoch.0 + 1), 0);
        }
        let (producer, producer_epoch, epoch) = (self.id, self.epoch, LeaderEpoch(0));
        let marker = Marker { producer, producer_epoch, verdict, coordinator_epoch: epoch };
        log.append_marker(marker, self.protocol, epoch, node.now).unwrap();
        node.dir.write_staged(&mut Vec::new());
        node.pass(2);
    }
}

fn try_compact(node: &Node, log: &Log, memory_bytes: usize) -> Result<Compacted, StorageError> {
    log.compact(node.now, ALL, memory_bytes, &mut |_| ControlFlow::Continue(()))
}

/// One round, after which nothing is known of the other replicas.
fn compact_alone(node: &Node, log: &Log) -> Compacted {
    try_compact(node, log, ROOMY).unwrap()
}

/// One round on a partition's only replica.
fn compact(node: &Node, log: &Log, below: Offset, memory_bytes: usize) -> Compacted {
    let done = log.compact(node.now, below, memory_bytes, &mut |_| ControlFlow::Continue(()));
    log.note_all_cleaned_to(log.cleaned_to());
    done.unwrap()
}

/// Reads as Kafka's consumers do with `read_committed`, `max_bytes` at a time.
fn read_committed(log: &Log, mut from: Offset, max_bytes: usize) -> Vec<SeenRecord> {
    let upto = log.first_unstable_offset().unwrap_or(log.offsets().written);
    let mut records = Vec::new();
    while from < upto {
        let limits = ReadLimits { upto, max_bytes, at_least_one: true };
        let (fetched, aborted) = log.read_committed(from, limits).unwrap();
        let (mut aborted, mut skipping) = (aborted.into_iter().peekable(), BTreeSet::new());
        let asked = from;
        for bytes in fetched.chunks.into_iter().map(|chunk| chunk.into_bytes().unwrap()) {
            for batch in batches(&bytes).map(Result::unwrap) {
                let header = batch.header();
                while let Some(it) = aborted.next_if(|it| it.first_offset <= header.last_offset()) {
                    skipping.insert(Some(it.producer));
                }
                let is_skipped =
                    header.attributes.is_transactional() && skipping.contains(&header.producer_id);
                if Marker::of(batch).is_some_and(|marker| marker.verdict == Verdict::Abort) {
                    skipping.remove(&header.producer_id);
                } else if !header.attributes.is_control() && !is_skipped {
                    records.extend(
                        Seen::of(batch).records.into_iter().filter(|it| it.offset >= asked),
                    );
                }
                from = header.next_offset();
            }
        }
        assert!(from > asked, "a consumer is stuck at {asked}");
    }
    records
}

fn committed_offsets(log: &Log) -> Vec<i64> {
    let records = read_committed(log, log.offsets().start, usize::MAX);
    records.into_iter().map(|record| record.offset.0).collect()
}

/// Has `follower` copy the batches of `leader` that lie between its own end and `upto`.
fn follow(node: &Node, follower: &Log, leader: &Log, upto: Offset) {
    let append =
        |batch: BatchView<'_>| follower.append_as_follower(batch, Origin::Client, node.now);
    loop {
        let limits = ReadLimits { upto, ..EVERYTHING };
        let fetched = leader.read(follower.offsets().end, limits).unwrap();
        if fetched.bytes == 0 {
            break;
        }
        for bytes in fetched.chunks.into_iter().map(|chunk| chunk.into_bytes().unwrap()) {
            batches(&bytes).for_each(|batch| _ = append(batch.unwrap()).unwrap());
        }
    }
    node.dir.write_staged(&mut Vec::new());
    follower.note_high_watermark(follower.offsets().end);
    node.maintain();
}
