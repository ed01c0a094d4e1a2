//! The play's topics as the broker has them, and the wait for a change of metadata to take hold.

use klamm_wire::Uuid;
use klamm_wire::messages::create_topics::{CreatableTopic, CreateTopicsRequest};
use klamm_wire::messages::delete_topics::{DeleteTopicState, DeleteTopicsRequest};
use klamm_wire::messages::describe_configs::{DescribeConfigsRequest, DescribeConfigsResource};
use klamm_wire::messages::incremental_alter_configs as alter;
use klamm_wire::messages::metadata::{MetadataRequest, MetadataRequestTopic};

use super::*;

/// The only topic that is told to compress, and whose sizes therefore differ between brokers.
pub(crate) const RECOMPRESSED_TOPIC: &str = "recompressed";
/// The first two exist from the start. The last two collide, so only one exists at a time.
const SUFFIXES: [&str; 5] = ["a", "b", RECOMPRESSED_TOPIC, "c.d", "c_d"];
/// A topic that only [`settle`] changes.
pub(super) const FENCE: &str = "fence";
const UNKNOWN_ID: Uuid = Uuid(404);

#[derive(Clone)]
pub(super) struct Topic {
    pub(super) name: Str,
    /// If the topic is gone, the id that it had.
    pub(super) id: Uuid,
    /// 0 if it does not exist.
    pub(super) partitions: i32,
}

impl Topic {
    pub(super) fn absent(name: impl Into<Str>, id: Uuid) -> Topic {
        Topic { name: name.into(), id, partitions: 0 }
    }

    /// A coordinator's topic, by its name alone.
    pub(super) fn internal() -> Topic {
        Topic::absent("__consumer_offsets", UNKNOWN_ID)
    }

    pub(super) fn is_recompressed(&self) -> bool {
        self.name.ends_with(RECOMPRESSED_TOPIC)
    }

    /// One of its partitions, mostly.
    pub(super) fn partition(&self, dice: &Dice) -> i32 {
        let usual = dice.below(self.partitions.max(1) as usize) as i32;
        dice.mostly(usual, &[self.partitions, self.partitions, -1, i32::MAX])
    }

    pub(super) fn several_partitions(&self, dice: &Dice) -> Vec<i32> {
        dice.several_by(|| self.partition(dice), |&index| index)
    }
}

pub(super) struct Catalog {
    pub(super) topics: Vec<Topic>,
    /// Topics that were deleted, whose names may be in use again.
    former: Vec<Topic>,
    prefix: String,
    fences: i64,
}

impl Catalog {
    pub(super) fn new(prefix: &str) -> Catalog {
        let topics = SUFFIXES.iter().zip(UNKNOWN_ID.0 + 1..);
        let topics =
            topics.map(|(suffix, id)| Topic::absent(format!("{prefix}{suffix}"), Uuid(id)));
        Catalog { topics: topics.collect(), former: Vec::new(), prefix: prefix.into(), fences: 0 }
    }

    /// A topic that exists, mostly.
    pub(super) fn topic(&self, dice: &Dice) -> Topic {
        let existing: Vec<_> = self.topics.iter().filter(|topic| topic.partitions > 0).collect();
        if existing.is_empty() || dice.percent(12) {
            return self.any_topic(dice);
        }
        // The first gets more than its share, so that requests build on each other.
        if dice.percent(40) { existing[0] } else { dice.pick(&existing) }.clone()
    }

    /// A topic that may or may not exist, and whose name or id may be impossible.
    pub(super) fn any_topic(&self, dice: &Dice) -> Topic {
        let prefix = &self.prefix;
        match dice.below(10) {
            0 => {
                let long = format!("{prefix:z<250}");
                let names = [String::new(), "..".into(), format!("{prefix}no way"), long];
                let index = dice.below(names.len());
                Topic::absent(names[index].as_str(), Uuid(500 * index as u128))
            }
            1 if !self.former.is_empty() => dice.pick(&self.former),
            _ => dice.pick(&self.topics),
        }
    }

    /// Turns each of several topics into a part of a request.
    pub(super) fn several<T>(&self, dice: &Dice, part: impl FnMut(Topic) -> T) -> Vec<T> {
        let topics = dice.several_by(|| self.topic(dice), |topic| topic.name.clone());
        topics.into_iter().map(part).collect()
    }

