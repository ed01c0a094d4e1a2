//! What each teller was told of its transfers, against what the markers made of them.

use std::collections::BTreeMap;

use klamm_records::Verdict;

use super::Broken;
use crate::Invariant;

#[derive(Default)]
pub(crate) struct Transfers(BTreeMap<u64, Transfer>);

#[derive(Debug, Default)]
struct Transfer {
    /// How many records it has, once its teller has asked to commit it.
    to_commit: Option<usize>,
    /// Whether its teller has been told that it is committed.
    is_promised: bool,
    committed: usize,
    aborted: usize,
}

impl Transfers {
    pub(crate) fn note_asked_to_commit(&mut self, transfer: u64, records: usize) {
        self.0.entry(transfer).or_default().to_commit = Some(records);
    }

    pub(crate) fn note_promised(&mut self, transfer: u64) {
        self.0.entry(transfer).or_default().is_promised = true;
    }

    /// A marker has decided one record of `number`.
    pub(super) fn note_decided(&mut self, number: u64, verdict: Verdict) -> Result<(), Broken> {
        let transfer = self.0.entry(number).or_default();
        match verdict {
            Verdict::Commit => transfer.committed += 1,
            Verdict::Abort => transfer.aborted += 1,
        }
        let is_torn = transfer.committed > 0 && transfer.aborted > 0;
        match is_torn || transfer.committed > transfer.to_commit.unwrap_or(0) {
            true => Err(transfer.broken(number, Invariant::NoTransactionIsTorn)),
            false => Ok(()),
        }
    }

    /// Checks them all, once no transaction is open.
    pub(super) fn check_at_rest(&self) -> Result<(), Broken> {
        for (&number, transfer) in &self.0 {
            if transfer.committed == 0 && transfer.is_promised {
                return Err(transfer.broken(number, Invariant::NoTransactionIsLost));
            } else if transfer.committed > 0 && transfer.to_commit != Some(transfer.committed) {
                return Err(transfer.broken(number, Invariant::NoTransactionIsTorn));
            }
        }
        Ok(())
    }
}

impl Transfer {
    fn broken(&self, number: u64, invariant: Invariant) -> Broken {
        (invariant, format!("transfer {number} is {self:?}"))
    }
}
