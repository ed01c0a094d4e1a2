//! The members of a group, and what they have in common.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use klamm_wire::ErrorCode;

use crate::membership::Claim;
use crate::tally::Tally;
use crate::{Name, millis};

/// Roughly what a member costs in memory besides its texts and protocols.
const MEMBER_OVERHEAD_BYTES: usize = 256;
/// Roughly what a protocol costs in memory besides its name and metadata.
const PROTOCOL_OVERHEAD_BYTES: usize = 64;

/// A way of assigning work that a member can follow, such as the `range` assignor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Protocol {
    pub(crate) name: Name,
    /// What the leader needs to know of the member; for a consumer, its subscription.
    pub(crate) metadata: Bytes,
}

/// What a member states anew in every JoinGroup.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Terms {
    pub(crate) session_timeout_ms: i32,
    pub(crate) rebalance_timeout_ms: i32,
    /// In order of preference. No name appears twice.
    pub(crate) protocols: Vec<Protocol>,
}

impl Terms {
    pub(crate) fn session_timeout(&self) -> Duration {
        millis(self.session_timeout_ms)
    }

    pub(crate) fn bytes(&self) -> usize {
        let protocols = self.protocols.iter();
        protocols.map(|it| PROTOCOL_OVERHEAD_BYTES + it.name.len() + it.metadata.len()).sum()
    }
}

#[derive(Debug)]
pub(crate) struct Member {
    pub(crate) id: Name,
    /// Set for a static member, which keeps its place and assignment across restarts.
    pub(crate) instance: Option<Name>,
    pub(crate) client_id: Box<str>,
    pub(crate) client_host: Box<str>,
    pub(crate) terms: Terms,
    pub(crate) assignment: Bytes,
    /// Whether its first JoinGroup is still waiting.
    pub(crate) is_new: bool,
}

impl Member {
    /// Its metadata for `protocol`, or nothing if it does not support that.
    pub(crate) fn metadata(&self, protocol: Option<&str>) -> Bytes {
        let found = self.terms.protocols.iter().find(|it| Some(&*it.name) == protocol);
        found.map(|it| it.metadata.clone()).unwrap_or_default()
    }

    fn bytes(&self) -> usize {
        let instance = self.instance.as_deref().unwrap_or("");
        let texts = self.id.len() + instance.len() + self.client_id.len() + self.client_host.len();
        MEMBER_OVERHEAD_BYTES + texts + self.terms.bytes()
    }
}

/// The members, with indexes that let one of them join without a look at all the others.
#[derive(Debug, Default)]
pub(super) struct Members {
    by_id: BTreeMap<Name, Member>,
    id_by_instance: BTreeMap<Name, Name>,
    /// How many members support each protocol.
    supporters: Tally<Name>,
    bytes: usize,
}

impl Members {
    pub(super) fn len(&self) -> usize {
        self.by_id.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    /// About how much memory the members take, apart from their assignments.
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = &Member> {
        self.by_id.values()
    }

    pub(super) fn get(&self, id: &str) -> Option<&Member> {
        self.by_id.get(id)
    }

    pub(super) fn with_instance(&self, instance: &str) -> Option<&Member> {
        self.get(self.id_by_instance.get(instance)?)
    }

    /// The member that `claim` names, unless a later process has taken over its instance id.
    pub(super) fn verify(&self, claim: Claim<'_>) -> Result<&Member, ErrorCode> {
        let member = match claim.instance {
            Some(instance) => self.with_instance(instance),
            None => self.get(claim.member),
        };
        match member {
            None => Err(ErrorCode::UNKNOWN_MEMBER_ID),
            Some(member) if *member.id != *claim.member => Err(ErrorCode::FENCED_INSTANCE_ID),
            Some(member) => Ok(member),
        }
    }

    /// Adds a member whose id and instance id are both free.
    pub(super) fn insert(&mut self, member: Member) {
        if let Some(instance) = &member.instance {
            self.id_by_instance.insert(instance.clone(), member.id.clone());
        }
        for protocol in &member.terms.protocols {
            self.supporters.add(protocol.name.clone());
        }
        self.bytes += member.bytes();
        self.by_id.insert(member.id.clone(), member);
    }

    pub(super) fn remove(&mut self, id: &str) -> Option<Member> {
        let member = self.by_id.remove(id)?;
        if let Some(instance) = &member.instance {
            self.id_by_instance.remove(instance);
        }
        for protocol in &member.terms.protocols {
            self.supporters.remove(&protocol.name);
        }
        self.bytes -= member.bytes();
        Some(member)
    }

    /// Changes a member, its id included, and keeps the indexes right.
    pub(super) fn update(&mut self, id: &str, change: impl FnOnce(&mut Member)) {
        if let Some(mut member) = self.remove(id) {
            change(&mut member);
            self.insert(member);
        }
    }

    pub(super) fn mark_all_established(&mut self) {
        self.by_id.values_mut().for_each(|member| member.is_new = false);
    }

    /// Gives each member what `assignment_of` says for its id.
    pub(super) fn assign(&mut self, assignment_of: impl Fn(&str) -> Bytes) {
        self.by_id.values_mut().for_each(|member| member.assignment = assignment_of(&member.id));
    }

    pub(super) fn all_support(&self, protocol: &str) -> bool {
        self.supporters.count(protocol) == self.len()
    }

    /// The protocol that most members prefer among those that all support. A tie goes to the name
    /// that sorts first, so that the same members always choose alike.
    pub(super) fn vote(&self) -> Option<Name> {
        let mut votes = BTreeMap::<&Name, usize>::new();
        for member in self.iter() {
            let choice = member.terms.protocols.iter().find(|it| self.all_support(&it.name))?;
            *votes.entry(&choice.name).or_default() += 1;
        }
        let winner = votes.into_iter().max_by_key(|&(name, votes)| (votes, Reverse(name)));
        winner.map(|(name, _)| name.clone())
    }

    /// How long the slowest member may take to join, or to sync.
    pub(super) fn rebalance_timeout(&self) -> Duration {
        millis(self.iter().map(|member| member.terms.rebalance_timeout_ms).max().unwrap_or(0))
    }
}
