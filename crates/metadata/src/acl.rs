//! Access control lists, as Kafka has them.

use std::fmt;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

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

/// What an ACL says, and of whom.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Grant {
    /// Such as `User:alice`, or `User:*` for everyone.
    pub principal: Arc<str>,
    /// An IP address, or [`WILDCARD`].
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

/// Every ACL of a cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Acls(OrdMap<ResourcePattern, OrdSet<Grant>>);

impl Acls {
    /// Every ACL, in order.
    pub fn iter(&self) -> impl Iterator<Item = Acl> {
        self.0.iter().flat_map(|(resources, grants)| {
            grants.iter().map(|grant| Acl { resources: resources.clone(), grant: grant.clone() })
        })
    }

    pub(crate) fn add(&mut self, Acl { resources, grant }: &Acl) {
        self.0.entry(resources.clone()).or_default().insert(grant.clone());
    }

    pub(crate) fn remove(&mut self, Acl { resources, grant }: &Acl) {
        if let Some(grants) = self.0.get_mut(resources) {
            grants.remove(grant);
            if grants.is_empty() {
                self.0.remove(resources);
            }
        }
    }
}
