//! The tests that the authors of three clients wrote for Kafka, run from the clients' packages.
//!
//! Each test is a process of its own, because a failure ends librdkafka's runner and a panic ends
//! Go's. Most of them do little but wait, so several run at once.

mod brokers;
mod exceptions;
mod go;
mod librdkafka;
mod logins;
mod tls;

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::report::{Outcome, Report, Tally};
use crate::node::Broker;
use crate::process::Process;
use crate::toolchain;
use brokers::{Brokers, Setup};
use exceptions::Client;

/// The suites of one lane run in turn: franz-go's take all the processor that they can get, and
/// kafka-go's have the shortest deadlines.
const LANES: [&[&dyn Suite]; 3] =
    [&[&librdkafka::CLASSIC], &[&librdkafka::CONSUMER], &[&go::FRANZ_GO, &go::KAFKA_GO]];

/// The tests have deadlines of their own, so this only ends one that hangs.
const PATIENCE: Duration = Duration::from_secs(20 * 60);

/// How much of a suite runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    Short,
    All,
}

/// What one process runs.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Test {
    /// The suite's own name for it. A part of a test is `test/part`.
    name: String,
    setup: Setup,
}

/// How a client's tests are found, built, run and understood.
trait Suite: Sync {
    fn name(&self) -> &'static str;
    fn client(&self) -> Client;
    /// How many of its tests run at once.
    fn abreast(&self) -> usize;
    /// Its tests that need a broker, in the order in which to start them. Only
    /// [`Extent::All`] fetches anything.
    fn tests(&self, extent: Extent) -> Result<Vec<Test>>;
    fn build(&self, tests: &[Test]) -> Result<()>;
    /// Runs `test` on the brokers at `bootstrap`. It may write to `scratch`.
    fn command(
        &self,
        test: &Test,
        extent: Extent,
        bootstrap: &str,
        scratch: &Path,
    ) -> Result<Command>;
    /// The tests and parts that skipped themselves, from what a process printed that ended well.
    /// Fails unless that shows `test` to have been reached.
    fn skips(&self, test: &Test, output: &str) -> Result<Vec<String>>;
    /// Whether this test or part skips itself on Kafka too.
    fn may_skip(&self, name: &str) -> bool;
    /// The lines that say why a process failed.
    fn complaints<'a>(&self, output: &'a str) -> Vec<&'a str>;
}

/// The tests of one suite that are to run, and those that would but for an exception.
struct Plan {
    suite: &'static dyn Suite,
    lane: usize,
    extent: Extent,
    tests: Vec<Test>,
    excepted: Vec<(String, String)>,
}

/// What is to run of all the suites.
pub(super) struct Selection(Vec<Plan>);

impl Selection {
    /// The tests whose "suite: name" contains `filter`.
    pub(super) fn new(extent: Extent, filter: &str) -> Result<Self> {
        let mut plans = Vec::new();
        let lanes = LANES.into_iter().enumerate();
        for (lane, suite) in
            lanes.flat_map(|(lane, suites)| suites.iter().map(move |&it| (lane, it)))
        {
            let mut plan = Plan { suite, lane, extent, tests: Vec::new(), excepted: Vec::new() };
            let mut tests = suite.tests(extent)?;
            tests.retain(|test| format!("{}: {}", suite.name(), test.name).contains(filter));
            for test in tests {
                let within = Vec::from_iter(exceptions::within(suite.client(), &test.name));
                plan.excepted
                    .extend(within.iter().map(|(name, why)| (name.to_string(), why.to_string())));
                if within.iter().all(|(name, _)| *name != test.name) {
                    plan.tests.push(test);
                }
            }
            if !(plan.tests.is_empty() && plan.excepted.is_empty()) {
                plans.push(plan);
            }
        }
        Ok(Self(plans))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn build(&self) -> Result<()> {
        let mut needed = self.0.iter().filter(|plan| !plan.tests.is_empty());
        needed.try_for_each(|plan| plan.suite.build(&plan.tests))
    }

    /// Each suite has brokers of its own. Klamm's idle at no cost, so its lanes run side by side.
    pub(super) fn run(&self, broker: &Broker, report: &mut Report) -> Result<()> {
        let in_turn = |plans: &[Plan]| Vec::from_iter(plans.iter().map(|plan| plan.run(broker)));
        let tallies = match broker {
            Broker::Klamm(_) => thread::scope(|scope| {
                let lanes = self.0.chunk_by(|a, b| a.lane == b.lane);
                let running = Vec::from_iter(lanes.map(|lane| scope.spawn(|| in_turn(lane))));
                running.into_iter().flat_map(|it| it.join().expect("it does not panic")).collect()
            }),
            Broker::Kafka => in_turn(&self.0),
        };
        for (plan, tally) in self.0.iter().zip(tallies) {
            report.add(plan.suite.name(), tally?);
        }
        Ok(())
    }
}

impl Plan {
    fn run(&self, broker: &Broker) -> Result<Tally> {
        let mut tally = Tally::default();
        for (name, why) in &self.excepted {
            tally.record(self.suite.name(), name, Duration::ZERO, &Outcome::Excepted(why.clone()));
        }
        for setup in Setup::ALL {
            let tests = Vec::from_iter(self.tests.iter().filter(|test| test.setup == setup));
            if tests.is_empty() {
                continue;
            }
            let mut brokers = Brokers::start(broker, setup)?;
            let failed_before = tally.failed();
            self.run_abreast(&tests, &brokers.bootstrap(), &mut tally);
            if let Err(error) = brokers.ensure_unharmed() {
                let outcome = Outcome::Failed(format!("{error:#}"));
                tally.record(self.suite.name(), "the brokers", Duration::ZERO, &outcome);
            }
            if tally.failed() > failed_before {
                brokers.keep_evidence();
            }
        }
        Ok(tally)
    }

