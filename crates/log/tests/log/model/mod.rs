//! Random operations against a simple model, with the process killed, the power cut or a call
//! failed at any disk operation, recovery's own included.
//!
//! `KLAMM_SEEDS=1000..9000` runs other seeds, and one seed replays exactly.

mod operations;
mod promise;
mod transactions;
mod world;

use std::collections::BTreeMap;
use std::panic;

use klamm_log::Operation;

const STEPS: usize = 150;

#[test]
fn logs_keep_their_promises_through_every_crash() {
    let seeds = std::env::var("KLAMM_SEEDS").map_or(0..150, |range| {
        let (first, end) = range.split_once("..").expect("KLAMM_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let mut crashes = BTreeMap::<Operation, u64>::new();
    let mut restarts = 0;
    for seed in seeds.clone() {
        let outcome = panic::catch_unwind(|| world::World::new(seed).run(STEPS));
        let tally = outcome.unwrap_or_else(|_| panic!("KLAMM_SEEDS={seed}..{} fails", seed + 1));
        restarts += tally.restarts;
        tally.crashes.into_iter().for_each(|kind| *crashes.entry(kind).or_default() += 1);
    }
    println!("{seeds:?}: {restarts} restarts, with crashes in {crashes:?}");
    if seeds.count() >= 150 {
        // Only Linux syncs a whole file system.
        let kinds = if cfg!(target_os = "linux") { 12 } else { 11 };
        assert_eq!(crashes.len(), kinds, "some kind of operation never crashed: {crashes:?}");
    }
}
