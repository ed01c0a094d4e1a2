//! Creating, growing, deleting and describing topics.

use klamm_wire::Uuid;
use klamm_wire::messages::create_partitions::*;
use klamm_wire::messages::create_topics::*;
use klamm_wire::messages::delete_topics::*;
use klamm_wire::messages::describe_topic_partitions::*;
use klamm_wire::messages::metadata::*;

use super::catalog::{Topic, metadata_of, settle};
use super::*;
use crate::dice::without_repeats;

pub(super) const STEPS: &[Step] = &[
    step::<CreateTopicsRequest>(4, create),
    step::<CreatePartitionsRequest>(2, grow),
    step::<DeleteTopicsRequest>(2, delete),
    step::<MetadataRequest>(5, metadata),
    step::<DescribeTopicPartitionsRequest>(2, describe),
];

/// Several topics, of which no two collide: only Kafka would let both be created.
fn any_topics(play: &Play<'_>) -> Vec<Topic> {
    let Play { dice, catalog, .. } = play;
    let mut topics = dice.several(|| catalog.any_topic(dice));
    topics = without_repeats(topics, |topic| topic.name.replace('_', "."));
    if dice.rarely() {
        topics.extend(topics.first().cloned());
    }
    topics
}

pub(super) fn broker_ids(dice: &Dice) -> Vec<i32> {
    if dice.percent(70) {
        return vec![NODE_ID];
    }
    dice.pick(&[&[][..], &[9], &[-1], &[NODE_ID, NODE_ID], &[NODE_ID, 9]]).to_vec()
}

fn create(play: &mut Play<'_>) -> Played {
    let dice = &play.dice;
    let topics = any_topics(play).into_iter().map(|topic| {
        let configs = settings::of_topic(dice, &topic).into_iter();
        let mut creatable = CreatableTopic {
            configs: configs.map(|(name, value)| CreatableTopicConfig { name, value }).collect(),
            name: topic.name,
            num_partitions: dice.mostly(dice.pick(&[1, 2, 3, -1]), &[0, -2]),
            replication_factor: dice.mostly(dice.pick(&[1, -1]), &[0, 2, -2]),
            assignments: Vec::new(),
        };
        if dice.percent(25) {
            let indexes = dice.mostly(dice.pick(&[&[0][..], &[1, 0]]), &[&[1], &[0, 0], &[-1]]);
            creatable.assignments.extend(indexes.iter().map(|&partition_index| {
                CreatableReplicaAssignment { partition_index, broker_ids: broker_ids(dice) }
            }));
            creatable.num_partitions = dice.mostly(-1, &[1]);
            creatable.replication_factor = dice.mostly(-1, &[1]);
        }
        creatable
    });
    let validate_only = dice.percent(30);
    let request =
        CreateTopicsRequest { topics: topics.collect(), timeout_ms: LONG_MS, validate_only };
    let results = play.ask(&request)?.unwrap_or_default().topics;
    settle_if(play, !validate_only && results.iter().any(|it| it.error_code == ErrorCode::NONE))
}

pub(super) fn settle_if(play: &mut Play<'_>, has_changed: bool) -> Played {
    if has_changed { settle(play) } else { Ok(()) }
}

fn grow(play: &mut Play<'_>) -> Played {
    let Play { dice, catalog, .. } = &*play;
    let topics = catalog.several(dice, |topic| {
        let added = dice.pick(&[1, 1, 1, 2, 0, -1]);
        let assignments = dice.percent(30).then(|| {
            let count = dice.mostly(added, &[0, 3]);
            (0..count)
                .map(|_| CreatePartitionsAssignment { broker_ids: broker_ids(dice) })
                .collect()
        });
        let count = dice.mostly(topic.partitions + added, &[0, -1]);
        CreatePartitionsTopic { name: topic.name, count, assignments }
    });
    let validate_only = dice.flip();
    let request = CreatePartitionsRequest { topics, timeout_ms: LONG_MS, validate_only };
    let results = play.ask(&request)?.unwrap_or_default().results;
    settle_if(play, !validate_only && results.iter().any(|it| it.error_code == ErrorCode::NONE))
}

