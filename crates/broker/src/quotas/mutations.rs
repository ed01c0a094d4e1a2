//! How fast a client may create and delete partitions (KIP-599).
//!
//! A topic of any size is let in while its client has no debt, so a large one is never stuck.

use std::time::Duration;

use klamm_controller::{NewPartitions, NewTopic, PARTITIONS_PER_TOPIC_MAX, Refusal, TopicRef};
use klamm_metadata::Image;
use klamm_metadata::settings::BrokerSettings;
use klamm_security::quota::{Allowance, Kind};
use klamm_wire::ErrorCode;

use super::{Quotas, throttle_ms};
use crate::api::Caller;
use crate::clock;

/// What becomes of the topics that a client in debt asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overdraft {
    Refused,
    /// The client is too old to understand a refusal, and is only held back afterwards.
    Allowed,
    /// The request only validates, and costs nothing.
    Impossible,
}

impl Overdraft {
    /// For a request at `version`, of an API that has THROTTLING_QUOTA_EXCEEDED from `first`.
    pub(crate) fn at(version: i16, first: i16) -> Overdraft {
        if version >= first { Overdraft::Refused } else { Overdraft::Allowed }
    }

    pub(crate) fn validate_only(self, validate_only: bool) -> Overdraft {
        if validate_only { Overdraft::Impossible } else { self }
    }
}

/// A wish for one topic.
pub(crate) trait Mutation {
    /// How many partitions it would create or delete.
    fn partitions(&self, image: &Image, settings: &BrokerSettings) -> i32;
}

/// What one request has been charged. The default is that of a request that is free.
#[derive(Default)]
pub(crate) struct Ration<'a> {
    account: Option<(&'a Quotas, Allowance)>,
    /// For each wish.
    costs: Vec<f64>,
    must_wait: bool,
}

impl<'a> Ration<'a> {
    /// Charges `caller` in turn for the wishes that have passed their `checks`, and fails the checks
    /// of those that it cannot afford. It pays ahead, so that requests at the same time cannot all
    /// spend the same savings.
    pub(crate) fn take(
        caller: &'a Caller,
        overdraft: Overdraft,
        wishes: &[impl Mutation],
        checks: &mut [Result<(), Refusal>],
    ) -> Ration<'a> {
        let Some(quotas) = caller.quotas().filter(|_| overdraft != Overdraft::Impossible) else {
            return Ration::default();
        };
        let image = quotas.images.load();
        let Some(allowance) = quotas.allowance(&image, Kind::Mutations, caller) else {
            return Ration::default();
        };
        let (now, mut must_wait) = (clock::monotonic(), overdraft == Overdraft::Allowed);
        let costs = wishes.iter().zip(checks).map(|(wish, check)| {
            let count = wish.partitions(&image, &quotas.settings);
            if count <= 0 || check.is_err() {
                return 0.0;
            }
            let mut ledger = quotas.ledger.lock();
            let debt = ledger.debt(&allowance, now);
            if !debt.is_zero() && overdraft == Overdraft::Refused {
                (*check, must_wait) = (Err(refusal(debt)), true);
                return 0.0;
            }
            let cost = f64::from(count).min(PARTITIONS_PER_TOPIC_MAX as f64);
            ledger.charge(&allowance, cost, now);
            cost
        });
        let costs = costs.collect();
        Ration { account: Some((quotas, allowance)), costs, must_wait }
    }

    /// Refunds the wishes that failed, and gives the wait to tell of.
    pub(crate) fn settle<T>(self, results: &[Result<T, Refusal>]) -> i32 {
        let Some((quotas, allowance)) = self.account else { return 0 };
        // What has timed out may still take effect.
        let has_failed = |result: &Result<T, Refusal>| {
            result.as_ref().is_err_and(|refusal| refusal.code != ErrorCode::REQUEST_TIMED_OUT)
        };
        let unspent = self.costs.iter().zip(results).filter(|(_, result)| has_failed(result));
        let unspent = unspent.map(|(cost, _)| cost).sum();
        let (now, mut ledger) = (clock::monotonic(), quotas.ledger.lock());
        ledger.refund(&allowance, unspent, now);
        if self.must_wait { throttle_ms(ledger.debt(&allowance, now)) } else { 0 }
    }
}

fn refusal(debt: Duration) -> Refusal {
    let seconds = debt.as_secs() + 1;
    let message = format!(
        "this client has created or deleted partitions faster than its quota \
         controller_mutation_rate allows; try again in {seconds} s"
    );
    Refusal::new(ErrorCode::THROTTLING_QUOTA_EXCEEDED, message)
}

impl Mutation for NewTopic {
    fn partitions(&self, image: &Image, settings: &BrokerSettings) -> i32 {
        match self.assignments.len() {
            _ if image.topic_named(&self.name).is_some() => 0,
            0 => self.partitions.unwrap_or(settings.num_partitions),
            assigned => i32::try_from(assigned).unwrap_or(i32::MAX),
        }
    }
}

/// The name of a topic that is created by being asked about.
impl Mutation for String {
    fn partitions(&self, _: &Image, settings: &BrokerSettings) -> i32 {
        settings.num_partitions
    }
}

impl Mutation for NewPartitions {
    fn partitions(&self, image: &Image, _: &BrokerSettings) -> i32 {
        let topic = image.topic_named(&self.topic);
        topic.map_or(0, |topic| self.count.saturating_sub(topic.partition_count()))
    }
}

/// A topic to delete.
impl Mutation for TopicRef {
    fn partitions(&self, image: &Image, _: &BrokerSettings) -> i32 {
        let topic = match self {
            TopicRef::Name(name) => image.topic_named(name),
            TopicRef::Id(id) => image.topic(*id),
        };
        topic.map_or(0, |topic| topic.partition_count())
    }
}
