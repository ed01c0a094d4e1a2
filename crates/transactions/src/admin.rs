//! Describing and listing transactions.

use std::collections::BTreeSet;

use klamm_coordinator::{BadPattern, Pattern};
use klamm_wire::messages::describe_transactions::{self, TopicData};
use klamm_wire::messages::list_transactions::{self, ListTransactionsRequest};
use klamm_wire::{ErrorCode, Str, Timestamp};

use crate::TransactionCoordinator;
use crate::coordinator::check_id;
use crate::entry::{Entry, Phase};

/// States that Kafka passes through without storing them. A filter may name them.
const PASSING_STATES: [&str; 2] = ["Dead", "PrepareEpochFence"];

/// Which transactional ids a ListTransactions request asks for.
#[derive(Debug)]
pub struct TransactionFilter {
    phases: Vec<Phase>,
    /// Empty for all.
    producer_ids: BTreeSet<i64>,
    started_before: Option<Timestamp>,
    pattern: Option<Pattern>,
}

impl TransactionFilter {
    /// Reads the request's filters, of which an empty one admits everything.
    pub fn new(request: &ListTransactionsRequest, now: Timestamp) -> Result<Self, BadPattern> {
        let states = &request.state_filters;
        let phases = Phase::ALL.into_iter();
        let pattern = request.transactional_id_pattern.as_deref().filter(|text| !text.is_empty());
        Ok(TransactionFilter {
            phases: phases
                .filter(|(_, name)| states.is_empty() || states.iter().any(|it| it == name))
                .map(|(phase, _)| phase)
                .collect(),
            producer_ids: request.producer_id_filters.iter().copied().collect(),
            started_before: (request.duration_filter >= 0)
                .then(|| now.plus_millis(-request.duration_filter)),
            pattern: pattern.map(Pattern::new).transpose()?,
        })
    }

    /// The request's state filters that name no state, each once.
    pub fn unknown_states(request: &ListTransactionsRequest) -> Vec<Str> {
        let mut seen: BTreeSet<&str> =
            Phase::ALL.into_iter().map(|(_, name)| name).chain(PASSING_STATES).collect();
        request.state_filters.iter().filter(|state| seen.insert(state)).cloned().collect()
    }

    fn admits(&self, id: &str, entry: &Entry) -> bool {
        self.phases.contains(&entry.phase)
            && (self.producer_ids.is_empty() || self.producer_ids.contains(&entry.producer.id.0))
            && self.started_before.is_none_or(|limit| entry.started_at < limit)
            && self.pattern.as_ref().is_none_or(|pattern| pattern.matches(id))
    }
}

impl TransactionCoordinator {
    /// DescribeTransactions, for one id. Of a prepared transaction's partitions it shows those that
    /// still lack their marker.
    pub fn describe(&self, id: &str) -> Result<describe_transactions::TransactionState, ErrorCode> {
        check_id(id)?;
        let entry = self.entries.get(id).ok_or(ErrorCode::TRANSACTIONAL_ID_NOT_FOUND)?;
        let partitions =
            self.deliveries.remaining(id).unwrap_or_else(|| entry.each_partition().collect());
        let topics = partitions.chunk_by(|a, b| a.0 == b.0).map(|partitions| TopicData {
            topic: (**partitions[0].0).into(),
            partitions: partitions.iter().map(|(_, index)| *index).collect(),
        });
        Ok(describe_transactions::TransactionState {
            error_code: ErrorCode::NONE,
            transactional_id: id.into(),
            transaction_state: Str::from_static(entry.phase.name()),
            transaction_timeout_ms: entry.timeout_ms,
            transaction_start_time_ms: entry.started_at.0,
            producer_id: entry.producer.id.0,
            producer_epoch: entry.producer.epoch.0,
            topics: topics.collect(),
        })
    }

    /// ListTransactions, for this shard.
    pub fn list(&self, filter: &TransactionFilter) -> Vec<list_transactions::TransactionState> {
        let admitted = self.entries.iter().filter(|(id, entry)| filter.admits(id, entry));
        let listed = admitted.map(|(id, entry)| list_transactions::TransactionState {
            transactional_id: (**id).into(),
            producer_id: entry.producer.id.0,
            transaction_state: Str::from_static(entry.phase.name()),
        });
        listed.collect()
    }
}
