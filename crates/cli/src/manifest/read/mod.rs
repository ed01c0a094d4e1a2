//! From a file to a manifest, with every problem on its line.

mod access;
mod governance;
mod node;
mod topic;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read as _};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use node::{Read, optional, repeated, unknown_key};

use super::yaml::{self, FILE_BYTES_MAX, Node};
use super::{Item, Manifest, Problem};
use crate::output::{count, escape};

/// A person mends the first few, and runs the command again.
const PROBLEMS_SHOWN_MAX: usize = 50;
/// A message may quote the file.
const MESSAGE_CHARS_MAX: usize = 1200;
const SECTIONS: [&str; 6] = ["cluster", "rules", "teams", "topics", "acls", "quotas"];

/// A file that has been read.
pub(crate) struct Source {
    /// What messages call it.
    pub(crate) name: String,
    pub(crate) manifest: Manifest,
    pub(crate) lines: Lines,
}

impl Source {
    /// Reads the file at `path`, or standard input for `-`.
    pub(crate) fn load(path: &Path) -> Result<Source> {
        let is_input = path == Path::new("-");
        let name = if is_input { "standard input".into() } else { escape(&path.to_string_lossy()) };
        let (mut bytes, limit) = (Vec::new(), FILE_BYTES_MAX as u64 + 1);
        let read = match is_input {
            true => io::stdin().take(limit).read_to_end(&mut bytes),
            false => File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)),
        };
        read.with_context(|| format!("cannot read {name}"))?;
        ensure!(
            bytes.len() <= FILE_BYTES_MAX,
            "{name} is over {} MiB; split it",
            FILE_BYTES_MAX >> 20
        );
        match parse(&bytes) {
            Ok((manifest, lines)) => Ok(Source { name, manifest, lines }),
            Err(problems) => Err(report(&name, problems, "nothing was changed")),
        }
    }

    /// The error that lists `problems`, and says what has become of the cluster.
    pub(crate) fn failure(&self, problems: Vec<Problem>, consequence: &str) -> anyhow::Error {
        report(&self.name, problems, consequence)
    }
}

fn report(file: &str, mut problems: Vec<Problem>, consequence: &str) -> anyhow::Error {
    problems.sort();
    problems.dedup();
    let mut text = format!("{}, so {consequence}", count(problems.len(), "problem"));
    for Problem { line, message } in problems.iter().take(PROBLEMS_SHOWN_MAX) {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        let message = escape(&String::from_iter(message.chars().take(MESSAGE_CHARS_MAX)));
        text += &format!("\n{file}{line}: {message}");
    }
    if let more @ 1.. = problems.len().saturating_sub(PROBLEMS_SHOWN_MAX) {
        text += &format!("\n... and {more} more");
    }
    anyhow!(text)
}

/// The lines of an item's settings and other parts, by the names that messages use for them.
type Parts = BTreeMap<String, usize>;

/// Where a file has its sections and items.
#[derive(Debug, Default)]
pub(crate) struct Lines {
    sections: BTreeMap<&'static str, usize>,
    items: BTreeMap<Item, (usize, Parts)>,
}

impl Lines {
    /// A problem with a whole section, such as `acls`.
    pub(crate) fn of_section(&self, section: &str, message: impl ToString) -> Problem {
        Problem { line: self.sections.get(section).copied(), message: message.to_string() }
    }

    /// A problem with `item`, on the line of `part` if the file has that.
    pub(crate) fn of_part(&self, item: &Item, part: &str, message: impl ToString) -> Problem {
        let line = self.items.get(item).map(|(line, parts)| *parts.get(part).unwrap_or(line));
        Problem { line, message: format!("{item}: {}", message.to_string()) }
    }

    /// A problem with `item`, on the line of the first of its parts that a cluster's message names.
    pub(crate) fn of_refusal(&self, item: &Item, refusal: impl ToString) -> Problem {
        let message = refusal.to_string();
        let words = message.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
        let parts = self.items.get(item).map(|(_, parts)| parts);
        let is_part = |word: &&str| parts.is_some_and(|parts| parts.contains_key(*word));
        let part = words.map(|word| word.trim_end_matches('.')).find(is_part);
        self.of_part(item, part.unwrap_or_default(), &message)
    }
}

/// Goes on after a problem with one item, so that one run names those of all.
#[derive(Default)]
struct Reader {
    lines: Lines,
    problems: Vec<Problem>,
}

pub(super) fn parse(bytes: &[u8]) -> Result<(Manifest, Lines), Vec<Problem>> {
    let empty = || Problem::at(1, "the file is empty; `klamm export` writes one to start from");
    let root = yaml::parse(bytes).and_then(|root| root.ok_or_else(empty)).map_err(|it| vec![it])?;
    let (sections, rest) = root.fields_and_rest(SECTIONS).map_err(|it| vec![it])?;
    let mut reader = Reader::default();
    // As in Docker Compose, such a key is a place for anchors.
    let unknown = rest.into_iter().filter(|entry| !entry.key.starts_with("x-"));
    reader.problems.extend(unknown.map(|entry| unknown_key(entry, &SECTIONS)));
    let given = SECTIONS.into_iter().zip(sections);
    reader.lines.sections.extend(given.filter_map(|(name, node)| Some((name, node?.line))));

    // A heading with nothing under it is no order to prune everything.
    let [_, rules, teams, topics, acls, quotas] = sections.map(|it| it.filter(|it| !it.is_null()));
    let manifest = Manifest {
        cluster: reader.keep(optional(sections[0], |id| Ok(id.text()?.trim().into()))).flatten(),
        rules: rules.map(|node| reader.named(node, Item::Rule, governance::rule)),
        teams: teams.map(|node| reader.named(node, Item::Team, governance::team)),
        topics: topics.map(|node| reader.named(node, Item::Topic, topic::topic)),
        acls: acls.map(|node| reader.acls(node)),
        quotas: quotas.map(|node| reader.quotas(node)),
    };
    let Reader { lines, problems } = reader;
    if problems.is_empty() { Ok((manifest, lines)) } else { Err(problems) }
}

impl Reader {
    fn keep<T>(&mut self, read: Read<T>) -> Option<T> {
        read.map_err(|problem| self.problems.push(problem)).ok()
    }

    /// Notes where `item` is, which may be only one place.
    fn place(&mut self, item: Item, node: &Node, parts: Parts) {
        match self.lines.items.get(&item) {
            Some(&(first, _)) => self.problems.push(repeated(node, item, first)),
            None => _ = self.lines.items.insert(item, (node.line, parts)),
        }
    }

    /// Reads a section whose items are under their names.
    fn named<T>(
        &mut self,
        section: &Node,
        item: fn(String) -> Item,
        read: fn(&str, &Node, &mut Parts) -> Read<T>,
    ) -> BTreeMap<String, T> {
        let mut all = BTreeMap::new();
        for entry in self.keep(section.entries()).unwrap_or_default() {
            let (item, mut parts) = (item(entry.key.to_string()), Parts::new());
            let read = read(&entry.key, &entry.node, &mut parts);
            let read =
                read.map_err(|it| Problem { message: format!("{item}: {}", it.message), ..it });
            all.extend(self.keep(read).map(|value| (entry.key.to_string(), value)));
            self.place(item, &entry.node, parts);
        }
        all
    }
}
