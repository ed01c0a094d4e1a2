//! The records of a consumer group, in the layouts that Kafka writes and its tools read.

use klamm_coordinator::{BadRecord, Record, Versioned};
use klamm_wire::Message;
pub(super) use klamm_wire::messages::consumer_group_records::{
    ConsumerGroupCurrentMemberAssignmentValue as HoldingValue,
    ConsumerGroupMemberMetadataValue as ProfileValue,
    ConsumerGroupTargetAssignmentMemberValue as TargetValue,
};
use klamm_wire::messages::consumer_group_records::{
    ConsumerGroupMemberMetadataKey as PartKey, ConsumerGroupMetadataKey as GroupKey,
};

use super::{AssignmentValue, EpochValue, PatternValue};
use crate::record::decode_value;
use crate::{Name, name, text};

const EPOCH_TYPE: i16 = 3;
const PROFILE_TYPE: i16 = 5;
const ASSIGNMENT_TYPE: i16 = 6;
const TARGET_TYPE: i16 = 7;
const HOLDING_TYPE: i16 = 8;
const PATTERN_TYPE: i16 = 16;

const VALUE_VERSION: i16 = 0;

/// One change to a consumer group. `None` deletes.
///
/// Kafka's six keys have two layouts between them: the group's id alone, or with a second name.
#[derive(Debug)]
pub(crate) enum ConsumerRecord {
    Epoch(Option<EpochValue>),
    Assignment(Option<AssignmentValue>),
    Pattern(Name, Option<PatternValue>),
    Profile(Name, Option<ProfileValue>),
    Target(Name, Option<TargetValue>),
    Holding(Name, Option<HoldingValue>),
}

impl ConsumerRecord {
    pub(super) fn encode(&self, group: &Name) -> Record {
        fn stored(value: &Option<impl Message>) -> Option<Versioned> {
            value.as_ref().map(|value| Versioned::value(VALUE_VERSION, value))
        }
        let (record_type, part, value) = match self {
            ConsumerRecord::Epoch(value) => (EPOCH_TYPE, None, stored(value)),
            ConsumerRecord::Assignment(value) => (ASSIGNMENT_TYPE, None, stored(value)),
            ConsumerRecord::Pattern(text, value) => (PATTERN_TYPE, Some(text), stored(value)),
            ConsumerRecord::Profile(id, value) => (PROFILE_TYPE, Some(id), stored(value)),
            ConsumerRecord::Target(id, value) => (TARGET_TYPE, Some(id), stored(value)),
            ConsumerRecord::Holding(id, value) => (HOLDING_TYPE, Some(id), stored(value)),
        };
        let group_id = text(group);
        let key = match part.map(text) {
            Some(member_id) => Versioned::key(record_type, &PartKey { group_id, member_id }),
            None => Versioned::key(record_type, &GroupKey { group_id }),
        };
        Record { key, value }
    }

    /// The record and its group, or `None` if it is of no consumer group.
    pub(crate) fn decode(
        key: Versioned,
        value: Option<Versioned>,
    ) -> Result<Option<(Name, ConsumerRecord)>, BadRecord> {
        let part = || key.clone().into_key().map(|key: PartKey| name(&key.member_id));
        let record = match key.version {
            EPOCH_TYPE => ConsumerRecord::Epoch(decode_value(value)?),
            ASSIGNMENT_TYPE => ConsumerRecord::Assignment(decode_value(value)?),
            PATTERN_TYPE => ConsumerRecord::Pattern(part()?, decode_value(value)?),
            PROFILE_TYPE => ConsumerRecord::Profile(part()?, decode_value(value)?),
            TARGET_TYPE => ConsumerRecord::Target(part()?, decode_value(value)?),
            HOLDING_TYPE => ConsumerRecord::Holding(part()?, decode_value(value)?),
            _ => return Ok(None),
        };
        Ok(Some((name(&key.into_key::<GroupKey>()?.group_id), record)))
    }
}
