//! What Kafka's `OffsetsMessageFormatter` prints of a record in `__consumer_offsets`.

use anyhow::{Context, Result};
use bytes::Bytes;
use klamm_records::Record;
use klamm_wire::messages::group_records::{OffsetCommitKey, OffsetCommitValue};
use klamm_wire::{Message, Uuid};
use serde_json::{Value, json};

use crate::output;

/// The types of key that commits have. The first is from before Kafka 0.9.
const COMMIT_TYPES: [i16; 2] = [0, 1];

/// Adds a commit to `out` as JSON, with nothing after it. Other records add nothing.
pub(super) fn write(out: &mut Vec<u8>, record: Record<'_>) -> Result<()> {
    let Some(key) = record.key else { return Ok(()) };
    let (kind, key) = versioned(key).context("the key")?;
    if !COMMIT_TYPES.contains(&kind) {
        return Ok(());
    }
    let OffsetCommitKey { group, topic, partition } =
        Message::from_bytes(key, 0).context("the key")?;
    let key = json!({ "group": &*group, "topic": &*topic, "partition": partition });
    let value = record.value.map(commit).transpose().context("the value")?;
    output::json(out, &json!({ "key": { "type": kind, "data": key }, "value": value }));
    Ok(())
}

fn commit(bytes: &[u8]) -> Result<Value> {
    let (version, bytes) = versioned(bytes)?;
    let commit = OffsetCommitValue::from_bytes(bytes, version)?;
    let mut data = json!({ "offset": commit.offset });
    if version >= 3 {
        data["leaderEpoch"] = commit.leader_epoch.into();
    }
    data["metadata"] = (*commit.metadata).into();
    data["commitTimestamp"] = commit.commit_timestamp.into();
    if version == 1 {
        data["expireTimestamp"] = commit.expire_timestamp.into();
    }
    if commit.topic_id != Uuid::ZERO {
        data["topicId"] = commit.topic_id.to_string().into();
    }
    Ok(json!({ "version": version, "data": data }))
}

fn versioned(bytes: &[u8]) -> Result<(i16, Bytes)> {
    let (version, rest) = bytes.split_first_chunk().context("it has no version")?;
    Ok((i16::from_be_bytes(*version), Bytes::copy_from_slice(rest)))
}
