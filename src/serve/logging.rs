//! The node's log, on standard error.
//!
//! Each place that logs remembers whether its level is on, and is asked again only when the levels
//! change. So being able to change them costs nothing where nothing is logged.

use anyhow::{Context, Result};
use klamm_broker::LogLevels;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;
use tracing_subscriber::reload;

/// The crates that log. Clients may give each a level, and also what `KLAMM_LOG` names.
const TARGETS: [&str; 6] = [
    "klamm_broker",
    "klamm_groups",
    "klamm_log",
    "klamm_quorum",
    "klamm_replication",
    "klamm_transactions",
];

pub(super) fn start() -> Result<()> {
    let levels = initial_levels()?;
    let (filter, handle) = reload::Layer::new(targets(&levels));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        // Reporting a failed write would be another write to standard error, and that one panics.
        .log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(filter).init();
    levels.offer(move |levels| {
        handle.reload(targets(levels)).expect("the subscriber lasts as long as the process");
    });
    Ok(())
}

fn initial_levels() -> Result<LogLevels> {
    let targets = TARGETS.map(|target| (target.into(), None)).into();
    let mut levels = LogLevels { root: LevelFilter::INFO, targets };
    // openraft logs every failed message to a node that is down. The quorum says what matters.
    levels.targets.insert("openraft".into(), Some(LevelFilter::OFF));
    if let Some(text) = std::env::var("KLAMM_LOG").ok().filter(|text| !text.is_empty()) {
        let asked: Targets = text.parse().with_context(|| {
            format!("KLAMM_LOG is {text:?}, but should look like warn,klamm_log=debug")
        })?;
        levels.root = asked.default_level().unwrap_or(levels.root);
        levels.targets.extend(asked.into_iter().map(|(target, level)| (target, Some(level))));
    }
    Ok(levels)
}

fn targets(levels: &LogLevels) -> Targets {
    let own = levels.targets.iter().filter_map(|(target, level)| Some((target, (*level)?)));
    Targets::new().with_default(levels.root).with_targets(own)
}
