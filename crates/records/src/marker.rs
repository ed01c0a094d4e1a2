//! The control batch that ends a transaction in one partition.

use klamm_wire::{LeaderEpoch, ProducerEpoch, ProducerId, Timestamp};

use crate::{Batch, BatchBuilder, BatchView, Compression};

/// The layout of a marker's key and of its value. Later layouts may only add to it.
const VERSION: i16 = 0;

/// How a transaction ends. The numbers are the control record's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Its records are hidden from `read_committed` consumers.
    Abort = 0,
    /// Its records count.
    Commit = 1,
}

impl Verdict {
    /// Reads a wire field that is true for a commit.
    pub fn from_wire(committed: bool) -> Verdict {
        if committed { Verdict::Commit } else { Verdict::Abort }
    }
}

/// Says how a producer's open transaction ended. It takes one offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    /// Whose transaction it ends.
    pub producer: ProducerId,
    /// The partition refuses this producer's writes in earlier epochs from here on.
    pub producer_epoch: ProducerEpoch,
    /// How it ended.
    pub verdict: Verdict,
    /// The leadership of `__transaction_state` that sent it, which fences earlier coordinators.
    pub coordinator_epoch: LeaderEpoch,
}

impl Marker {
    /// The batch that holds it.
    pub fn to_batch(&self, now: Timestamp) -> Batch {
        let version = VERSION.to_be_bytes();
        let key = [version, (self.verdict as i16).to_be_bytes()].concat();
        let value = [&version[..], &self.coordinator_epoch.0.to_be_bytes()].concat();
        BatchBuilder::new(Compression::None)
            .set_producer(self.producer, self.producer_epoch, -1)
            .set_transactional()
            .set_control()
            .push(now, Some(&key), Some(&value), &[])
            .build()
    }

    /// The marker in `batch`, if it has one. A control batch has none once compaction has emptied
    /// it, or if it is of another kind.
    pub fn of(batch: BatchView<'_>) -> Option<Marker> {
        let header = *batch.header();
        let producer = header.producer_id.filter(|_| header.attributes.is_control())?;
        let mut records = batch.records();
        let record = records.next_record().ok()??;
        let verdict = match i16::from_be_bytes(after_version(record.key)?) {
            0 => Verdict::Abort,
            1 => Verdict::Commit,
            _ => return None,
        };
        let coordinator_epoch = LeaderEpoch(i32::from_be_bytes(after_version(record.value)?));
        Some(Marker { producer, producer_epoch: header.producer_epoch, verdict, coordinator_epoch })
    }
}

fn after_version<const N: usize>(field: Option<&[u8]>) -> Option<[u8; N]> {
    field?.get(size_of::<i16>()..)?.first_chunk().copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_is_one_record_in_kafkas_layout() {
        for (verdict, key) in [(Verdict::Abort, [0, 0, 0, 0]), (Verdict::Commit, [0, 0, 0, 1])] {
            let (producer, producer_epoch) = (ProducerId(7), ProducerEpoch(3));
            let coordinator_epoch = LeaderEpoch(258);
            let marker = Marker { producer, producer_epoch, verdict, coordinator_epoch };
            let batch = marker.to_batch(Timestamp(5));
            let mut records = batch.records();
            let record = records.next_record().unwrap().unwrap();
            assert_eq!((record.key, record.value), (Some(&key[..]), Some(&[0, 0, 0, 0, 1, 2][..])));
            assert_eq!((batch.header().record_count, batch.header().base_sequence), (1, -1));
            assert_eq!(Marker::of(batch.view()), Some(marker));
        }
    }

    #[test]
    fn a_users_record_is_no_marker_whatever_it_holds() {
        let batch = BatchBuilder::new(Compression::None)
            .set_producer(ProducerId(7), ProducerEpoch(3), 0)
            .set_transactional()
            .push(Timestamp(5), Some(&[0, 0, 0, 1]), Some(&[0; 6]), &[])
            .build();
        assert_eq!(Marker::of(batch.view()), None);
    }
}
