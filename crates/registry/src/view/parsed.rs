//! Parsing stored schemas when they are first needed, and keeping those that are in use.

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use klamm_schemas::limits::IMPORTS;
use klamm_schemas::{Import, Schema, Source};
use md5::{Digest, Md5};
use parking_lot::Mutex;

use super::{Version, View};
use crate::content::{Content, Guid};
use crate::error::{Result, error, refuse};
use crate::subject::qualify;

/// The parsed schemas that are kept, by [`Schema::size`].
const CACHE_BYTES: usize = 16 << 20;
/// The least that one of them counts for.
const ENTRY_BYTES_MIN: usize = 2048;

/// A schema's content, and what has been worked out from it.
pub(super) struct Stored {
    pub(super) content: Content,
    pub(super) guid: Guid,
    /// A failure is kept too, so that it costs no more than a success.
    parsed: Mutex<Option<Result<Arc<Schema>>>>,
    is_in_use: AtomicBool,
    /// These are small, so they outlast `parsed`.
    spellings: OnceLock<Option<[Spelling; 2]>>,
}

/// The digest of a canonical or a normalized text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Spelling([u8; 16]);

/// The schemas that are parsed, the next to go first.
#[derive(Default)]
pub(super) struct Cache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    queue: VecDeque<(Weak<Stored>, usize)>,
    bytes: usize,
}

impl Stored {
    pub(super) fn new(content: Content, guid: Guid) -> Stored {
        let (parsed, is_in_use, spellings) = Default::default();
        Stored { content, guid, parsed, is_in_use, spellings }
    }
}

impl Spelling {
    pub(crate) fn of(text: &str) -> Spelling {
        Spelling(Md5::digest(text).into())
    }
}

impl Cache {
    /// One that was used since its last turn gets another.
    fn admit(&self, stored: &Arc<Stored>, bytes: usize) {
        let (mut entries, bytes) = (self.0.lock(), bytes.max(ENTRY_BYTES_MIN));
        let mut reprieves = entries.queue.len();
        while entries.bytes + bytes > CACHE_BYTES
            && let Some((entry, freed)) = entries.queue.pop_front()
        {
            match entry.upgrade() {
                Some(old) if reprieves > 0 && old.is_in_use.swap(false, Relaxed) => {
                    reprieves -= 1;
                    entries.queue.push_back((entry, freed));
                }
                old => {
                    drop(old.and_then(|old| old.parsed.lock().take()));
                    entries.bytes -= freed;
                }
            }
        }
        entries.bytes += bytes;
        entries.queue.push_back((Arc::downgrade(stored), bytes));
    }
}

impl Version {
    /// What [`View::parse`] gives, if that is known without any work.
    pub fn parsed(&self) -> Option<Result<Arc<Schema>>> {
        let parsed = self.stored.parsed.lock().clone()?;
        self.stored.is_in_use.store(true, Relaxed);
        Some(parsed)
    }
}

impl View {
    /// The schema of `version`. Parsing can take long, so this is not for a network thread.
    ///
    /// It fails only for a schema that another registry took, or whose references that deleted.
    pub fn parse(&self, version: &Version) -> Result<Arc<Schema>> {
        if let Some(parsed) = version.parsed() {
            return parsed;
        }
        let (Version { subject, number, stored, .. }, content) = (version, version.content());
        let unusable = |cause: crate::Error| {
            error!(InvalidSchema, "Version {number} of subject {subject:?} is unusable. {cause}")
        };
        // This failure is not kept, since a reference that is missing may yet arrive.
        let imports = self.imports(version.context(), content).map_err(unusable)?;
        let source = Source { text: &content.text, imports: &imports };
        let parsed = Schema::parse_stored(content.format, source);
        let parsed = parsed.map(Arc::new).map_err(|invalid| unusable(invalid.into()));
        if stored.parsed.lock().replace(parsed.clone()).is_none() {
            self.cache.admit(stored, parsed.as_ref().map_or(0, |schema| schema.size()));
        }
        parsed
    }

    /// Whether `version` has this canonical text or, if `is_normalized`, this normalized one. Another
    /// registry may have stored it in a layout of its own.
    pub(crate) fn is_spelled(
        &self,
        version: &Version,
        text: Spelling,
        is_normalized: bool,
    ) -> bool {
        let spellings = version.stored.spellings.get_or_init(|| {
            let schema = self.parse(version).ok()?;
            Some([schema.canonical(), schema.normalized()].map(|text| Spelling::of(&text)))
        });
        spellings.is_some_and(|spellings| spellings[usize::from(is_normalized)] == text)
    }

    /// All that `content` refers to, each after what it refers to. Of two with one name, the first
    /// that is met counts.
    pub(crate) fn imports<'a>(
        &'a self,
        context: &'a str,
        content: &'a Content,
    ) -> Result<Vec<Import<'a>>> {
        let (mut imports, mut names) = (Vec::new(), BTreeSet::new());
        // The way from `content` to the schema in hand: what is left to do at each step, and how that
        // was reached.
        let mut path = vec![(content.references.iter(), None::<(&str, &Version)>)];
        while let Some((references, reached)) = path.last_mut() {
            let Some(reference) = references.next() else {
                imports.extend(reached.map(|(name, it)| Import { name, text: &it.content().text }));
                path.pop();
                continue;
            };
            let (name, number) = (&*reference.name, reference.version);
            let subject =
                qualify(reached.map_or(context, |(_, it)| it.context()), &reference.subject);
            let named = format_args!("The reference {name:?} to version {number} of {subject:?}");
            let Some(target) = self.version(&subject, number) else {
                refuse!(InvalidSchema, "{named} leads nowhere: register that first");
            };
            if path.iter().any(|(_, it)| it.is_some_and(|(_, it)| std::ptr::eq(it, &**target))) {
                refuse!(
                    InvalidSchema,
                    "{named} leads back to itself: references may form no cycle"
                );
            }
            if target.format() != content.format {
                refuse!(InvalidSchema, "{named} is {}, not {}", target.format(), content.format);
            }
            if names.insert(name) {
                path.push((target.content().references.iter(), Some((name, target))));
            }
            if names.len() > IMPORTS {
                refuse!(TooLarge, "A schema may refer to {IMPORTS} others, directly or not");
            }
        }
        Ok(imports)
    }
}