/// The topic by its name or by its id, or rarely by both or neither.
fn name_and_id(dice: &Dice, topic: &Topic, is_by_id: bool) -> (Option<Str>, Uuid) {
    let (has_name, has_id) = dice.mostly((!is_by_id, is_by_id), &[(true, true), (false, false)]);
    (has_name.then(|| topic.name.clone()), if has_id { topic.id } else { Uuid::ZERO })
}

fn delete(play: &mut Play<'_>) -> Played {
    let (dice, mut topics) = (&play.dice, any_topics(play));
    // The topic that most steps build on is seldom lost.
    topics.retain(|topic| topic.name != play.catalog.topics[0].name || dice.percent(20));
    // A topic that is named twice is so in one way.
    let by_id: Vec<_> = topics.iter().map(|topic| &topic.name).filter(|_| dice.flip()).collect();
    let states = topics.iter().map(|topic| {
        let (name, topic_id) = name_and_id(dice, topic, by_id.contains(&&topic.name));
        DeleteTopicState { name, topic_id }
    });
    let request = DeleteTopicsRequest {
        topics: states.collect(),
        topic_names: topics.into_iter().map(|topic| topic.name).collect(),
        timeout_ms: LONG_MS,
    };
    let version = play.version_in::<DeleteTopicsRequest>(play.dice.pick(&[0, 0, 6])..);
    let results = play.client.ask(version, &request)?.unwrap_or_default().responses;
    settle_if(play, results.iter().any(|it| it.error_code == ErrorCode::NONE))
}

fn metadata(play: &mut Play<'_>) -> Played {
    let (dice, version) = (&play.dice, play.version::<MetadataRequest>());
    let (mut chosen, is_by_id) = (any_topics(play), version >= 10 && dice.percent(30));
    chosen.extend(dice.rarely().then(Topic::internal));
    let topics = chosen.iter().map(|topic| {
        let (name, topic_id) = match version {
            10.. => name_and_id(dice, topic, is_by_id),
            _ => (Some(topic.name.clone()), Uuid::ZERO),
        };
        MetadataRequestTopic { name, topic_id }
    });
    let request = MetadataRequest {
        topics: (version == 0 || dice.percent(85)).then(|| topics.collect()),
        allow_auto_topic_creation: version < 4 || dice.percent(30),
        include_cluster_authorized_operations: dice.flip(),
        include_topic_authorized_operations: dice.flip(),
    };
    let shown = play.client.ask(version, &request)?.unwrap_or_default().topics;
    if !request.allow_auto_topic_creation {
        return Ok(());
    }

    // Kafka creates a topic after it has answered, unless the name collides with another.
    let exists = |name: &str| {
        let mut existing = play.catalog.topics.iter().filter(|topic| topic.partitions > 0);
        existing.any(|topic| topic.name.replace('_', ".") == name.replace('_', "."))
    };
    let coming = [ErrorCode::NONE, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION];
    let names =
        shown.into_iter().filter(|it| coming.contains(&it.error_code)).filter_map(|it| it.name);
    let names: Vec<_> = names
        .filter(|name| {
            play.catalog.topics.iter().any(|it| it.name == *name)
                && chosen.iter().any(|it| it.name == *name)
                && !exists(name)
        })
        .collect();
    if !names.is_empty() {
        play.client.probe_until(&metadata_of(names.clone()), |response| {
            response.topics.iter().all(|topic| topic.error_code == ErrorCode::NONE)
        })?;
    }
    settle_if(play, !names.is_empty())
}

fn describe(play: &mut Play<'_>) -> Played {
    let Play { dice, catalog, .. } = &*play;
    // With none named it would page through other plays' topics.
    let mut chosen = catalog.several(dice, |topic| topic);
    chosen.push(catalog.topic(dice));
    let cursor = dice.percent(30).then(|| {
        let topic = dice.mostly(dice.pick(&chosen), &catalog.topics);
        Cursor { partition_index: topic.partition(dice), topic_name: topic.name }
    });
    let topics = chosen.into_iter().map(|topic| TopicRequest { name: topic.name }).collect();
    let response_partition_limit = dice.mostly(dice.pick(&[1, 2, 3, 5, 2000]), &[0, -1]);
    play.compare(&DescribeTopicPartitionsRequest { topics, response_partition_limit, cursor })
}
