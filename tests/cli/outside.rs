//! A broker that the tests did not start, which `KLAMM_TEST_BROKER` names.
//!
//! Tests expect to have a cluster to themselves, so they take turns, and everything is deleted
//! between two of them. That is why the broker must be empty to begin with.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use crate::harness::{Cli, Running, eventually};

const VARIABLE: &str = "KLAMM_TEST_BROKER";
/// Groups go first: Kafka drops an idle group with the last topic in which it has offsets.
const KINDS: [&str; 2] = ["group", "topic"];

/// Whether the broker has been found empty, which makes whatever it holds the tests' own.
static WAS_EMPTY: Mutex<bool> = Mutex::new(false);

pub(crate) fn address() -> Option<String> {
    std::env::var(VARIABLE).ok()
}

/// One test's sole use of the broker.
pub(crate) struct Turn {
    janitor: Box<Cli>,
    _lock: MutexGuard<'static, bool>,
}

impl Turn {
    pub(crate) fn take(address: &str) -> Turn {
        let mut was_empty = WAS_EMPTY.lock().unwrap_or_else(PoisonError::into_inner);
        let janitor = Box::new(Cli::at(address));
        if !*was_empty {
            let is_empty =
                KINDS.iter().all(|it| janitor.text(&format!("{it} list -o json")) == "[]\n");
            assert!(
                is_empty,
                "{VARIABLE} must have no topics or groups: the tests delete them all"
            );
            *was_empty = true;
        }
        let turn = Turn { janitor, _lock: was_empty };
        // A member that the last test killed keeps its group until its session ends.
        eventually("the broker is empty", || turn.sweep());
        turn
    }

    /// Deletes what it can, and says whether there was nothing to delete.
    fn sweep(&self) -> bool {
        let sweep = |kind| {
            let listed = self.janitor.run(&format!("{kind} list -o json")).stdout;
            let Ok(rows) = serde_json::from_slice::<Vec<Value>>(&listed) else { return false };
            for name in rows.iter().filter_map(|row| row["name"].as_str()) {
                let mut delete = self.janitor.command(&format!("{kind} delete --yes --"));
                Running::start(delete.arg(name)).wait();
            }
            rows.is_empty()
        };
        KINDS.map(sweep) == [true; 2]
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.sweep();
    }
}
