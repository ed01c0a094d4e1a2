//! How many partitions there can be. The limits are checked before any work is done for them.

use crate::refusal::refuse;
use crate::{Draft, Refusal};

/// As in Kafka. It bounds the size of an entry, and catches a mistyped count.
pub const NEW_PARTITIONS_PER_REQUEST_MAX: usize = 10_000;
/// Five digits, which is what the longest topic name leaves room for in a directory's name.
pub const PARTITIONS_PER_TOPIC_MAX: usize = 100_000;
/// A cluster takes this many partitions for each registered broker.
pub const PARTITIONS_PER_BROKER_MAX: usize = 200_000;

/// Refuses a request that would add `counts` partitions in all.
pub(crate) fn check_request_size(counts: impl IntoIterator<Item = usize>) -> Result<(), Refusal> {
    let total = counts.into_iter().fold(0, usize::saturating_add);
    if total > NEW_PARTITIONS_PER_REQUEST_MAX {
        refuse!(
            POLICY_VIOLATION,
            "one request can add at most {NEW_PARTITIONS_PER_REQUEST_MAX} partitions, and this one \
             adds {total}: add them in several steps"
        );
    }
    Ok(())
}

impl Draft<'_> {
    /// Refuses to add `added` partitions to a topic that has `existing`.
    pub(crate) fn check_room(&self, existing: usize, added: usize) -> Result<(), Refusal> {
        check_request_size([self.new_partitions, added])?;
        if existing + added > PARTITIONS_PER_TOPIC_MAX {
            refuse!(
                POLICY_VIOLATION,
                "a topic can have at most {PARTITIONS_PER_TOPIC_MAX} partitions"
            );
        }
        let total = self.image.partition_count();
        if total + added > PARTITIONS_PER_BROKER_MAX * self.image.brokers().len().max(1) {
            refuse!(
                POLICY_VIOLATION,
                "the cluster has {total} partitions, and takes {PARTITIONS_PER_BROKER_MAX} for each \
                 broker: delete topics or add a broker"
            );
        }
        Ok(())
    }
}
