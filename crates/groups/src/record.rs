//! The records of `__consumer_offsets`, in the layouts that Kafka writes and its tools read.

use klamm_coordinator::{BadRecord, Record, Versioned};
use klamm_wire::messages::group_records::{
    GroupMetadataKey, GroupMetadataValue, OffsetCommitKey, OffsetCommitValue,
};
use klamm_wire::{Offset, Timestamp, TopicId, Uuid};

use crate::Name;
use crate::offsets::Committed;

const OFFSET_TYPE: i16 = 1;
const CLASSIC_GROUP_TYPE: i16 = 2;

const OFFSET_VERSION: i16 = 4;
/// The only layout with an expiry time. It has no leader epoch and no topic id.
const EXPIRING_OFFSET_VERSION: i16 = 1;
const CLASSIC_GROUP_VERSION: i16 = 3;

/// One change to the durable state. `None` deletes.
#[derive(Debug)]
pub(crate) enum GroupRecord {
    Offset { group: Name, topic: Name, partition: i32, committed: Option<Committed> },
    ClassicGroup { group: Name, stored: Option<GroupMetadataValue> },
}

impl GroupRecord {
    pub(crate) fn encode(&self) -> Record {
        match self {
            GroupRecord::Offset { group, topic, partition, committed } => {
                let key = OffsetCommitKey {
                    group: (**group).into(),
                    topic: (**topic).into(),
                    partition: *partition,
                };
                let value = committed.as_ref().map(encode_offset);
                Record { key: Versioned::key(OFFSET_TYPE, &key), value }
            }
            GroupRecord::ClassicGroup { group, stored } => Record {
                key: Versioned::key(
                    CLASSIC_GROUP_TYPE,
                    &GroupMetadataKey { group: (**group).into() },
                ),
                value: stored.as_ref().map(|value| Versioned::value(CLASSIC_GROUP_VERSION, value)),
            },
        }
    }

    /// `None` for a type that this release does not know. As in Kafka, those are passed over, so
    /// that a release which adds a kind of group can be rolled back.
    pub(crate) fn decode(Record { key, value }: Record) -> Result<Option<GroupRecord>, BadRecord> {
        Ok(match key.version {
            OFFSET_TYPE => {
                let key: OffsetCommitKey = key.into_key()?;
                Some(GroupRecord::Offset {
                    group: Name::from(&*key.group),
                    topic: Name::from(&*key.topic),
                    partition: key.partition,
                    committed: value.map(Versioned::into_value).transpose()?.map(decode_offset),
                })
            }
            CLASSIC_GROUP_TYPE => Some(GroupRecord::ClassicGroup {
                group: Name::from(&*key.into_key::<GroupMetadataKey>()?.group),
                stored: value.map(Versioned::into_value).transpose()?,
            }),
            _ => None,
        })
    }
}

fn encode_offset(committed: &Committed) -> Versioned {
    let value = OffsetCommitValue {
        offset: committed.offset.0,
        leader_epoch: committed.leader_epoch,
        metadata: (*committed.metadata).into(),
        commit_timestamp: committed.committed_at.0,
        expire_timestamp: committed.expires_at.unwrap_or(Timestamp::NONE).0,
        topic_id: committed.topic_id.map_or(Uuid::ZERO, |id| id.0),
    };
    let expires = committed.expires_at.is_some();
    Versioned::value(if expires { EXPIRING_OFFSET_VERSION } else { OFFSET_VERSION }, &value)
}

fn decode_offset(value: OffsetCommitValue) -> Committed {
    Committed {
        offset: Offset(value.offset),
        leader_epoch: value.leader_epoch,
        metadata: (*value.metadata).into(),
        committed_at: Timestamp(value.commit_timestamp),
        expires_at: Some(Timestamp(value.expire_timestamp)).filter(|at| *at != Timestamp::NONE),
        topic_id: (value.topic_id != Uuid::ZERO).then_some(TopicId(value.topic_id)),
    }
}
