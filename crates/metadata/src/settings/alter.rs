//! Checking and changing the settings that are set live.

use std::collections::BTreeSet;

use klamm_wire::ErrorCode;
use serde::{Deserialize, Serialize};

use super::kind::{Quoted, items};
use super::table::{BROKER, GROUP, Setting, TOPIC, Table, nearest};
use super::{Defaults, GroupSettings, LiveSettings, ignored, per_listener};
use crate::Overrides;

/// The longest value. Older versions of DescribeConfigs could not carry a longer one.
const VALUE_BYTES_MAX: usize = i16::MAX as usize;

/// The controller applies these to each partition, whichever broker leads it.
const CLUSTER_WIDE: [&str; 2] = ["min.insync.replicas", "unclean.leader.election.enable"];

/// What a set of overrides is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// One topic.
    Topic,
    /// One group.
    Group,
    /// One broker.
    Broker,
    /// Every broker.
    Cluster,
}

/// One step of IncrementalAlterConfigs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    /// The setting.
    pub name: String,
    /// What to do to it.
    pub operation: Operation,
}

/// What an [`Edit`] does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    /// Overrides the setting.
    Set(String),
    /// Returns it to its default.
    Delete,
    /// Adds those of these comma-separated items that the list lacks.
    Append(String),
    /// Takes these comma-separated items out of the list.
    Subtract(String),
}

/// Why a change is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct InvalidSetting {
    /// The code that Kafka gives for the same mistake.
    pub code: ErrorCode,
    /// The cause and the remedy.
    pub message: String,
}

/// Checks a whole set of overrides. Store what this returns: it is in canonical spelling, which
/// everything that reads overrides relies on.
pub fn validate(level: Level, overrides: &Overrides) -> Result<Overrides, InvalidSetting> {
    let checked =
        overrides.iter().map(|(name, value)| Ok((name.clone(), level.check(name, value)?)));
    let checked = checked.collect::<Result<Overrides, InvalidSetting>>()?;
    level.check_together(&checked).map_err(|message| level.refuse(message))?;
    Ok(checked)
}

/// The overrides after `edits`, checked as by [`validate`].
pub fn apply_edits(
    level: Level,
    current: &Overrides,
    edits: &[Edit],
) -> Result<Overrides, InvalidSetting> {
    let mut edited = current.clone();
    for Edit { name, operation } in edits {
        let value = match operation {
            Operation::Delete => {
                edited.remove(name);
                continue;
            }
            Operation::Set(value) => level.check(name, value)?,
            Operation::Append(more) => {
                let list = items(level.list(name, &edited)?).chain(items(bounded(name, more)?));
                level.check(name, &list.collect::<Vec<_>>().join(","))?
            }
            Operation::Subtract(unwanted) => {
                let unwanted: BTreeSet<_> = items(bounded(name, unwanted)?).collect();
                let list = items(level.list(name, &edited)?);
                list.filter(|item| !unwanted.contains(item)).collect::<Vec<_>>().join(",")
            }
        };
        edited.insert(name.clone(), value);
    }
    validate(level, &edited)
}

/// Checks that a setting of this name can be set at `level`.
pub fn check_name(level: Level, name: &str) -> Result<(), InvalidSetting> {
    level.alterable(name).map(drop)
}

/// Whether the setting of this name is accepted at `level` only so that Kafka's scripts run.
pub fn has_no_effect(level: Level, name: &str) -> bool {
    level.table().get(name).is_some_and(Setting::has_no_effect)
}

impl Defaults<'_> {
    /// Refuses overrides, as [`validate`] gave them, that do not fit the rest of this broker's
    /// settings. The broker that is asked checks this, since the controller does not know those.
    pub fn admit(self, level: Level, overrides: &Overrides) -> Result<(), InvalidSetting> {
        let checked = match level {
            Level::Topic => Ok(()),
            Level::Group => GroupSettings::check(overrides, self, ""),
            Level::Broker => Defaults { broker: overrides, ..self }.check_live(),
            // Other brokers may have no override that hides the cluster's value.
            Level::Cluster => {
                Defaults { broker: &Overrides::new(), cluster: overrides, ..self }.check_live()
            }
        };
        checked.map_err(|message| level.refuse(message))
    }

    /// The rules between the settings that can change live and the others.
    pub(super) fn check_live(self) -> Result<(), String> {
        let live = LiveSettings::resolve(self);
        if live.max_connections_per_ip == 0 && live.max_connections_per_ip_overrides.is_empty() {
            return Err("max.connections.per.ip cannot be 0 unless \
                        max.connections.per.ip.overrides lets someone connect"
                .into());
        }
        GroupSettings::check(&Overrides::new(), self, "group.")
    }
}

