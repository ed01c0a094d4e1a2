//! What a topic's settings and a user's quotas demand of a producer, beyond a sound batch.
//!
//! A guard's code is one that no client retries, so that the application hears of it at once.

use klamm_metadata::{Action, AuditOutcome, Resource};
use klamm_records::BatchHeader;
use klamm_replication::{Acks, Replica, ReplicaConfig};
use klamm_wire::ErrorCode;

use super::Terms;
use crate::quotas::TooManyIds;

#[derive(Debug, thiserror::Error)]
pub(super) enum Unmet {
    #[error("the topic has klamm.registry=true, so only Klamm's schema registry may write it")]
    Registry,
    #[error("the topic has klamm.require.acks.all, so the producer must set acks=all")]
    Acks,
    #[error("the topic has klamm.require.idempotence, so the producer must set enable.idempotence")]
    Idempotence,
    #[error(transparent)]
    ProducerIds(#[from] TooManyIds),
    #[error(
        "the producer is far over its quota producer_byte_rate, and must send this again later"
    )]
    Overdrawn,
}

impl Unmet {
    pub(super) fn code(&self) -> ErrorCode {
        match self {
            Unmet::Acks => ErrorCode::INVALID_REQUIRED_ACKS,
            Unmet::Registry | Unmet::Idempotence | Unmet::ProducerIds(_) => {
                ErrorCode::POLICY_VIOLATION
            }
            // Every client retries this. librdkafka gives up on THROTTLING_QUOTA_EXCEEDED.
            Unmet::Overdrawn => ErrorCode::REQUEST_TIMED_OUT,
        }
    }
}

/// Decides whether the batch with `header` may be appended to `replica`.
pub(super) fn check(
    replica: &Replica,
    config: &ReplicaConfig,
    header: &BatchHeader,
    terms: &Terms<'_>,
) -> Result<(), Unmet> {
    check_guards(config, header, terms).inspect_err(|unmet| {
        let topic = Resource::topic(replica.log().topic());
        terms.caller.note(AuditOutcome::Refused, Action::Write, topic, unmet);
    })?;
    if terms.meter.is_overdrawn_by_produce() {
        replica.log().turn_away(header, terms.now);
        return Err(Unmet::Overdrawn);
    }
    Ok(())
}

fn check_guards(
    config: &ReplicaConfig,
    header: &BatchHeader,
    terms: &Terms<'_>,
) -> Result<(), Unmet> {
    match header.producer_id {
        _ if config.is_registry => Err(Unmet::Registry),
        _ if config.requires_acks_all && terms.acks != Some(Acks::InSync) => Err(Unmet::Acks),
        None if config.requires_idempotence => Err(Unmet::Idempotence),
        None => Ok(()),
        Some(id) => Ok(terms.meter.admit_producer(terms.caller, id, terms.now.monotonic)?),
    }
}
