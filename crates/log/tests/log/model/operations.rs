//! The operations of a run. Each tells the model what may happen before it asks the log, and what
//! must have happened once the log has answered.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use klamm_log::TransactionProtocol::Classic;
use klamm_log::{AppendError, Effort, LogConfig, Operation, Origin, ReadLimits, StorageError};
use klamm_records::{Batch, BatchBuilder, Compression};
use klamm_wire::{Offset, ProducerEpoch, ProducerId};

use super::promise::Promise;
use super::world::{SLOTS, World};
use crate::support::{Seen, partition, read_once, small};

type Outcome = Result<(), StorageError>;

impl World {
    pub(super) fn operate(&mut self) -> Outcome {
        let slot = self.random.usize(..SLOTS);
        match self.random.u8(..100) {
            0..40 => {
                let value_bytes = self.random.choice([10, 10, 300, 300, 4200]).unwrap();
                self.append(slot, value_bytes)?;
                if self.random.u8(..4) > 0 {
                    self.write()?;
                }
            }
            40..42 => (0..30).try_for_each(|_| self.append(slot, 1200))?,
            42..50 => self.dir.sync_journal(&mut Vec::new()),
            50..66 => self.maintain()?,
            66..70 => self.configure(slot),
            70..74 => self.read(slot)?,
            74..78 => self.read_committed(slot)?,
            78..83 => self.truncate(slot)?,
            83 => self.reset(slot)?,
            84..87 => self.advance_start(slot)?,
            87..90 => self.apply_retention(slot)?,
            90..96 => self.compact(slot)?,
            96 => self.delete(slot),
            97 => {
                self.slots[slot].epoch.0 += 1;
                self.slots[slot].log.begin_epoch(self.slots[slot].epoch);
            }
            98 => self.dir.probe(),
            _ => self.stop_cleanly()?,
        }
        Ok(())
    }

    pub(super) fn configure(&mut self, slot: usize) {
        let (random, slot) = (&mut self.random, &mut self.slots[slot]);
        let (delete, compact) =
            random.choice([(true, false), (false, true), (true, true)]).unwrap();
        slot.config = Arc::new(LogConfig {
            segment_bytes: random.choice([14_000, 14_000, 30_000, 300_000]).unwrap(),
            segment_ms: random.choice([1000, 100_000, i64::MAX]).unwrap(),
            segment_jitter_ms: random.i64(..500).max(0),
            index_interval_bytes: random.choice([0, 500, 4096]).unwrap(),
            flush_messages: random.choice([None, None, Some(1), Some(5)]).unwrap(),
            flush_ms: random.choice([None, None, Some(0), Some(300), Some(100_000)]).unwrap(),
            unreplicated: random.bool(),
            delete,
            retention_ms: random.choice([None, Some(2000), Some(100_000)]).unwrap(),
            retention_bytes: random.choice([None, None, Some(0), Some(20_000)]).unwrap(),
            compact,
            max_compaction_lag_ms: random.choice([500, i64::MAX]).unwrap(),
            delete_retention_ms: random.choice([0, 3000]).unwrap(),
            producer_id_expiration_ms: i64::MAX,
            ..LogConfig::default()
        });
        slot.log.set_config(slot.config.clone());
        slot.configured_at = slot.promise.end;
    }

    fn batch(&mut self, slot: usize, value_bytes: usize) -> Batch {
        let (random, index, slot) = (&mut self.random, slot, &self.slots[slot]);
        let squeezes = value_bytes < 100 && random.u8(..8) == 0;
        let mut builder =
            BatchBuilder::new(if squeezes { Compression::Lz4 } else { Compression::None });
        for _ in 0..random.usize(1..=3) {
            let mut value = vec![0; random.usize(value_bytes..value_bytes + 50)];
            value[..8].copy_from_slice(&random.u64(..).to_be_bytes());
            let timestamp = self.now.wall.plus_millis(random.i64(-500..500));
            let value = Some(&value[..]).filter(|_| random.u8(..6) > 0);
            builder.push(timestamp, Some(&[random.u8(..24)]), value, &[]);
        }
        if random.u8(..3) == 0 {
            self.make_transactional(index, &mut builder);
        } else if random.bool() {
            let id = ProducerId(slot.first_producer + random.i64(0..2));
            let last = slot.promise.sent.iter().rfind(|sent| sent.producer_id == Some(id));
            match last {
                None => builder.set_producer(id, ProducerEpoch(0), random.i32(0..100)),
                Some(last) if random.u8(..10) == 0 => {
                    builder.set_producer(id, ProducerEpoch(last.producer_epoch.0 + 1), 0)
                }
                Some(last) => {
                    builder.set_producer(id, last.producer_epoch, last.last_sequence() + 1)
                }
            };
        }
        builder.build()
    }