impl Level {
    fn table(self) -> &'static Table {
        match self {
            Level::Topic => &TOPIC,
            Level::Group => &GROUP,
            Level::Broker | Level::Cluster => &BROKER,
        }
    }

    /// Kafka answers a mistake in a broker's settings with another code than one in a topic's.
    fn refuse(self, message: String) -> InvalidSetting {
        match self {
            Level::Topic | Level::Group => invalid_config(message),
            _ => InvalidSetting { code: ErrorCode::INVALID_REQUEST, message },
        }
    }

    fn check(self, name: &str, value: &str) -> Result<String, InvalidSetting> {
        let row = self.alterable(name)?;
        row.check(bounded(name, value)?).map_err(|message| self.refuse(message))
    }

    fn alterable(self, name: &str) -> Result<&'static Setting, InvalidSetting> {
        if let Some(row) = per_listener::row(name).filter(|row| row.is_reloadable)
            && matches!(self, Level::Broker | Level::Cluster)
        {
            if self == Level::Broker && row.name != name {
                return Ok(row);
            }
            return Err(self.refuse(format!(
                "{0} can be changed only for one listener of one broker: set \
                 listener.name.LISTENER.{0} for that broker's id",
                row.name
            )));
        }
        match (self, self.table().get(name)) {
            (Level::Topic | Level::Group, Some(row)) => Ok(row),
            (Level::Group, None) => Err(self.refuse(unknown_for_group(name))),
            (Level::Topic, None) => Err(self.refuse(unknown_for_topic(name))),
            (Level::Broker, Some(_)) if CLUSTER_WIDE.contains(&name) => Err(invalid_config(
                format!("{name} cannot differ between brokers: set it for the cluster or a topic"),
            )),
            (_, Some(row)) if row.is_live() => Ok(row),
            _ => Err(self.refuse(not_live(name, per_listener::row(name).is_some()))),
        }
    }

    /// The list that APPEND and SUBTRACT start from: as in Kafka, the table's default if it is not
    /// overridden here.
    fn list<'a>(self, name: &str, overrides: &'a Overrides) -> Result<&'a str, InvalidSetting> {
        let row = self.table().get(name).filter(|row| row.kind.is_list()).ok_or_else(|| {
            invalid_config(format!("{} is not a list: set it to its whole value", Quoted(name)))
        })?;
        Ok(overrides.get(name).map(String::as_str).or(row.default).unwrap_or_default())
    }

    /// The rules that are about more than a value's range.
    pub(super) fn check_together(self, overrides: &Overrides) -> Result<(), String> {
        if overrides.get("remote.storage.enable").is_some_and(|value| value == "true") {
            return Err("remote.storage.enable cannot be true: there is no tiered storage".into());
        }
        let [min, max] = ["min.compaction.lag.ms", "max.compaction.lag.ms"]
            .map(|name| if self == Level::Topic { name } else { TOPIC[name].synonyms[0] });
        let number = |name| overrides.get(name).and_then(|value| value.parse::<i64>().ok());
        match (number(min), number(max)) {
            (Some(least), Some(most)) if least > most => {
                Err(format!("{min} ({least}) may not be above {max} ({most})"))
            }
            _ => Ok(()),
        }
    }
}

fn bounded<'a>(name: &str, value: &'a str) -> Result<&'a str, InvalidSetting> {
    if value.len() > VALUE_BYTES_MAX {
        return Err(invalid_config(format!(
            "{} may be at most {VALUE_BYTES_MAX} bytes",
            Quoted(name)
        )));
    }
    Ok(value)
}

fn invalid_config(message: String) -> InvalidSetting {
    InvalidSetting { code: ErrorCode::INVALID_CONFIG, message }
}

fn unknown_for_topic(name: &str) -> String {
    let unknown = format!("{} is not a topic setting", Quoted(name));
    let inherited = TOPIC.values().find(|row| row.synonyms.contains(&name)).map(|row| row.name);
    match inherited.or_else(|| nearest(name, TOPIC.keys().copied())) {
        Some(meant) => format!("{unknown}: did you mean {meant}?"),
        None => unknown,
    }
}

fn unknown_for_group(name: &str) -> String {
    let unknown = format!("{} is not a group setting", Quoted(name));
    if ["share.", "streams.", "errors.deadletterqueue."].iter().any(|it| name.starts_with(it)) {
        return format!("{unknown} here: there are no share groups or Streams groups");
    }
    match nearest(name, GROUP.keys().copied()) {
        Some(meant) => format!("{unknown}: did you mean {meant}?"),
        None => unknown,
    }
}

fn not_live(name: &str, is_known: bool) -> String {
    let refused = format!("{} cannot be changed on a running broker", Quoted(name));
    let topic = TOPIC.values().find(|row| row.name == name || row.synonyms.contains(&name));
    match topic.and_then(|row| row.synonyms.first()) {
        Some(live) => format!("{refused}: set {live} instead"),
        None if is_known => format!("{refused}: change the node's settings and restart it"),
        None => match (ignored::reason(name), nearest(name, BROKER.keys().copied())) {
            (Some(reason), _) => format!("{refused}: it would have no effect, because {reason}"),
            (None, Some(meant)) => format!("{refused}: did you mean {meant}?"),
            (None, None) => format!("{refused}: it is not a setting that Klamm reads"),
        },
    }
}
