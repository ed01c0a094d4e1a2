//! Membership of a consumer group, on either protocol.
//!
//! A member's life is a loop: [`Member::join`], read what it was given until
//! [`Member::rebalancing`] returns, [`Member::commit`], and join again.

mod classic;
mod incremental;
pub(crate) mod protocol;

use std::time::Duration;

use self::classic::ClassicMember;
use self::incremental::IncrementalMember;
use crate::{Client, Error, Offsets, TopicPartition};

/// The values of Kafka's `group.protocol`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GroupProtocol {
    /// One member assigns the partitions, and all stop for each rebalance.
    #[default]
    Classic,
    /// The broker assigns them, and only those members stop whose share changes (KIP-848).
    Consumer,
}

/// Which group to join, and how.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberConfig {
    /// The group's name.
    pub group: String,
    /// The topics to read.
    pub topics: Vec<String>,
    /// How the members agree on their shares.
    pub protocol: GroupProtocol,
    /// How long the coordinator waits for a silent member before it hands its partitions on.
    ///
    /// Under [`GroupProtocol::Consumer`] the broker sets that and the next. This is then only how
    /// long the member goes on reading while it cannot reach the coordinator.
    pub session_timeout: Duration,
    /// How often the member shows that it is alive, which is also how it learns of a rebalance.
    pub heartbeat_interval: Duration,
    /// How long the group waits for this member to join again in a rebalance.
    pub rebalance_timeout: Duration,
}

impl MemberConfig {
    /// The defaults for reading `topics` in `group`.
    pub fn new(group: String, topics: Vec<String>) -> MemberConfig {
        MemberConfig {
            group,
            topics,
            protocol: GroupProtocol::Classic,
            session_timeout: Duration::from_secs(20),
            heartbeat_interval: Duration::from_secs(1),
            rebalance_timeout: Duration::from_secs(60),
        }
    }
}

/// One member of a group.
#[derive(Debug)]
pub struct Member {
    client: Client,
    group: String,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    Classic(ClassicMember),
    Incremental(IncrementalMember),
}

impl Member {
    /// A member that has yet to join.
    pub fn new(client: &Client, config: MemberConfig) -> Member {
        let group = config.group.clone();
        let kind = match config.protocol {
            GroupProtocol::Classic => Kind::Classic(ClassicMember::new(client, config)),
            GroupProtocol::Consumer => Kind::Incremental(IncrementalMember::new(client, config)),
        };
        Member { client: client.clone(), group, kind }
    }

    /// Changes the topics to read, from the next [`Member::join`] on.
    pub fn subscribe(&mut self, topics: Vec<String>) {
        match &mut self.kind {
            Kind::Classic(member) => member.config.topics = topics,
            Kind::Incremental(member) => member.config.topics = topics,
        }
    }

    /// Gives up any partitions, and returns this member's share once it has one.
    ///
    /// If this is cancelled, [`Member::leave`] still works.
    pub async fn join(&mut self) -> Result<Vec<TopicPartition>, Error> {
        match &mut self.kind {
            Kind::Classic(member) => member.join().await,
            Kind::Incremental(member) => member.join().await,
        }
    }

    /// Whether the share that [`Member::join`] gave is all that the group means it to have.
    ///
    /// Under [`GroupProtocol::Consumer`] a share grows as other members let go of partitions.
    pub async fn is_settled(&self) -> Result<bool, Error> {
        match &self.kind {
            Kind::Classic(_) => Ok(true),
            Kind::Incremental(member) => member.is_settled().await,
        }
    }

    /// Returns once the member must stop reading and join again. It is safe to cancel.
    pub async fn rebalancing(&mut self) -> Result<(), Error> {
        match &mut self.kind {
            Kind::Classic(member) => member.rebalancing().await,
            Kind::Incremental(member) => member.rebalancing().await,
        }
    }

    /// Every offset that the group has committed.
    pub async fn committed(&self) -> Result<Offsets, Error> {
        self.client.committed_offsets(&self.group).await
    }

    /// Commits `offsets`, each the next to read.
    ///
    /// Returns `false` if the group has moved on without this member, so that nothing was
    /// committed and the partitions' new owners will read the same records.
    pub async fn commit(&self, offsets: &Offsets) -> Result<bool, Error> {
        match &self.kind {
            Kind::Classic(member) => member.commit(offsets).await,
            Kind::Incremental(member) => member.commit(offsets).await,
        }
    }

    /// Leaves, so that the others need not wait for the session to time out. It is tried once.
    pub async fn leave(self) -> Result<(), Error> {
        match self.kind {
            Kind::Classic(member) => member.leave().await,
            Kind::Incremental(member) => member.leave().await,
        }
    }
}
