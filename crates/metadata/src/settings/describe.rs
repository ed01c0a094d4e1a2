//! Which value is in force, and where it comes from.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::kind::Kind;
use super::table::{BROKER, GROUP, Setting, TOPIC};
use super::typed::unit_ms;
use super::{BrokerSettings, per_listener};
use crate::{ConfigScope, Image, Overrides};

/// Where a value was set, numbered as in DescribeConfigs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i8)]
pub enum Source {
    /// On the topic.
    Topic = 1,
    /// Live, for this broker.
    Broker = 2,
    /// Live, for every broker.
    Cluster = 3,
    /// In the node's file, environment or flags.
    Startup = 4,
    /// Nowhere.
    Default = 5,
    /// On one of a broker's loggers.
    Logger = 6,
    /// On the group.
    Group = 8,
}

/// One of the places that gives a setting a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Synonym<'a> {
    /// The setting's name there.
    pub name: &'a str,
    /// The value, in that name's unit.
    pub value: &'a str,
    /// The place.
    pub source: Source,
}

/// A setting as DescribeConfigs and CreateTopics report it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Described<'a> {
    /// Its name.
    pub name: &'a str,
    /// The value in force.
    pub value: Option<Cow<'a, str>>,
    /// Where that value comes from.
    pub source: Source,
    /// Whether changing it takes a restart.
    pub read_only: bool,
    /// Whether it is a secret. If so it has no value here, and its synonyms have empty ones.
    pub is_sensitive: bool,
    /// Its type, numbered as in DescribeConfigs.
    pub config_type: i8,
    /// What it does.
    pub help: &'static str,
    /// Every value that it has, the strongest first.
    pub synonyms: Vec<Synonym<'a>>,
}

/// What stands behind a topic's or a group's own overrides on one broker.
#[derive(Clone, Copy, Debug)]
pub struct Defaults<'a> {
    /// Set live for this broker.
    pub broker: &'a Overrides,
    /// Set live for every broker.
    pub cluster: &'a Overrides,
    /// What the node was started with.
    pub node: &'a BrokerSettings,
}

