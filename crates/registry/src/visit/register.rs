//! Registering a schema, and the two questions that are asked before: is it there, and would it fit.

use std::sync::Arc;

use klamm_metadata::Action;
use klamm_schemas::SchemaName;
use klamm_wire::Timestamp;

use super::candidate::{Candidate, LATEST};
use super::{Change, Decision, Submission, Visit, Which};
use crate::content::{Content, json_size};
use crate::error::{Result, error, refuse};
use crate::limits::{BODY_BYTES, VERSIONS};
use crate::record::{Record, Registered};
use crate::settings::Mode;
use crate::subject::{self, context_of, is_context};
use crate::view::Version;

impl<'a> Visit<'a> {
    /// The version of `subject` that has this schema.
    pub(crate) fn look_up(
        &self,
        subject: &str,
        sent: &Submission,
        with_deleted: bool,
    ) -> Result<&'a Arc<Version>> {
        let subject = self.subject(self.right_to_compare(subject), subject)?;
        self.find(&subject, Which::Latest, with_deleted)?;
        let versions =
            self.view.versions(&subject).rev().filter(|it| with_deleted || !it.is_deleted);
        let (versions, candidate) = (Vec::from_iter(versions), self.candidate(subject, sent)?);
        let found = match candidate.find_among(&versions, &candidate.as_given())? {
            None => candidate.find_among(&versions, &candidate.as_completed())?,
            found => found,
        };
        found.ok_or_else(|| self.no_match(&candidate.subject, with_deleted))
    }

    /// What speaks against the schema: in one version, or else in those that a new one must fit.
    pub(crate) fn compare(
        &self,
        subject: &str,
        which: Option<Which>,
        sent: &Submission,
    ) -> Result<Vec<String>> {
        let subject = self.subject(self.right_to_compare(subject), subject)?;
        let earlier: Vec<_> = match which {
            None => self.view.history(&subject).collect(),
            Some(Which::Latest) => self.view.history(&subject).take(1).collect(),
            Some(which) => vec![self.find(&subject, which, false)?],
        };
        let candidate = self.candidate(subject, sent)?;
        candidate.check_as_new()?;
        candidate.conflicts(candidate.as_completed().0.as_ref(), earlier.into_iter())
    }

    pub(crate) fn register(
        &self,
        subject: &str,
        sent: &Submission,
    ) -> Result<Decision<Arc<Version>>> {
        let subject = self.subject(Action::Write, subject)?;
        subject::check(&subject)?;
        if is_context(&subject) {
            refuse!(InvalidSubject, "'{subject}' names a context: add a subject's name after it");
        }
        let is_import = self.view.mode(&subject) == Mode::Import;
        // Some clients write 0 for what they leave out.
        let id = sent.id.filter(|&id| id > 0 || (id == 0 && is_import));
        let number = sent.version.filter(|&number| number != 0);
        let candidate = self.candidate(subject, sent)?;
        // Producers register whenever they start, so this works in any mode and writes nothing.
        if let Some(version) = self.existing(&candidate, id, number)? {
            return Ok(Decision::unchanged(version.clone()));
        }
        let subject = &candidate.subject;
        let (number, id, content) = match (self.writable_mode(subject)?, id) {
            (Mode::Import, Some(id)) => self.imported(&candidate, id, number)?,
            (Mode::Import, None) => refuse!(
                NotPermitted,
                "Subject '{subject}' is not in read-write mode: in IMPORT a schema needs an id"
            ),
            (_, Some(_)) => refuse!(
                NotPermitted,
                "Subject '{subject}' is not in import mode: leave out the id, or PUT /mode"
            ),
            (_, None) => self.evolved(&candidate, number)?,
        };
        self.add(
            subject,
            number,
            Registered { id, guid: content.guid(), content, is_deleted: false },
        )
    }

    fn existing(
        &self,
        candidate: &Candidate<'a>,
        id: Option<i32>,
        number: Option<i32>,
    ) -> Result<Option<&'a Arc<Version>>> {
        let history = self.view.history(&candidate.subject);
        let history = history.take(if number == Some(LATEST) { 1 } else { usize::MAX });
        let versions: Vec<_> = history
            .filter(|it| id.is_none_or(|id| id == it.id))
            .filter(|it| number.is_none_or(|number| number == LATEST || number == it.number))
            .collect();
        if (id.is_some() || !candidate.config.annotates())
            && let Some(version) = candidate.find_among(&versions, &candidate.as_given())?
        {
            return Ok(Some(version));
        }
        candidate.find_among(&versions, &candidate.as_completed())
    }

    /// The number, the id and the content of the next version.
    fn evolved(
        &self,
        candidate: &Candidate<'a>,
        asked: Option<i32>,
    ) -> Result<(i32, i32, Content)> {
        let (subject, level) = (&candidate.subject, candidate.level());
        let (context, number) = (context_of(subject), self.next_number(subject)?);
        if asked.is_some_and(|asked| asked != LATEST && asked != number) {
            refuse!(InvalidSchema, "Version is not one more than previous version: it is {number}");
        }
        candidate.check_as_new()?;
        let (mut metadata, rule_set) = candidate.as_completed();
        if asked.is_some() || metadata.as_ref().is_some_and(|it| it.version().is_some()) {
            metadata.get_or_insert_default().set_version(number);
        }
        let conflicts = candidate.conflicts(metadata.as_ref(), self.view.history(subject))?;
        if !conflicts.is_empty() {
            refuse!(
                Incompatible,
                "Schema being registered is incompatible with an earlier schema for subject \
                 {subject:?}, whose level is {level}. {}",
                conflicts.join(". ")
            );
        }
        let text = candidate.parsed()?.text.clone();
        let content = Content { metadata, rule_set, text, ..candidate.given.clone() };
        let mut twins = self.view.holders_in(context, content.guid().name());
        let id = match twins.find(|twin| *twin.content() == content) {
            Some(twin) => twin.id,
            None => self.view.highest_id(context).checked_add(1).ok_or_else(|| {
                error!(NotPermitted, "This context has given out its last id: use another context")
            })?,
        };
        Ok((number, id, content))
    }

    /// As [`Visit::evolved`], for a schema that brings its id and replaces nothing.
    fn imported(
        &self,
        candidate: &Candidate<'a>,
        id: i32,
        asked: Option<i32>,
    ) -> Result<(i32, i32, Content)> {
        let (subject, parsed) = (&candidate.subject, candidate.parsed()?);
        let number =
            asked.filter(|&asked| asked > 0).map_or_else(|| self.next_number(subject), Ok)?;
        let content = match self.view.holders_in(context_of(subject), SchemaName::Id(id)).next() {
            Some(holder) if candidate.find_among(&[holder], &candidate.as_given())?.is_some() => {
                holder.content().clone()
            }
            Some(_) => refuse!(
                NotPermitted,
                "Overwrite new schema with id {id} is not permitted: delete the schema that has it \
                 permanently, or import into another context"
            ),
            // The GUID follows from the text, so that stays as it is, unless it is base64.
            None if candidate.given.text.contains('{') && !candidate.normalize => {
                candidate.given.clone()
            }
            None => Content { text: parsed.text.clone(), ..candidate.given.clone() },
        };
        if self.view.version(subject, number).is_some_and(|old| old.id != id) {
            refuse!(
                NotPermitted,
                "Version {number} of subject '{subject}' has another schema: delete that permanently"
            );
        }
        Ok((number, id, content))
    }

    fn next_number(&self, subject: &str) -> Result<i32> {
        let last = self.view.versions(subject).next_back().map_or(0, |last| last.number);
        last.checked_add(1).ok_or_else(|| error!(InvalidVersion, "No version can follow {last}"))
    }

    fn add(&self, subject: &str, number: i32, value: Registered) -> Result<Decision<Arc<Version>>> {
        let Registered { id, guid, content, .. } = &value;
        if self.view.versions(subject).count() >= VERSIONS {
            refuse!(TooLarge, "A subject may have {VERSIONS} versions: delete some permanently");
        }
        if json_size(content) > BODY_BYTES {
            refuse!(TooLarge, "A schema with its metadata and rules may have {BODY_BYTES} bytes");
        }
        self.check_room(content.size())?;
        if self.view.holders(guid.name()).next().is_some_and(|it| it.content() != content) {
            refuse!(InvalidSchema, "Another schema has the GUID {guid}: change a title or a doc");
        }
        let context = context_of(subject);
        let mut records = Vec::new();
        if !self.view.contexts().any(|known| known == context) {
            records.push(Record::Context { name: context.into(), exists: true });
        }
        // The new version keeps the id readable, which is all that these were kept for.
        let outdated = self.view.versions(subject).filter(|old| {
            old.is_deleted
                && old.id == *id
                && old.number < number
                && self.view.referrers(old).next().is_none()
        });
        let record = |number, value| Record::Version { subject: subject.into(), number, value };
        records.push(record(number, Some(value.clone())));
        records.extend(outdated.map(|old| record(old.number, None)));
        // The id and the number may differ once the request is decided again.
        let detail = format!("{} schema {guid}", content.format);
        let version = Version::new(subject, number, value, Timestamp::NONE);
        Change::new("RegisterSchema", subject, detail, records).answering(Arc::new(version))
    }
}
