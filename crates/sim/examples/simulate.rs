//! Runs seeds for `cargo xtask simulate`, which passes `FIRST COUNT [trace]`.

use std::error::Error;
use std::io::{Write, stdout};
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use klamm_sim::{Coverage, Options};

/// After this many, more failures would only bury the first.
const FAILURES_MAX: u64 = 20;
const SEEDS_BETWEEN_NEWS: u64 = 10_000;

/// A panic inside a log aborts the process, so the seed is named before that.
static SEED: AtomicU64 = AtomicU64::new(0);

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [first, count, rest @ ..] = &arguments[..] else {
        return Err("run this with `cargo xtask simulate`".into());
    };
    let (first, count): (u64, usize) = (first.parse()?, count.parse()?);
    let options = Options { is_traced: rest == ["trace"], ..Options::default() };

    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        eprintln!("seed {} panics", SEED.load(Relaxed));
        report_panic(panic);
    }));

    let (mut coverage, mut ran, mut failed) = (Coverage::default(), 0, 0);
    for seed in (first..=u64::MAX).take(count) {
        SEED.store(seed, Relaxed);
        let outcome = klamm_sim::run(seed, options);
        write!(stdout(), "{}", outcome.trace.as_deref().unwrap_or_default())?;
        coverage.merge(&outcome.coverage);
        ran += 1;
        if !outcome.violations.is_empty() {
            writeln!(stdout(), "{outcome}")?;
            failed += 1;
        }
        if failed == FAILURES_MAX {
            break;
        }
        if ran % SEEDS_BETWEEN_NEWS == 0 {
            eprintln!("{ran} of {count} seeds run");
        }
    }
    writeln!(stdout(), "{coverage}{ran} seeds from {first}: {failed} failed")?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
