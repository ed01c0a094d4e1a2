//! Quotas as they are stored.

use std::collections::BTreeMap;

use prost::Message;

use super::FormatError;
use crate::{QuotaEntity, QuotaLimits, Record};

#[derive(Clone, PartialEq, Message)]
pub(super) struct StoredQuota {
    #[prost(message, repeated, tag = "1")]
    entity: Vec<EntityPart>,
    #[prost(btree_map = "string, double", tag = "2")]
    limits: BTreeMap<String, f64>,
}

#[derive(Clone, PartialEq, Message)]
struct EntityPart {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, optional, tag = "2")]
    name: Option<String>,
}

pub(super) fn encode(entity: &QuotaEntity, limits: &QuotaLimits) -> StoredQuota {
    let parts = entity.0.clone().into_iter().map(|(kind, name)| EntityPart { kind, name });
    StoredQuota { entity: parts.collect(), limits: limits.0.clone() }
}

pub(super) fn decode(StoredQuota { entity, limits }: StoredQuota) -> Result<Record, FormatError> {
    if !limits.values().all(|limit| limit.is_finite()) {
        return Err(FormatError::Invalid("quota"));
    }
    let entity = QuotaEntity(entity.into_iter().map(|part| (part.kind, part.name)).collect());
    Ok(Record::Quota { entity, limits: QuotaLimits(limits) })
}
