//! The bound on work. References let a small schema describe an exponential amount of it.

use std::cell::Cell;

/// The steps that a task may still take. A step is some nanoseconds of work.
///
/// Once it is spent, functions return at once with any answer, and whoever made it discards that.
#[derive(Debug)]
pub(super) struct Budget(Cell<usize>);

impl Budget {
    pub(super) fn new(steps: usize) -> Self {
        Self(Cell::new(steps))
    }

    /// Takes `steps`, and says whether the task may go on.
    pub(super) fn spend(&self, steps: usize) -> bool {
        self.0.set(self.0.get().saturating_sub(steps));
        !self.is_spent()
    }

    /// Takes the steps for reading or comparing `text` once.
    pub(super) fn spend_on(&self, text: &str) -> bool {
        self.spend(steps_for(text))
    }

    /// Ends the task.
    pub(super) fn exhaust(&self) {
        self.0.set(0);
    }

    pub(super) fn is_spent(&self) -> bool {
        self.0.get() == 0
    }
}

/// The steps for reading or comparing `text` once.
pub(super) fn steps_for(text: &str) -> usize {
    1 + text.len() / 16
}
