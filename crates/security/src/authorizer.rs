//! Decides who may do what, as Kafka's `StandardAuthorizer` does.
//!
//! A decision looks up the patterns that cover one name, and under each the ACLs of one principal,
//! so its cost hardly grows with the number of ACLs. It allocates nothing.

#[cfg(test)]
mod tests;

use std::fmt;
use std::net::IpAddr;

use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{
    AUDIT_TOPIC, Acl, Action, EVERYONE, Hosts, Image, PatternType, Permission, Resource,
    ResourceType, WILDCARD,
};

use crate::team_access::{is_in_a_team, team_verdict};

/// What a node was told about access when it started.
#[derive(Clone, Debug, Default)]
pub struct Authorizer {
    super_users: Vec<String>,
    allows_unprotected: bool,
}

/// Who wants to do something.
#[derive(Clone, Copy, Debug)]
pub struct Asker<'a> {
    /// Such as `User:alice`.
    pub principal: &'a str,
    /// Where it connects from.
    pub host: IpAddr,
}

/// A decision, by the rule that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict<'a> {
    /// Allowed: the principal is in `super.users`.
    SuperUser,
    /// Whatever this ACL says.
    Acl(&'a Acl),
    /// Allowed: the principal is in this team, which owns the resource.
    TeamMember(&'a str),
    /// Allowed: this team has made the resource public.
    TeamPublic(&'a str),
    /// Denied: this team owns the resource, and gives the principal no such right.
    TeamOnly(&'a str),
    /// Allowed: nothing protects the resource, and `allow.everyone.if.no.acl.found` is set.
    Unprotected,
    /// Denied: nothing allows it.
    NotGranted,
}

impl Verdict<'_> {
    /// Whether the action may go ahead.
    pub fn allows(self) -> bool {
        match self {
            Verdict::Acl(acl) => acl.grant.permission == Permission::Allow,
            Verdict::SuperUser
            | Verdict::TeamMember(_)
            | Verdict::TeamPublic(_)
            | Verdict::Unprotected => true,
            Verdict::TeamOnly(_) | Verdict::NotGranted => false,
        }
    }
}

/// Completes "allowed, because" or "denied, because".
impl fmt::Display for Verdict<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::SuperUser => f.write_str("the principal is in super.users"),
            Verdict::Acl(acl) => write!(f, "an ACL says {acl}"),
            Verdict::TeamMember(team) => {
                write!(f, "the principal is in team {team}, which owns it")
            }
            Verdict::TeamPublic(team) => write!(f, "team {team} has made it public"),
            Verdict::TeamOnly(team) => write!(f, "team {team} owns it, and no ACL allows this"),
            Verdict::Unprotected => {
                f.write_str("it has no ACL, and allow.everyone.if.no.acl.found is set")
            }
            Verdict::NotGranted => f.write_str("no ACL allows it"),
        }
    }
}

impl Authorizer {
    /// The authorizer that `settings` ask for. With none, everyone may do everything.
    pub fn of(settings: &BrokerSettings) -> Option<Authorizer> {
        settings.authorizer_class_name.as_ref().map(|_| Authorizer {
            super_users: settings.super_users().map(String::from).collect(),
            allows_unprotected: settings.allow_everyone_if_no_acl_found,
        })
    }

    /// Whether `principal` may do anything, whatever the ACLs say.
    pub fn is_super_user(&self, principal: &str) -> bool {
        self.super_users.iter().any(|it| it == principal)
    }

