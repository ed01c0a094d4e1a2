//! What a log remembers of each idempotent producer, so that a resend is not written twice.

use std::collections::BTreeMap;

use bytes::BufMut;
use klamm_records::{BatchHeader, sequence_after};
use klamm_wire::{Offset, ProducerEpoch, ProducerId, Timestamp};
use smallvec::SmallVec;

use crate::codec::Fields;
use crate::error::AppendError;
use crate::log::Appended;

/// As many batches as a producer may have in flight.
const BATCHES_REMEMBERED: usize = 5;

/// Boxed, because most logs have a few producers and a tree node has room for eleven.
#[derive(Debug, Default)]
pub(crate) struct Producers(BTreeMap<ProducerId, Box<Producer>>);

#[derive(Debug)]
struct Producer {
    epoch: ProducerEpoch,
    /// By the broker's clock, since producers set timestamps as they like.
    last_seen: Timestamp,
    /// Oldest first, all from `epoch`.
    batches: SmallVec<[Sent; BATCHES_REMEMBERED]>,
}

#[derive(Clone, Copy, Debug)]
struct Sent {
    base_sequence: i32,
    last_offset_delta: i32,
    base_offset: Offset,
    max_timestamp: Timestamp,
}

impl Producers {
    /// Decides whether a leader may append the batch. For a resend, gives the first outcome.
    /// Producers last seen at or before `expired` count as unknown.
    pub(crate) fn check(
        &self,
        header: &BatchHeader,
        expired: Timestamp,
    ) -> Result<Option<Appended>, AppendError> {
        let Some(producer) = header.producer_id else { return Ok(None) };
        // An unknown producer may start anywhere: its earlier batches may simply have expired.
        let Some(known) = self.live(producer, expired) else { return Ok(None) };
        if header.producer_epoch < known.epoch {
            let (current, found) = (known.epoch, header.producer_epoch);
            return Err(AppendError::StaleProducerEpoch { producer, current, found });
        }
        let same_epoch =
            if header.producer_epoch == known.epoch { &known.batches[..] } else { &[] };
        let found = header.base_sequence;
        let is_resend = |sent: &&Sent| {
            sent.base_sequence == found && sent.last_offset_delta == header.last_offset_delta
        };
        if let Some(sent) = same_epoch.iter().find(is_resend) {
            return Ok(Some(Appended {
                base: sent.base_offset,
                end: sent.base_offset + i64::from(sent.last_offset_delta) + 1,
                max_timestamp: sent.max_timestamp,
                duplicate: true,
            }));
        }
        let expected = same_epoch.last().map_or(0, |last| {
            sequence_after(sequence_after(last.base_sequence, last.last_offset_delta), 1)
        });
        if found != expected {
            return Err(AppendError::OutOfOrderSequence { producer, expected, found });
        }
        Ok(None)
    }

    /// Whether the batch's producer has written here and has not expired.
    pub(crate) fn knows(&self, header: &BatchHeader, expired: Timestamp) -> bool {
        header.producer_id.is_some_and(|producer| self.live(producer, expired).is_some())
    }

    fn live(&self, producer: ProducerId, expired: Timestamp) -> Option<&Producer> {
        self.0.get(&producer).map(Box::as_ref).filter(|known| known.last_seen > expired)
    }

    /// Notes a batch that is now in the log.
    pub(crate) fn record(&mut self, header: &BatchHeader, now: Timestamp) {
        let Some(id) = header.producer_id.filter(|_| header.base_sequence >= 0) else { return };
        let epoch = header.producer_epoch;
        let producer = self.0.entry(id).or_insert_with(|| {
            Box::new(Producer { epoch, last_seen: now, batches: SmallVec::new() })
        });
        // After a jump in sequence the producer had expired, and its old batches are no resends.
        let continues = producer.batches.last().is_some_and(|last| {
            let last = sequence_after(last.base_sequence, last.last_offset_delta);
            producer.epoch == epoch && sequence_after(last, 1) == header.base_sequence
        });
        if !continues {
            producer.batches.clear();
        } else if producer.batches.len() == BATCHES_REMEMBERED {
            producer.batches.remove(0);
        }
        (producer.epoch, producer.last_seen) = (epoch, now);
        producer.batches.push(Sent {
            base_sequence: header.base_sequence,
            last_offset_delta: header.last_offset_delta,
            base_offset: header.base_offset,
            max_timestamp: header.max_timestamp,
        });
    }

    /// Forgets the producers last seen at or before `expired`.
    pub(crate) fn expire(&mut self, expired: Timestamp) {
        self.0.retain(|_, producer| producer.last_seen > expired);
    }

    /// The base offset of each producer's last batch.
    pub(crate) fn last_batches(&self) -> impl Iterator<Item = Offset> {
        self.0.values().filter_map(|producer| Some(producer.batches.last()?.base_offset))
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        out.put_u32(self.0.len() as u32);
        for (id, producer) in &self.0 {
            out.put_i64(id.0);
            out.put_i16(producer.epoch.0);
            out.put_i64(producer.last_seen.0);
            out.put_u8(producer.batches.len() as u8);
            for sent in &producer.batches {
                out.put_i32(sent.base_sequence);
                out.put_i32(sent.last_offset_delta);
                out.put_i64(sent.base_offset.0);
                out.put_i64(sent.max_timestamp.0);
            }
        }
    }

    pub(crate) fn decode(fields: &mut Fields<'_>) -> Option<Producers> {
        let mut producers = Producers::default();
        for _ in 0..fields.u32()? {
            let id = ProducerId(fields.i64()?);
            let (epoch, last_seen) = (ProducerEpoch(fields.i16()?), fields.timestamp()?);
            let batches = (0..fields.u8()?).map(|_| {
                Some(Sent {
                    base_sequence: fields.i32()?,
                    last_offset_delta: fields.i32()?,
                    base_offset: fields.offset()?,
                    max_timestamp: fields.timestamp()?,
                })
            });
            let batches = batches.collect::<Option<_>>()?;
            producers.0.insert(id, Box::new(Producer { epoch, last_seen, batches }));
        }
        Some(producers)
    }
}
