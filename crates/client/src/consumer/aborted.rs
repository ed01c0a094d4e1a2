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

#[cfg(test)]
mod tests {
    use klamm_records::{Batch, BatchBuilder, Compression};
    use klamm_wire::{LeaderEpoch, Offset, ProducerEpoch, Timestamp};

    use super::*;

    fn data(producer: i64) -> Batch {
        let mut builder = BatchBuilder::new(Compression::None);
        builder.set_producer(ProducerId(producer), ProducerEpoch(0), 0).set_transactional();
        builder.push(Timestamp(1), None, Some(b"v"), &[]).build()
    }

    fn end(producer: i64, verdict: Verdict) -> Batch {
        let (producer, producer_epoch) = (ProducerId(producer), ProducerEpoch(0));
        let coordinator_epoch = LeaderEpoch(0);
        Marker { producer, producer_epoch, verdict, coordinator_epoch }.to_batch(Timestamp(1))
    }

    #[test]
    fn only_the_aborted_transactions_of_producers_that_take_turns_are_covered() {
        use Verdict::{Abort, Commit};
        let log = [
            (data(1), true),
            (data(2), false),
            (data(1), true),
            (end(1, Abort), true),
            (data(1), false),
            (end(2, Commit), false),
            (end(1, Commit), false),
            (data(1), true),
            (data(2), true),
        ];
        // The first began before this fetch, and a broker need not list them in order.
        let listed = [(1, 17), (2, 18), (1, 3)]
            .map(|(producer_id, first_offset)| AbortedTransaction { producer_id, first_offset });
        let mut aborted = Aborted::new(listed.into());
        for ((mut batch, covered), offset) in log.into_iter().zip(10..) {
            batch.stamp(Offset(offset), LeaderEpoch(0));
            assert_eq!(aborted.covers(batch.view()), covered, "offset {offset}");
        }
    }
}
