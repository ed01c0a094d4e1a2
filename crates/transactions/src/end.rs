//! How a transaction ends: a verdict, then its markers, then a record that they are written.

use klamm_coordinator::{Producer, Verdict};
use klamm_metadata::Image;
use klamm_wire::messages::write_txn_markers::WriteTxnMarkersResponse;
use klamm_wire::{ErrorCode, ProducerId};

use crate::entry::{Entry, LAST_EPOCH, Phase, first_epoch_of};
use crate::{Errand, Name, Setback, Step, TransactionCoordinator, record};

/// What a producer's epoch stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// One run of the producer. A request that is delayed can be taken for the next transaction's.
    Classic,
    /// One transaction (KIP-890), so every verdict raises it.
    EpochPerTransaction,
}

/// An EndTxn request.
#[derive(Clone, Copy, Debug)]
pub struct End<'a> {
    /// The transactional id.
    pub id: &'a str,
    /// Whose transaction it ends.
    pub producer: Producer,
    /// How.
    pub verdict: Verdict,
    /// From v5, [`Protocol::EpochPerTransaction`].
    pub protocol: Protocol,
}

impl TransactionCoordinator {
    /// Gives a transaction its verdict, and the producer its id and epoch for the next one. The
    /// markers follow. A request that is repeated gets the same answer, once they are written.
    pub fn end(
        &mut self,
        step: &mut Step,
        request: End<'_>,
        unused_id: Option<ProducerId>,
    ) -> Result<Producer, Setback> {
        let End { id, producer, verdict, protocol } = request;
        let (id, entry) = self.known(id)?;
        let raises_epoch = protocol == Protocol::EpochPerTransaction;
        if raises_epoch {
            entry.check_not_prepared()?;
            if let Phase::Complete(given) = entry.phase
                && entry.previous == Some(producer)
            {
                return self.repeat_verdict(step, id.clone(), given, verdict, unused_id);
            }
        }
        entry.check(producer)?;
        entry.check_not_prepared()?;
        match entry.phase {
            Phase::Ongoing => {}
            // The producer cannot know whether a write that failed had begun a transaction, and one
            // that is still on its way must not.
            _ if raises_epoch && verdict == Verdict::Abort => {}
            Phase::Complete(given) if !raises_epoch && given == verdict => return Ok(producer),
            _ => return Err(ErrorCode::INVALID_TXN_STATE.into()),
        }
        let (id, mut entry) = (id.clone(), entry.clone());
        if entry.phase != Phase::Ongoing {
            entry.started_at = step.now().wall;
        }
        (entry.verdict_raised_epoch, entry.verdict_was_asked_for) = (false, true);
        if raises_epoch {
            if producer.epoch == LAST_EPOCH {
                entry.next_id = Some(unused_id.ok_or(Setback::NeedsProducerId)?);
            }
            entry.raise_epoch();
        }
        let next = entry.next_producer();
        self.prepare(step, id, entry, verdict);
        Ok(next)
    }

    /// Answers an EndTxn for the transaction that has just been completed.
    fn repeat_verdict(
        &mut self,
        step: &mut Step,
        id: Name,
        given: Verdict,
        wanted: Verdict,
        unused_id: Option<ProducerId>,
    ) -> Result<Producer, Setback> {
        let entry = &self.entries[&id];
        if given != wanted {
            // A commit that has lost a race with its timeout is no fault of the producer's.
            // Applications recover from being fenced, and not from the other code.
            let timed_out = given == Verdict::Abort && !entry.verdict_was_asked_for;
            let code =
                if timed_out { ErrorCode::PRODUCER_FENCED } else { ErrorCode::INVALID_TXN_STATE };
            return Err(code.into());
        }
        if entry.producer.epoch <= LAST_EPOCH {
            return Ok(entry.producer);
        }
        // The coordinator's own abort has spent the last epoch.
        let producer = first_epoch_of(unused_id.ok_or(Setback::NeedsProducerId)?);
        self.store(step, id, Entry { producer, ..entry.clone() });
        Ok(producer)
    }

