//! Keeps a new producer's batches in order when its first one has to be sent again.
//!
//! A producer that the log does not know may start at any sequence. So if its first batch is
//! refused for a passing reason, the second, already in flight, would be taken for the first.

use std::collections::VecDeque;

use klamm_records::{BatchHeader, sequence_after};
use klamm_wire::{ProducerEpoch, ProducerId};

use crate::error::AppendError;

/// Past this many, the oldest is forgotten, and may then start anywhere.
const PRODUCERS_MAX: usize = 1024;

/// The sequence at which each new producer was refused. It is not stored: a restart closes the
/// connections, and a producer then resends in order.
#[derive(Default)]
pub(crate) struct TurnedAway(VecDeque<(ProducerId, ProducerEpoch, i32)>);

impl TurnedAway {
    /// Notes the refusal of an unknown producer's batch, unless an earlier one is still awaited.
    pub(crate) fn note(&mut self, header: &BatchHeader) {
        let Some(producer) = header.producer_id.filter(|_| header.base_sequence >= 0) else {
            return;
        };
        if self.awaited(header).is_none() {
            self.forget(header);
            if self.0.len() == PRODUCERS_MAX {
                self.0.pop_front();
            }
            self.0.push_back((producer, header.producer_epoch, header.base_sequence));
        }
    }

    /// Refuses an unknown producer's batch if another has to come before it.
    pub(crate) fn check(&self, header: &BatchHeader) -> Result<(), AppendError> {
        let found = header.base_sequence;
        match header.producer_id.zip(self.awaited(header)) {
            Some((producer, expected)) => {
                Err(AppendError::OutOfOrderSequence { producer, expected, found })
            }
            None => Ok(()),
        }
    }

    /// Awaits nothing more of the producer of this batch.
    pub(crate) fn forget(&mut self, header: &BatchHeader) {
        self.0.retain(|(producer, ..)| Some(*producer) != header.producer_id);
    }

    /// The sequence of a refused batch that comes before this one. A batch may come before the
    /// first that was refused here, since it can have been refused before it reached the log.
    fn awaited(&self, header: &BatchHeader) -> Option<i32> {
        let sender = (header.producer_id?, header.producer_epoch);
        let &(.., refused) = self.0.iter().find(|(id, epoch, _)| (*id, *epoch) == sender)?;
        let ahead = sequence_after(header.base_sequence, -refused);
        (1..i32::MAX / 2).contains(&ahead).then_some(refused)
    }
}
