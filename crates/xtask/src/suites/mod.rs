//! `cargo xtask suites`: programs that others wrote judge a running node.

mod clients;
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

/// A check uses topics and groups of its own, and leaves the node running.
type Check = (&'static str, fn(&mut Node, &Driver) -> Result<()>);

/// Checks that share a node.
struct Suite {
    name: &'static str,
    /// The client under test, or the one that writes what Kafka's tools are to look at.
    library: Library,
    checks: Vec<Check>,
}

fn suites() -> Vec<Suite> {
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
    let mut suites = suites();
    for suite in &mut suites {
        suite.checks.retain(|(check, _)| format!("{}: {check}", suite.name).contains(filter));
    }
    suites.retain(|suite| !suite.checks.is_empty());
    ensure!(!suites.is_empty(), "no check's name contains {filter:?}");

    let broker = Broker::prepare(args.against, &args.binary)?;
    let mut failed = 0;
    for suite in &suites {
        failed += suite.run(&broker)?;
    }
    let checks: usize = suites.iter().map(|suite| suite.checks.len()).sum();
    println!("{} passed, {failed} failed", checks - failed);
    if failed > 0 {
        std::process::exit(1);
    }
    Ok(())
}

impl Suite {
    /// Returns how many checks failed.
    fn run(&self, broker: &Broker) -> Result<usize> {
        let program = self.library.prepare()?;
        let (mut healthy, mut failed) = (None, 0);
        for (name, check) in &self.checks {
            let mut node = match healthy.take() {
                Some(node) => node,
                None => {
                    let mut node = Node::new(broker, SETTINGS)?;
                    node.start()?;
                    node
                }
            };
            let began = Instant::now();
            let driver = Driver::new(&program, node.address());
            let outcome = check(&mut node, &driver);
            let seconds = began.elapsed().as_secs_f64();
            match outcome.and_then(|()| node.ensure_running()) {
                Ok(()) => {
                    println!("ok    {}: {name} ({seconds:.1} s)", self.name);
                    healthy = Some(node);
                }
                // The node may be in any state now, so the next check gets a new one.
                Err(error) => {
                    println!("FAIL  {}: {name} ({seconds:.1} s)\n{error:#}", self.name);
                    node.keep_evidence();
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
