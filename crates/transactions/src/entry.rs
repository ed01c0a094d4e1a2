//! The state of one transactional id.

use std::collections::{BTreeMap, BTreeSet};

use klamm_coordinator::{Producer, Verdict};
use klamm_wire::{ErrorCode, ProducerEpoch, ProducerId, Timestamp};

use crate::Name;

/// The last epoch that a producer is given. The one above is kept for the markers that fence it.
pub(crate) const LAST_EPOCH: ProducerEpoch = ProducerEpoch(i16::MAX - 1);

/// Partition indexes by topic.
pub(crate) type Partitions = BTreeMap<Name, BTreeSet<i32>>;

/// Where the id's latest transaction stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// There has been none since InitProducerId.
    Empty,
    Ongoing,
    /// The verdict is final, and markers are being written.
    Prepared(Verdict),
    Complete(Verdict),
}

impl Phase {
    /// Every phase with Kafka's name for it, at the index that is its stored number.
    pub(crate) const ALL: [(Phase, &str); 6] = [
        (Phase::Empty, "Empty"),
        (Phase::Ongoing, "Ongoing"),
        (Phase::Prepared(Verdict::Commit), "PrepareCommit"),
        (Phase::Prepared(Verdict::Abort), "PrepareAbort"),
        (Phase::Complete(Verdict::Commit), "CompleteCommit"),
        (Phase::Complete(Verdict::Abort), "CompleteAbort"),
    ];

    pub(crate) fn number(self) -> usize {
        Phase::ALL.iter().position(|(phase, _)| *phase == self).expect("the table has every phase")
    }

    pub(crate) fn name(self) -> &'static str {
        Phase::ALL[self.number()].1
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) producer: Producer,
    /// What the same producer was called until the epoch last rose, for as long as it may not have
    /// heard of that. It is `None` if the epoch rose for another producer, and once a transaction
    /// has begun in the new epoch.
    pub(crate) previous: Option<Producer>,
    /// The id that takes over when a prepared transaction, which spent the last epoch, is complete.
    pub(crate) next_id: Option<ProducerId>,
    pub(crate) phase: Phase,
    /// Empty unless the transaction is ongoing or prepared.
    pub(crate) partitions: Partitions,
    /// Whether the epoch rose with the latest verdict, so that its markers are above all its data.
    pub(crate) verdict_raised_epoch: bool,
    /// Whether the producer is known to have asked for the latest verdict. This is not stored.
    pub(crate) verdict_was_asked_for: bool,
    pub(crate) timeout_ms: i32,
    pub(crate) started_at: Timestamp,
    pub(crate) updated_at: Timestamp,
}

impl Entry {
    /// An id that InitProducerId has just given to `producer`.
    pub(crate) fn empty(producer: Producer, previous: Option<Producer>, timeout_ms: i32) -> Entry {
        Entry {
            producer,
            previous,
            next_id: None,
            phase: Phase::Empty,
            partitions: Partitions::new(),
            verdict_raised_epoch: false,
            verdict_was_asked_for: false,
            timeout_ms,
            started_at: Timestamp::NONE,
            updated_at: Timestamp::NONE,
        }
    }

    /// Whether `producer` has the present id and epoch.
    pub(crate) fn check(&self, producer: Producer) -> Result<(), ErrorCode> {
        if producer.id != self.producer.id {
            Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING)
        } else if producer.epoch != self.producer.epoch || producer.epoch > LAST_EPOCH {
            Err(ErrorCode::PRODUCER_FENCED)
        } else {
            Ok(())
        }
    }

    /// The markers of an unfinished transaction come before anything else that changes the id.
    pub(crate) fn check_not_prepared(&self) -> Result<(), ErrorCode> {
        match self.phase {
            Phase::Prepared(_) => Err(ErrorCode::CONCURRENT_TRANSACTIONS),
            Phase::Empty | Phase::Ongoing | Phase::Complete(_) => Ok(()),
        }
    }

    pub(crate) fn has_partition(&self, topic: &str, index: i32) -> bool {
        self.partitions.get(topic).is_some_and(|indexes| indexes.contains(&index))
    }

    /// In order of topic and index.
    pub(crate) fn each_partition(&self) -> impl Iterator<Item = (&Name, i32)> {
        let topics = self.partitions.iter();
        topics.flat_map(|(topic, indexes)| indexes.iter().map(move |index| (topic, *index)))
    }

    /// Moves to the next epoch, which the present one's holder may then claim.
    pub(crate) fn raise_epoch(&mut self) {
        self.previous = Some(self.producer);
        self.producer.epoch.0 += 1;
        self.verdict_raised_epoch = true;
    }

    /// What the producer is called once any markers are written.
    pub(crate) fn next_producer(&self) -> Producer {
        self.next_id.map_or(self.producer, first_epoch_of)
    }
}

pub(crate) fn first_epoch_of(id: ProducerId) -> Producer {
    Producer { id, epoch: ProducerEpoch(0) }
}
