//! What a consumer group's membership means for its offsets.

use klamm_wire::{ErrorCode, PartitionId};

use super::ConsumerGroup;
use super::member::Member;
use crate::membership::Committer;
use crate::offsets::Retention;

impl ConsumerGroup {
    /// Checks that a commit comes from a member. Its epoch rises in heartbeats that commits can
    /// cross, so an older one will do for partitions that it has held ever since (KIP-1251).
    pub(crate) fn admit_commit(
        &self,
        committer: Committer<'_>,
        mut partitions: impl Iterator<Item = PartitionId>,
    ) -> Result<(), ErrorCode> {
        let Member { profile, holding, .. } = self.member(committer.claim.member)?;
        let has_epochs = profile.classic.is_none();
        if has_epochs && !committer.knows_epochs && !committer.is_transactional {
            return Err(ErrorCode::UNSUPPORTED_VERSION);
        }
        let epoch = committer.epoch;
        let was_held = |partition| holding.since(&partition).is_some_and(|since| since <= epoch);
        if epoch == holding.epoch || (epoch < holding.epoch && partitions.all(was_held)) {
            return Ok(());
        }
        Err(stale(has_epochs && committer.knows_epochs))
    }

    /// Anyone may read the offsets, but a member that says who it is must be up to date.
    pub(crate) fn admit_fetch(&self, member: Option<&str>, epoch: i32) -> Result<(), ErrorCode> {
        if member.is_none() && epoch < 0 {
            return Ok(());
        }
        let Member { profile, holding, .. } = self.member(member.unwrap_or(""))?;
        if epoch == holding.epoch { Ok(()) } else { Err(stale(profile.classic.is_none())) }
    }

    pub(crate) fn is_subscribed_to(&self, topic: &str) -> bool {
        self.members.subscriptions.has_topic(topic)
    }

    /// A group whose members all restart at once keeps its place in a quiet topic.
    pub(crate) fn retention(&self) -> Retention {
        let since = self.emptied_at.filter(|_| self.is_empty());
        since.map_or(Retention::SinceCommit, Retention::SinceEmptyOrCommit)
    }

    fn member(&self, id: &str) -> Result<&Member, ErrorCode> {
        self.members.find(id).map(|id| &self.members[id]).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)
    }
}

fn stale(client_knows_epochs: bool) -> ErrorCode {
    if client_knows_epochs { ErrorCode::STALE_MEMBER_EPOCH } else { ErrorCode::ILLEGAL_GENERATION }
}
