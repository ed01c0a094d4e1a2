//! `cargo xtask suites`: programs that others wrote judge a running node or cluster.

mod clients;
mod cluster;
mod driver;
mod group;
mod segments;
mod tool;
mod tools;

use std::fmt::Debug;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::node::{Broker, Kind, Node};
use crate::toolchain::Binary;
use driver::{Driver, Library};

/// How long anything may take. No check is about speed, so this only ends those that hang.
const PATIENCE: Duration = Duration::from_secs(90);

/// A topic exists only if a check made it, and groups form without waiting for more members.
const SETTINGS: &[&str] =
    &["auto.create.topics.enable=false", "group.initial.rebalance.delay.ms=0"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the checks whose "suite: name" contains this
    filter: Option<String>,
    /// The broker to check; Kafka proves that the checks themselves are right
    #[arg(long, value_name = "BROKER", default_value = "klamm")]
    against: Kind,
    #[command(flatten)]
    binary: Binary,
}

/// What checks are run against.
trait Subject: Sized {
    fn start(broker: &Broker) -> Result<Self>;
    /// Where clients begin.
    fn address(&self) -> &str;
    fn ensure_running(&mut self) -> Result<()>;
    fn keep_evidence(&mut self);
}

impl Subject for Node {
    fn start(broker: &Broker) -> Result<Self> {
        let mut node = Node::new(broker, SETTINGS)?;
        node.start().map(|()| node)
    }

    fn address(&self) -> &str {
        self.address()
    }

    fn ensure_running(&mut self) -> Result<()> {
        self.ensure_running()
    }

    fn keep_evidence(&mut self) {
        self.keep_evidence();
    }
}

/// A check uses topics and groups of its own, and leaves its subject running.
type Check<S = Node> = (&'static str, fn(&mut S, &Driver) -> Result<()>);

/// Checks that share a subject.
struct Suite<S> {
    name: &'static str,
    /// The client under test, or the one that writes what Kafka's tools are to look at.
    library: Library,
    checks: Vec<Check<S>>,
}

fn node_suites() -> Vec<Suite<Node>> {
    let mut suites = vec![
        Suite { name: "tools", library: Library::FranzGo, checks: tools::CHECKS.to_vec() },
        Suite { name: "segments", library: Library::FranzGo, checks: segments::CHECKS.to_vec() },
    ];
    for library in Library::ALL {
        suites.push(Suite { name: library.name(), library, checks: clients::checks(library) });
    }
    suites
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let filter = args.filter.as_deref().unwrap_or_default();
    let on_nodes = Vec::from_iter(node_suites().into_iter().map(|suite| suite.only(filter)));
    let checks = cluster::CHECKS.to_vec();
    let on_cluster = Suite { name: "cluster", library: Library::Librdkafka, checks }.only(filter);
    let checks = on_nodes.iter().map(|it| it.checks.len()).sum::<usize>() + on_cluster.checks.len();
    ensure!(checks > 0, "no check's name contains {filter:?}");

    let broker = Broker::prepare(args.against, &args.binary)?;
    let mut failed = 0;
    for suite in &on_nodes {
        failed += suite.run(&broker)?;
    }
    failed += on_cluster.run(&broker)?;
    println!("{} passed, {failed} failed", checks - failed);
    if failed > 0 {
        std::process::exit(1);
    }
    Ok(())
}

impl<S: Subject> Suite<S> {
    fn only(mut self, filter: &str) -> Self {
        self.checks.retain(|(check, _)| format!("{}: {check}", self.name).contains(filter));
        self
    }

    /// Returns how many checks failed.
    fn run(&self, broker: &Broker) -> Result<usize> {
        if self.checks.is_empty() {
            return Ok(0);
        }
        let program = self.library.prepare()?;
        let (mut healthy, mut failed) = (None, 0);
        for (name, check) in &self.checks {
            let mut subject = healthy.take().map_or_else(|| S::start(broker), Ok)?;
            let began = Instant::now();
            let driver = Driver::new(&program, subject.address());
            let outcome = check(&mut subject, &driver);
            let seconds = began.elapsed().as_secs_f64();
            match outcome.and_then(|()| subject.ensure_running()) {
                Ok(()) => {
                    println!("ok    {}: {name} ({seconds:.1} s)", self.name);
                    healthy = Some(subject);
                }
                // It may be in any state now, so the next check gets a new one.
                Err(error) => {
                    println!("FAIL  {}: {name} ({seconds:.1} s)\n{error:#}", self.name);
                    subject.keep_evidence();
                    failed += 1;
                }
            }
        }
        Ok(failed)
    }
}

/// Fails with the first difference between two lists.
fn same<A, B>(what: &str, found: &[A], expected: &[B]) -> Result<()>
where
    A: Debug + PartialEq<B>,
    B: Debug,
{
    let agreeing = found.iter().zip(expected).take_while(|(a, b)| a == b).count();
    let shown = |item: String| item.chars().take(400).collect::<String>();
    ensure!(
        agreeing == found.len().max(expected.len()),
        "{what}: found {} and expected {}; item {agreeing} is\n  {}\nand should be\n  {}",
        found.len(),
        expected.len(),
        shown(format!("{:?}", found.get(agreeing))),
        shown(format!("{:?}", expected.get(agreeing))),
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::same;

    #[test]
    fn lists_are_the_same_only_in_content_order_and_length() {
        assert!(same("", &[1, 2], &[1, 2]).is_ok());
        for different in [&[][..], &[1], &[2, 1], &[1, 3], &[1, 2, 2]] {
            assert!(same("", different, &[1, 2]).is_err(), "{different:?}");
        }
    }
}
