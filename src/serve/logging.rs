//! The node's log, on standard error.

use anyhow::{Context, Result};
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

pub(super) fn start() -> Result<()> {
    // openraft logs every failed message to a node that is down. The quorum says what matters.
    let usual = Targets::new().with_default(Level::INFO).with_target("openraft", LevelFilter::OFF);
    let filter = match std::env::var("KLAMM_LOG").ok().filter(|text| !text.is_empty()) {
        None => usual,
        Some(text) => {
            let asked: Targets = text.parse().with_context(|| {
                format!("KLAMM_LOG is {text:?}, but should look like warn,klamm_log=debug")
            })?;
            usual
                .with_default(asked.default_level().unwrap_or(Level::INFO.into()))
                .with_targets(asked)
        }
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        // Reporting a failed write would be another write to standard error, and that one panics.
        .log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(filter).init();
    Ok(())
}
