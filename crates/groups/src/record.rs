//! The records of `__consumer_offsets`, in the layouts that Kafka writes and its tools read.

use klamm_coordinator::{BadRecord, Record, Versioned};
use klamm_wire::messages::group_records::{
    GroupMetadataKey, GroupMetadataValue, OffsetCommitKey, OffsetCommitValue,
};
use klamm_wire::{Message, Offset, Timestamp, TopicId, Uuid};

use crate::consumer::ConsumerRecord;
use crate::offsets::Committed;
use crate::{Name, name, text};

const OFFSET_TYPE: i16 = 1;
const CLASSIC_GROUP_TYPE: i16 = 2;

const OFFSET_VERSION: i16 = 4;
/// The only layout with an expiry time. It has no leader epoch and no topic id.
const EXPIRING_OFFSET_VERSION: i16 = 1;
const CLASSIC_GROUP_VERSION: i16 = 3;

/// One change to the durable state. Wherever a value is `None`, its key is deleted.
#[derive(Debug)]
pub(crate) enum GroupRecord {
    Offset(OffsetRecord),
    Membership { group: Name, record: MembershipRecord },
}

#[derive(Debug)]
pub(crate) struct OffsetRecord {
    pub(crate) group: Name,
    pub(crate) topic: Name,
    pub(crate) partition: i32,
    pub(crate) committed: Option<Committed>,
}

/// These are written from the live state, and so applied only on replay.
#[derive(Debug)]
pub(crate) enum MembershipRecord {
    Classic(Option<GroupMetadataValue>),
    Consumer(ConsumerRecord),
}

impl OffsetRecord {
    pub(crate) fn encode(&self) -> Record {
        let OffsetRecord { group, topic, partition, committed } = self;
        let key = OffsetCommitKey { group: text(group), topic: text(topic), partition: *partition };
        let value = committed.as_ref().map(encode_offset);
        Record { key: Versioned::key(OFFSET_TYPE, &key), value }
    }
}

pub(crate) fn classic_record(group: &Name, stored: Option<&GroupMetadataValue>) -> Record {
    Record {
        key: Versioned::key(CLASSIC_GROUP_TYPE, &GroupMetadataKey { group: text(group) }),
        value: stored.map(|value| Versioned::value(CLASSIC_GROUP_VERSION, value)),
    }
}

impl GroupRecord {
    /// `None` for a type that this release does not know. As in Kafka, those are passed over, so
    /// that a release which adds a kind of group can be rolled back.
    pub(crate) fn decode(Record { key, value }: Record) -> Result<Option<GroupRecord>, BadRecord> {
        Ok(match key.version {
            OFFSET_TYPE => {
                let key: OffsetCommitKey = key.into_key()?;
                Some(GroupRecord::Offset(OffsetRecord {
                    group: name(&key.group),
                    topic: name(&key.topic),
                    partition: key.partition,
                    committed: decode_value(value)?.map(decode_offset),
                }))
            }
            CLASSIC_GROUP_TYPE => Some(GroupRecord::Membership {
                group: name(&key.into_key::<GroupMetadataKey>()?.group),
                record: MembershipRecord::Classic(decode_value(value)?),
            }),
            _ => ConsumerRecord::decode(key, value)?.map(|(group, record)| {
                GroupRecord::Membership { group, record: MembershipRecord::Consumer(record) }
            }),
        })
    }
}

pub(crate) fn decode_value<M: Message>(value: Option<Versioned>) -> Result<Option<M>, BadRecord> {
    value.map(Versioned::into_value).transpose()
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
