//! The `pipes` row: lines into and out of one Klamm node, by `klamm` and by kcat.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::results::rounded;
use crate::node::{Broker, Node};
use crate::process::{self, Process};

pub(super) const NAME: &str = "pipes";

const LINE_BYTES: usize = 100;
/// The input is this many different lines over and over, so that making it costs nothing.
const BLOCK_LINES: usize = 10_000;
/// The longer input has this many times the lines of the shorter.
const LONGER: usize = 4;
/// How much more memory the longer input may take: the producer's buffer may fill only there.
const GROWTH_MIB_MAX: f64 = 16.0;
const RUNS_MIN: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Tool {
    Klamm,
    Kcat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Direction {
    In,
    Out,
}

#[derive(Clone, Copy, Debug)]
struct Sample {
    seconds: f64,
    memory_mib: f64,
}

/// The runs of each tool, by direction and number of lines.
type Samples = BTreeMap<(Direction, usize, Tool), Vec<Sample>>;

/// Returns the row's table, and a line for each target that it misses.
pub(super) fn run(klamm: &Path, lines: usize, repeats: u32) -> Result<(String, Vec<String>)> {
    process::output(Command::new("kcat").arg("-V"))?;
    let mut random = fastrand::Rng::with_seed(0);
    let block = (1..=BLOCK_LINES * LINE_BYTES)
        .map(|at| if at % LINE_BYTES == 0 { b'\n' } else { random.alphanumeric() as u8 });
    let block = Vec::from_iter(block);

    let mut samples = Samples::new();
    for lines in [lines, lines * LONGER] {
        for tool in (0..repeats.max(RUNS_MIN)).flat_map(|_| [Tool::Klamm, Tool::Kcat]) {
            // What the last run left for the kernel to write or discard must not slow this one.
            rustix::fs::sync();
            let mut node = Node::new(&Broker::Klamm(klamm.into()), &[])?;
            node.start()?;
            let trial = Trial { klamm, address: node.address(), tool, lines, block: &block };
            process::output(Command::new(klamm).args([
                "topic",
                "create",
                NAME,
                "-b",
                node.address(),
            ]))?;
            for direction in [Direction::In, Direction::Out] {
                let what =
                    format!("{NAME}: {lines} lines {direction:?} with {tool:?}").to_lowercase();
                let sample = trial.run(direction).with_context(|| what.clone())?;
                eprintln!(
                    "{what}: {} s, {} MiB",
                    rounded(sample.seconds),
                    rounded(sample.memory_mib)
                );
                samples.entry((direction, lines, tool)).or_default().push(sample);
            }
        }
    }
    Ok(judge(&samples, lines))
}

struct Trial<'a> {
    klamm: &'a Path,
    address: &'a str,
    tool: Tool,
    lines: usize,
    block: &'a [u8],
}

impl Trial<'_> {
    /// A run counts only if what comes out is what went in, byte for byte.
    fn run(&self, direction: Direction) -> Result<Sample> {
        let report = tempfile::NamedTempFile::new()?;
        // GNU time, since the peak size of a process that has ended is known only to its parent.
        let mut command = Command::new("time");
        command.args(["--format=%M", "--output"]).arg(report.path());
        command.arg(if self.tool == Tool::Klamm { self.klamm } else { Path::new("kcat") });
        command.args(self.arguments(direction).split(' ')).args(["-b", self.address]);

        let began = Instant::now();
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let mut input = process.child.stdin.take().expect("it was piped");
        let mut output = process.child.stdout.take().expect("it was piped");
        let mut read = vec![0; self.block.len()];
        for first in (0..self.lines).step_by(BLOCK_LINES) {
            let block = &self.block[..BLOCK_LINES.min(self.lines - first) * LINE_BYTES];
            match direction {
                Direction::In => input.write_all(block).context("it stopped reading")?,
                Direction::Out => {
                    output.read_exact(&mut read[..block.len()]).context("it printed too little")?;
                    ensure!(read[..block.len()] == *block, "the lines from {first} on differ");
                }
            }
        }
        drop(input);
        let status = process.child.wait()?;
        let seconds = began.elapsed().as_secs_f64();
        ensure!(status.success(), "it ended with {status}");
        let kib: f64 = fs::read_to_string(report.path())?.trim().parse()?;
        Ok(Sample { seconds, memory_mib: kib / 1024.0 })
    }

    fn arguments(&self, direction: Direction) -> String {
        let lines = self.lines;
        match (self.tool, direction) {
            (Tool::Klamm, Direction::In) => format!("produce {NAME}"),
            (Tool::Klamm, Direction::Out) => format!("consume {NAME} --from-beginning -n {lines}"),
            (Tool::Kcat, Direction::In) => format!("-P -t {NAME}"),
            // A count ends it sooner than `-e`, which waits out an empty fetch, and so does a short
            // wait for the one in flight. With its default queue, it fills that and then sleeps.
            (Tool::Kcat, Direction::Out) => format!(
                "-C -q -t {NAME} -o beginning -c {lines} -X fetch.wait.max.ms=10 \
                 -X queued.min.messages=10000000 -X queued.max.messages.kbytes=2097151"
            ),
        }
    }
}

