//! Access control lists, as Kafka has them.

mod filter;
mod hosts;
mod table;
mod wire;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use filter::{AclFilter, PatternFilter};
pub use hosts::Hosts;
pub use table::Acls;

use crate::coded::coded;

coded! {
    /// A kind of thing that an ACL can protect.
    pub enum ResourceType {
        /// A topic.
        Topic = 2,
        /// A group.
        Group = 3,
        /// The cluster itself, whose name is [`CLUSTER_RESOURCE`].
        Cluster = 4,
        /// A transactional id.
        TransactionalId = 5,
        /// A delegation token.
        DelegationToken = 6,
        /// A user, for whom another may make tokens.
        User = 7,
        /// A subject of the schema registry. Kafka has no such kind, so the code is far from its own.
        Subject = 100,
    }
}

coded! {
    /// How a pattern's name is compared with a resource's.
    pub enum PatternType {
        /// It is the whole name, or [`WILDCARD`].
        Literal = 3,
        /// It is how the name begins.
        Prefixed = 4,
    }
}

coded! {
    /// What a principal does to a resource.
    pub enum Action {
        /// In an ACL, every action.
        All = 2,
        /// Fetching, or taking part in a group.
        Read = 3,
        /// Producing.
        Write = 4,
        /// Creating.
        Create = 5,
        /// Deleting.
        Delete = 6,
        /// Changing, other than settings.
        Alter = 7,
        /// Seeing that it exists, and its state.
        Describe = 8,
        /// Acting as a node of the cluster.
        ClusterAction = 9,
        /// Reading settings.
        DescribeConfigs = 10,
        /// Changing settings.
        AlterConfigs = 11,
        /// Getting a producer id.
        IdempotentWrite = 12,
        /// Making delegation tokens.
        CreateTokens = 13,
        /// Listing delegation tokens.
        DescribeTokens = 14,
        /// Taking part in a two-phase commit.
        TwoPhaseCommit = 15,
    }
}

coded! {
    /// What an ACL says about an action.
    pub enum Permission {
        /// It is forbidden, whatever else allows it.
        Deny = 2,
        /// It is allowed.
        Allow = 3,
    }
}

/// The name of the one resource of type [`ResourceType::Cluster`].
pub const CLUSTER_RESOURCE: &str = "kafka-cluster";
/// As a literal name or a host, anything.
pub const WILDCARD: &str = "*";
/// As a principal, anyone.
pub const EVERYONE: &str = "User:*";

impl ResourceType {
    /// All that can be done to such a resource.
    pub fn actions(self) -> &'static [Action] {
        use Action::*;
        match self {
            ResourceType::Topic => {
                &[Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs]
            }
            ResourceType::Group => &[Read, Delete, Describe, DescribeConfigs, AlterConfigs],
            ResourceType::Cluster => &[
                Create,
                Alter,
                Describe,
                ClusterAction,
                DescribeConfigs,
                AlterConfigs,
                IdempotentWrite,
            ],
            ResourceType::TransactionalId => &[Write, Describe, TwoPhaseCommit],
            ResourceType::DelegationToken => &[Describe],
            ResourceType::User => &[CreateTokens, DescribeTokens],
            ResourceType::Subject => {
                &[Read, Write, Delete, Describe, DescribeConfigs, AlterConfigs]
            }
        }
    }
}

impl Action {
    /// Whether whoever is allowed this is thereby allowed `other`.
    pub fn implies(self, other: Action) -> bool {
        use Action::*;
        self == other
            || matches!(
                (self, other),
                (All, _)
                    | (Read | Write | Delete | Alter, Describe)
                    | (AlterConfigs, DescribeConfigs)
            )
    }
}

/// One thing that a request touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Resource<'a> {
    /// Its kind.
    pub kind: ResourceType,
    /// Its name, which a client may have chosen.
    pub name: &'a str,
}

impl<'a> Resource<'a> {
    /// The cluster itself.
    pub const CLUSTER: Resource<'static> =
        Resource { kind: ResourceType::Cluster, name: CLUSTER_RESOURCE };

