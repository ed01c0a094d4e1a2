//! The deletion and the return of a topic, as the metadata stores them.

use klamm_wire::{LeaderEpoch, Timestamp, TopicId};
use prost::Message;

use super::FormatError;
use super::records::{id, id_bytes};
use crate::{DeletedTopic, ImageVersion, Restoration, Retirement};

#[derive(Clone, PartialEq, Message)]
pub(super) struct StoredRetirement {
    #[prost(bytes = "vec", tag = "1")]
    id: Vec<u8>,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(string, tag = "3")]
    by: String,
    #[prost(int64, tag = "4")]
    at_ms: i64,
    #[prost(int64, tag = "5")]
    purge_at_ms: i64,
    #[prost(uint64, tag = "6")]
    decided_on: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct StoredRestoration {
    #[prost(int32, tag = "1")]
    first_epoch: i32,
    #[prost(int64, tag = "2")]
    at_ms: i64,
}

pub(super) fn encode(retirement: &Retirement) -> StoredRetirement {
    StoredRetirement {
        id: id_bytes(&retirement.topic.id.0),
        name: retirement.topic.name.to_string(),
        by: retirement.by.clone(),
        at_ms: retirement.at.0,
        purge_at_ms: retirement.purge_at.0,
        decided_on: retirement.decided_on.0,
    }
}

pub(super) fn decode(stored: StoredRetirement) -> Result<Retirement, FormatError> {
    Ok(Retirement {
        topic: DeletedTopic { id: TopicId(id(stored.id)?), name: stored.name.into() },
        by: stored.by,
        at: Timestamp(stored.at_ms),
        purge_at: Timestamp(stored.purge_at_ms),
        decided_on: ImageVersion(stored.decided_on),
    })
}

impl From<Restoration> for StoredRestoration {
    fn from(Restoration { first_epoch, at }: Restoration) -> StoredRestoration {
        StoredRestoration { first_epoch: first_epoch.0, at_ms: at.0 }
    }
}

impl From<StoredRestoration> for Restoration {
    fn from(StoredRestoration { first_epoch, at_ms }: StoredRestoration) -> Restoration {
        Restoration { first_epoch: LeaderEpoch(first_epoch), at: Timestamp(at_ms) }
    }
}
