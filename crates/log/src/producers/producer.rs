//! One producer's standing in one log, and the rules for what it may add.

use bytes::BufMut;
use klamm_records::{BatchHeader, Marker, Verdict, sequence_after};
use klamm_wire::{LeaderEpoch, Offset, ProducerEpoch, ProducerId, Timestamp};
use smallvec::SmallVec;

use crate::codec::Fields;
use crate::error::AppendError;
use crate::log::{Appended, Origin};

/// As many batches as a producer may have in flight.
const BATCHES_REMEMBERED: usize = 5;

/// How a producer's epochs relate to its transactions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionProtocol {
    /// One epoch spans many transactions, and a marker may be in the epoch of its records.
    Classic,
    /// Each marker opens the next epoch (KIP-890).
    EpochPerTransaction,
}

impl TransactionProtocol {
    /// The protocol of a level of `transaction.version`.
    pub fn of_version(version: i16) -> TransactionProtocol {
        if version >= 2 { Self::EpochPerTransaction } else { Self::Classic }
    }
}

/// What a log knows of a producer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProducerState {
    /// Its id.
    pub id: ProducerId,
    /// The epoch of its last batch or marker.
    pub epoch: ProducerEpoch,
    /// That of its last record, if it has written one in `epoch`.
    pub last_sequence: Option<i32>,
    /// The largest timestamp in its last batch or marker.
    pub last_timestamp: Timestamp,
    /// That of its last marker.
    pub coordinator_epoch: Option<LeaderEpoch>,
    /// The first offset of its open transaction.
    pub transaction_start: Option<Offset>,
}

#[derive(Debug)]
pub(super) struct Producer {
    pub id: ProducerId,
    /// The first offset of its open transaction.
    pub open: Option<Offset>,
    epoch: ProducerEpoch,
    coordinator_epoch: Option<LeaderEpoch>,
    last_marker: Option<Offset>,
    /// Its last abort. To call a batch below this a resend would be to acknowledge records that no
    /// consumer will see.
    aborted_below: Offset,
    /// By the broker's clock, since producers set timestamps as they like.
    last_seen: Timestamp,
    last_timestamp: Timestamp,
    /// Oldest first, all from `epoch`.
    batches: SmallVec<[Sent; BATCHES_REMEMBERED]>,
    /// The batch before those. It is the last that is committed, if all of those are in flight.
    before_batches: Option<Offset>,
}

#[derive(Clone, Copy, Debug)]
struct Sent {
    base_sequence: i32,
    last_offset_delta: i32,
    base_offset: Offset,
    max_timestamp: Timestamp,
}

impl Producer {
    pub(super) fn new(id: ProducerId) -> Producer {
        Producer {
            id,
            open: None,
            epoch: ProducerEpoch(-1),
            coordinator_epoch: None,
            last_marker: None,
            aborted_below: Offset(0),
            last_seen: Timestamp::NONE,
            last_timestamp: Timestamp::NONE,
            batches: SmallVec::new(),
            before_batches: None,
        }
    }

    pub(super) fn is_live(&self, expired: Timestamp) -> bool {
        self.last_seen > expired || self.open.is_some()
    }

    pub(super) fn state(&self) -> ProducerState {
        ProducerState {
            id: self.id,
            epoch: self.epoch,
            last_sequence: self.last_sequence(),
            last_timestamp: self.last_timestamp,
            coordinator_epoch: self.coordinator_epoch,
            transaction_start: self.open,
        }
    }

    pub(super) fn last_batches(&self) -> impl Iterator<Item = Offset> {
        let batches = self.batches.iter().map(|sent| sent.base_offset);
        batches.chain(self.before_batches).chain(self.last_marker)
    }

    fn last_sequence(&self) -> Option<i32> {
        self.batches.last().map(|last| sequence_after(last.base_sequence, last.last_offset_delta))
    }

    /// The sequence number that its next batch must have, if that is in `epoch`.
    fn next_sequence(&self, epoch: ProducerEpoch) -> i32 {
        let last = self.last_sequence().filter(|_| epoch == self.epoch);
        last.map_or(0, |last| sequence_after(last, 1))
    }

    fn stale(&self, found: ProducerEpoch) -> AppendError {
        AppendError::StaleProducerEpoch { producer: self.id, current: self.epoch, found }
    }

    /// A coordinator writes on a producer's behalf, and has no sequence numbers.
    pub(super) fn check(
        &self,
        header: &BatchHeader,
        origin: Origin,
    ) -> Result<Option<Appended>, AppendError> {
        let (producer, epoch) = (self.id, header.producer_epoch);
        if epoch < self.epoch {
            return Err(self.stale(epoch));
        }
        let (expected, found) = (self.next_sequence(epoch), header.base_sequence);
        if origin == Origin::Client && found != expected {
            let out_of_order = AppendError::OutOfOrderSequence { producer, expected, found };
            return self.first_try(header).map(Some).ok_or(out_of_order);
        }
        match self.open {
            Some(start) if !header.attributes.is_transactional() => {
                Err(AppendError::TransactionOpen { producer, start })
            }
            _ => Ok(None),
        }
    }

