//! A schema as a list of declarations, which is how two versions are told apart.

use foldhash::{HashMap, HashSet};

use crate::{Change, ChangeKind};

/// A type, or a member of one.
pub(crate) struct Declaration {
    /// The same in each version that has it.
    pub(crate) key: String,
    /// What a [`Change`] calls it.
    pub(crate) field: String,
    pub(crate) description: String,
}

/// What was changed or added, in the order of `new`, and then what was removed.
pub(crate) fn changes(old: &[Declaration], new: &[Declaration]) -> Vec<Change> {
    let before = HashMap::from_iter(old.iter().map(|it| (&it.key, &it.description)));
    let after = HashSet::from_iter(new.iter().map(|it| &it.key));
    let change = |it: &Declaration, kind| Change { field: it.field.clone(), kind };
    let present = new.iter().filter_map(|it| match before.get(&it.key) {
        None => Some(change(it, ChangeKind::Added(it.description.clone()))),
        Some(&from) if *from != it.description => {
            Some(change(it, ChangeKind::Changed { from: from.clone(), to: it.description.clone() }))
        }
        Some(_) => None,
    });
    let removed = old.iter().filter(|it| !after.contains(&it.key));
    present
        .chain(removed.map(|it| change(it, ChangeKind::Removed(it.description.clone()))))
        .collect()
}
