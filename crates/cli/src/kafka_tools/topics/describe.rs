//! `--describe`.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use klamm_client::{Error, Partition, Reassignment, Topic, TopicPartition};
use klamm_wire::messages::describe_configs::DescribeConfigsResourceResult;
use klamm_wire::{NodeId, Uuid};

use super::survey::{self, Standing, TOPICS_PER_REQUEST};
use super::{existing, visible};
use crate::kafka_tools::cluster::Cluster;
use crate::kafka_tools::exception::{Exception, check_topic};
use crate::kafka_tools::flags::Flags;
use crate::kafka_tools::{java, joined, say};

/// The flags that each pick some partitions, and leave out the topics' own lines.
pub(super) const FILTERS: [&str; 4] = [
    "unavailable-partitions",
    "under-replicated-partitions",
    "under-min-isr-partitions",
    "at-min-isr-partitions",
];

const SOURCE_DEFAULT: i8 = 5;

pub(super) async fn run(flags: &Flags, cluster: Cluster) -> Result<()> {
    let id = flags.one("topic-id")?.map(parse_id).transpose()?.filter(|id| *id != Uuid::ZERO);
    let page_size = flags.number("partition-size-limit-per-response")?.filter(|size| *size > 0);
    let client = cluster.admin("listTopics").await?;
    let mut topics = match id {
        None => existing(flags, &client).await?,
        Some(id) => {
            let mut topics = visible(flags, &client).await?;
            topics.retain(|topic| topic.id.is_some_and(|it| it.0 == id));
            if topics.is_empty() && !flags.has("if-exists") {
                let message = format!("TopicId '{id}' does not exist as expected");
                return Err(Exception::plain(message).into());
            }
            topics
        }
    };
    java::fitted_hash_order(&mut topics, |topic| java::hash(&topic.name));
    // Whoever may describe topics but not the cluster is shown no moves.
    let moves = client.reassignments().await.unwrap_or_default();

    for topics in topics.chunks(TOPICS_PER_REQUEST) {
        let standings = match id {
            None => survey::standings(&client, topics, page_size).await,
            Some(_) => Ok(BTreeMap::new()),
        };
        let mut standings = standings.map_err(|error| Exception::of("describeTopics", error))?;
        let failed = |error| Exception::of("describeConfigs", error);
        let mut settings = survey::settings(&client, topics).await.map_err(failed)?;
        for topic in topics {
            let settings = settings.remove(&topic.name).ok_or(Error::Incomplete("settings"));
            let settings = settings.and_then(|it| {
                check_topic(&topic.name, it.error_code, it.error_message.as_ref())?;
                Ok(it.configs)
            });
            let mut settings = settings.map_err(failed)?;
            java::hash_order(&mut settings, |setting| java::hash(&setting.name));
            let standings = standings.remove(&topic.name);
            let mut standings = standings.unwrap_or_else(|| Standing::in_metadata(topic));
            standings.sort_by_key(|standing| standing.partition.index);
            let lines = Description { topic, standings, settings, moves: &moves }.lines(flags);
            if !lines.is_empty() {
                say(lines.join("\n"))?;
            }
        }
    }
    Ok(())
}

fn parse_id(text: &str) -> Result<Uuid, Exception> {
    let lenient = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let problem = match GeneralPurpose::new(&URL_SAFE, lenient)
        .decode(text)
        .map(<[u8; 16]>::try_from)
    {
        Ok(Ok(bytes)) => return Ok(Uuid(u128::from_be_bytes(bytes))),
        Ok(Err(bytes)) => format!(
            "decoded as {} bytes, which is not equal to the expected 16 bytes of a base64-encoded \
             UUID",
            bytes.len()
        ),
        Err(_) => "is not a base64-encoded UUID".into(),
    };
    Err(Exception::plain(format!("Input string `{text}` {problem}")))
}

struct Description<'a> {
    topic: &'a Topic,
    standings: Vec<Standing>,
    settings: Vec<DescribeConfigsResourceResult>,
    moves: &'a BTreeMap<TopicPartition, Reassignment>,
}

impl Description<'_> {
    fn lines(&self, flags: &Flags) -> Vec<String> {
        if flags.has("topics-with-overrides") {
            return Vec::from_iter(self.overrides().next().map(|_| self.heading()));
        }
        let is_filtered = FILTERS.iter().any(|filter| flags.has(filter));
        let is_picked = |standing: &&Standing| {
            let mut verdicts = FILTERS.iter().zip(self.troubles(&standing.partition));
            !is_filtered || verdicts.any(|(filter, applies)| applies && flags.has(filter))
        };
        let partitions = self.standings.iter().filter(is_picked).map(|it| self.line(it));
        (!is_filtered).then(|| self.heading()).into_iter().chain(partitions).collect()
    }

    fn overrides(&self) -> impl Iterator<Item = String> {
        let settings = self.settings.iter().filter(|it| it.config_source != SOURCE_DEFAULT);
        settings.map(|it| format!("{}={}", it.name, it.value.as_deref().unwrap_or("null")))
    }

    /// Whether each of [`FILTERS`] picks `partition`.
    fn troubles(&self, partition: &Partition) -> [bool; FILTERS.len()] {
        let minimum = self.settings.iter().find(|setting| setting.name == "min.insync.replicas");
        let minimum = minimum.and_then(|it| it.value.as_deref()?.parse().ok()).unwrap_or(1);
        let (is_leaderless, in_sync) = (partition.leader.is_none(), partition.in_sync.len());
        [
            is_leaderless,
            in_sync < self.replication_factor(partition),
            is_leaderless || in_sync < minimum,
            in_sync == minimum,
        ]
    }

    fn reassignment(&self, partition: &Partition) -> Option<&Reassignment> {
        self.moves.get(&TopicPartition::new(&self.topic.name, partition.index))
    }

    /// Replicas that a move is still adding do not count.
    fn replication_factor(&self, partition: &Partition) -> usize {
        self.reassignment(partition).map_or(partition.replicas.len(), |it| it.from.len())
    }

    fn heading(&self) -> String {
        let id = self.topic.id.map(|id| format!("\tTopicId: {}", id.0)).unwrap_or_default();
        format!(
            "Topic: {}{id}\tPartitionCount: {}\tReplicationFactor: {}\tConfigs: {}",
            self.topic.name,
            self.standings.len(),
            self.standings.first().map_or(0, |it| self.replication_factor(&it.partition)),
            joined(self.overrides(), ","),
        )
    }

    fn line(&self, Standing { partition, eligible, last_known }: &Standing) -> String {
        let moving = self.reassignment(partition).map(|Reassignment { from, to }| {
            let (adding, removing) = (lacking(to, from), lacking(from, to));
            format!("\tAdding Replicas: {adding}\tRemoving Replicas: {removing}")
        });
        let if_told =
            |ids: &Option<Vec<i32>>| ids.as_ref().map_or("N/A".into(), |it| joined(it, ","));
        format!(
            "\tTopic: {}\tPartition: {}\tLeader: {}\tReplicas: {}\tIsr: {}{}\tElr: {}\t\
             LastKnownElr: {}",
            self.topic.name,
            partition.index,
            partition.leader.map_or("none".into(), |leader| leader.to_string()),
            joined(&partition.replicas, ","),
            joined(&partition.in_sync, ","),
            moving.unwrap_or_default(),
            if_told(eligible),
            if_told(last_known),
        )
    }
}

/// Those of `nodes` that `others` lacks.
fn lacking(nodes: &[NodeId], others: &[NodeId]) -> String {
    joined(nodes.iter().filter(|node| !others.contains(node)), ",")
}
