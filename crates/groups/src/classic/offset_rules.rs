//! What a classic group's membership means for its offsets.

use std::collections::BTreeSet;

use klamm_wire::messages::consumer_protocol::ConsumerProtocolSubscription;
use klamm_wire::{ErrorCode, Message};

use super::{ClassicGroup, State};
use crate::embedded::CONSUMER;
use crate::membership::Committer;
use crate::offsets::Retention;
use crate::{Name, Step};

impl ClassicGroup {
    /// Checks that a commit comes from a current member. One that the member sends itself, and not
    /// through a producer, also counts as a heartbeat.
    pub(crate) fn admit_commit(
        &mut self,
        step: &Step,
        committer: Committer<'_>,
    ) -> Result<(), ErrorCode> {
        let member = self.verify(committer.claim, committer.epoch)?;
        if committer.is_transactional {
            return Ok(());
        }
        // In `Preparing` members commit what they are about to give up. In `Completing` they have
        // the new generation but cannot know yet what is theirs.
        if self.state == State::Completing {
            return Err(ErrorCode::REBALANCE_IN_PROGRESS);
        }
        self.renew_session(step, &member);
        Ok(())
    }

    /// While there are members, offsets may be deleted only if it is known which they use.
    pub(crate) fn admit_offset_delete(&self) -> Result<(), ErrorCode> {
        if self.is_empty() || self.is_of_consumers() {
            Ok(())
        } else {
            Err(ErrorCode::NON_EMPTY_GROUP)
        }
    }

    /// Consumers whose subscriptions are not known may be reading any topic.
    pub(crate) fn is_subscribed_to(&self, topic: &str) -> bool {
        self.subscribed.as_ref().map_or(self.is_of_consumers(), |topics| topics.contains(topic))
    }

    pub(crate) fn retention(&self) -> Retention {
        match self.state {
            State::Empty(Some(since)) => Retention::SinceEmpty(since),
            State::Empty(None) => Retention::SinceCommit,
            State::Stable if self.subscribed.is_some() => Retention::SinceCommit,
            State::Stable | State::Preparing(_) | State::Completing => Retention::Keep,
        }
    }

    /// The topics that the members subscribe to, if they are consumers and all can be read.
    pub(super) fn read_subscriptions(&self) -> Option<BTreeSet<Name>> {
        if !self.is_of_consumers() {
            return None;
        }
        let mut topics = BTreeSet::new();
        for member in self.members.iter() {
            // Every version of a subscription begins as version 0 does, so skip the number.
            let metadata = member.metadata(self.protocol.as_deref());
            let body = metadata.slice_ref(metadata.get(size_of::<i16>()..)?);
            let subscription = ConsumerProtocolSubscription::from_bytes(body, 0).ok()?;
            topics.extend(subscription.topics.iter().map(|topic| Name::from(&**topic)));
        }
        Some(topics)
    }

    pub(crate) fn is_of_consumers(&self) -> bool {
        self.protocol_type.as_deref() == Some(CONSUMER)
    }
}
