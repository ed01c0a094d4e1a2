//! Audit events as the metadata stores them.

use klamm_wire::Timestamp;
use prost::Message;

use super::{FormatError, coded};
use crate::{AuditEvent, AuditOutcome, Origin};

#[derive(Clone, PartialEq, Message)]
pub(super) struct StoredEvent {
    #[prost(string, tag = "1")]
    principal: String,
    #[prost(string, tag = "2")]
    address: String,
    #[prost(string, tag = "3")]
    client_id: String,
    #[prost(int64, tag = "4")]
    at_ms: i64,
    #[prost(string, tag = "5")]
    action: String,
    #[prost(string, tag = "6")]
    resource: String,
    #[prost(int32, tag = "7")]
    outcome: i32,
    #[prost(string, tag = "8")]
    detail: String,
    #[prost(uint64, tag = "9")]
    count: u64,
}

pub(super) fn encode(event: &AuditEvent) -> StoredEvent {
    let AuditEvent { origin, action, resource, outcome, detail, count } = event.clone();
    let Origin { principal, address, client_id, at: Timestamp(at_ms) } = origin;
    let outcome = outcome.code().into();
    StoredEvent { principal, address, client_id, at_ms, action, resource, outcome, detail, count }
}

pub(super) fn decode(event: StoredEvent) -> Result<AuditEvent, FormatError> {
    let StoredEvent { principal, address, client_id, at_ms, action, resource, detail, .. } = event;
    Ok(AuditEvent {
        origin: Origin { principal, address, client_id, at: Timestamp(at_ms) },
        action,
        resource,
        outcome: coded(event.outcome, AuditOutcome::from_code, "outcome of an event")?,
        detail,
        count: event.count,
    })
}
