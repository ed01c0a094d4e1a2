//! The transactional ids of one shard, and their deadlines.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::{BadRecord, Record, StateMachine, Timers};
use klamm_metadata::Image;
use klamm_metadata::settings::BrokerSettings;
use klamm_wire::{ErrorCode, LeaderEpoch, Monotonic};

use crate::entry::{Entry, Phase};
use crate::markers::Deliveries;
use crate::{Name, Step, record};

/// The broker settings that transactions obey.
#[derive(Clone, Copy, Debug)]
pub struct TransactionSettings {
    /// `transaction.max.timeout.ms`.
    pub timeout_ms_max: i32,
    /// `transactional.id.expiration.ms`.
    pub id_expiration: Duration,
    /// `transaction.remove.expired.transaction.cleanup.interval.ms`.
    pub expiry_check_interval: Duration,
}

impl From<&BrokerSettings> for TransactionSettings {
    fn from(settings: &BrokerSettings) -> TransactionSettings {
        TransactionSettings {
            timeout_ms_max: settings.transaction_max_timeout_ms,
            id_expiration: settings.transactional_id_expiration,
            expiry_check_interval: settings.transaction_remove_expired_interval,
        }
    }
}

/// Why a producer is not told its id and epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setback {
    /// This is the answer. CONCURRENT_TRANSACTIONS lasts only until some markers are written.
    Refused(ErrorCode),
    /// Nothing has changed. Repeat the call with an id that no producer has ever had.
    NeedsProducerId,
}

impl From<ErrorCode> for Setback {
    fn from(code: ErrorCode) -> Setback {
        Setback::Refused(code)
    }
}

/// The transactional ids that one partition of `__transaction_state` holds.
#[derive(Debug)]
pub struct TransactionCoordinator {
    pub(crate) settings: TransactionSettings,
    pub(crate) image: Arc<Image>,
    pub(crate) entries: BTreeMap<Name, Entry>,
    /// Has exactly the ids whose transaction is ongoing.
    pub(crate) timeouts: Timers<Name>,
    /// Has exactly the ids whose transaction is prepared.
    pub(crate) deliveries: Deliveries,
    /// `None` while there is no id, so that an unused shard never wakes.
    next_expiry_check: Option<Monotonic>,
}

impl TransactionCoordinator {
    /// A shard with no ids, for the leader of its partition in `epoch`. `image` must show that
    /// leadership, and so has every topic that an earlier leader knew, unless it was deleted.
    pub fn new(settings: TransactionSettings, epoch: LeaderEpoch, image: Arc<Image>) -> Self {
        TransactionCoordinator {
            settings,
            image,
            entries: BTreeMap::new(),
            timeouts: Timers::default(),
            deliveries: Deliveries::new(epoch),
            next_expiry_check: None,
        }
    }

    /// Takes a later image. Markers go at once to partitions' new leaders, and no longer to deleted
    /// topics.
    pub fn adopt(&mut self, step: &mut Step, image: &Arc<Image>) {
        let old = std::mem::replace(&mut self.image, image.clone());
        self.abort_in_restored(step, &old);
        let finished = self.deliveries.reroute(image);
        self.complete(step, finished);
    }

    /// The state of `id`, for a request that needs InitProducerId to have come first.
    pub(crate) fn known(&self, id: &str) -> Result<(&Name, &Entry), ErrorCode> {
        check_id(id)?;
        self.entries.get_key_value(id).ok_or(ErrorCode::INVALID_PRODUCER_ID_MAPPING)
    }

    /// Writes and applies a new state. Only adding partitions can be refused for its size: whatever
    /// has begun must be able to end.
    pub(crate) fn store(&mut self, step: &mut Step, id: Name, mut entry: Entry) {
        entry.updated_at = step.now().wall;
        step.write_each([record::encode(&id, Some(&entry))]);
        self.entries.insert(id, entry);
        self.schedule_expiry_check(step);
    }

    /// Sets the deadline of an ongoing transaction. Another node's clock may have dated its start,
    /// so it never gets longer than its timeout from now.
    pub(crate) fn start_timeout(&mut self, step: &Step, id: Name) {
        let (now, Entry { started_at, timeout_ms, .. }) = (step.now(), &self.entries[&id]);
        let left_ms = i64::from(*timeout_ms) - now.wall.millis_since(*started_at).max(0);
        self.timeouts.set(id, now.monotonic + Duration::from_millis(left_ms.max(0) as u64));
    }

    fn schedule_expiry_check(&mut self, step: &Step) {
        if self.next_expiry_check.is_none() && !self.entries.is_empty() {
            self.next_expiry_check =
                Some(step.now().monotonic + self.settings.expiry_check_interval);
        }
    }

    fn expire_ids(&mut self, step: &mut Step) {
        let (now, limit_ms) = (step.now().wall, self.settings.id_expiration.as_millis() as i64);
        let expired = self.entries.extract_if(.., |_, entry| {
            matches!(entry.phase, Phase::Empty | Phase::Complete(_))
                && now.millis_since(entry.updated_at) >= limit_ms
        });
        step.write_each(expired.map(|(id, _)| record::encode(&id, None)));
    }
}

/// An id must not be empty, and must fit in a stored key.
pub(crate) fn check_id(id: &str) -> Result<(), ErrorCode> {
    (1..=i16::MAX as usize).contains(&id.len()).then_some(()).ok_or(ErrorCode::INVALID_REQUEST)
}

impl StateMachine for TransactionCoordinator {
    type Reply = Infallible;

    fn replay(&mut self, record: Record) -> Result<(), BadRecord> {
        match record::decode(record)? {
            Some((id, Some(entry))) => _ = self.entries.insert(id, entry),
            Some((id, None)) => _ = self.entries.remove(&id),
            None => {}
        }
        Ok(())
    }

    fn resume(&mut self, step: &mut Step) {
        let phases = self.entries.iter().map(|(id, entry)| (id.clone(), entry.phase));
        for (id, phase) in phases.collect::<Vec<_>>() {
            match phase {
                Phase::Ongoing => self.start_timeout(step, id),
                Phase::Prepared(verdict) => self.deliver(step, id, verdict),
                Phase::Empty | Phase::Complete(_) => {}
            }
        }
        self.schedule_expiry_check(step);
    }

    fn poll_deadline(&self) -> Option<Monotonic> {
        let deadlines =
            [self.timeouts.earliest(), self.deliveries.next_retry(), self.next_expiry_check];
        deadlines.into_iter().flatten().min()
    }

    fn handle_timeout(&mut self, step: &mut Step) {
        let now = step.now().monotonic;
        while let Some(id) = self.timeouts.pop_due(now) {
            self.time_out(step, id);
        }
        self.deliveries.retry_due(now);
        if self.next_expiry_check.take_if(|check| *check <= now).is_some() {
            self.expire_ids(step);
            self.schedule_expiry_check(step);
        }
    }
}
