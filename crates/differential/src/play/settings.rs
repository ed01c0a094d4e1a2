//! The settings of topics, groups and brokers.
//!
//! No value here makes a broker act in its own time, as a short retention would. Changes to a
//! broker are only validated, since other plays share it.

use klamm_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use klamm_wire::messages::describe_configs::*;
use klamm_wire::messages::list_config_resources::*;
use klamm_wire::messages::{alter_configs as replace, incremental_alter_configs as alter};

use super::catalog::Topic;
use super::topics::settle_if;
use super::*;
use crate::dice::without_repeats;

pub(super) const STEPS: &[Step] = &[
    step::<DescribeConfigsRequest>(4, describe),
    step::<replace::AlterConfigsRequest>(2, replace_all),
    step::<alter::IncrementalAlterConfigsRequest>(4, alter_some),
    step::<ListConfigResourcesRequest>(1, list),
];

pub(super) const TOPIC: i8 = 2;
const BROKER: i8 = 4;
pub(super) const GROUP: i8 = 32;

/// A name, values that it takes, and values that it does not.
pub(super) type Setting = (&'static str, &'static [&'static str], &'static [&'static str]);

const OF_TOPICS: &[Setting] = &[
    (
        "cleanup.policy",
        &["compact", "delete", "compact,delete", " delete , compact", ""],
        &["shred", "delete,delete", "Compact"],
    ),
    (
        "retention.ms",
        &["-1", "86400000", " 604800000 ", "+99999999"],
        &["-2", "1.5", "", "9223372036854775808"],
    ),
    ("retention.bytes", &["-1", "1000000000", "-7"], &["many"]),
    ("delete.retention.ms", &["0", "1000"], &["-1"]),
    ("min.compaction.lag.ms", &["0", "900000000"], &["-1"]),
    ("max.compaction.lag.ms", &["800000000"], &["0"]),
    ("min.cleanable.dirty.ratio", &["0", "0.25", "1", "1e-1", ".5"], &["1.01", "-0.1", "half"]),
    ("segment.bytes", &["1048576", "2147483647"], &["1048575", "2147483648"]),
    ("segment.ms", &["604800000", "999999999"], &["0"]),
    ("index.interval.bytes", &["0", "100"], &["-1"]),
    ("flush.messages", &["1", "1000"], &["0"]),
    ("max.message.bytes", &["150", "400", "2000000"], &["-1"]),
    ("message.timestamp.type", &["CreateTime", "LogAppendTime"], &["logappendtime"]),
    ("message.timestamp.before.max.ms", &["3600000"], &["-1"]),
    ("message.timestamp.after.max.ms", &["0", "999999999"], &["-1"]),
    ("compression.gzip.level", &["-1", "1", "9"], &["0", "10"]),
    ("compression.lz4.level", &["1", "17"], &["0", "18"]),
    ("compression.zstd.level", &["-5", "6"], &["23"]),
    ("min.insync.replicas", &["1", "2"], &["0"]),
    ("unclean.leader.election.enable", &["true", "FALSE"], &["yes"]),
    ("leader.replication.throttled.replicas", &["*", "0:1", "0:1,1:1", ""], &["0", "*,0:1"]),
    ("preallocate", &["false"], &["0"]),
    ("remote.storage.enable", &["false"], &["maybe"]),
    ("no.such.setting", &["1"], &[""]),
];

const OF_RECOMPRESSED_TOPIC: &[Setting] = &[(
    "compression.type",
    &["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"],
    &["none", "GZIP"],
)];

const OF_BROKERS: &[Setting] = &[
    ("log.retention.ms", &["-1", "86400000"], &["soon"]),
    ("log.cleanup.policy", &["compact", "compact,delete"], &["shred"]),
    ("log.segment.bytes", &["1048576"], &["1"]),
    ("message.max.bytes", &["2000000"], &["-1"]),
    ("compression.type", &["zstd"], &["none"]),
    ("log.message.timestamp.type", &["LogAppendTime"], &["Never"]),
    ("auto.create.topics.enable", &["false"], &["no"]),
    ("node.id", &["1"], &["one"]),
];

pub(super) const OF_GROUPS: &[Setting] = &[
    ("consumer.session.timeout.ms", &["45000", "60000"], &["0", "44999", "99999999", "long"]),
    ("consumer.heartbeat.interval.ms", &["5000", "15000"], &["0", "4999", "15001"]),
    ("consumer.assignment.interval.ms", &["0", "1000"], &["-2", "15001"]),
    ("no.such.setting", &["1"], &[""]),
];

fn values(dice: &Dice, settings: &[Setting]) -> Vec<(Str, Option<Str>)> {
    let chosen = dice.several_by(|| dice.pick(settings), |setting| setting.0);
    let values = chosen.into_iter().map(|(name, good, bad)| {
        let value = dice.pick(if dice.percent(85) { good } else { bad });
        (name.into(), text(value).filter(|_| dice.percent(97)))
    });
    values.collect()
}

fn settings_of(topic: &Topic) -> &'static [Setting] {
    if topic.is_recompressed() { OF_RECOMPRESSED_TOPIC } else { OF_TOPICS }
}

/// Settings to create a topic with.
pub(super) fn of_topic(dice: &Dice, topic: &Topic) -> Vec<(Str, Option<Str>)> {
    if dice.percent(70) { values(dice, settings_of(topic)) } else { Vec::new() }
}

struct Resource {
    kind: i8,
    name: Str,
    settings: &'static [Setting],
}

fn resources(play: &Play<'_>, has_brokers: bool) -> Vec<Resource> {
    let Play { dice, catalog, .. } = play;
    let resource = || match dice.below(20) {
        0..4 if has_brokers => {
            let name = dice.mostly(dice.pick(&["1", ""]), &["9", "one", "-1"]).into();
            Resource { kind: BROKER, name, settings: OF_BROKERS }
        }
        // Not a group that has members, whose sessions these settings would shorten.
        4..8 if play.serves::<ConsumerGroupHeartbeatRequest>() => {
            let name = dice.mostly(play.name(groups::CONFIGURED), &[Str::new()]);
            Resource { kind: GROUP, name, settings: OF_GROUPS }
        }
        8 if dice.flip() => {
            Resource { kind: dice.pick(&[0, 3, -1]), name: play.name("a"), settings: OF_TOPICS }
        }
        _ => {
            let topic = catalog.topic(dice);
            Resource { kind: TOPIC, settings: settings_of(&topic), name: topic.name }
        }
    };
    dice.several_by(resource, |resource| (resource.kind, resource.name.clone()))
}

fn describe(play: &mut Play<'_>) -> Played {
    let dice = &play.dice;
    let resources = resources(play, true).into_iter().map(|resource| {
        // All of a broker's settings would include its addresses and paths.
        let configuration_keys = (resource.kind == BROKER || dice.percent(70)).then(|| {
            let mut keys = dice.several(|| dice.pick(resource.settings).0.into());
            keys.extend((resource.kind == BROKER).then(|| dice.pick(OF_BROKERS).0.into()));
            keys
        });
        let Resource { kind: resource_type, name: resource_name, .. } = resource;
        DescribeConfigsResource { resource_type, resource_name, configuration_keys }
    });
    play.compare(&DescribeConfigsRequest {
        resources: resources.collect(),
        include_synonyms: dice.flip(),
        include_documentation: dice.rarely(),
    })
}

fn replace_all(play: &mut Play<'_>) -> Played {
    let (dice, validate_only) = (&play.dice, play.dice.flip());
    // Kafka gives no answer at all if a resource is named twice.
    let resources =
        without_repeats(resources(play, validate_only), |it| (it.kind, it.name.clone()));
    let resources = resources.into_iter().map(|resource| {
        let configs = values(dice, resource.settings).into_iter();
        replace::AlterConfigsResource {
            resource_type: resource.kind,
            resource_name: resource.name,
            configs: configs
                .map(|(name, value)| replace::AlterableConfig { name, value })
                .collect(),
        }
    });
    let request = replace::AlterConfigsRequest { resources: resources.collect(), validate_only };
    let results = play.ask(&request)?.unwrap_or_default().responses;
    settle_if(play, !validate_only && results.iter().any(|it| it.error_code == ErrorCode::NONE))
}

fn alter_some(play: &mut Play<'_>) -> Played {
    let (dice, validate_only) = (&play.dice, play.dice.flip());
    let resources = resources(play, validate_only).into_iter().map(|resource| {
        let configs = values(dice, resource.settings).into_iter().map(|(name, value)| {
            let is_list = name.ends_with("policy") || name.ends_with("throttled.replicas");
            let usual = dice.pick(if is_list { &[0, 1, 2, 3] } else { &[0, 0, 0, 1] });
            // Never an unknown operation, on which Kafka's controller resigns under every play.
            let config_operation = dice.mostly(usual, &[2, 3]);
            // Appending nothing is taken by Klamm alone, and which of two faults is named is of no account.
            let is_moot = value.as_deref() == Some("") || resource.name.is_empty();
            let config_operation = if is_moot { config_operation % 2 } else { config_operation };
            alter::AlterableConfig { name, config_operation, value }
        });
        alter::AlterConfigsResource {
            configs: configs.collect(),
            resource_type: resource.kind,
            resource_name: resource.name,
        }
    });
    let request =
        alter::IncrementalAlterConfigsRequest { resources: resources.collect(), validate_only };
    let results = play.ask(&request)?.unwrap_or_default().responses;
    settle_if(play, !validate_only && results.iter().any(|it| it.error_code == ErrorCode::NONE))
}

fn list(play: &mut Play<'_>) -> Played {
    let dice = &play.dice;
    let kind = || dice.mostly(dice.pick(&[TOPIC, BROKER, 8, 16, GROUP]), &[0, 3]);
    let resource_types = if dice.percent(20) { Vec::new() } else { dice.several(kind) };
    play.compare(&ListConfigResourcesRequest { resource_types })
}
