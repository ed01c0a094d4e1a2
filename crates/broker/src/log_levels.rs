//! How much the process logs, which clients may read and change while it runs.
//!
//! A process has one log, however many nodes it runs, and it belongs to the program around them.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tracing::level_filters::LevelFilter;

static OFFERED: Mutex<Option<Offer>> = Mutex::new(None);

struct Offer {
    levels: LogLevels,
    apply: Box<dyn Fn(&LogLevels) + Send>,
}

/// The level of each part of the process's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogLevels {
    /// For whatever has no level of its own.
    pub root: LevelFilter,
    /// The targets that may have one, by name.
    pub targets: BTreeMap<String, Option<LevelFilter>>,
}

impl LogLevels {
    /// Lets clients read and change these levels, as Kafka's broker loggers. They are in force
    /// already, and `apply` puts later ones in force.
    pub fn offer(self, apply: impl Fn(&LogLevels) + Send + 'static) {
        *OFFERED.lock() = Some(Offer { levels: self, apply: Box::new(apply) });
    }
}

/// The levels in force, if the program has offered them.
pub(crate) fn current() -> Option<LogLevels> {
    OFFERED.lock().as_ref().map(|offer| offer.levels.clone())
}

/// Puts in force what `edit` makes of the levels, if the program has offered them.
pub(crate) fn change<T>(edit: impl FnOnce(&mut LogLevels) -> T) -> Option<T> {
    let mut offered = OFFERED.lock();
    let Offer { levels, apply } = offered.as_mut()?;
    let before = levels.clone();
    let outcome = edit(levels);
    if *levels != before {
        apply(levels);
    }
    Some(outcome)
}