    fn append(&mut self, slot: usize, value_bytes: usize) -> Outcome {
        let marker = (self.random.u8(..4) == 0).then(|| self.marker(slot));
        let mut batch = match marker {
            Some(marker) => marker.to_batch(self.now.wall),
            None => self.batch(slot, value_bytes),
        };
        let (random, slot) = (&mut self.random, &mut self.slots[slot]);
        let gap = match random.u8(..100) {
            0 => Some(1 << 32),
            1..8 => Some(random.i64(1..5)),
            8..20 => Some(0),
            _ => None,
        };
        let as_sent = batch.clone();
        batch.stamp(slot.promise.end + gap.unwrap_or(0), slot.epoch);
        let header = *batch.header();
        let outcome = match (gap, marker) {
            (Some(_), _) => slot.log.append_as_follower(batch.view(), Origin::Client, self.now),
            (None, Some(marker)) => slot.log.append_marker(marker, Classic, slot.epoch, self.now),
            (None, None) => slot.log.append(as_sent, slot.epoch, Origin::Client, self.now),
        };
        match outcome {
            Ok(placed) => assert_eq!((placed.base, placed.duplicate), (header.base_offset, false)),
            // A refused batch leaves no trace, and the log goes on.
            Err(AppendError::Storage(StorageError::Unavailable(_))) if self.faulty => return Ok(()),
            Err(AppendError::Storage(error)) => return Err(error),
            Err(other) => panic!("{other}"),
        }
        slot.promise.batches.push(Seen::of(batch.view()));
        slot.promise.sent.extend(header.producer_id.map(|_| header));
        slot.promise.end = header.next_offset();
        let interval =
            slot.config.flush_ms.into_iter().chain(slot.config.unreplicated.then_some(1000));
        // A batch that is held back until it is synced is left to the sync worker.
        let may_be_held = slot.config.flush_messages.is_some()
            || (slot.config.unreplicated && header.attributes.is_transactional());
        if let Some(millis) = interval.min().filter(|_| !may_be_held) {
            slot.deadlines
                .push((self.now.monotonic + Duration::from_millis(millis), slot.promise.end));
        }
        Ok(())
    }

    fn write(&mut self) -> Outcome {
        self.dir.write_staged(&mut Vec::new());
        self.dir.failure().map_or(Ok(()), Err)?;
        for slot in &mut self.slots {
            assert_eq!(slot.log.offsets().written, slot.promise.end);
            slot.observe();
        }
        Ok(())
    }

    fn maintain(&mut self) -> Outcome {
        let pause = self.random.choice([0, 0, 0, 1, 1, 61]).unwrap();
        self.now = self.now + Duration::from_secs(pause);
        for log in self.crowd.iter().filter(|_| pause > 1) {
            let _ = log.append(small(), Default::default(), Origin::Client, self.now);
        }
        if pause > 1 && !self.crowd.is_empty() && self.random.bool() {
            self.disk.crash_at(Some(Operation::SyncAll), 0);
        }
        self.dir.maintain(self.now, &mut Vec::new());
        self.dir.failure().map_or(Ok(()), Err)?;
        for slot in self.slots.iter_mut().filter(|_| !self.faulty) {
            let due = slot.deadlines.extract_if(.., |(at, _)| *at <= self.now.monotonic);
            slot.promise.durable = due.map(|(_, end)| end).fold(slot.promise.durable, Offset::max);
            slot.ghosts.clear();
        }
        Ok(())
    }

