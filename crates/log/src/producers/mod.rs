//! What a log remembers of its producers, so that a resend is not written twice and each
//! transaction is known from its first batch to its marker.

mod producer;
mod unstable;

use std::collections::BTreeMap;

use bytes::BufMut;
use klamm_records::{BatchHeader, BatchView, Marker, Verdict};
use klamm_wire::{Offset, ProducerId, Timestamp};

use crate::codec::Fields;
use crate::error::AppendError;
use crate::log::{Appended, Origin};
use crate::segment::Aborted;
use producer::Producer;
pub use producer::{ProducerState, TransactionProtocol};
use unstable::Unstable;

/// Producers last seen at or before the time called `expired` count as unknown, unless they have
/// a transaction open.
#[derive(Debug, Default)]
pub(crate) struct Producers {
    /// Boxed, because most logs have a few producers and a tree node has room for eleven.
    by_id: BTreeMap<ProducerId, Box<Producer>>,
    unstable: Unstable,
}

impl Producers {
    /// Decides whether a leader may append the records. For a resend, gives the first outcome.
    pub(crate) fn check(
        &self,
        header: &BatchHeader,
        origin: Origin,
        expired: Timestamp,
    ) -> Result<Option<Appended>, AppendError> {
        // An unknown producer may start anywhere: its earlier batches may simply have expired.
        let known = header.producer_id.and_then(|id| self.live(id, expired));
        known.map_or(Ok(None), |known| known.check(header, origin))
    }

    /// Decides whether a leader may append the marker.
    pub(crate) fn check_marker(
        &self,
        marker: Marker,
        protocol: TransactionProtocol,
        expired: Timestamp,
    ) -> Result<(), AppendError> {
        let known = self.live(marker.producer, expired);
        known.map_or(Ok(()), |known| known.check_marker(marker, protocol))
    }

    pub(crate) fn get(&self, id: ProducerId, expired: Timestamp) -> Option<ProducerState> {
        self.live(id, expired).map(Producer::state)
    }

    pub(crate) fn all(&self, expired: Timestamp) -> impl Iterator<Item = ProducerState> {
        self.by_id.values().filter(move |it| it.is_live(expired)).map(|it| it.state())
    }

    fn live(&self, id: ProducerId, expired: Timestamp) -> Option<&Producer> {
        self.by_id.get(&id).map(Box::as_ref).filter(|known| known.is_live(expired))
    }

    /// Notes a batch that is now in the log, and gives the transaction that it aborts.
    pub(crate) fn record(&mut self, batch: BatchView<'_>, now: Timestamp) -> Option<Aborted> {
        let (header, id) = (batch.header(), batch.header().producer_id?);
        let producer = self.by_id.entry(id).or_insert_with(|| Box::new(Producer::new(id)));
        if !header.attributes.is_control() {
            producer.record(header, now);
            if awaits_marker(header) && producer.open.is_none() {
                producer.open = Some(header.base_offset);
                self.unstable.open(header.base_offset);
            }
            return None;
        }
        // Compaction empties a marker only once its transaction has no record left to hide.
        let marker = Marker::of(batch);
        producer.record_marker(header, marker, now);
        let (first_offset, last_offset) = (producer.open.take()?, header.base_offset);
        self.unstable.end(first_offset, last_offset);
        let stable_offset = self.unstable.first_open().unwrap_or(header.next_offset());
        (marker?.verdict == Verdict::Abort).then_some(Aborted {
            producer: id,
            first_offset,
            last_offset,
            stable_offset,
        })
    }

    /// The first offset of the earliest transaction that has no marker below `high_watermark`.
    pub(crate) fn first_unstable(&self, high_watermark: Offset) -> Option<Offset> {
        self.unstable.first(high_watermark)
    }

    /// Forgets the transactions that have their markers below `high_watermark`.
    pub(crate) fn settle(&mut self, high_watermark: Offset) {
        self.unstable.settle(high_watermark);
    }

    /// The first offset of each open transaction.
    pub(crate) fn open_transactions(&self) -> BTreeMap<ProducerId, Offset> {
        self.by_id.iter().filter_map(|(id, producer)| Some((*id, producer.open?))).collect()
    }

    /// Ends a transaction of which neither a record nor the marker is left.
    pub(crate) fn forget_transaction(&mut self, id: ProducerId) {
        if let Some(first) = self.by_id.get_mut(&id).and_then(|producer| producer.open.take()) {
            self.unstable.forget(first);
        }
    }

    pub(crate) fn expire(&mut self, expired: Timestamp) {
        self.by_id.retain(|_, producer| producer.is_live(expired));
    }

    /// The base offsets of the batches from which a new replica would learn each producer's epoch,
    /// sequence and coordinator: its last few in that epoch, and its last marker. The very last
    /// would not do, since that may be taken back, and any of the others may be sent again.
    pub(crate) fn last_batches(&self) -> impl Iterator<Item = Offset> {
        self.by_id.values().flat_map(|producer| producer.last_batches())
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        self.unstable.encode_ended(out);
        out.put_u32(self.by_id.len() as u32);
        self.by_id.values().for_each(|producer| producer.encode(out));
    }

    pub(crate) fn decode(fields: &mut Fields<'_>) -> Option<Producers> {
        let (mut by_id, mut unstable) = (BTreeMap::new(), Unstable::decode_ended(fields)?);
        for _ in 0..fields.u32()? {
            let producer = Producer::decode(fields)?;
            if let Some(first) = producer.open {
                unstable.open(first);
            }
            by_id.insert(producer.id, Box::new(producer));
        }
        Some(Producers { by_id, unstable })
    }
}

/// Whether a marker decides what becomes of the batch's records. One that compaction has emptied
/// may have outlived its marker.
pub(crate) fn awaits_marker(header: &BatchHeader) -> bool {
    let attributes = header.attributes;
    attributes.is_transactional() && !attributes.is_control() && header.record_count > 0
}