impl<'a> Defaults<'a> {
    /// The defaults on the node that was started with `node`, as of `image`.
    pub fn of(image: &'a Image, node: &'a BrokerSettings) -> Defaults<'a> {
        Defaults {
            broker: image.overrides(ConfigScope::Broker(node.node_id)),
            cluster: image.overrides(ConfigScope::Cluster),
            node,
        }
    }

    /// Every setting of a topic with these overrides and this many replicas, by name.
    pub fn describe_topic(
        self,
        overrides: &'a Overrides,
        replicas: usize,
    ) -> impl Iterator<Item = Described<'a>> {
        let shown = TOPIC.values().filter(|row| !row.internal || overrides.contains_key(row.name));
        shown.map(move |row| {
            let (value, source) = self.topic_value(row, overrides);
            let synonyms = self.own_and_inherited(row, overrides, Source::Topic);
            let synonyms =
                listed(synonyms, row.synonyms.first().copied(), when_unset(row, replicas));
            let described = described(row, false, synonyms);
            Described { value: value.or(described.value), source, ..described }
        })
    }

    /// The value in force of the setting called `name`, as [`Defaults::describe_topic`] gives it.
    pub fn topic_setting(
        self,
        name: &str,
        overrides: &'a Overrides,
        replicas: usize,
    ) -> Option<Cow<'a, str>> {
        let row = TOPIC.get(name)?;
        self.topic_value(row, overrides).0.or_else(|| Some(when_unset(row, replicas)?.value.into()))
    }

    /// Every setting of a group with these overrides, by name.
    pub fn describe_group(self, overrides: &'a Overrides) -> impl Iterator<Item = Described<'a>> {
        let shown = GROUP.values().filter(|row| !row.internal || overrides.contains_key(row.name));
        shown.map(move |row| {
            described(row, false, self.own_and_inherited(row, overrides, Source::Group).collect())
        })
    }

    /// Every setting of this broker, in a cluster of this many, by name.
    pub fn describe_broker(self, brokers: usize) -> impl Iterator<Item = Described<'a>> {
        let shown = BROKER.values();
        let shown = shown.filter(move |row| !row.internal || self.broker_value(row).is_some());
        let of_node = shown.map(move |row| {
            let unset = when_unset(row, brokers);
            let synonyms = listed(self.broker_values(family(row)), Some(row.name), unset);
            let own = self.broker_values(std::slice::from_ref(&row.name)).next().or(unset);
            let described = described(row, !row.is_live() && !row.is_reloadable, synonyms);
            Described {
                value: own.map(|own| own.value.into()).filter(|_| !described.is_sensitive),
                source: own.map_or(Source::Default, |own| own.source),
                ..described
            }
        });
        let mut all: Vec<_> = of_node.chain(self.describe_listeners()).collect();
        all.sort_by_key(|setting| setting.name);
        all.into_iter()
    }

    /// The settings that have been given for one listener.
    fn describe_listeners(self) -> impl Iterator<Item = Described<'a>> {
        let layers = [(self.broker, Source::Broker), (&*self.node.given, Source::Startup)];
        let names: BTreeSet<_> = layers.iter().flat_map(|(layer, _)| layer.keys()).collect();
        names.into_iter().filter_map(move |name| {
            let (_, row) = per_listener::split(name)?;
            let own = layers.into_iter().filter_map(|(layer, source)| {
                Some(Synonym { name, value: layer.get(name)?, source })
            });
            let synonyms = own.chain(self.broker_values(std::slice::from_ref(&row.name))).collect();
            Some(Described { name, ..described(row, !row.is_reloadable, synonyms) })
        })
    }

    /// The defaults that were set live for every broker, by name.
    pub fn describe_cluster(self) -> impl Iterator<Item = Described<'a>> {
        self.cluster.iter().filter_map(|(name, value)| {
            let row = BROKER.get(name.as_str())?;
            let only = Synonym { name: row.name, value, source: Source::Cluster };
            Some(described(row, false, vec![only]))
        })
    }

    /// The value of a topic setting, in its own unit.
    pub(super) fn topic_value(
        self,
        row: &'static Setting,
        overrides: &'a Overrides,
    ) -> (Option<Cow<'a, str>>, Source) {
        let Some(strongest) = self.own_and_inherited(row, overrides, Source::Topic).next() else {
            return (row.default.map(Cow::from), Source::Default);
        };
        let value = match strongest.value.parse::<i64>() {
            // These are all times, in which any negative number is "no limit".
            Ok(count) if row.synonyms.len() > 1 => {
                count.saturating_mul(unit_ms(strongest.name).into()).max(-1).to_string().into()
            }
            _ => strongest.value.into(),
        };
        (Some(value), strongest.source)
    }

    /// The values of a topic or group setting, the strongest first. `source` is that of `overrides`.
    pub(super) fn own_and_inherited(
        self,
        row: &'static Setting,
        overrides: &'a Overrides,
        source: Source,
    ) -> impl Iterator<Item = Synonym<'a>> {
        let own = overrides.get(row.name);
        let own = own.map(|value| Synonym { name: row.name, value, source });
        own.into_iter().chain(self.broker_values(row.synonyms))
    }

    /// The value of a broker setting that has no other name.
    pub(super) fn broker_value(self, row: &'static Setting) -> Option<Cow<'a, str>> {
        let strongest = self.broker_values(std::slice::from_ref(&row.name)).next();
        strongest.map(|synonym| synonym.value.into())
    }

    /// The values of these broker settings, the strongest first.
    fn broker_values(self, names: &'static [&'static str]) -> impl Iterator<Item = Synonym<'a>> {
        let layers = [
            (Some(self.broker), Source::Broker),
            (Some(self.cluster), Source::Cluster),
            (Some(&*self.node.given), Source::Startup),
            (None, Source::Default),
        ];
        layers.into_iter().flat_map(move |(layer, source)| {
            names.iter().filter_map(move |&name| {
                let value = match layer.unwrap_or(&self.node.implied).get(name) {
                    Some(value) => value,
                    None if layer.is_none() => BROKER[name].default?,
                    None => return None,
                };
                Some(Synonym { name, value, source })
            })
        })
    }
}

/// A row whose value and source are those of its strongest synonym.
fn described<'a>(row: &Setting, read_only: bool, mut synonyms: Vec<Synonym<'a>>) -> Described<'a> {
    let is_sensitive = row.kind == Kind::Secret;
    if is_sensitive {
        synonyms.iter_mut().for_each(|synonym| synonym.value = "");
    }
    Described {
        name: row.name,
        value: synonyms.first().filter(|_| !is_sensitive).map(|synonym| synonym.value.into()),
        is_sensitive,
        source: synonyms.first().map_or(Source::Default, |synonym| synonym.source),
        read_only,
        config_type: row.kind.wire_type(),
        help: row.help(),
        synonyms,
    }
}

/// A broker setting and the weaker names that stand in for it.
fn family(row: &'static Setting) -> &'static [&'static str] {
    row.default_of.map_or(std::slice::from_ref(&row.name), |topic| TOPIC[topic].synonyms)
}

/// The synonyms as Kafka lists them: of the defaults, only the one under the broker's main name.
fn listed<'a>(
    values: impl Iterator<Item = Synonym<'a>>,
    main_name: Option<&str>,
    unset: Option<Synonym<'a>>,
) -> Vec<Synonym<'a>> {
    let is_listed = |it: &Synonym<'_>| it.source != Source::Default || Some(it.name) == main_name;
    values.filter(is_listed).chain(unset).collect()
}

/// Tools expect a number for these, so they are shown the one that being unset comes to with this
/// many brokers or replicas.
fn when_unset(row: &Setting, count: usize) -> Option<Synonym<'static>> {
    let value = match (row.name, count) {
        ("min.insync.replicas", ..=2) | ("default.replication.factor", ..=1) => "1",
        ("min.insync.replicas", _) | ("default.replication.factor", 2) => "2",
        ("default.replication.factor", _) => "3",
        _ => return None,
    };
    Some(Synonym { name: row.name, value, source: Source::Default })
}