    fn first_try(&self, header: &BatchHeader) -> Option<Appended> {
        let sent = self.batches.iter().find(|sent| {
            header.producer_epoch == self.epoch
                && sent.base_sequence == header.base_sequence
                && sent.last_offset_delta == header.last_offset_delta
                && sent.base_offset >= self.aborted_below
        })?;
        Some(Appended {
            base: sent.base_offset,
            end: sent.base_offset + i64::from(sent.last_offset_delta) + 1,
            max_timestamp: sent.max_timestamp,
            duplicate: true,
        })
    }

    pub(super) fn check_marker(
        &self,
        marker: Marker,
        protocol: TransactionProtocol,
    ) -> Result<(), AppendError> {
        let epoch = marker.producer_epoch;
        // Such a marker is a late copy of the one that opened this epoch, and would end the wrong
        // transaction (KIP-1228). With none open a copy is harmless. The last epoch has no next.
        let is_late = protocol == TransactionProtocol::EpochPerTransaction
            && epoch == self.epoch
            && self.open.is_some()
            && epoch.0 < i16::MAX;
        if epoch < self.epoch || is_late {
            return Err(self.stale(epoch));
        }
        match self.coordinator_epoch {
            Some(current) if marker.coordinator_epoch < current => {
                let (producer, found) = (self.id, marker.coordinator_epoch);
                Err(AppendError::StaleCoordinator { producer, current, found })
            }
            _ => Ok(()),
        }
    }

    pub(super) fn record(&mut self, header: &BatchHeader, now: Timestamp) {
        // After a jump in sequence the producer had expired, and its old batches are no resends.
        if header.base_sequence != self.next_sequence(header.producer_epoch) {
            self.forget_batches();
        }
        self.see(header, now);
        if self.batches.len() == BATCHES_REMEMBERED {
            self.before_batches = Some(self.batches.remove(0).base_offset);
        }
        self.batches.push(Sent {
            base_sequence: header.base_sequence,
            last_offset_delta: header.last_offset_delta,
            base_offset: header.base_offset,
            max_timestamp: header.max_timestamp,
        });
    }

    /// The control batch has no `marker` if compaction has emptied it.
    pub(super) fn record_marker(
        &mut self,
        header: &BatchHeader,
        marker: Option<Marker>,
        now: Timestamp,
    ) {
        self.see(header, now);
        self.last_marker = Some(header.base_offset);
        let Some(marker) = marker else { return };
        self.coordinator_epoch = Some(marker.coordinator_epoch);
        if marker.verdict == Verdict::Abort && self.open.is_some() {
            self.aborted_below = header.base_offset;
        }
    }

    fn forget_batches(&mut self) {
        self.batches.clear();
        self.before_batches = None;
    }

    fn see(&mut self, header: &BatchHeader, now: Timestamp) {
        if header.producer_epoch != self.epoch {
            self.forget_batches();
        }
        self.epoch = header.producer_epoch;
        (self.last_seen, self.last_timestamp) = (now, header.max_timestamp);
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_i64(self.id.0);
        out.put_i64(Offset::to_wire(self.open));
        out.put_i16(self.epoch.0);
        out.put_i32(LeaderEpoch::to_wire(self.coordinator_epoch));
        out.put_i64(Offset::to_wire(self.last_marker));
        out.put_i64(self.aborted_below.0);
        out.put_i64(self.last_seen.0);
        out.put_i64(self.last_timestamp.0);
        out.put_i64(Offset::to_wire(self.before_batches));
        out.put_u8(self.batches.len() as u8);
        for sent in &self.batches {
            out.put_i32(sent.base_sequence);
            out.put_i32(sent.last_offset_delta);
            out.put_i64(sent.base_offset.0);
            out.put_i64(sent.max_timestamp.0);
        }
    }

    pub(super) fn decode(fields: &mut Fields<'_>) -> Option<Producer> {
        let decode_sent = |fields: &mut Fields<'_>| {
            Some(Sent {
                base_sequence: fields.i32()?,
                last_offset_delta: fields.i32()?,
                base_offset: fields.offset()?,
                max_timestamp: fields.timestamp()?,
            })
        };
        Some(Producer {
            id: ProducerId(fields.i64()?),
            open: Offset::from_wire(fields.i64()?),
            epoch: ProducerEpoch(fields.i16()?),
            coordinator_epoch: LeaderEpoch::from_wire(fields.i32()?),
            last_marker: Offset::from_wire(fields.i64()?),
            aborted_below: fields.offset()?,
            last_seen: fields.timestamp()?,
            last_timestamp: fields.timestamp()?,
            before_batches: Offset::from_wire(fields.i64()?),
            batches: (0..fields.u8()?).map(|_| decode_sent(fields)).collect::<Option<_>>()?,
        })
    }
}
