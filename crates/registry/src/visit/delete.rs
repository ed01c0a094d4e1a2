//! Deleting versions, subjects and contexts. A soft-deleted schema can still be read by its id, and
//! only such a one can be deleted permanently.

use std::sync::Arc;

use klamm_metadata::{Action, DEFAULT_CONTEXT, Resource};

use super::{Change, Decision, Visit, Which};
use crate::error::{Result, refuse};
use crate::record::{Record, Registered};
use crate::subject::{context_of, qualify};
use crate::view::Version;

impl Visit<'_> {
    pub(crate) fn delete_version(
        &self,
        subject: &str,
        which: Which,
        is_permanent: bool,
    ) -> Result<Decision<i32>> {
        let subject = self.subject(Action::Delete, subject)?;
        let version = self.find(&subject, which, is_permanent || which != Which::Latest)?;
        let number = version.number;
        self.writable_mode(&subject)?;
        let named = format_args!("Subject '{subject}' Version {number}");
        match (version.is_deleted, is_permanent) {
            (true, false) => refuse!(
                VersionDeleted,
                "{named} was soft deleted. Set permanent=true to delete permanently"
            ),
            (false, true) => refuse!(
                VersionNotDeleted,
                "{named} was not deleted first before being permanently deleted"
            ),
            _ => self.check_unused(version, |_| false)?,
        }
        let mut records = if is_permanent {
            self.erase(&subject, &[version])
        } else {
            let (id, guid, content) = (version.id, version.guid(), version.content().clone());
            let value = Some(Registered { id, guid, content, is_deleted: true });
            vec![Record::Version { subject: subject.clone(), number, value }]
        };
        if !is_permanent && self.view.history(&subject).nth(1).is_none() {
            records.extend(self.unset(&subject));
        }
        let detail = format_args!("version {number}, {}", manner(is_permanent));
        Change::new("DeleteSchema", &subject, detail, records).unrepeatable().answering(number)
    }

    pub(crate) fn delete_subject(
        &self,
        subject: &str,
        is_permanent: bool,
    ) -> Result<Decision<Vec<i32>>> {
        let subject = self.subject(Action::Delete, subject)?;
        let last = self.find(&subject, Which::Latest, true)?.number;
        self.writable_mode(&subject)?;
        match (self.view.history(&subject).next(), is_permanent) {
            (None, false) => refuse!(
                SubjectDeleted,
                "Subject '{subject}' was soft deleted. Set permanent=true to delete permanently"
            ),
            (Some(_), true) => refuse!(
                SubjectNotDeleted,
                "Subject '{subject}' was not deleted first before being permanently deleted"
            ),
            _ => {}
        }
        let doomed = self.view.versions(&subject).filter(|it| it.is_deleted == is_permanent);
        let doomed: Vec<_> = doomed.collect();
        for version in &doomed {
            self.check_unused(version, |referrer| *referrer.subject == subject)?;
        }
        let mut records = match is_permanent {
            true => self.erase(&subject, &doomed),
            false => vec![Record::DeleteSubject { subject: subject.clone(), last }],
        };
        records.extend(self.unset(&subject));
        let detail = format_args!("versions up to {last}, {}", manner(is_permanent));
        let numbers = doomed.iter().map(|version| version.number).collect();
        Change::new("DeleteSubject", &subject, detail, records).unrepeatable().answering(numbers)
    }

    pub(crate) fn delete_context(&self, context: &str) -> Result<Decision<()>> {
        self.check(Action::AlterConfigs, Resource::CLUSTER)?;
        self.check_owned()?;
        let scope = qualify(context, "");
        if context == DEFAULT_CONTEXT {
            refuse!(NotPermitted, "The default context cannot be deleted");
        }
        if self.view.versions_under(&scope).next().is_some() {
            refuse!(ContextNotEmpty, "Context '{context}' has subjects: delete them permanently");
        }
        if !self.view.contexts().any(|known| known == context) {
            return Ok(Decision::unchanged(()));
        }
        let records = vec![Record::Context { name: context.into(), exists: false }];
        Change::new("DeleteContext", &scope, "", records).answering(())
    }

    /// Refuses to take `target` a step further than what refers to it has gone, so that whatever can
    /// be read can be parsed.
    fn check_unused(&self, target: &Version, goes_too: impl Fn(&Version) -> bool) -> Result<()> {
        let mut referrers = self.view.referrers(target);
        match referrers.find(|it| (target.is_deleted || !it.is_deleted) && !goes_too(it)) {
            Some(referrer) => refuse!(
                Referenced,
                "One or more references exist to version {} of subject '{}': delete schema {} first{}",
                target.number,
                target.subject,
                referrer.id,
                if target.is_deleted { ", and permanently" } else { "" }
            ),
            None => Ok(()),
        }
    }

    /// The records that delete `versions` permanently. Compaction then drops all that tells of their
    /// ids, so the highest is written down first.
    fn erase(&self, subject: &str, versions: &[&Arc<Version>]) -> Vec<Record> {
        let context = context_of(subject);
        let highest =
            Record::HighestId { context: context.into(), id: self.view.highest_id(context) };
        let tombstones = versions.iter().map(|version| Record::Version {
            subject: subject.into(),
            number: version.number,
            value: None,
        });
        [highest].into_iter().chain(tombstones).collect()
    }

    /// The records that take a subject's config and mode along with its last version.
    fn unset(&self, subject: &str) -> impl Iterator<Item = Record> + use<> {
        let scope = || subject.to_owned();
        let config =
            self.view.own_config(subject).map(|_| Record::Config { scope: scope(), config: None });
        let mode = self.view.own_mode(subject).map(|_| Record::Mode { scope: scope(), mode: None });
        config.into_iter().chain(mode)
    }
}

fn manner(is_permanent: bool) -> &'static str {
    if is_permanent { "permanently" } else { "softly" }
}
