//! Runs the simulator's seeds, in an optimised build.

use anyhow::{Context, Result};

use crate::{process, toolchain};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many seeds to run
    #[arg(long, value_name = "COUNT", default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// The first of them
    #[arg(long, value_name = "SEED", default_value_t = 0)]
    from: u64,
    /// Run only this seed
    #[arg(long, conflicts_with_all = ["seeds", "from"])]
    seed: Option<u64>,
    /// Print all that happens in it
    #[arg(long, requires = "seed")]
    trace: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (first, count) = args.seed.map_or((args.from, args.seeds), |seed| (seed, 1));
    let mut command = toolchain::cargo();
    command
        .args(["run", "--release", "--locked", "--package", "klamm-sim", "--example", "simulate"])
        .args(["--".into(), first.to_string(), count.to_string()])
        .args(args.trace.then_some("trace"));
    process::run(&mut command).context("the simulation failed")
}
