//! Building a state machine from its log.

use klamm_records::{BatchView, CorruptBatch, Marker, batches};
use klamm_wire::{LeaderEpoch, Offset};

use crate::{BadRecord, CommitPoint, Record, StateMachine, Versioned};

/// Why a shard cannot be loaded. Passing over the damage would bring back an older state, such as
/// an offset that a consumer had long left behind, so the shard stays unloaded.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// A batch cannot be read.
    #[error("the batch at or after offset {0} is damaged: {1}")]
    Batch(Offset, CorruptBatch),
    /// A record cannot be understood.
    #[error("the record at offset {0} cannot be replayed: {1}")]
    Record(Offset, BadRecord),
}

/// A machine that is catching up with its log.
pub struct Loader<M> {
    machine: M,
    replayed: CommitPoint,
}

impl<M: StateMachine> Loader<M> {
    pub(crate) fn new(epoch: LeaderEpoch, machine: M) -> Loader<M> {
        Loader { machine, replayed: CommitPoint { epoch, end: Offset(0) } }
    }

    /// Where to read next.
    pub fn next_offset(&self) -> Offset {
        self.replayed.end
    }

    /// Replays the whole batches in `bytes`, which continue the log.
    ///
    /// A new leader replays to the end of its log, committed or not. All of it will be committed
    /// under this leadership, and replies wait until it is.
    pub fn replay(&mut self, bytes: &[u8]) -> Result<(), LoadError> {
        for batch in batches(bytes) {
            let batch = batch.map_err(|error| LoadError::Batch(self.replayed.end, error))?;
            self.replay_batch(batch)?;
            self.replayed.end = batch.header().last_offset() + 1;
        }
        Ok(())
    }

    fn replay_batch(&mut self, batch: BatchView<'_>) -> Result<(), LoadError> {
        let damaged = |error| LoadError::Batch(self.replayed.end, error);
        batch.verify_checksum().map_err(damaged)?;
        let header = batch.header();
        if header.attributes.is_control() {
            Marker::of(batch).into_iter().for_each(|marker| self.machine.apply_marker(marker));
            return Ok(());
        }
        let transaction = header.producer_id.filter(|_| header.attributes.is_transactional());
        let mut records = batch.records();
        while let Some(stored) = records.next_record().map_err(damaged)? {
            parse(stored.key, stored.value)
                .and_then(|record| match transaction {
                    Some(producer) => self.machine.replay_in_transaction(producer, record),
                    None => self.machine.replay(record),
                })
                .map_err(|error| LoadError::Record(stored.offset, error))?;
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> (M, CommitPoint) {
        (self.machine, self.replayed)
    }
}

fn parse(key: Option<&[u8]>, value: Option<&[u8]>) -> Result<Record, BadRecord> {
    Ok(Record {
        key: Versioned::parse(key.unwrap_or_default())?,
        value: value.map(Versioned::parse).transpose()?,
    })
}