fn judge(samples: &Samples, lines: usize) -> (String, Vec<String>) {
    let median = |key, figure: fn(&Sample) -> f64| {
        let mut values = Vec::from_iter(samples[&key].iter().map(figure));
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    let mut table = "| Pipe | Lines | klamm | kcat | Ratio | klamm's memory | kcat's memory |\n\
                     |---|--:|--:|--:|--:|--:|--:|\n"
        .to_owned();
    let mut failures = Vec::new();
    for (direction, name) in [(Direction::In, "in"), (Direction::Out, "out")] {
        let [short, long] = [lines, lines * LONGER].map(|lines| {
            let keys = [Tool::Klamm, Tool::Kcat].map(|tool| (direction, lines, tool));
            let [ours, theirs] = keys.map(|key| median(key, |it| it.seconds));
            let memory = keys.map(|key| median(key, |it| it.memory_mib));
            let [ours_s, theirs_s, ratio] = [ours, theirs, ours / theirs].map(rounded);
            let [ours_mib, theirs_mib] = memory.map(rounded);
            table += &format!(
                "| {name} | {lines} | {ours_s} s | {theirs_s} s | {ratio} | {ours_mib} MiB | {theirs_mib} MiB |\n"
            );
            if ours > theirs {
                failures.push(format!("piping {lines} lines {name} takes {ratio} of kcat's time"));
            }
            memory[0]
        });
        if long - short > GROWTH_MIB_MAX {
            let growth = rounded(long - short);
            failures
                .push(format!("piping {LONGER} times the lines {name} takes {growth} MiB more"));
        }
    }
    (table, failures)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The failures if kcat always takes 1 s, and `klamm` what `ours` says for so many lines.
    fn failures(ours: impl Fn(Direction, usize) -> (f64, f64)) -> Vec<String> {
        let mut samples = Samples::new();
        for (direction, lines) in
            [Direction::In, Direction::Out].map(|it| [(it, 1), (it, 4)]).concat()
        {
            for (tool, (seconds, memory_mib)) in
                [(Tool::Klamm, ours(direction, lines)), (Tool::Kcat, (1.0, 50.0))]
            {
                samples.insert((direction, lines, tool), vec![Sample { seconds, memory_mib }]);
            }
        }
        judge(&samples, 1).1
    }

    #[test]
    fn being_slower_than_kcat_or_growing_with_the_input_fails() {
        assert_eq!(failures(|_, _| (1.0, 20.0)), [""; 0]);
        let slow = |direction, lines| {
            (if (direction, lines) == (Direction::Out, 4) { 1.5 } else { 0.5 }, 20.0)
        };
        assert_eq!(failures(slow), ["piping 4 lines out takes 1.50 of kcat's time"]);
        assert_eq!(failures(|_, lines| (0.5, 10.0 * lines as f64)).len(), 2);
    }
}
