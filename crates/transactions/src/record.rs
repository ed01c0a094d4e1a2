//! The records of `__transaction_state`, in the layout that Kafka writes and its tools read.
//!
//! Kafka keeps a producer's previous epoch only in memory, so after a failover it fences one that
//! repeats a request. Here `previous_producer_id` is set exactly when there is a previous epoch,
//! which follows from it: the one below if the id is the same, and else the last of that id.

use klamm_coordinator::{BadRecord, Producer, Record, Versioned};
use klamm_wire::messages::transaction_records::{
    PartitionsSchema, TransactionLogKey, TransactionLogValue,
};
use klamm_wire::{ProducerEpoch, ProducerId, Timestamp};

use crate::Name;
use crate::entry::{Entry, LAST_EPOCH, Phase};

const TRANSACTION_TYPE: i16 = 0;
const VERSION: i16 = 1;

/// The `transaction.version` in which a verdict raises the epoch.
pub(crate) const RAISING_VERSION: i8 = 2;

/// The record that gives `id` this state, or with `None` deletes it.
pub(crate) fn encode(id: &str, entry: Option<&Entry>) -> Record {
    Record {
        key: Versioned::key(TRANSACTION_TYPE, &TransactionLogKey { transactional_id: id.into() }),
        value: entry.map(|entry| Versioned::value(VERSION, &to_value(entry))),
    }
}

/// `None` for a type that this release does not know. As in Kafka, those are passed over.
pub(crate) fn decode(record: Record) -> Result<Option<(Name, Option<Entry>)>, BadRecord> {
    if record.key.version != TRANSACTION_TYPE {
        return Ok(None);
    }
    let key: TransactionLogKey = record.key.into_key()?;
    let entry = record.value.map(|value| from_value(value.into_value()?)).transpose()?;
    Ok(Some((Name::from(&*key.transactional_id), entry)))
}

fn to_value(entry: &Entry) -> TransactionLogValue {
    let partitions = entry.partitions.iter().map(|(topic, indexes)| PartitionsSchema {
        topic: (**topic).into(),
        partition_ids: indexes.iter().copied().collect(),
    });
    TransactionLogValue {
        producer_id: entry.producer.id.0,
        previous_producer_id: ProducerId::to_wire(entry.previous.map(|previous| previous.id)),
        next_producer_id: ProducerId::to_wire(entry.next_id),
        producer_epoch: entry.producer.epoch.0,
        next_producer_epoch: -1,
        transaction_timeout_ms: entry.timeout_ms,
        transaction_status: entry.phase.number() as i8,
        transaction_partitions: (entry.phase != Phase::Empty).then(|| partitions.collect()),
        transaction_last_update_timestamp_ms: entry.updated_at.0,
        transaction_start_timestamp_ms: entry.started_at.0,
        client_transaction_version: match entry.verdict_raised_epoch {
            true => RAISING_VERSION.into(),
            false => 0,
        },
    }
}

fn from_value(value: TransactionLogValue) -> Result<Entry, BadRecord> {
    let status = value.transaction_status;
    let (phase, _) = usize::try_from(status)
        .ok()
        .and_then(|number| Phase::ALL.get(number))
        .ok_or(BadRecord::UnknownState(status))?;
    let (id, epoch) = (ProducerId(value.producer_id), value.producer_epoch);
    let previous = ProducerId::from_wire(value.previous_producer_id).map(|previous| Producer {
        id: previous,
        epoch: if previous == id { ProducerEpoch(epoch.saturating_sub(1)) } else { LAST_EPOCH },
    });
    let partitions = value.transaction_partitions.into_iter().flatten();
    Ok(Entry {
        producer: Producer { id, epoch: ProducerEpoch(epoch) },
        previous,
        next_id: ProducerId::from_wire(value.next_producer_id),
        phase: *phase,
        partitions: partitions
            .map(|it| (Name::from(&*it.topic), it.partition_ids.into_iter().collect()))
            .collect(),
        verdict_raised_epoch: value.client_transaction_version >= RAISING_VERSION.into(),
        verdict_was_asked_for: false,
        timeout_ms: value.transaction_timeout_ms,
        started_at: Timestamp(value.transaction_start_timestamp_ms),
        updated_at: Timestamp(value.transaction_last_update_timestamp_ms),
    })
}
