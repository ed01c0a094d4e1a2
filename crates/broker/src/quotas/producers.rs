//! The cap on a user's producer ids and transactional ids.
//!
//! A producer id is counted where it takes memory, which is where it writes. That also catches a
//! client that makes its ids up.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use klamm_metadata::{AuditOutcome, Image, Resource};
use klamm_security::quota::Kind;
use klamm_wire::{ErrorCode, Monotonic, ProducerId};

use super::{Quotas, applicable};
use crate::api::Caller;
use crate::clock;

/// The cap of a user that has logged in and has no quota. Clients that have not are all one user,
/// and a leak in one would lock out the rest, so they have a cap only if one is set.
const DEFAULT_CAP: usize = 100_000;
const ANONYMOUS: &str = "User:ANONYMOUS";

#[derive(Debug, thiserror::Error)]
#[error(
    "this user already has {0} producers on this broker, which is its klamm_max_producer_ids; \
     reuse producers instead of making new ones, or raise that quota"
)]
pub(crate) struct TooManyIds(usize);

/// The cap as one connection applies it.
pub(super) struct ProducerCap {
    count_max: usize,
    /// The id that was last admitted, and in which second. It need not be noted again in that.
    last_id: AtomicI64,
    last_second: AtomicU64,
}

impl ProducerCap {
    pub(super) fn of(image: &Image, caller: &Caller) -> Option<ProducerCap> {
        let set = applicable(image, Kind::ProducerIds, caller).map(|cap| cap.limit as usize);
        let count_max = set.or((*caller.principal != *ANONYMOUS).then_some(DEFAULT_CAP))?;
        Some(ProducerCap { count_max, last_id: (-1).into(), last_second: 0.into() })
    }

    pub(super) fn admit(
        &self,
        quotas: &Quotas,
        caller: &Caller,
        ProducerId(id): ProducerId,
        now: Monotonic,
    ) -> Result<(), TooManyIds> {
        let last = (self.last_id.load(Ordering::Relaxed), self.last_second.load(Ordering::Relaxed));
        if last == (id, now.0.as_secs()) {
            return Ok(());
        }
        if !quotas.producer_ids.lock().admit(&caller.principal, id as u64, self.count_max, now) {
            return Err(TooManyIds(self.count_max));
        }
        self.last_id.store(id, Ordering::Relaxed);
        self.last_second.store(now.0.as_secs(), Ordering::Relaxed);
        Ok(())
    }
}

impl Caller {
    /// Counts `id` as one of its transactional ids, unless it is new and one too many.
    pub(crate) fn admit_transactional_id(&self, id: &str) -> Result<(), ErrorCode> {
        let Some(quotas) = self.quotas() else { return Ok(()) };
        let Some(ProducerCap { count_max, .. }) = ProducerCap::of(&quotas.images.peek(), self)
        else {
            return Ok(());
        };
        let (key, now) = (quotas.id_hasher.hash_one(id), clock::monotonic());
        if quotas.transactional_ids.lock().admit(&self.principal, key, count_max, now) {
            return Ok(());
        }
        let resource = Resource::transactional_id(id);
        self.note(AuditOutcome::Refused, "InitProducerId", resource, TooManyIds(count_max));
        Err(ErrorCode::POLICY_VIOLATION)
    }
}

impl Quotas {
    /// Stops counting ids at the age at which the logs and the coordinators forget them.
    pub(crate) async fn expire_ids(self: Arc<Self>) {
        loop {
            tokio::time::sleep(self.settings.producer_id_expiration_check_interval).await;
            let (live, now) = (self.images.live(&self.settings), clock::monotonic());
            self.producer_ids.lock().expire(live.producer_id_expiration, now);
            self.transactional_ids.lock().expire(self.settings.transactional_id_expiration, now);
        }
    }
}