    /// An offset in or next to one of the log's batches.
    fn offset_in(&mut self, slot: usize) -> Offset {
        let promise = &self.slots[slot].promise;
        let from = if self.random.bool() { promise.batches.len().saturating_sub(5) } else { 0 };
        let batch = self.random.choice(&promise.batches[from..]);
        let near = batch.map_or(promise.end, |batch| batch.header.base_offset);
        (near + self.random.i64(-1..4)).clamp(Offset(0), promise.end)
    }

    fn read(&mut self, slot: usize) -> Outcome {
        let (from, upto) = (self.offset_in(slot), self.offset_in(slot).max(self.offset_in(slot)));
        let (log, promise) = (&self.slots[slot].log, &self.slots[slot].promise);
        let from = from.max(promise.start);
        let max_bytes = self.random.choice([0, 300, 6000, 1 << 20]).unwrap();
        let limits = ReadLimits { upto, max_bytes, at_least_one: self.random.bool() };
        let upto = upto.min(log.offsets().written);
        let visible = promise.batches.iter().filter(|batch| batch.header.next_offset() <= upto);

        let (seen, next) = read_once(log, from, limits)?;
        let mut expected =
            visible.clone().filter(|batch| batch.header.last_offset() >= from).peekable();
        let fits = |batch: &&Seen| limits.at_least_one || batch.header.size <= max_bytes;
        assert_eq!(!seen.is_empty(), expected.peek().is_some_and(fits));
        assert!(seen.iter().eq(expected.by_ref().take(seen.len())), "a read skipped a batch");
        assert!(expected.peek().is_none_or(|batch| batch.header.last_offset() >= next));
        assert!(seen.last().is_none_or(|batch| batch.header.next_offset() <= next));
        let bytes: usize = seen.iter().map(|batch| batch.header.size).sum();
        assert!(bytes <= max_bytes || seen.len() == 1);

        let records = visible.flat_map(|batch| &batch.records);
        let records = records.filter(|record| record.offset >= promise.start);
        let times: Vec<_> = records.map(|record| (record.offset, record.timestamp)).collect();
        let target = self.random.choice(&times).map_or(self.now.wall, |&(_, time)| time);
        let first =
            log.offset_for_timestamp(target, upto)?.map(|found| (found.offset, found.timestamp));
        assert_eq!(first, times.iter().copied().find(|&(_, time)| time >= target));
        // A high watermark is never inside a batch.
        let upto = promise.boundary_below(upto).unwrap_or_default();
        let largest =
            log.offset_of_max_timestamp(upto)?.map(|found| (found.offset, found.timestamp));
        assert_eq!(
            largest,
            times.into_iter().max_by_key(|&(offset, time)| (time, Reverse(offset)))
        );
        Ok(())
    }

    fn read_committed(&mut self, slot: usize) -> Outcome {
        self.write()?;
        let (from, high_watermark) = (self.offset_in(slot), self.offset_in(slot));
        let max_bytes = self.random.choice([0, 6000, 1 << 20]).unwrap();
        let slot = &mut self.slots[slot];
        slot.commit(high_watermark);
        slot.read_committed(from.max(slot.promise.start), max_bytes).map(drop)
    }

    fn truncate(&mut self, slot: usize) -> Outcome {
        let target = self.offset_in(slot);
        let slot = &mut self.slots[slot];
        let promise = &mut slot.promise;
        if target == promise.end {
            return Ok(());
        }
        let lowest = promise.boundary_below(target);
        if lowest.is_none() && promise.start > Offset(0) {
            // The cut may fall below the start, and then it empties the log.
            let at_target = Promise::empty(promise.partition, target);
            let sent = promise.sent.clone();
            slot.pending = Some(Promise { start: Offset(0), exists: true, sent, ..at_target });
        }
        promise.exists |= !promise.may_vanish(true);
        promise.acknowledged = promise.acknowledged.min(target);
        promise.durable = promise.durable.min(target);
        if target < promise.compacted_below || slot.pending.is_some() {
            // What is rebuilt from compacted batches is not what the producers sent.
            slot.first_producer += 2;
        }
        slot.deadlines.clear();
        slot.configured_at = promise.end;

        let end = slot.log.truncate_to(target, self.now)?;
        assert!((lowest.unwrap_or_default()..=target).contains(&end));
        if slot.pending.take().is_some() && end < promise.start {
            *promise = Promise::empty(promise.partition, end);
        }
        promise.batches.retain(|batch| batch.header.next_offset() <= end);
        (promise.end, promise.durable, promise.exists) = (end, end, true);
        slot.configured_at = end;
        slot.verify()?;
        slot.check_derived_state(self.now);
        slot.check_transactions(self.now)
    }

