//! `klamm rule` and `klamm team`.

pub(crate) mod rule;
mod rule_flags;
pub(crate) mod team;

use anyhow::{Result, anyhow};
use klamm_client::Error;

use crate::errors::did_you_mean;

/// Says in the user's terms that Apache Kafka lacks these APIs.
fn on_klamm<T>(result: Result<T, Error>) -> Result<T> {
    result.map_err(|error| match error.is_unsupported() {
        true => anyhow!("only Klamm has rules and teams, and this cluster is not Klamm"),
        false => error.into(),
    })
}

/// The one of `all` that is called `name`.
fn find<T>(kind: &str, name: &str, mut all: Vec<T>, name_of: fn(&T) -> &str) -> Result<T> {
    match all.iter().position(|it| name_of(it) == name) {
        Some(index) => Ok(all.swap_remove(index)),
        None => {
            let suggestion = did_you_mean(name, all.iter().map(name_of)).unwrap_or_default();
            Err(anyhow!("there is no {kind} {name:?}{suggestion}"))
        }
    }
}