    /// The topic that a broker takes this one for, which depends on what the request carries.
    pub(super) fn resolve(&self, topic: &Topic, is_by_id: bool) -> Option<&Topic> {
        let mut existing = self.topics.iter().filter(|known| known.partitions > 0);
        existing
            .find(|known| if is_by_id { known.id == topic.id } else { known.name == topic.name })
    }
}

pub(super) fn prepare(play: &mut Play<'_>) -> Played {
    let topics =
        [(FENCE, 1), (SUFFIXES[0], 2), (SUFFIXES[1], 3)].map(|(suffix, num_partitions)| {
            CreatableTopic {
                name: play.name(suffix),
                num_partitions,
                replication_factor: 1,
                ..default()
            }
        });
    play.client.probe(&CreateTopicsRequest { topics: topics.into(), ..default() })?;
    let fence = play.client.probe_until(&metadata_of([play.name(FENCE)]), |response| {
        response.topics[0].error_code == ErrorCode::NONE
    })?;
    play.client.learn(Invented::Topic, fence.topics[0].topic_id);
    settle(play)
}

pub(super) fn metadata_of(names: impl IntoIterator<Item = Str>) -> MetadataRequest {
    let topics =
        names.into_iter().map(|name| MetadataRequestTopic { name: Some(name), ..default() });
    MetadataRequest {
        topics: Some(topics.collect()),
        allow_auto_topic_creation: false,
        ..default()
    }
}

/// Waits until the broker has acted on every change that its controller has made.
///
/// Kafka shows an update of metadata before its logs and coordinators have taken it in, but is
/// done with it before it shows the next. So this makes two changes, and waits to see each.
pub(super) fn settle(play: &mut Play<'_>) -> Played {
    pass_fence(play)?;
    pass_fence(play)?;
    groups::settle(play)?;

    let names = play.catalog.topics.iter().map(|topic| topic.name.clone());
    let response = play.client.probe(&metadata_of(names))?;
    for topic in &mut play.catalog.topics {
        let mut shown = response.topics.iter().filter(|shown| shown.error_code == ErrorCode::NONE);
        let shown = shown.find(|shown| shown.name.as_ref() == Some(&topic.name));
        if topic.partitions > 0 && shown.is_none_or(|shown| shown.topic_id != topic.id) {
            play.catalog.former.push(Topic::absent(topic.name.clone(), topic.id));
        }
        topic.partitions = shown.map_or(0, |shown| shown.partitions.len() as i32);
        if let Some(shown) = shown {
            topic.id = shown.topic_id;
            play.client.learn(Invented::Topic, topic.id);
        }
    }
    Ok(())
}

fn pass_fence(play: &mut Play<'_>) -> Played {
    play.catalog.fences += 1;
    let (name, value) = (Str::from("retention.bytes"), text(&play.catalog.fences.to_string()));
    let (resource_type, resource_name) = (settings::TOPIC, play.name(FENCE));
    let config = alter::AlterableConfig { name: name.clone(), value: value.clone(), ..default() };
    let resources = vec![alter::AlterConfigsResource {
        resource_type,
        resource_name: resource_name.clone(),
        configs: vec![config],
    }];
    play.client.probe(&alter::IncrementalAlterConfigsRequest { resources, ..default() })?;
    let configuration_keys = Some(vec![name]);
    let resources =
        vec![DescribeConfigsResource { resource_type, resource_name, configuration_keys }];
    let request = DescribeConfigsRequest { resources, ..default() };
    let shown = play.client.probe_until(&request, |response| {
        response.results[0].configs.iter().any(|config| config.value == value)
    });
    shown.map(drop)
}

pub(super) fn tidy(play: &mut Play<'_>) -> Played {
    let names = SUFFIXES.iter().chain(&[FENCE]).map(|suffix| Some(play.name(suffix)));
    let topics = names.map(|name| DeleteTopicState { name, ..default() }).collect();
    play.client.probe(&DeleteTopicsRequest { topics, timeout_ms: LONG_MS, ..default() }).map(drop)
}
