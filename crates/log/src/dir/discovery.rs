//! Finds the logs' directories, and clears away what an interrupted creation left.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Directory;
use super::readers::read_each;
use crate::error::Fault;
use crate::log::Label;
use crate::names::{self, DELETED_SUFFIX, LABEL, LogId, Part};

/// Gives the name of each log's directory, with its label. Those in `checkpointed` are known to
/// have been whole, and are never touched.
pub(super) fn discover(
    dir: &Directory,
    checkpointed: &BTreeSet<&str>,
    threads: usize,
) -> Result<BTreeMap<LogId, (String, Label)>, Fault> {
    let mut homes = Vec::new();
    for name in dir.fs.list(&dir.root)?.into_iter().filter(|it| it.is_dir).map(|it| it.name) {
        if name.strip_suffix(DELETED_SUFFIX).is_some_and(|id| id.parse::<LogId>().is_ok()) {
            dir.throw_away(dir.root.join(name));
        } else if names::is_log_directory(&name) {
            homes.push(name);
        }
    }
    let mut labels = read_each(homes, threads, |name| {
        let label = dir.fs.read_if_present(dir.root.join(&name).join(LABEL))?;
        Ok((name, label.as_deref().and_then(Label::parse)))
    })?;
    // Of two directories with one label, every start must take the same.
    labels.sort_unstable_by(|left, right| left.0.cmp(&right.0));
    let mut found = BTreeMap::new();
    for (name, label) in labels {
        match label {
            Some(label) if label.directories().contains(&name) => {
                found.insert(label.id, (name, label));
            }
            Some(_) => {
                let path = dir.root.join(name);
                tracing::warn!("ignoring {path:?}, whose {LABEL} names another directory")
            }
            None if checkpointed.contains(name.as_str()) => {}
            None => clear_unlabelled(dir, &dir.root.join(name))?,
        }
    }
    Ok(found)
}

/// A directory without a label never held a durable record. If it is not empty it is kept all the
/// same, since something other than a crash may have put it there.
fn clear_unlabelled(dir: &Directory, path: &Path) -> Result<(), Fault> {
    let mut is_empty = true;
    for entry in dir.fs.list(path)? {
        is_empty &= match Part::parse(&entry.name) {
            Some((_, Part::Log)) => {
                let file = dir.fs.open_if_present(path.join(&entry.name))?;
                file.map_or(Ok(0), |file| file.stat().map(|stat| stat.len))? == 0
            }
            Some(_) => true,
            None => entry.name == LABEL,
        };
    }
    if is_empty {
        return dir.fs.remove_dir_all(path);
    }
    let stray = names::stray_directory(&dir.root, dir.new_log_id());
    tracing::warn!("{path:?} has no valid {LABEL}; it is now {stray:?}, which you may remove");
    dir.fs.rename(path, &stray)
}
