//! Runs seeds for `cargo xtask differential`, which passes `KAFKA KLAMM FIRST COUNT [trace]`.
//! Each broker is given as two addresses: an anonymous listener's, and the one for users.

use std::error::Error;
use std::io::{Write, stdout};
use std::process::ExitCode;
use std::sync::{Mutex, mpsc};
use std::thread;

use klamm_differential::Pair;

/// A play mostly waits for Kafka's controller, so several share the time.
const SEEDS_AT_ONCE: usize = 6;
/// After this many, more failures would only bury the first.
const FAILURES_MAX: usize = 30;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [kafka, kafka_users, klamm, klamm_users, first, count, rest @ ..] = &arguments[..] else {
        return Err("run this with `cargo xtask differential`".into());
    };
    let (first, count): (u64, usize) = (first.parse()?, count.parse()?);
    let pair = Pair::meet(kafka, klamm)?.with_users_at(kafka_users, klamm_users);

    let seeds = Mutex::new((first..=u64::MAX).take(count).collect::<Vec<_>>().into_iter());
    let next_seed = || seeds.lock().expect("nothing panics while it is held").next();
    let (mut coverage, mut ran, mut failed) = (pair.coverage(), 0, 0);
    thread::scope(|scope| {
        let (sender, outcomes) = mpsc::channel();
        for sender in vec![sender; SEEDS_AT_ONCE] {
            let (pair, seeds) = (&pair, std::iter::from_fn(&next_seed));
            scope.spawn(move || {
                seeds.map(|seed| pair.run(seed)).try_for_each(|it| sender.send(it).ok())
            });
        }
        for outcome in outcomes {
            coverage.add(&outcome);
            ran += 1;
            if rest == ["trace"] {
                write!(stdout(), "{}", outcome.trace())?;
            }
            if !outcome.is_alike() {
                writeln!(stdout(), "{outcome}")?;
                failed += 1;
            }
            while failed >= FAILURES_MAX && next_seed().is_some() {}
        }
        Ok::<_, std::io::Error>(())
    })?;

    // One seed is a replay, which is not meant to cover everything.
    let gaps = if count > 1 { coverage.gaps() } else { Vec::new() };
    if count > 1 {
        write!(stdout(), "{coverage}")?;
    }
    if !gaps.is_empty() {
        writeln!(stdout(), "Never sent, so run more seeds or add a step: {}", gaps.join(", "))?;
    }
    writeln!(stdout(), "{ran} seeds from {first}: {failed} failed")?;
    Ok(if failed == 0 && gaps.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
