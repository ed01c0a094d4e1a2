//! The `validation` row: what `klamm.validate.value` adds to a node's CPU on the bulk load.

use std::path::Path;

use anyhow::Result;

use super::generator::{Generator, Topic, Window};
use super::results::{Run, median, rounded};
use super::rows::{BULK, Figure};
use crate::node::{Broker, Node};

pub(super) const NAME: &str = "validation";

/// The first is what the others are compared with. `off` and `id` do not look at the format.
const CASES: [(&str, &str); 5] =
    [("off", "AVRO"), ("id", "AVRO"), ("full", "AVRO"), ("full", "PROTOBUF"), ("full", "JSON")];
const ID_RATIO_MAX: f64 = 1.1;
const RUNS_MIN: u32 = 3;
const SETTLE_SECONDS: u32 = 3;

/// Returns the row's table, and a line if it misses its target. The cases take turns on one node,
/// so that they share the machine's moods.
pub(super) fn run(klamm: &Path, mut window: Window, repeats: u32) -> Result<(String, Vec<String>)> {
    let generator = Generator::build()?;
    let mut node = Node::new(&Broker::Klamm(klamm.into()), &[super::ERASE_AT_ONCE])?;
    let registry = node.serve_http()?;
    node.start()?;
    let mut runs = CASES.map(|_| Vec::<Run>::new());
    for round in 0..repeats.max(RUNS_MIN) {
        for (&(level, format), runs) in CASES.iter().zip(&mut runs) {
            eprintln!("{NAME}: {level}, {format}");
            rustix::fs::sync();
            let topic = Topic::new(&format!("{level}-{format}-{round}"), BULK.partitions)
                .with(&[("klamm.validate.value", level)])
                .with_schema(format, &registry);
            runs.push(Ok(generator.stream(&mut node, &topic, BULK, None, window)?.figures()?));
            window.warm_seconds = window.warm_seconds.min(SETTLE_SECONDS);
        }
    }

    let figure = |runs: &[Run], figure| median(runs, figure).expect("each case has run");
    let (base, mut missed) = (figure(&runs[0], Figure::CpuMicros), Vec::new());
    let mut table =
        "| Validation | Values | CPU | Ratio to `off` | p99 |\n|---|---|--:|--:|--:|\n".to_owned();
    for ((level, format), runs) in CASES.iter().zip(&runs) {
        let (cpu, p99) = (figure(runs, Figure::CpuMicros), figure(runs, Figure::P99Millis));
        let [micros, ratio, millis] = [cpu, cpu / base, p99].map(rounded);
        table += &format!("| `{level}` | {format} | {micros} µs | {ratio} | {millis} ms |\n");
        if *level == "id" && cpu / base >= ID_RATIO_MAX {
            missed
                .push(format!("validation by id takes {ratio} times the CPU, not {ID_RATIO_MAX}"));
        }
    }
    Ok((table, missed))
}
