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
    /// By its own choice, as on Kafka.
    Skipped,
    /// It was not run, for this reason.
    Excepted(String),
}

/// How many of a suite's tests ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tally {
    passed: usize,
    failed: usize,
    skipped: usize,
    excepted: usize,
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
            Outcome::Skipped => {
                self.skipped += 1;
                println!("skip  {suite}: {test}");
            }
            Outcome::Excepted(why) => {
                self.excepted += 1;
                println!("off   {suite}: {test} ({why})");
            }
        }
    }

    pub(super) fn failed(&self) -> usize {
        self.failed
    }
}

/// The tally of each suite that ran.
#[derive(Default)]
pub(super) struct Report(Vec<(String, Tally)>);

impl Report {
    pub(super) fn add(&mut self, suite: &str, tally: Tally) {
        self.0.push((suite.to_owned(), tally));
    }

    /// Fails if a test failed, or if none ran.
    pub(super) fn verdict(&self) -> Result<()> {
        let failed: usize = self.0.iter().map(|(_, tally)| tally.failed).sum();
        ensure!(failed == 0, "{failed} failed");
        let any_ran = self.0.iter().any(|(_, tally)| tally.passed > 0);
        ensure!(any_ran, "no test ran: all that were chosen are excepted or skipped");
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.0.iter().map(|(suite, _)| suite.len()).max().unwrap_or(0);
        writeln!(formatter, "{:width$}  passed  failed  skipped  excepted", "")?;
        for (suite, Tally { passed, failed, skipped, excepted }) in &self.0 {
            writeln!(
                formatter,
                "{suite:width$}  {passed:6}  {failed:6}  {skipped:7}  {excepted:8}"
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_succeeds_only_if_something_passed_and_nothing_failed() {
        let succeeds = |outcomes: &[Outcome]| {
            let mut report = Report::default();
            for outcome in outcomes {
                let mut tally = Tally::default();
                tally.record("suite", "test", Duration::ZERO, outcome);
                report.add("suite", tally);
            }
            report.verdict().is_ok()
        };
        let excepted = || Outcome::Excepted(String::new());
        assert!(succeeds(&[Outcome::Skipped, Outcome::Passed, excepted()]));
        assert!(!succeeds(&[Outcome::Passed, Outcome::Failed(String::new())]));
        assert!(!succeeds(&[Outcome::Skipped, excepted()]));
        assert!(!succeeds(&[]));
    }
}
