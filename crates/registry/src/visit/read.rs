//! Finding and listing. A listing leaves out what the caller may not see.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_metadata::{Action, DEFAULT_CONTEXT, Resource, split_subject};
use klamm_schemas::SchemaName;

use super::{Visit, Which, no_subject};
use crate::error::{Result, error, refuse};
use crate::view::Version;

/// What a listing has, by whether it is soft-deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Among {
    Live,
    All,
    Deleted,
}

impl Among {
    fn has(self, is_deleted: bool) -> bool {
        self == Among::All || is_deleted == (self == Among::Deleted)
    }
}

impl<'a> Visit<'a> {
    pub(crate) fn contexts(&self) -> Vec<&'a str> {
        let sees_all = self.caller.could(Action::Describe, Resource::CLUSTER);
        let seen: BTreeSet<_> = (self.view.all_versions())
            .filter(|it| !sees_all && it.context() != DEFAULT_CONTEXT)
            .filter(|it| self.could(Action::Describe, &it.subject))
            .map(|it| it.context())
            .collect();
        let is_seen = |context: &&str| *context == DEFAULT_CONTEXT || seen.contains(context);
        self.view.contexts().filter(|context| sees_all || is_seen(context)).collect()
    }

    /// A subject is deleted once all its versions are.
    pub(crate) fn subjects(&self, is_wanted: impl Fn(&str) -> bool, among: Among) -> Vec<&'a str> {
        let versions: Vec<_> =
            self.view.all_versions().filter(|it| is_wanted(&it.subject)).collect();
        (versions.chunk_by(|a, b| a.subject == b.subject))
            .filter(|versions| among.has(versions.iter().all(|it| it.is_deleted)))
            .map(|versions| &*versions[0].subject)
            .filter(|subject| self.could(Action::Describe, subject))
            .collect()
    }

    pub(crate) fn schemas(
        &self,
        is_wanted: impl Fn(&str) -> bool,
        among: Among,
        latest_only: bool,
    ) -> Vec<&'a Arc<Version>> {
        let versions = self.view.all_versions().filter(|it| among.has(it.is_deleted));
        let versions: Vec<_> = versions.filter(|it| is_wanted(&it.subject)).collect();
        (versions.chunk_by(|a, b| a.subject == b.subject))
            .filter(|versions| self.could(Action::Read, &versions[0].subject))
            .flat_map(|versions| &versions[if latest_only { versions.len() - 1 } else { 0 }..])
            .copied()
            .collect()
    }

    pub(crate) fn version_numbers(&self, subject: &str, among: Among) -> Result<Vec<i32>> {
        let subject = self.subject(Action::Describe, subject)?;
        self.find(&subject, Which::Latest, among != Among::Live)?;
        let versions = self.view.versions(&subject).filter(|it| among.has(it.is_deleted));
        Ok(versions.map(|version| version.number).collect())
    }

    pub(crate) fn version(
        &self,
        subject: &str,
        which: Which,
        with_deleted: bool,
    ) -> Result<&'a Arc<Version>> {
        self.find(&self.subject(Action::Read, subject)?, which, with_deleted)
    }

    /// The latest version whose metadata has all of `properties`.
    pub(crate) fn latest_with(
        &self,
        subject: &str,
        properties: &[(&str, &str)],
        with_deleted: bool,
    ) -> Result<&'a Arc<Version>> {
        let subject = self.subject(Action::Read, subject)?;
        let mut versions = self.view.versions(&subject).filter(|it| with_deleted || !it.is_deleted);
        let has_all = |version: &&Arc<Version>| {
            properties.iter().all(|&(name, value)| version.content().property(name) == Some(value))
        };
        versions.rfind(has_all).ok_or_else(|| self.no_match(&subject, with_deleted))
    }

    /// The error for a search in `subject` that found nothing.
    pub(super) fn no_match(&self, subject: &str, with_deleted: bool) -> crate::Error {
        match self.find(subject, Which::Latest, with_deleted) {
            Ok(_) => error!(NoSchema, "Schema not found"),
            Err(_) => no_subject(subject),
        }
    }

    /// The ids of the schemas that refer to a version.
    pub(crate) fn referrers(&self, subject: &str, which: Which) -> Result<BTreeSet<i32>> {
        let subject = self.subject(Action::Describe, subject)?;
        let target = self.find(&subject, which, which != Which::Latest)?;
        let referrers = self.view.referrers(target).filter(|it| !it.is_deleted);
        Ok(referrers
            .filter(|it| self.could(Action::Describe, &it.subject))
            .map(|it| it.id)
            .collect())
    }

    /// The context in which a client that gives `hint`, a subject or a context, means `id`.
    ///
    /// A consumer names its topic's subject, and knows nothing of the context that was imported into.
    fn context_meant<'b>(&'b self, id: i32, hint: &'b str) -> &'b str {
        let (context, name) = split_subject(hint);
        let holders = || self.view.holders(SchemaName::Id(id));
        if context != DEFAULT_CONTEXT || name.is_empty() || holders().any(|it| *it.subject == *hint)
        {
            return context;
        }
        holders().find(|it| split_subject(&it.subject).1 == name).map_or(context, |it| it.context())
    }

    /// The versions with this schema on whose subjects the caller has `right`. There is at least one.
    pub(crate) fn holders(
        &self,
        key: SchemaName,
        hint: &str,
        right: Action,
    ) -> Result<impl Iterator<Item = &'a Arc<Version>> + use<'a>> {
        let context = match key {
            SchemaName::Id(id) => Some(self.context_meant(id, hint).to_owned()),
            SchemaName::Guid(_) => None,
        };
        let is_meant = move |it: &&Arc<Version>| context.as_ref().is_none_or(|c| c == it.context());
        let mut holders = self.view.holders(key).filter(is_meant).peekable();
        let Some(&first) = holders.peek() else { refuse!(NoSchema, "Schema {key} not found") };
        let visit = *self;
        let mut allowed = holders.filter(move |it| visit.could(right, &it.subject)).peekable();
        // The audit trail names a subject, and the caller is told none.
        if allowed.peek().is_none() && !self.caller.may(right, Resource::subject(&first.subject)) {
            let principal = self.caller.principal();
            refuse!(Denied, "{principal} is not allowed {right} on any subject with schema {key}");
        }
        Ok(allowed)
    }

    /// A version with this schema: that of the subject `hint` if there is one, and a live one first.
    pub(crate) fn schema(&self, key: SchemaName, hint: &str) -> Result<&'a Arc<Version>> {
        let hinted = self.view.live(hint, key).filter(|it| self.could(Action::Read, &it.subject));
        if let Some(version) = hinted {
            return Ok(version);
        }
        let mut holders = self.holders(key, hint, Action::Read)?.peekable();
        let first = holders.peek().copied();
        holders
            .find(|it| !it.is_deleted)
            .or(first)
            .ok_or_else(|| error!(NoSchema, "Schema not found"))
    }
}