    /// Whether `asker` may do `action` to `resource`, which need not exist.
    pub fn decide<'a>(
        &self,
        image: &'a Image,
        asker: Asker<'_>,
        action: Action,
        resource: Resource<'_>,
    ) -> Verdict<'a> {
        if self.is_super_user(asker.principal) {
            return Verdict::SuperUser;
        }
        // The audit trail names whatever else is protected, so it is never open by default.
        let (mut allowing, mut is_protected) = (None, resource == Resource::topic(AUDIT_TOPIC));
        for acls in image.acls().covering(resource) {
            is_protected = true;
            for acl in asker.among(acls).filter(|acl| asker.is_bound_by(acl, action)) {
                match acl.grant.permission {
                    Permission::Deny => return Verdict::Acl(acl),
                    Permission::Allow => allowing = allowing.or(Some(acl)),
                }
            }
        }
        if let Some(acl) = allowing {
            return Verdict::Acl(acl);
        }
        if let Some(verdict) = team_verdict(image, asker.principal, action, resource) {
            return verdict;
        }
        match is_protected || !self.allows_unprotected {
            true => Verdict::NotGranted,
            false => Verdict::Unprotected,
        }
    }

    /// As [`Authorizer::decide`], except that whoever may create or delete on the cluster may do so
    /// to any topic. That the cluster is merely unprotected opens no team's topic.
    pub fn decide_with_cluster<'a>(
        &self,
        image: &'a Image,
        asker: Asker<'_>,
        action: Action,
        resource: Resource<'_>,
    ) -> Verdict<'a> {
        let own = self.decide(image, asker, action, resource);
        let is_cluster_wide = resource.kind == ResourceType::Topic
            && matches!(action, Action::Create | Action::Delete);
        if own.allows() || !is_cluster_wide {
            return own;
        }
        let is_a_teams = || team_verdict(image, asker.principal, action, resource).is_some();
        match self.decide(image, asker, action, Resource::CLUSTER) {
            Verdict::Unprotected if is_a_teams() => own,
            wide if wide.allows() => wide,
            _ => own,
        }
    }

    /// Whether there could be a topic that `asker` may write to. That is enough for a producer id.
    pub fn may_write_some_topic(&self, image: &Image, asker: Asker<'_>) -> bool {
        let (acls, write) = (image.acls(), Action::Write);
        // Only the wildcard covers this name, which stands for those that no other ACL is about.
        let elsewhere = self.decide(image, asker, write, Resource::topic(""));
        if elsewhere.allows() || matches!(elsewhere, Verdict::Acl(_)) {
            return elsewhere.allows();
        }
        let is_denial =
            |acl: &Acl| acl.grant.permission == Permission::Deny && asker.is_bound_by(acl, write);
        let is_overruled = |allowing: &Acl| {
            let topic = Resource::topic(&allowing.resources.name);
            match allowing.resources.pattern {
                PatternType::Literal => !self.decide(image, asker, write, topic).allows(),
                PatternType::Prefixed => {
                    acls.prefixing(topic).any(|it| asker.among(it).any(is_denial))
                }
            }
        };
        is_in_a_team(image, asker.principal)
            || acls.of_kind(ResourceType::Topic).any(|acl| {
                [asker.principal, EVERYONE].contains(&&*acl.grant.principal)
                    && acl.grant.permission == Permission::Allow
                    && asker.is_bound_by(acl, write)
                    && !is_overruled(acl)
            })
    }
}

impl Asker<'_> {
    /// Those of `acls`, which are in order of principal, that name this one or everyone.
    fn among(self, acls: &[Acl]) -> impl Iterator<Item = &Acl> {
        [self.principal, EVERYONE].into_iter().flat_map(move |principal| {
            let first = acls.partition_point(|acl| *acl.grant.principal < *principal);
            acls[first..].iter().take_while(move |acl| *acl.grant.principal == *principal)
        })
    }

    /// Whether `acl`, which names it, is about its host and `action`. A denial implies no other.
    fn is_bound_by(self, Acl { grant, .. }: &Acl, action: Action) -> bool {
        let is_about_action = match grant.permission {
            Permission::Allow => grant.action.implies(action),
            Permission::Deny => grant.action == action || grant.action == Action::All,
        };
        is_about_action
            && (*grant.host == *WILDCARD
                || Hosts::parse(&grant.host).is_some_and(|hosts| hosts.contain(self.host)))
    }
}
