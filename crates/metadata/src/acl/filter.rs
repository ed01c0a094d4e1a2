//! Picks out ACLs, to list or to delete.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Acl, Action, PatternType, Permission, Resource, ResourceType};

/// What an ACL must have in order to pass. `None` passes anything that Kafka knows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AclFilter {
    /// The kind of its resources. Subjects pass only if they are asked for, since Kafka's clients
    /// fail on a reply with a kind that they do not know.
    pub kind: Option<ResourceType>,
    /// Their name or prefix.
    pub name: Option<Arc<str>>,
    /// How `name` is compared.
    pub pattern: PatternFilter,
    /// Its principal, as it is written.
    pub principal: Option<Arc<str>>,
    /// Its host, as it is written.
    pub host: Option<Arc<str>>,
    /// Its own action, and not one that that implies.
    pub action: Option<Action>,
    /// What it says of that.
    pub permission: Option<Permission>,
}

/// How a filter's name is compared with an ACL's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PatternFilter {
    /// They are equal, whether the ACL's is a whole name or a prefix.
    #[default]
    Any,
    /// The ACL bears on the resource of that name. Kafka calls this `MATCH`.
    Covering,
    /// They are equal, and the ACL's is of this type.
    Only(PatternType),
}

impl AclFilter {
    /// The filter that passes `acl` alone.
    pub fn exactly(Acl { resources, grant }: &Acl) -> AclFilter {
        AclFilter {
            kind: Some(resources.kind),
            name: Some(resources.name.clone()),
            pattern: PatternFilter::Only(resources.pattern),
            principal: Some(grant.principal.clone()),
            host: Some(grant.host.clone()),
            action: Some(grant.action),
            permission: Some(grant.permission),
        }
    }

    /// Whether it picks out `acl`.
    pub fn passes(&self, Acl { resources, grant }: &Acl) -> bool {
        let is_named = is(&self.name, &resources.name);
        let has_pattern = match (self.pattern, self.name.as_deref()) {
            (PatternFilter::Covering, Some(name)) => {
                resources.covers(Resource { kind: resources.kind, name })
            }
            (PatternFilter::Only(pattern), _) => is_named && pattern == resources.pattern,
            (PatternFilter::Any | PatternFilter::Covering, _) => is_named,
        };
        has_pattern
            && self.kind.map_or(resources.kind != ResourceType::Subject, |it| it == resources.kind)
            && is(&self.principal, &grant.principal)
            && is(&self.host, &grant.host)
            && is(&self.action, &grant.action)
            && is(&self.permission, &grant.permission)
    }
}

fn is<T: PartialEq>(wanted: &Option<T>, actual: &T) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == actual)
}
