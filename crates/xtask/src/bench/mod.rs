//! `cargo xtask bench`: the same loads on Klamm and on Kafka, as `docs/performance.md` describes.

mod args;
mod chart;
mod footprint;
mod generator;
mod mirror;
mod one_node;
mod page_cache;
mod pipes;
mod profile;
mod results;
mod rows;
pub(crate) mod scale;
mod scrape;
pub(crate) mod soak;
mod three_nodes;
mod usage;
mod validation;

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::node::Broker;
use crate::toolchain;
pub(crate) use args::Args;
use generator::{Generator, Window};
use one_node::NodeTrial;
use results::{Measured, Results, Run};
use rows::{ClusterLoad, Figures, Load, ROWS, Row};
use three_nodes::ClusterTrial;

/// A deleted topic must not fill the disk. Kafka ignores this.
const ERASE_AT_ONCE: &str = "klamm.deleted.topic.retention.ms=0";

pub(crate) fn run(args: &Args) -> Result<()> {
    if let Some(path) = &args.show {
        let results = Results::load(path)?;
        let was_run = |row: &Row| results.rows.contains_key(row.name);
        return present(args, &results, &Vec::from_iter(ROWS.iter().copied().filter(was_run)))
            .map(drop);
    }
    let rows = args.selected_rows()?;
    let mut failures = Vec::new();
    if !rows.is_empty() {
        failures.extend(compare_brokers(args, &rows)?);
    }
    let mut report = |row, outcome: Result<(String, Vec<String>)>| match outcome {
        Ok((table, missed)) => {
            println!("{table}");
            failures.extend(missed);
        }
        Err(error) => failures.push(format!("{row} does not count: {error:#}")),
    };
    if args.wants(pipes::NAME) {
        report(pipes::NAME, pipes::run(&args.binary.build()?, args.lines.get(), args.repeats));
    }
    if args.wants(validation::NAME) {
        let window = Window { warm_seconds: args.warm_klamm, measure_seconds: args.measure };
        report(validation::NAME, validation::run(&args.binary.build()?, window, args.repeats));
    }
    if args.wants(usage::NAME) {
        let window = Window { warm_seconds: args.warm_klamm, measure_seconds: args.measure };
        report(usage::NAME, usage::run(&args.binary.build()?, window, args.repeats));
    }
    if args.wants(scrape::NAME) {
        let window = Window { warm_seconds: args.warm_klamm, measure_seconds: args.measure };
        let (klamm, partitions) = (args.binary.build()?, args.scraped_partitions);
        report(scrape::NAME, scrape::run(&klamm, partitions, window, args.repeats));
    }
    if args.wants(mirror::NAME) {
        let (megabytes, seconds) = (args.mirror_megabytes, args.measure);
        report(mirror::NAME, mirror::run(&args.binary.build()?, megabytes, seconds));
    }
    ensure!(failures.is_empty(), "the benchmark failed:\n{}", failures.join("\n"));
    Ok(())
}

/// Prints the table of `rows`, and returns a line for each failure.
fn compare_brokers(args: &Args, rows: &[Row]) -> Result<Vec<String>> {
    let mut results = Results { conditions: args.conditions(rows)?, ..Results::default() };
    for row in rows {
        let measured = Measured { load: json!(row.load), ..Measured::default() };
        results.rows.insert(row.name.to_owned(), measured);
    }
    if let Some(path) = &args.reuse {
        reuse_kafka_figures(&mut results, path)?;
    }
    let path = match &args.save {
        Some(path) => path.clone(),
        None => {
            let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
            toolchain::output_directory()?.join(format!("bench-{now}.json"))
        }
    };
    let (brokers, mut generator) = (args.brokers()?, Generator::build()?);
    generator.profiles = args.profile;

    let mut bench = Bench { args, generator: &generator, brokers: &brokers, results, path: &path };
    bench.run_on_one_node(rows)?;
    bench.run_on_three_nodes(rows)?;
    eprintln!("The results are in {}\n", path.display());
    present(args, &bench.results, rows)
}

fn present(args: &Args, results: &Results, rows: &[Row]) -> Result<Vec<String>> {
    let (table, failures) = results.judge(rows);
    println!("{table}\n{}\n", results.conditions);
    if let Some(path) = &args.chart {
        fs::write(path, chart::draw(results, rows))
            .with_context(|| format!("cannot write {path:?}"))?;
    }
    Ok(failures)
}

/// A benchmark under way.
struct Bench<'a> {
    args: &'a Args,
    generator: &'a Generator,
    brokers: &'a [Broker],
    results: Results,
    /// Where the results are saved after each run.
    path: &'a Path,
}

impl Bench<'_> {
    fn run_on_one_node(&mut self, rows: &[Row]) -> Result<()> {
        let Self { args, generator, brokers, .. } = *self;
        for row in rows {
            let Load::Node(load) = row.load else { continue };
            for _ in 0..args.repeats {
                for broker in brokers {
                    let (settings, window) = (row.broker_settings, args.window(broker));
                    self.measure(row, broker, || {
                        NodeTrial::run(generator, broker, settings, load, window)
                    })?;
                }
            }
        }
        Ok(())
    }

    fn run_on_three_nodes(&mut self, rows: &[Row]) -> Result<()> {
        let Self { args, generator, brokers, .. } = *self;
        for broker in (0..args.repeats).flat_map(|_| brokers) {
            let warm_up = args.cluster_warm_up(broker);
            let mut trial = ClusterTrial::new(generator, broker, warm_up, args.measure)?;
            for row in rows {
                let Load::Cluster(load) = row.load else { continue };
                let runs = match load {
                    ClusterLoad::Replicated(_) => 1,
                    ClusterLoad::Failover { .. } => args.failovers,
                };
                for _ in 0..runs {
                    self.measure(row, broker, || trial.run(load))?;
                }
            }
        }
        Ok(())
    }

    /// One bad run fails the benchmark, but the others are still worth having.
    fn measure(
        &mut self,
        row: &Row,
        broker: &Broker,
        run: impl FnOnce() -> Result<Figures>,
    ) -> Result<()> {
        let measured = self.results.rows.get_mut(row.name).expect("every row was entered");
        let runs = match broker {
            Broker::Klamm(_) => &mut measured.klamm,
            Broker::Kafka => &mut measured.kafka,
        };
        eprintln!("{} on {broker}, run {}", row.name, runs.len() + 1);
        let run = run().map_err(|error| format!("{error:#}"));
        eprintln!("  {}", describe(&run));
        runs.push(run);
        self.results.save(self.path)
    }
}

fn reuse_kafka_figures(results: &mut Results, path: &Path) -> Result<()> {
    let mut earlier = Results::load(path)?;
    for (name, measured) in &mut results.rows {
        let found = earlier.rows.remove(name);
        measured.kafka = found
            .filter(|found| found.load == measured.load && found.kafka.iter().any(Result::is_ok))
            .with_context(|| format!("{path:?} has no valid run of {name} on Kafka at this load"))?
            .kafka;
    }
    Ok(())
}

fn describe(run: &Run) -> String {
    match run {
        Ok(figures) => {
            let described = figures.iter().map(|(figure, &value)| {
                let (name, unit) = figure.name_and_unit();
                format!("{name} {} {unit}", results::rounded(value))
            });
            described.collect::<Vec<_>>().join(", ")
        }
        Err(reason) => format!("does not count: {reason}"),
    }
}
