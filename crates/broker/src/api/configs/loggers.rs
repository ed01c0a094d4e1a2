//! The levels of the process's log, as the settings of a BROKER_LOGGER resource.

use klamm_controller::Refusal;
use klamm_metadata::settings::{Edit, Operation, Source};
use klamm_wire::messages::describe_configs::DescribeConfigsResourceResult;
use klamm_wire::{ErrorCode, Str};
use tracing::level_filters::LevelFilter;

use super::resource::invalid_request;
use crate::log_levels::{self, LogLevels};

const ROOT: &str = "root";

/// Kafka's levels. Nothing is logged as fatal, so that one is silence.
const LEVELS: [(&str, LevelFilter); 6] = [
    ("TRACE", LevelFilter::TRACE),
    ("DEBUG", LevelFilter::DEBUG),
    ("INFO", LevelFilter::INFO),
    ("WARN", LevelFilter::WARN),
    ("ERROR", LevelFilter::ERROR),
    ("FATAL", LevelFilter::OFF),
];

/// Each logger with the level in force.
pub(super) fn describe() -> impl Iterator<Item = DescribeConfigsResourceResult> {
    let loggers = log_levels::current().into_iter().flat_map(|LogLevels { root, targets }| {
        let targets = targets.into_iter().map(move |(name, own)| (name, own.unwrap_or(root)));
        targets.chain([(ROOT.into(), root)])
    });
    loggers.map(|(name, level)| DescribeConfigsResourceResult {
        name: name.into(),
        value: LEVELS.iter().find(|it| it.1 == level).map(|it| Str::from_static(it.0)),
        config_source: Source::Logger as i8,
        ..Default::default()
    })
}

/// Makes all of the edits or none. As in Kafka, they last until the process ends.
pub(super) fn alter(edits: &[Edit], validate_only: bool) -> Result<(), Refusal> {
    let altered = log_levels::change(|levels| {
        let mut edited = levels.clone();
        edits.iter().try_for_each(|edit| apply(edit, &mut edited))?;
        if !validate_only {
            *levels = edited;
        }
        Ok(())
    });
    altered.unwrap_or_else(|| {
        Err(invalid_config("the program that embeds this node decides what it logs".into()))
    })
}

/// Edits that were made, in words for the audit trail.
pub(super) fn tell(edits: &[Edit]) -> String {
    let told = edits.iter().map(|Edit { name, operation }| match operation {
        Operation::Set(level) => format!("{name}={level}"),
        _ => format!("{name} unset"),
    });
    Vec::from_iter(told).join(", ")
}

fn apply(Edit { name, operation }: &Edit, levels: &mut LogLevels) -> Result<(), Refusal> {
    let level = match operation {
        Operation::Set(level) => Some(parse(level)?),
        Operation::Delete => None,
        Operation::Append(_) | Operation::Subtract(_) => {
            return Err(invalid_request("a level is not a list: set it"));
        }
    };
    if name == ROOT {
        levels.root = level.ok_or_else(|| invalid_request("the root logger must have a level"))?;
    } else if let Some(own) = levels.targets.get_mut(name) {
        *own = level;
    } else {
        let known: Vec<_> = levels.targets.keys().map(String::as_str).collect();
        let known = known.join(", ");
        return Err(invalid_config(format!("the loggers are {ROOT}, {known}, and not {name:?}")));
    }
    Ok(())
}

fn parse(text: &str) -> Result<LevelFilter, Refusal> {
    LEVELS.iter().find(|(name, _)| *name == text).map(|&(_, level)| level).ok_or_else(|| {
        let known = LEVELS.map(|(name, _)| name).join(", ");
        invalid_config(format!("the levels are {known}, and not {text:?}"))
    })
}

fn invalid_config(message: String) -> Refusal {
    Refusal::new(ErrorCode::INVALID_CONFIG, message)
}
