//! Runs the targets in `.fuzz/` under libFuzzer and AddressSanitizer.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

use crate::{process, project_root};

/// Each target, with any directory of sound inputs that it starts from.
const TARGETS: [(&str, Option<&str>); 3] =
    [("frame", None), ("request", None), ("batch", Some("crates/records/tests/records/captured"))];

/// No input is larger than this, so a longer run or a larger allocation means that a decoder
/// believed a length. The largest honest allocation is a zstd window of 128 MiB.
const LIMITS: [&str; 3] = ["-max_len=4096", "-timeout=10", "-malloc_limit_mb=160"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only this target
    #[arg(value_parser = TARGETS.map(|(name, _)| name))]
    target: Option<String>,
    /// How long to run each target
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let cargo_fuzz = || {
        let mut command = Command::new("cargo");
        command.args(["+nightly", "fuzz"]).current_dir(project_root());
        command
    };
    process::run(cargo_fuzz().arg("--version")).context(
        "fuzzing needs `rustup toolchain install nightly` and `cargo install cargo-fuzz`",
    )?;

    for (target, seeds) in TARGETS {
        if args.target.as_ref().is_some_and(|only| only != target) {
            continue;
        }
        // libFuzzer adds what it finds to the first directory, so a later run goes further.
        let corpus = project_root().join(".fuzz/corpus").join(target);
        fs::create_dir_all(&corpus)?;
        let mut command = cargo_fuzz();
        command
            .args(["run", "--fuzz-dir", ".fuzz", target])
            .arg(corpus)
            .args(seeds)
            .arg("--")
            .args(LIMITS);
        command.arg(format!("-max_total_time={}", args.seconds));
        process::run(command.args(["-verbosity=0", "-print_final_stats=1"])).with_context(
            || {
                format!(
                    "the {target} target failed; any input at fault is in .fuzz/artifacts/{target}"
                )
            },
        )?;
    }
    Ok(())
}
