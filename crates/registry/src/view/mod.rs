//! All that the records of `_schemas` say, up to one offset.

mod parsed;
mod replay;

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use klamm_metadata::DEFAULT_CONTEXT;
use klamm_schemas::{Format, SchemaName};
use klamm_wire::Timestamp;

pub(crate) use self::parsed::Spelling;
use self::parsed::{Cache, Stored};
use crate::annotations::Layer;
use crate::content::{Content, Guid};
use crate::record::Registered;
use crate::settings::{Config, Mode};
use crate::subject::{context_of, is_context, qualify};

/// The scope whose settings every context inherits.
const ALL_CONTEXTS: &str = ":.__GLOBAL:";

/// The registry at one moment. A clone shares nearly everything with it.
#[derive(Clone, Default)]
pub struct View {
    versions: OrdMap<Place, Arc<Version>>,
    /// Each version under its id, its GUID, and every place that it refers to.
    index: OrdMap<(Handle, Place), Arc<Version>>,
    configs: OrdMap<String, Arc<Config>>,
    modes: OrdMap<String, Mode>,
    /// But for the default one.
    contexts: OrdSet<String>,
    /// By context. It never falls.
    highest_ids: OrdMap<String, i32>,
    /// About what all this takes in memory, in bytes.
    size: usize,
    /// Why the topic may not be written, if so.
    pub(crate) read_only_because: Option<Arc<str>>,
    cache: Arc<Cache>,
}

/// One version of a subject.
#[derive(Clone)]
pub struct Version {
    /// The subject, as `:.context:name` unless it is in the default context.
    pub subject: Arc<str>,
    /// From 1.
    pub number: i32,
    /// Its schema's id.
    pub id: i32,
    pub(crate) is_deleted: bool,
    pub(crate) written_at: Timestamp,
    /// The versions that have one id share this.
    stored: Arc<Stored>,
}

/// A subject and a version's number.
type Place = (Arc<str>, i32);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Handle {
    Key(SchemaName),
    Target(Place),
}

impl View {
    /// The version of `subject`, or of the subject that it is an alias for, which has this schema and
    /// is not deleted.
    pub fn live(&self, subject: &str, key: SchemaName) -> Option<&Arc<Version>> {
        let subject: Arc<str> = self.alias_of(subject).as_deref().unwrap_or(subject).into();
        let [first, last] = [0, i32::MAX].map(|it| (Handle::Key(key), (subject.clone(), it)));
        self.index.range(first..=last).map(|(_, version)| version).find(|it| !it.is_deleted)
    }

    /// The versions of any subject, in any context, that have this schema and are not deleted.
    pub fn live_anywhere(&self, key: SchemaName) -> impl Iterator<Item = &Arc<Version>> {
        self.holders(key).filter(|version| !version.is_deleted)
    }

    /// As [`View::live_anywhere`], with the soft-deleted ones.
    pub(crate) fn holders(&self, key: SchemaName) -> impl Iterator<Item = &Arc<Version>> {
        self.indexed(Handle::Key(key))
    }

