//! What is derived from a log's batches, and the file that saves deriving it again.

use bytes::BufMut;
use klamm_records::BatchView;
use klamm_wire::{Offset, Timestamp};

use crate::codec::{seal, unseal};
use crate::epochs::Epochs;
use crate::producers::Producers;
use crate::segment::{Aborted, Extent};

/// The state that follows from all batches up to some offset.
#[derive(Debug, Default)]
pub(crate) struct Derived {
    pub producers: Producers,
    pub epochs: Epochs,
}

pub(crate) struct Snapshot {
    pub derived: Derived,
    /// The segment as it was at the snapshot's offset. It is empty if it starts there.
    pub extent: Extent,
}

impl Derived {
    /// Appends, follower appends and recovery all change the state through this. It gives the
    /// transaction that the batch aborts, for the index of the batch's segment.
    pub(crate) fn record(&mut self, batch: BatchView<'_>, now: Timestamp) -> Option<Aborted> {
        if let Some(epoch) = batch.header().leader_epoch {
            self.epochs.assign(epoch, batch.header().base_offset);
        }
        self.producers.record(batch, now)
    }

    /// A snapshot at the end of `extent`, which must be the log's end.
    pub(crate) fn snapshot(&self, extent: &Extent) -> Vec<u8> {
        let mut out = Vec::new();
        out.put_i64(extent.end.0);
        extent.encode(&mut out);
        self.epochs.encode(extent.end, &mut out);
        self.producers.encode(&mut out);
        seal(out)
    }
}

impl Snapshot {
    /// Reads the snapshot for `offset`, unless it is torn or damaged.
    pub(crate) fn decode(file: &[u8], offset: Offset) -> Option<Snapshot> {
        let mut fields = unseal(file)?;
        let end = fields.offset().filter(|&end| end == offset)?;
        let extent = Extent::decode(&mut fields, end)?;
        let epochs = Epochs::decode(&mut fields)?;
        let producers = Producers::decode(&mut fields)?;
        Some(Snapshot { derived: Derived { producers, epochs }, extent })
    }
}