    fn run_abreast(&self, tests: &[&Test], bootstrap: &str, tally: &mut Tally) {
        let (queue, tally) = (Mutex::new(tests.iter()), Mutex::new(tally));
        let next = || queue.lock().expect("nothing panics while it is held").next();
        let work = || {
            while let Some(test) = next() {
                let began = Instant::now();
                let outcome = self.run_one(test, bootstrap);
                let outcome = outcome.unwrap_or_else(|error| Outcome::Failed(format!("{error:#}")));
                let mut tally = tally.lock().expect("nothing panics while it is held");
                tally.record(self.suite.name(), &test.name, began.elapsed(), &outcome);
            }
        };
        thread::scope(|scope| {
            for _ in 0..self.suite.abreast() {
                scope.spawn(work);
            }
        });
    }

    fn run_one(&self, test: &Test, bootstrap: &str) -> Result<Outcome> {
        let mut scratch = toolchain::scratch_directory()?;
        let path = scratch.path().join("test.log");
        let log = File::create(&path)?;
        let mut command = self.suite.command(test, self.extent, bootstrap, scratch.path())?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let ended = Process::spawn(&mut command)?.wait(PATIENCE);
        let output = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
        let judged = ended.and_then(|status| {
            ensure!(status.success(), "it ended with {status}");
            judge(self.suite, test, &output)
        });
        Ok(judged.unwrap_or_else(|error| {
            scratch.disable_cleanup(true);
            let complaints = self.suite.complaints(&output);
            let first = complaints.iter().take(12).map(|line| format!("{line:.400}\n"));
            let first = String::from_iter(first);
            Outcome::Failed(format!("{first}{error:#}; its output is kept in {}", path.display()))
        }))
    }
}

/// The outcome of a test whose process ended well. Many tests skip themselves when the broker
/// lacks something, so a skip that Kafka does not cause is a failure.
fn judge(suite: &dyn Suite, test: &Test, output: &str) -> Result<Outcome> {
    let skips = suite.skips(test, output)?;
    for name in &skips {
        ensure!(suite.may_skip(name), "{name} skipped itself, which it does not on Kafka");
    }
    Ok(if skips.contains(&test.name) { Outcome::Skipped } else { Outcome::Passed })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_chooses_by_suite_and_name() {
        let chosen = |filter| {
            let plans = Selection::new(Extent::Short, filter).unwrap().0;
            Vec::from_iter(plans.iter().map(|plan| (plan.suite.name(), plan.tests.len())))
        };
        assert_eq!(chosen("classic: 0103"), [("outside librdkafka classic", 1)]);
        assert_eq!(chosen("outside franz-go"), [("outside franz-go", 2)]);
        assert_eq!(chosen("outside").len(), LANES.concat().len());
        assert_eq!(chosen("sarama"), []);
    }

    #[test]
    fn a_skip_fails_unless_kafka_causes_it_too() {
        let outcome = |suite, name: &str, output| {
            judge(suite, &Test { name: name.into(), setup: Setup::Three }, output).ok()
        };
        let part = "--- PASS: TestGroupETL (1s)\n    --- SKIP: TestGroupETL/range/848 (0s)\n";
        assert_eq!(outcome(&go::FRANZ_GO, "TestGroupETL", part), None);
        assert_eq!(outcome(&go::FRANZ_GO, "TestPing", "--- SKIP: TestPing (0s)\n"), None);
        let (name, whole) = ("TestClientInitProducerId", "--- SKIP: TestClientInitProducerId (0s)");
        assert_eq!(outcome(&go::KAFKA_GO, name, whole), Some(Outcome::Skipped));
    }
}