    fn reset(&mut self, slot: usize) -> Outcome {
        let start = self.offset_in(slot) + self.random.i64(0..20);
        let slot = &mut self.slots[slot];
        slot.pending =
            Some(Promise { exists: true, ..Promise::empty(slot.promise.partition, start) });
        slot.log.reset(start)?;
        slot.promise = slot.pending.take().unwrap();
        slot.configured_at = start;
        slot.deadlines.clear();
        slot.verify()
    }

    fn advance_start(&mut self, slot: usize) -> Outcome {
        let target = self.offset_in(slot);
        let slot = &mut self.slots[slot];
        let expected = target.min(slot.log.offsets().written).max(slot.promise.start);
        slot.promise.start_max = expected;
        assert_eq!(slot.log.advance_start(target)?, expected);
        slot.promise.raise_start(expected);
        if self.random.bool() {
            slot.log
                .reclaim(self.now, Effort { freed_bytes_min: 0, copied_bytes_max: u64::MAX })?;
        }
        Ok(())
    }

    fn apply_retention(&mut self, slot: usize) -> Outcome {
        let high_watermark = self.offset_in(slot).max(self.offset_in(slot));
        let slot = &mut self.slots[slot];
        let (config, promise) = (&slot.config, &mut slot.promise);
        if config.delete && (config.retention_ms.is_some() || config.retention_bytes.is_some()) {
            promise.start_max = promise.start.max(high_watermark);
        }
        let start = slot.log.apply_retention(self.now, high_watermark)?;
        assert!((promise.start..=promise.start_max).contains(&start));
        promise.raise_start(start);
        Ok(())
    }

    fn compact(&mut self, slot: usize) -> Outcome {
        self.write()?;
        let below =
            if self.random.bool() { self.offset_in(slot) } else { self.slots[slot].promise.end };
        let (memory, slot) = (self.random.choice([0, 1 << 20]).unwrap(), &mut self.slots[slot]);
        let below = below.min(slot.commit(below));
        if slot.config.compact {
            slot.promise.compacting_below = below;
            slot.promise.compacted_below = slot.promise.compacted_below.max(below);
        }
        slot.log.note_all_cleaned_to(slot.log.cleaned_to());
        let done = slot.log.compact(self.now, below, memory, &mut |_| ControlFlow::Continue(()))?;
        slot.verify()?;
        let clean = slot.promise.start..done.cleaned_to;
        let mut keys = BTreeSet::new();
        for record in slot.promise.records().filter(|it| clean.contains(&it.offset)) {
            assert!(keys.insert(&record.key), "a key is twice below {}", done.cleaned_to);
        }
        slot.check_transactions(self.now)
    }

    fn delete(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        self.dir.delete(&slot.log);
        if self.dir.failure().is_some() {
            slot.pending = Some(Promise::empty(slot.promise.partition, Offset(0)));
            return;
        }
        assert_eq!(slot.log.failure(), Some(StorageError::Closed));
        let successor = partition(self.random.u128(1..3), index as i32);
        slot.ghosts
            .push(std::mem::replace(&mut slot.promise, Promise::empty(successor, Offset(0))));
        slot.log = self.dir.create_log("t", successor, slot.config.clone());
        slot.configured_at = Offset(0);
        slot.deadlines.clear();
    }

    fn stop_cleanly(&mut self) -> Outcome {
        self.dir.close()?;
        for slot in &mut self.slots {
            slot.promise.durable = slot.promise.end;
            slot.ghosts.clear();
        }
        self.restart(true);
        Ok(())
    }
}
