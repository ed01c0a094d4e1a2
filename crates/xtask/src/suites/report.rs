//! How each test ended, and the counts for each suite.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};

/// How a test ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Passed,
    /// With what explains it.
    Failed(String),
}

/// How many of a suite's tests ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tally {
    passed: usize,
    failed: usize,
}

impl Tally {
    /// Counts a test, and prints its line.
    pub(super) fn record(&mut self, suite: &str, test: &str, took: Duration, outcome: &Outcome) {
        let seconds = took.as_secs_f64();
        match outcome {
            Outcome::Passed => {
                self.passed += 1;
                println!("ok    {suite}: {test} ({seconds:.1} s)");
            }
            Outcome::Failed(why) => {
                self.failed += 1;
                println!("FAIL  {suite}: {test} ({seconds:.1} s)\n{why}");
            }
        }
    }
}

/// The tally of each suite that ran.
#[derive(Default)]
pub(super) struct Report(Vec<(String, Tally)>);

impl Report {
    pub(super) fn add(&mut self, suite: &str, tally: Tally) {
        self.0.push((suite.to_owned(), tally));
    }

    pub(super) fn verdict(&self) -> Result<()> {
        let failed: usize = self.0.iter().map(|(_, tally)| tally.failed).sum();
        ensure!(failed == 0, "{failed} failed");
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (suite, Tally { passed, failed }) in &self.0 {
            writeln!(formatter, "{suite}: {passed} passed, {failed} failed")?;
        }
        Ok(())
    }
}
