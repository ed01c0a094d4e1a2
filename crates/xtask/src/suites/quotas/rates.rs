//! A quota holds a real client within a tenth of its rate, and holds no other.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;

use super::ask_librdkafka;
use crate::kafka::Program;
use crate::node::Node;
use crate::suites::driver::Driver;
use crate::suites::tool::Tool;

/// Low enough that a busy machine can always go faster.
const PRODUCE_RATE: f64 = 200_000.0;
const FETCH_RATE: f64 = 300_000.0;
const TOLERANCE: f64 = 0.1;
/// What the free client moves, which would take the other one most of a minute.
const BYTES: usize = 12_000_000;
const SECONDS: f64 = 7.0;
/// A client that has been idle may spend what it has saved.
const BURST_SECONDS: f64 = 1.0;

#[derive(Deserialize)]
struct Tally {
    /// A time in seconds, and the bytes that had been moved by then.
    samples: Vec<(f64, f64)>,
    throttled_ms: u64,
}

pub(super) fn race(node: &mut Node, driver: &Driver) -> Result<()> {
    let (topic, full_topic) = (driver.create("raced", 1, &[])?, driver.create("full", 1, &[])?);
    Tool(Program::Configs, node).run(&format!(
        "--alter --client held \
         --add-config producer_byte_rate={PRODUCE_RATE},consumer_byte_rate={FETCH_RATE}"
    ))?;
    let tallies: BTreeMap<String, Tally> = ask_librdkafka(&json!({
        "task": "race", "bootstrap": node.address(), "topic": topic.name,
        "full_topic": full_topic.name, "bytes": BYTES, "seconds": SECONDS,
    }))?;

    for (work, quota) in [("write", PRODUCE_RATE), ("read", FETCH_RATE)] {
        let [held, free] = ["held", "free"].map(|client| &tallies[&format!("{client} {work}")]);
        let rate = steady_rate(&held.samples).context("the quota did not slow the client")?;
        let free_rate = overall_rate(&free.samples).context("the free client moved nothing")?;
        eprintln!("  {work}: {rate:.0} B/s under a quota of {quota}, {free_rate:.0} B/s beside it");
        ensure!((rate / quota - 1.0).abs() <= TOLERANCE, "{work}: {rate:.0} B/s, not {quota}");
        ensure!(held.throttled_ms > 0, "{work}: the client was not told that it was held back");
        ensure!(free.throttled_ms == 0, "{work}: the client with no quota was told to wait");
        ensure!(free_rate > 2.0 * quota, "{work}: the client with no quota had {free_rate:.0} B/s");
    }
    Ok(())
}

/// The median rate between any two samples that follow the burst and are some seconds apart. A
/// moment in which the client or the broker had no CPU moves few of those.
fn steady_rate(samples: &[(f64, f64)]) -> Option<f64> {
    const APART_SECONDS: f64 = 3.0;
    let steady_from = samples.first()?.0 + BURST_SECONDS;
    let steady = &samples[samples.partition_point(|&(at, _)| at < steady_from)..];
    let pairs = steady.iter().flat_map(|early| steady.iter().map(move |late| (early, late)));
    let apart = pairs.filter(|(early, late)| late.0 - early.0 >= APART_SECONDS);
    let mut rates: Vec<_> =
        apart.filter_map(|(&early, &late)| overall_rate(&[early, late])).collect();
    rates.sort_by(f64::total_cmp);
    rates.get(rates.len() / 2).copied()
}

fn overall_rate(samples: &[(f64, f64)]) -> Option<f64> {
    let (first, last) = samples.first().zip(samples.last())?;
    Some((last.1 - first.1) / (last.0 - first.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steady_rate_ignores_a_burst_and_a_stall_but_not_a_wrong_pace() {
        let rate_at = |per_tenth: f64| {
            let sample = |tenth: u8| {
                let at = if (60..70).contains(&tenth) { 7.0 } else { f64::from(tenth) / 10.0 };
                (at, if tenth == 0 { 0.0 } else { 5000.0 + per_tenth * f64::from(tenth) })
            };
            steady_rate(&Vec::from_iter((0..=70).map(sample))).unwrap()
        };
        // A stall of a second may use up half of what the check allows.
        for pace in [100.0, 120.0] {
            assert!((rate_at(pace / 10.0) / pace - 1.0).abs() < 0.05, "{pace}");
        }
        assert_eq!(steady_rate(&[(0.0, 0.0), (0.5, 1e7)]), None);
    }
}
