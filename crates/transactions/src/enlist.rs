//! Which partitions a transaction may write to. Each of them will be sent its marker.

use klamm_coordinator::{Producer, partition_for};
use klamm_metadata::OFFSETS_TOPIC;
use klamm_wire::ErrorCode;

use crate::entry::Phase;
use crate::{Name, Step, TransactionCoordinator, record};

/// What to do about a partition that is not in the transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enlistment {
    /// Answer TRANSACTION_ABORTABLE. The producer should have added it.
    Verify,
    /// Add it, and begin a transaction if none is open.
    Add,
}

impl TransactionCoordinator {
    /// AddPartitionsToTxn: whether each partition, given by topic and index, is now in `producer`'s
    /// open transaction. If one does not exist, nothing is done for the others.
    pub fn enlist(
        &mut self,
        step: &mut Step,
        id: &str,
        producer: Producer,
        partitions: &[(impl AsRef<str>, i32)],
        enlistment: Enlistment,
    ) -> Vec<Result<(), ErrorCode>> {
        let partitions = || partitions.iter().map(|(topic, index)| (topic.as_ref(), *index));
        let exists = |(topic, index)| {
            self.image.topic_named(topic).is_some_and(|topic| topic.partition(index).is_some())
        };
        if !partitions().all(exists) {
            let refusal = |partition| match exists(partition) {
                true => Err(ErrorCode::OPERATION_NOT_ATTEMPTED),
                false => Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
            };
            return partitions().map(refusal).collect();
        }
        if enlistment == Enlistment::Add {
            return vec![self.add(step, id, producer, partitions()); partitions().len()];
        }
        let entry = self.known(id).and_then(|(_, entry)| {
            entry.check(producer).and(entry.check_not_prepared()).map(|()| entry)
        });
        let verify = |(topic, index)| {
            entry?.has_partition(topic, index).then_some(()).ok_or(ErrorCode::TRANSACTION_ABORTABLE)
        };
        partitions().map(verify).collect()
    }

    /// AddOffsetsToTxn: adds the partition of `__consumer_offsets` that holds `group`.
    pub fn enlist_group(
        &mut self,
        step: &mut Step,
        id: &str,
        producer: Producer,
        group: &str,
    ) -> Result<(), ErrorCode> {
        let offsets = self.image.topic_named(OFFSETS_TOPIC);
        let count = offsets.ok_or(ErrorCode::COORDINATOR_NOT_AVAILABLE)?.partition_count();
        self.add(step, id, producer, [(OFFSETS_TOPIC, partition_for(group, count))].into_iter())
    }

    fn add<'a>(
        &mut self,
        step: &mut Step,
        id: &str,
        producer: Producer,
        partitions: impl Iterator<Item = (&'a str, i32)>,
    ) -> Result<(), ErrorCode> {
        let (id, entry) = self.known(id)?;
        // This comes first, since the producer may already have the id that follows the markers.
        entry.check_not_prepared()?;
        entry.check(producer)?;
        let mut new =
            partitions.filter(|(topic, index)| !entry.has_partition(topic, *index)).peekable();
        let begins = entry.phase != Phase::Ongoing;
        if !begins && new.peek().is_none() {
            return Ok(());
        }
        let (id, mut changed) = (id.clone(), entry.clone());
        for (topic, index) in new {
            match changed.partitions.get_mut(topic) {
                Some(indexes) => _ = indexes.insert(index),
                None => _ = changed.partitions.insert(Name::from(topic), [index].into()),
            }
        }
        changed.updated_at = step.now().wall;
        if begins {
            (changed.phase, changed.started_at) = (Phase::Ongoing, changed.updated_at);
            (changed.previous, changed.verdict_was_asked_for) = (None, false);
        }
        step.write([record::encode(&id, Some(&changed))]).map_err(|error| {
            tracing::warn!(transactional_id = ?id, "a transaction has too many partitions: {error}");
            ErrorCode::UNKNOWN_SERVER_ERROR
        })?;
        self.entries.insert(id.clone(), changed);
        if begins {
            self.start_timeout(step, id);
        }
        Ok(())
    }
}
