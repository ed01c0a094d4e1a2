//! A submitted schema: resolved, parsed, looked for in its subject, and compared with its versions.

use std::cell::OnceCell;
use std::sync::Arc;

use klamm_metadata::{Action, Resource};
use klamm_schemas::{Level, Schema, Source, limits};

use super::{Visit, Which};
use crate::annotations::{Layer, Metadata, RuleSet};
use crate::content::{Content, Reference};
use crate::error::{Result, error, refuse};
use crate::settings::Config;
use crate::subject::{context_of, qualify};
use crate::view::{Spelling, Version, View};

/// As the version of a reference or a submission, whichever is the latest.
pub(super) const LATEST: i32 = -1;

/// What a client sends to register, look up or check a schema.
#[derive(Clone, Debug)]
pub(crate) struct Submission {
    pub(crate) content: Content,
    pub(crate) id: Option<i32>,
    pub(crate) version: Option<i32>,
    pub(crate) normalize: bool,
}

/// A submission to one subject.
pub(super) struct Candidate<'a> {
    view: &'a View,
    is_awaited: &'a dyn Fn() -> bool,
    pub(super) subject: String,
    pub(super) config: Config,
    /// As it came, but with the numbers of the versions that it refers to.
    pub(super) given: Content,
    pub(super) normalize: bool,
    /// Most submissions are known already, and often by their very text.
    parsed: OnceCell<Result<Parsed>>,
}

pub(super) struct Parsed {
    schema: Schema,
    /// The text to store.
    pub(super) text: String,
    spelling: Spelling,
    /// What is wrong with it, if that is tolerated in a schema that exists and not in a new one.
    pub(super) flaw: Option<crate::Error>,
}

/// The metadata and the rule set of a schema.
pub(super) type Annotations = (Option<Metadata>, Option<RuleSet>);

impl<'a> Visit<'a> {
    /// `subject` is one that the caller has the right to.
    pub(super) fn candidate(&self, subject: String, sent: &Submission) -> Result<Candidate<'a>> {
        let (mut given, config) = (sent.content.clone(), self.view.config(&subject));
        given.rule_set.as_ref().map_or(Ok(()), RuleSet::check)?;
        if given.references.len() > limits::IMPORTS {
            refuse!(TooLarge, "A schema may have {} references", limits::IMPORTS);
        }
        // A client that changes only the metadata or the rules may leave the schema out.
        if given.text.trim().is_empty() {
            // The answer has the text that it left out.
            self.check(Action::Read, Resource::subject(&subject))?;
            let latest = self.view.history(&subject).next();
            let latest = latest.ok_or_else(|| error!(InvalidSchema, "Empty schema"))?;
            let Content { metadata, rule_set, .. } = given;
            given = Content { metadata, rule_set, ..latest.content().clone() };
        }
        for Reference { subject: named, version, .. } in &mut given.references {
            let target = qualify(context_of(&subject), named);
            self.check(self.right_to_compare(&target), Resource::subject(&target))?;
            if *version == LATEST {
                *version = self.find(&target, Which::Latest, false).map_or(LATEST, |it| it.number);
            }
        }
        let normalize = sent.normalize || config.normalize == Some(true);
        if normalize {
            given.references = in_order(&given.references);
        }
        Ok(Candidate {
            view: self.view,
            is_awaited: self.is_awaited,
            subject,
            config,
            given,
            normalize,
            parsed: OnceCell::new(),
        })
    }
}

impl<'a> Candidate<'a> {
    pub(super) fn parsed(&self) -> Result<&Parsed> {
        self.parsed.get_or_init(|| self.parse()).as_ref().map_err(Clone::clone)
    }

    fn parse(&self) -> Result<Parsed> {
        let imports = self.view.imports(context_of(&self.subject), &self.given)?;
        let (format, source) =
            (self.given.format, Source { text: &self.given.text, imports: &imports });
        let (schema, flaw) = match Schema::parse(format, source) {
            Ok(schema) => (schema, None),
            Err(flaw) => (Schema::parse_stored(format, source)?, Some(flaw.into())),
        };
        let text = if self.normalize { schema.normalized() } else { schema.canonical() };
        Ok(Parsed { schema, spelling: Spelling::of(&text), text, flaw })
    }

    pub(super) fn as_given(&self) -> Annotations {
        (self.given.metadata.clone(), self.given.rule_set.clone())
    }