    /// Aborts a transaction that has been open too long. The epoch rises under either protocol, so
    /// that the producer cannot go on with the rest of it as if that were a transaction.
    pub(crate) fn time_out(&mut self, step: &mut Step, id: Name) {
        let mut entry = self.entries[&id].clone();
        tracing::info!(
            transactional_id = ?id,
            "aborting a transaction that is past its transaction.timeout.ms of {}",
            entry.timeout_ms
        );
        entry.raise_epoch();
        self.prepare(step, id, entry, Verdict::Abort);
    }

    /// Aborts the ongoing transactions that wrote to a topic which has been restored since `old`.
    /// Its leaders abort their part of them, so the rest must not commit.
    pub(crate) fn abort_in_restored(&mut self, step: &mut Step, old: &Image) {
        if self.timeouts.earliest().is_none() {
            return;
        }
        for retired in old.retired_topics() {
            let Some(restored) = self.image.topic(retired.topic.id) else { continue };
            let (former, has_name_back) =
                (&retired.topic.name, restored.name == retired.topic.name);
            let doomed = self.entries.iter().filter(|(_, entry)| {
                // A later one can only have written to a successor of the same name.
                (has_name_back || entry.started_at <= retired.retirement.at)
                    && entry.phase == Phase::Ongoing
                    && entry.partitions.contains_key(former)
            });
            let doomed: Vec<_> = doomed.map(|(id, entry)| (id.clone(), entry.clone())).collect();
            for (id, mut entry) in doomed {
                tracing::warn!(
                    transactional_id = ?id,
                    "aborting a transaction that was open when topic {former} was deleted"
                );
                entry.raise_epoch();
                self.prepare(step, id, entry, Verdict::Abort);
            }
        }
    }

    pub(crate) fn prepare(&mut self, step: &mut Step, id: Name, entry: Entry, verdict: Verdict) {
        self.timeouts.cancel(&id);
        self.store(step, id.clone(), Entry { phase: Phase::Prepared(verdict), ..entry });
        self.deliver(step, id, verdict);
    }

    /// Sets out to write the markers of a prepared transaction.
    pub(crate) fn deliver(&mut self, step: &mut Step, id: Name, verdict: Verdict) {
        if !self.deliveries.begin(&id, &self.entries[&id], verdict, &self.image) {
            self.complete(step, vec![id]);
        }
    }

    /// The markers to send now, if there are any. Call this through
    /// [`klamm_coordinator::Shard::poll_effect`], which holds them until their verdicts are committed.
    pub fn take_errands(&mut self) -> Option<Vec<Errand>> {
        Some(self.deliveries.take_errands(&self.image)).filter(|errands| !errands.is_empty())
    }

    /// Takes back an errand with its broker's response, or with `None` if it could not be sent or
    /// was not answered. What was not written is tried again, for as long as it takes. An errand
    /// that an earlier machine gave out is ignored.
    pub fn handle_errand(
        &mut self,
        step: &mut Step,
        errand: &Errand,
        response: Option<&WriteTxnMarkersResponse>,
    ) {
        let finished = self.deliveries.settle(step.now().monotonic, errand, response);
        self.complete(step, finished);
    }

    /// Records that all the markers of these prepared transactions are written. A coordinator that
    /// lacks such a record writes them again, which does no harm: the id's next transaction begins
    /// with a later record.
    pub(crate) fn complete(&mut self, step: &mut Step, ids: Vec<Name>) {
        let now = step.now().wall;
        step.write_dispensable(ids.iter().map(|id| {
            let entry = self.entries.get_mut(id).expect("a prepared transaction never expires");
            let Phase::Prepared(verdict) = entry.phase else {
                unreachable!("markers were written in {:?}", entry.phase)
            };
            (entry.producer, entry.next_id) = (entry.next_producer(), None);
            (entry.phase, entry.updated_at) = (Phase::Complete(verdict), now);
            entry.partitions.clear();
            record::encode(id, Some(entry))
        }));
    }
}
