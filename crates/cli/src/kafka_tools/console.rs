//! The flags that the console producer and consumer have in common, under old names and new.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::cluster::Cluster;
use super::flags::{Flags, Usage};
use crate::output::{escape, note};
use crate::properties::{boolean, entries};

/// How the names end of the properties in whose values a space counts.
const VERBATIM: [&str; 4] = [".separator", ".delimiter", ".marker", ".literal"];

/// A flag that Kafka still takes, with a warning on standard output, and the one that replaces it.
#[derive(Clone, Copy)]
pub(super) struct Renamed {
    pub(super) old: &'static str,
    pub(super) new: &'static str,
}

impl Renamed {
    /// The name by which it is given, if it is.
    pub(super) fn spelling(self, flags: &Flags) -> Result<&'static str, Usage> {
        Ok(flags.at_most_one(&[self.old, self.new])?.unwrap_or(self.new))
    }

    /// The warning that is due, but for its first word.
    pub(super) fn warning(self, flags: &Flags) -> Option<String> {
        let Renamed { old, new } = self;
        let advice = format!("will be removed in a future version. Use --{new} instead.");
        flags.has(old).then(|| format!("--{old} is deprecated and {advice}"))
    }
}

/// The cluster, with the client's properties from a `file` and then from `pairs`.
pub(super) fn cluster(
    flags: &Flags,
    client_id: &str,
    file: Renamed,
    pairs: Renamed,
) -> Result<Cluster> {
    flags.exactly_one(&["bootstrap-server"])?;
    let mut cluster = Cluster::with_file(flags, client_id, file.spelling(flags)?)?;
    flags.pairs(pairs.spelling(flags)?).for_each(|(name, value)| cluster.entries.set(name, value));
    Ok(cluster)
}

/// The properties of a line reader or a formatter. Unlike a client's, their values keep their
/// spaces, since a separator may be one.
#[derive(Default)]
pub(super) struct Dialect(BTreeMap<String, String>);

impl Dialect {
    /// Takes the properties in the `file` that a flag names, and then those of `pairs`.
    pub(super) fn load(&mut self, flags: &Flags, file: &str, pairs: Renamed) -> Result<()> {
        if let Some(path) = flags.one(file)? {
            let read = entries::text(Path::new(path)).and_then(|text| self.read(&text));
            read.with_context(|| format!("cannot use the properties in {path:?}"))?;
        }
        flags.pairs(pairs.spelling(flags)?).for_each(|(name, value)| self.set(name, value));
        Ok(())
    }

    fn read(&mut self, text: &str) -> Result<()> {
        for (line, name, value) in entries::pairs(text, str::trim_start)? {
            let is_padded =
                value.chars().count() > 1 && value.trim_matches([' ', '\t', '\u{a0}']) != value;
            if is_padded && VERBATIM.iter().any(|end| name.ends_with(end)) {
                note!("Line {line} sets {} to {value:?}; its spaces count.", escape(&name));
            }
            self.0.insert(name, value);
        }
        Ok(())
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.trim().to_lowercase(), value.into());
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(super) fn text_or(&self, name: &str, default: &str) -> String {
        self.get(name).unwrap_or(default).into()
    }

    /// As in Kafka, any other word than `true` means that it is not.
    pub(super) fn is_on(&self, name: &str) -> bool {
        let read = self.get(name).map_or(Ok(false), |value| boolean(value.trim()));
        read.inspect_err(|problem| note!("Taking {name} as false: {problem}.")).unwrap_or(false)
    }
}

/// The refusal of a class that is not built in.
pub(super) fn needs_java(class: &str, built_in: &[&str]) -> Usage {
    Usage(format!(
        "cannot load the class {class:?} without Java; use Kafka's own script, or one of these: {}",
        built_in.join(", ")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_keeps_its_separators() {
        let mut dialect = Dialect::default();
        let text = "# C:\\users\r\n Parse.Key = TRUE \r\n\r\nkey.separator=\\t\r\nnull.marker=\\ ";
        dialect.read(text).unwrap();
        assert!(dialect.is_on("parse.key"));
        assert_eq!(dialect.get("key.separator"), Some("\t"));
        assert_eq!(dialect.get("null.marker"), Some(" "));
    }
}