    /// What it would be registered with: its own or else the latest version's, between the config's
    /// defaults and its overrides.
    pub(super) fn as_completed(&self) -> Annotations {
        let latest = self.view.history(&self.subject).next().map(|latest| latest.content());
        let (given, config) = (&self.given, &self.config);
        let metadata = given.metadata.as_ref().or(latest.and_then(|it| it.metadata.as_ref()));
        let rule_set = given.rule_set.as_ref().or(latest.and_then(|it| it.rule_set.as_ref()));
        (
            Layer::merge([
                config.default_metadata.as_ref(),
                metadata,
                config.override_metadata.as_ref(),
            ]),
            Layer::merge([
                config.default_rule_set.as_ref(),
                rule_set,
                config.override_rule_set.as_ref(),
            ]),
        )
    }

    /// The first of `versions` that is this schema with these annotations.
    pub(super) fn find_among(
        &self,
        versions: &[&'a Arc<Version>],
        (metadata, rule_set): &Annotations,
    ) -> Result<Option<&'a Arc<Version>>> {
        let (no_metadata, no_rules) = (Metadata::default(), RuleSet::default());
        let named = self.given.metadata.as_ref().and_then(|it| it.version()?.parse::<i32>().ok());
        let is_alike = |version: &&Arc<Version>| {
            let (own, given) = (version.content(), &self.given);
            let own_metadata = own.metadata.as_ref().unwrap_or(&no_metadata);
            own.format == given.format
                && (own.references == given.references
                    || (self.normalize && in_order(&own.references) == given.references))
                && own_metadata.is_like(metadata.as_ref().unwrap_or(&no_metadata))
                && named.is_none_or(|named| named <= 0 || named == version.number)
                && own.rule_set.as_ref().unwrap_or(&no_rules)
                    == rule_set.as_ref().unwrap_or(&no_rules)
        };
        let alike: Vec<_> = versions.iter().copied().filter(is_alike).collect();
        let with_text = |text: &str| alike.iter().copied().find(|it| it.content().text == text);
        if let Some(version) = with_text(&self.given.text) {
            return Ok(Some(version));
        }
        let Parsed { text, spelling, .. } = self.parsed()?;
        if let Some(version) = with_text(text) {
            return Ok(Some(version));
        }
        for version in alike {
            self.check_awaited()?;
            if self.view.is_spelled(version, *spelling, self.normalize) {
                return Ok(Some(version));
            }
        }
        Ok(None)
    }

    /// The work for one version is bounded, but a long history could keep a thread for hours.
    fn check_awaited(&self) -> Result<()> {
        if !(self.is_awaited)() {
            refuse!(TimedOut, "The request was given up");
        }
        Ok(())
    }

    /// Refuses what only an import may bring.
    pub(super) fn check_as_new(&self) -> Result<()> {
        if let Some(flaw) = &self.parsed()?.flaw {
            return Err(flaw.clone());
        }
        for Reference { name, subject, version } in &self.given.references {
            let subject = qualify(context_of(&self.subject), subject);
            if self.view.version(&subject, *version).is_some_and(|target| target.is_deleted) {
                refuse!(
                    InvalidSchema,
                    "The reference {name:?} is to version {version} of {subject:?}, which is deleted"
                );
            }
        }
        Ok(())
    }

    pub(super) fn level(&self) -> Level {
        self.config.compatibility_level.unwrap_or_default()
    }

    /// What speaks against it, in the first of `earlier` (the newest first) that it conflicts with.
    pub(super) fn conflicts(
        &self,
        metadata: Option<&Metadata>,
        earlier: impl Iterator<Item = &'a Arc<Version>>,
    ) -> Result<Vec<String>> {
        let (level, group) = (self.level(), self.config.compatibility_group.as_deref());
        let is_in_group = |version: &&Arc<Version>| {
            group.is_none_or(|it| {
                version.content().property(it) == metadata.and_then(|m| m.property(it))
            })
        };
        let count = match level {
            Level::None => 0,
            _ if level.is_transitive() => usize::MAX,
            _ => 1,
        };
        // One at a time, so that a long history need not be in memory at once.
        for version in earlier.filter(is_in_group).take(count) {
            self.check_awaited()?;
            let old = self.view.parse(version).map_err(|cause| {
                error!(InvalidSchema, "{cause}. Delete that version, or set the level to NONE")
            })?;
            let conflicts = level.judge(&self.parsed()?.schema, [(version.number, &*old)]);
            if !conflicts.is_empty() {
                return Ok(conflicts.iter().map(ToString::to_string).collect());
            }
        }
        Ok(Vec::new())
    }
}

fn in_order(references: &[Reference]) -> Vec<Reference> {
    let mut references = references.to_vec();
    references.sort();
    references.dedup();
    references
}
