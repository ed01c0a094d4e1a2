//! Audit events, which wait in the metadata until a relay has copied them to their topic.
//!
//! A change and its events are in one entry, so neither is committed without the other.

use std::sync::Arc;

use imbl::Vector;
use serde::{Deserialize, Serialize};

use crate::Origin;
use crate::coded::coded;

coded! {
    /// How what an event tells of ended.
    #[derive(Default)]
    pub enum AuditOutcome {
        /// The change was made.
        #[default]
        Done = 0,
        /// A change outside the metadata was allowed and begun. It may yet have failed.
        Begun = 1,
        /// The principal has no right to it.
        Denied = 2,
        /// A rule, a budget or a guard forbids it.
        Refused = 3,
        /// The client did not prove who it is.
        LoginFailed = 4,
    }
}

/// One thing that somebody did or tried.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditEvent {
    /// Who, from where and when. For repeats, that of the first.
    pub origin: Origin,
    /// What they did, such as `CreateTopics`.
    pub action: String,
    /// What they did it to, such as `Topic:orders`.
    pub resource: String,
    /// How it ended.
    pub outcome: AuditOutcome,
    /// What changed, or why nothing did. It holds no secret.
    pub detail: String,
    /// How many times it happened.
    pub count: u64,
}

/// The events that are not yet known to be in their topic. Events are numbered from 0, with no gap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AuditQueue {
    first: u64,
    events: Vector<Arc<AuditEvent>>,
}

impl AuditQueue {
    /// The number of the oldest event here, or that the next will have.
    pub fn first(&self) -> u64 {
        self.first
    }

    /// The events with their numbers, oldest first.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (u64, &Arc<AuditEvent>)> {
        self.events.iter().enumerate().map(|(place, event)| (self.first + place as u64, event))
    }

    pub(crate) fn push(&mut self, event: Arc<AuditEvent>) {
        self.events.push_back(event);
    }

    pub(crate) fn drop_below(&mut self, number: u64) {
        let relayed = number.saturating_sub(self.first).min(self.events.len() as u64);
        self.events = self.events.skip(relayed as usize);
        self.first = self.first.max(number);
    }
}