    /// The topic called `name`.
    pub fn topic(name: &'a str) -> Resource<'a> {
        Resource { kind: ResourceType::Topic, name }
    }

    /// The group whose id is `name`.
    pub fn group(name: &'a str) -> Resource<'a> {
        Resource { kind: ResourceType::Group, name }
    }

    /// The transactional id `name`.
    pub fn transactional_id(name: &'a str) -> Resource<'a> {
        Resource { kind: ResourceType::TransactionalId, name }
    }

    /// The schema registry's subject `name`.
    pub fn subject(name: &'a str) -> Resource<'a> {
        Resource { kind: ResourceType::Subject, name }
    }
}

/// As in `Topic:orders`.
impl fmt::Display for Resource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind, self.name)
    }
}

/// The resources that an ACL is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ResourcePattern {
    /// Their kind.
    pub kind: ResourceType,
    /// How `name` is compared.
    pub pattern: PatternType,
    /// A name or a prefix.
    pub name: Arc<str>,
}

impl ResourcePattern {
    /// Whether `resource` is one of them.
    pub fn covers(&self, resource: Resource<'_>) -> bool {
        self.kind == resource.kind
            && match self.pattern {
                PatternType::Literal => *self.name == *resource.name || *self.name == *WILDCARD,
                PatternType::Prefixed => resource.name.starts_with(&*self.name),
            }
    }
}

/// What an ACL says, and of whom.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Grant {
    /// Such as `User:alice`, or [`EVERYONE`].
    pub principal: Arc<str>,
    /// The addresses that it applies from, as [`Hosts`] reads them.
    pub host: Arc<str>,
    /// The action.
    pub action: Action,
    /// Whether it is allowed.
    pub permission: Permission,
}

/// One ACL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Acl {
    /// What it protects.
    pub resources: ResourcePattern,
    /// What it says.
    pub grant: Grant,
}

impl Acl {
    /// Says what is wrong with an ACL that Kafka would not take.
    pub fn check(&self) -> Result<(), InvalidAcl> {
        let (ResourcePattern { kind, name, .. }, Grant { principal, host, .. }) =
            (&self.resources, &self.grant);
        if *kind == ResourceType::Cluster && **name != *CLUSTER_RESOURCE {
            Err(InvalidAcl::ClusterName)
        } else if name.is_empty() {
            Err(InvalidAcl::NoName)
        } else if !principal.contains(':') {
            Err(InvalidAcl::Principal(principal.clone()))
        } else if host.is_empty() || (host.contains('/') && Hosts::parse(host).is_none()) {
            Err(InvalidAcl::Host(host.clone()))
        } else {
            Ok(())
        }
    }
}

/// As in `Allow User:alice Read on Topic:sales. (prefixed) from 10.0.0.0/8`.
impl fmt::Display for Acl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Grant { principal, host, action, permission } = &self.grant;
        let ResourcePattern { kind, pattern, name } = &self.resources;
        write!(f, "{permission} {principal} {action} on {kind}:{name}")?;
        if *pattern == PatternType::Prefixed {
            f.write_str(" (prefixed)")?;
        }
        if **host == *WILDCARD { Ok(()) } else { write!(f, " from {host}") }
    }
}

/// Why an ACL, or a filter for ACLs, is not one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidAcl {
    /// A number on the wire stands for nothing that is allowed in its place.
    #[error("{1} is not a valid {0} here")]
    Code(&'static str, i8),
    /// It is about a cluster by another name.
    #[error("the only name that the cluster has in an ACL is {CLUSTER_RESOURCE}")]
    ClusterName,
    /// Its resource's name is empty.
    #[error("the resource has no name: give one, or {WILDCARD} for all")]
    NoName,
    /// Its principal has no type.
    #[error("the principal {0:?} is not TYPE:NAME, as in User:alice")]
    Principal(Arc<str>),
    /// Its host is empty, or is a block of addresses that makes no sense.
    #[error("the host {0:?} is not an IP address, a block such as 10.0.0.0/8, or {WILDCARD}")]
    Host(Arc<str>),
}