    /// As [`View::holders`], in one context.
    pub(crate) fn holders_in<'a>(
        &'a self,
        context: &str,
        key: SchemaName,
    ) -> impl Iterator<Item = &'a Arc<Version>> {
        self.holders(key).filter(move |version| version.context() == context)
    }

    /// The versions that refer to `target`, soft-deleted or not.
    pub(crate) fn referrers(
        &self,
        target: &Version,
    ) -> impl Iterator<Item = &Arc<Version>> + use<'_> {
        self.indexed(Handle::Target(target.place()))
    }

    fn indexed(&self, handle: Handle) -> impl Iterator<Item = &Arc<Version>> {
        let entries = self.index.range((handle.clone(), Place::default())..);
        entries.take_while(move |((own, _), _)| *own == handle).map(|(_, version)| version)
    }

    /// Every version, in order of subject and number.
    pub(crate) fn all_versions(&self) -> impl Iterator<Item = &Arc<Version>> {
        self.versions.values()
    }

    /// The versions of `subject`, soft-deleted or not, the oldest first.
    pub(crate) fn versions(
        &self,
        subject: &str,
    ) -> impl DoubleEndedIterator<Item = &Arc<Version>> + use<'_> {
        let subject: Arc<str> = subject.into();
        self.versions.range((subject.clone(), 0)..=(subject, i32::MAX)).map(|(_, version)| version)
    }

    /// The versions of `subject` that are not deleted, the newest first.
    pub(crate) fn history(&self, subject: &str) -> impl Iterator<Item = &Arc<Version>> + use<'_> {
        self.versions(subject).rev().filter(|version| !version.is_deleted)
    }

    pub(crate) fn version(&self, subject: &str, number: i32) -> Option<&Arc<Version>> {
        self.versions.get(&(subject.into(), number))
    }

    /// Every context, the default one first.
    pub(crate) fn contexts(&self) -> impl Iterator<Item = &str> {
        [DEFAULT_CONTEXT].into_iter().chain(self.contexts.iter().map(String::as_str))
    }

    /// The highest id that `context` has ever given out, or 0.
    pub(crate) fn highest_id(&self, context: &str) -> i32 {
        self.highest_ids.get(context).copied().unwrap_or(0)
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn alias_of(&self, subject: &str) -> Option<String> {
        let alias = self.own_config(subject)?.alias.as_ref().filter(|alias| !alias.is_empty())?;
        Some(qualify(context_of(subject), alias))
    }

    pub(crate) fn own_config(&self, scope: &str) -> Option<&Config> {
        self.configs.get(scope).map(|config| &**config)
    }

    /// What is in force for a subject or a context. It always has a level.
    pub(crate) fn config(&self, scope: &str) -> Config {
        let layers = lineage(scope).map(|scope| self.own_config(&scope));
        let merged = Config::merge(layers).unwrap_or_default();
        Config {
            alias: self.own_config(scope).and_then(|own| own.alias.clone()),
            compatibility_level: Some(merged.compatibility_level.unwrap_or_default()),
            ..merged
        }
    }

    pub(crate) fn own_mode(&self, scope: &str) -> Option<Mode> {
        self.modes.get(scope).copied()
    }

    /// What is in force for a subject or a context.
    pub(crate) fn mode(&self, scope: &str) -> Mode {
        let modes = lineage(scope).map(|scope| self.own_mode(&scope));
        if modes.contains(&Some(Mode::ReadOnlyOverride)) {
            Mode::ReadOnlyOverride
        } else if self.read_only_because.is_some() {
            Mode::ReadOnly
        } else {
            modes.into_iter().flatten().next_back().unwrap_or_default()
        }
    }

    /// The versions that the mode of `scope` is about.
    pub(crate) fn versions_under<'a>(
        &'a self,
        scope: &'a str,
    ) -> impl Iterator<Item = &'a Arc<Version>> {
        self.all_versions().filter(move |version| match is_context(scope) {
            true => scope == ALL_CONTEXTS || version.context() == context_of(scope),
            false => *version.subject == *scope,
        })
    }
}

/// The scopes whose settings reach `scope`, the widest first.
fn lineage(scope: &str) -> [String; 3] {
    [ALL_CONTEXTS.into(), qualify(context_of(scope), ""), scope.into()]
}

impl Version {
    pub(crate) fn new(subject: &str, number: i32, value: Registered, at: Timestamp) -> Version {
        let Registered { id, guid, content, is_deleted } = value;
        let stored = Arc::new(Stored::new(content, guid));
        Version { subject: subject.into(), number, id, is_deleted, written_at: at, stored }
    }

    pub(crate) fn guid(&self) -> Guid {
        self.stored.guid
    }

    /// Its schema's language.
    pub fn format(&self) -> Format {
        self.content().format
    }

    /// Its subject's context, which is `.` for the default one.
    pub fn context(&self) -> &str {
        context_of(&self.subject)
    }

    pub(crate) fn content(&self) -> &Content {
        &self.stored.content
    }

    fn place(&self) -> Place {
        (self.subject.clone(), self.number)
    }
}
