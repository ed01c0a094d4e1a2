//! InitProducerId: a producer takes a transactional id, and all that had it before are fenced.

use klamm_coordinator::{Producer, Verdict};
use klamm_wire::{ErrorCode, ProducerEpoch, ProducerId};

use crate::coordinator::check_id;
use crate::entry::{Entry, LAST_EPOCH, Phase, first_epoch_of};
use crate::{Name, Setback, Step, TransactionCoordinator, TransactionSettings};

/// An InitProducerId request.
#[derive(Clone, Copy, Debug)]
pub struct Init<'a> {
    /// The transactional id.
    pub id: &'a str,
    /// How long each of the producer's transactions may stay open.
    pub timeout_ms: i32,
    /// What the producer is called, if it is not starting but recovering from an error (KIP-360) or
    /// a timeout (KIP-588). It is then refused if another has taken the id meanwhile.
    pub current: Option<Producer>,
}

impl Init<'_> {
    /// Refuses what no coordinator would accept. Kafka does so on any broker.
    pub fn check(&self, settings: &TransactionSettings) -> Result<(), ErrorCode> {
        check_id(self.id)?;
        let is_allowed = (1..=settings.timeout_ms_max).contains(&self.timeout_ms);
        is_allowed.then_some(()).ok_or(ErrorCode::INVALID_TRANSACTION_TIMEOUT)
    }
}

impl TransactionCoordinator {
    /// Gives the producer its id and epoch. An ongoing transaction is first aborted, and until its
    /// markers are written the answer is CONCURRENT_TRANSACTIONS.
    pub fn init(
        &mut self,
        step: &mut Step,
        request: Init<'_>,
        unused_id: Option<ProducerId>,
    ) -> Result<Producer, Setback> {
        request.check(&self.settings)?;
        let Init { id, timeout_ms, current } = request;
        let fresh = || unused_id.map(first_epoch_of).ok_or(Setback::NeedsProducerId);
        let Some((id, entry)) = self.entries.get_key_value(id) else {
            let producer = fresh()?;
            self.store(step, Name::from(id), Entry::empty(producer, None, timeout_ms));
            return Ok(producer);
        };
        entry.check_not_prepared()?;
        // The epoch has risen for this producer already, and it has not heard.
        let is_behind = current.is_some() && current == entry.previous;
        if !is_behind && current.is_some_and(|current| entry.check(current).is_err()) {
            return Err(ErrorCode::PRODUCER_FENCED.into());
        }
        if entry.phase == Phase::Ongoing {
            tracing::info!(transactional_id = ?id, "aborting a transaction for InitProducerId");
            let (id, mut entry) = (id.clone(), entry.clone());
            entry.raise_epoch();
            entry.previous = current;
            self.prepare(step, id, entry, Verdict::Abort);
            return Err(ErrorCode::CONCURRENT_TRANSACTIONS.into());
        }
        let epoch = ProducerEpoch(entry.producer.epoch.0.saturating_add((!is_behind).into()));
        let producer =
            if epoch <= LAST_EPOCH { Producer { epoch, ..entry.producer } } else { fresh()? };
        self.store(step, id.clone(), Entry::empty(producer, current, timeout_ms));
        Ok(producer)
    }
}
