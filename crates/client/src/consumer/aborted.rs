//! Tells which batches of a fetch belong to aborted transactions.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use klamm_records::{BatchView, Marker, Verdict};
use klamm_wire::ProducerId;
use klamm_wire::messages::fetch::AbortedTransaction;

/// A broker names where each aborted transaction starts. Its producer's abort marker ends it.
#[derive(Clone, Debug, Default)]
pub(super) struct Aborted {
    /// The transactions that have yet to start, the earliest last.
    ahead: Vec<AbortedTransaction>,
    under_way: BTreeSet<ProducerId>,
}

impl Aborted {
    pub(super) fn new(mut transactions: Vec<AbortedTransaction>) -> Aborted {
        transactions.sort_by_key(|transaction| Reverse(transaction.first_offset));
        Aborted { ahead: transactions, under_way: BTreeSet::new() }
    }

    /// Whether `batch` is part of one. It must be shown every batch, in order.
    pub(super) fn covers(&mut self, batch: BatchView<'_>) -> bool {
        let header = batch.header();
        let Some(producer) = header.producer_id else { return false };
        let next = header.next_offset().0;
        while let Some(started) = self.ahead.pop_if(|it| it.first_offset < next) {
            self.under_way.insert(ProducerId(started.producer_id));
        }
        let covered = header.attributes.is_transactional() && self.under_way.contains(&producer);
        if covered && Marker::of(batch).is_some_and(|marker| marker.verdict == Verdict::Abort) {
            self.under_way.remove(&producer);
        }
        covered
    }
}
