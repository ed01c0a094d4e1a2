//! Client properties as names and values, before anything has given them a meaning.
//!
//! They hold passwords, so nothing here shows a value, and none of it is `Debug`.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use java_properties::{LineContent, PropertiesIter};

const FILE_MIB_MAX: u64 = 1;

/// The text of a properties file, which is UTF-8 unless a byte-order mark says otherwise.
pub(crate) fn text(path: &Path) -> Result<String> {
    text_up_to(path, FILE_MIB_MAX)
}

/// The same of a file that may be larger.
pub(crate) fn text_up_to(path: &Path, mib_max: u64) -> Result<String> {
    let (mut bytes, bytes_max) = (Vec::new(), mib_max << 20);
    File::open(path)?.take(bytes_max + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= bytes_max, "it is over {mib_max} MiB");
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!text.contains('\0'), "it is not text; save it as UTF-8");
    Ok(text.into_owned())
}

/// The line number, name in lower case and value of each property, once `trim` has had each line.
pub(crate) fn pairs(text: &str, trim: fn(&str) -> &str) -> Result<Vec<(usize, String, String)>> {
    // The parser would read escapes in comments, where Java allows a path such as C:\users. It also
    // drops a last line that ends in a backslash unless another follows.
    let tidy = |line: &str| match trim(line.trim_start_matches('\u{feff}')) {
        comment if comment.starts_with(['#', '!']) => comment.replace('\\', "") + "\n",
        line => format!("{line}\n"),
    };
    let text: String = text.replace("\r\n", "\n").split(['\n', '\r']).map(tidy).collect();

    let mut pairs = Vec::new();
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
        let line = line?;
        let LineContent::KVPair(name, value) = line.content() else { continue };
        if value.contains(char::REPLACEMENT_CHARACTER) {
            bail!("line {} is not UTF-8; save the file as UTF-8", line.line_number());
        }
        pairs.push((line.line_number(), name.trim().to_lowercase(), value.clone()));
    }
    Ok(pairs)
}

/// One property.
#[derive(Clone)]
pub(crate) struct Entry {
    /// In lower case.
    pub(crate) name: String,
    /// Without spaces around it.
    pub(crate) value: String,
    /// The file or the context that it is from, as a message names it.
    source: Option<String>,
    line: Option<usize>,
}

impl Entry {
    /// An error that says where the property was set, and leaves its value to `problem`.
    pub(crate) fn invalid(&self, problem: impl Display) -> anyhow::Error {
        let source = self.source.as_ref().map(|source| format!("cannot use {source}: "));
        let line = self.line.map(|line| format!("line {line}: "));
        let (source, line) = (source.unwrap_or_default(), line.unwrap_or_default());
        anyhow!("{source}{line}{}: {problem}", self.name.escape_debug())
    }

    /// What a message may call it. A stray word may be half of a password.
    fn label(&self) -> String {
        let dotted = self.name.contains('.') || matches!(&*self.name, "acks" | "retries");
        match self.line {
            Some(line) if !dotted || self.value.is_empty() => format!("line {line}"),
            _ => self.name.clone(),
        }
    }
}

/// Properties in the order in which they were set. Whoever understands one takes it out, and what
/// is left is reported as ignored.
#[derive(Clone, Default)]
pub(crate) struct Entries {
    entries: Vec<Entry>,
    quiet: bool,
}

impl Entries {
    /// Reads a Java or librdkafka client's file.
    pub(crate) fn load(path: &Path) -> Result<Entries> {
        let source = format!("the client properties in {path:?}");
        let read = text(path).and_then(|text| Entries::decode(&text));
        Ok(read.with_context(|| format!("cannot use {source}"))?.attributed_to(&source))
    }

    fn decode(text: &str) -> Result<Entries> {
        // A space that nobody can see after a backslash would undo the line's continuation.
        let entries = pairs(text, str::trim)?.into_iter().map(|(line, name, value)| Entry {
            name,
            value: value.trim().into(),
            source: None,
            line: Some(line),
        });
        Ok(Entries { entries: entries.collect(), quiet: false })
    }

    /// Has errors name `source`, such as `context "prod"`.
    pub(crate) fn attributed_to(mut self, source: &str) -> Entries {
        self.entries.iter_mut().for_each(|entry| entry.source = Some(source.into()));
        self
    }

    /// Sets a property over any earlier value.
    pub(crate) fn set(&mut self, name: &str, value: &str) {
        let (name, value) = (name.trim().to_lowercase(), value.trim().into());
        self.entries.push(Entry { name, value, source: None, line: None });
    }

    /// Sets all of `later` over any earlier values.
    pub(crate) fn extend(&mut self, later: Entries) {
        self.entries.extend(later.entries);
    }

    /// Keeps what nobody takes from being reported.
    pub(crate) fn quiet(&mut self) {
        self.quiet = true;
    }

    /// Takes a property that goes by any of `names`. The last to be set is the one that holds.
    pub(crate) fn take(&mut self, names: &[&str]) -> Option<Entry> {
        self.take_all(|name| names.contains(&name)).pop()
    }

    /// Takes every property whose name is `wanted`, in order.
    pub(crate) fn take_all(&mut self, wanted: impl Fn(&str) -> bool) -> Vec<Entry> {
        self.entries.extract_if(.., |entry| wanted(&entry.name)).collect()
    }

    /// [`Entries::take_all`], for someone else to interpret.
    pub(crate) fn split_off(&mut self, wanted: impl Fn(&str) -> bool) -> Entries {
        Entries { entries: self.take_all(wanted), quiet: self.quiet }
    }

    /// [`Entries::take`], and reads the value with `parser`.
    pub(crate) fn parse<T>(
        &mut self,
        names: &[&str],
        parser: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>> {
        let parse = |entry: Entry| parser(&entry.value).map_err(|problem| entry.invalid(problem));
        self.take(names).map(parse).transpose()
    }

    /// Those that have not been taken.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter()
    }

    /// What to tell the user of those that have not been taken.
    pub(crate) fn ignored(&self) -> Vec<String> {
        self.iter().filter(|_| !self.quiet).map(Entry::label).collect()
    }
}
