//! What the flags and the consumer's properties ask to be read.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use klamm_client::{Client, Edge, Isolation, MemberConfig, Route, TopicPartition};
use klamm_wire::Offset;
use klamm_wire::messages::metadata::{MetadataRequest, MetadataRequestTopic};

use crate::consume::{Plan, Start, Topics};
use crate::kafka_tools::flags::Flags;
use crate::kafka_tools::java;
use crate::properties::{Entries, boolean};
use crate::session::Session;

/// A plan, but for what only the cluster can settle.
pub(super) struct Wish {
    plan: Plan,
    /// Where `auto.offset.reset` says to go from an offset that is missing, if anywhere.
    reset: Option<Start>,
}

impl Wish {
    /// Takes from `entries` the properties that it understands.
    pub(super) fn new(flags: &Flags, entries: &mut Entries) -> Result<Wish> {
        flags.only_with("offset", &["partition"])?;
        flags.only_with("partition", &["topic"])?;
        flags.at_most_one(&["from-beginning", "offset"])?;
        let mut plan = Plan::new(match flags.one("include")? {
            Some(pattern) => Topics::matching(pattern).map_err(|it| anyhow!("--include: {it}"))?,
            None => Topics::Named(flags.one("topic")?.into_iter().map(String::from).collect()),
        });
        plan.partitions.extend(flags.number::<i32>("partition")?);
        plan.count = match flags.number::<i32>("max-messages")? {
            None | Some(-1) => None,
            Some(count) => Some(count.try_into().unwrap_or_default()),
        };
        plan.idle_timeout = flags.number("timeout-ms")?.filter(|it| *it >= 0).map(java::millis);
        plan.group = group(flags, entries)?;
        ensure!(
            plan.group.is_none() || plan.partitions.is_empty(),
            "--partition cannot be used with a group, which shares out the partitions itself"
        );
        plan.commit = entries.parse(&["enable.auto.commit"], boolean)?.unwrap_or(true);
        let stated = entries.parse(&["isolation.level"], isolation)?;
        let flagged = flags.one("isolation-level")?.map(isolation).transpose();
        let flagged = flagged.map_err(|problem| anyhow!("--isolation-level: {problem}"))?;
        plan.isolation = flagged.or(stated).unwrap_or_default();

        let reset = match entries.parse(&["auto.offset.reset"], reset)? {
            None | Some(Some(Start::Oldest)) if flags.has("from-beginning") => Some(Start::Oldest),
            Some(_) if flags.has("from-beginning") => {
                bail!("--from-beginning contradicts auto.offset.reset; leave out one of them")
            }
            stated => stated.unwrap_or(Some(Start::Newest)),
        };
        plan.start = match flags.one("offset")? {
            Some(text) => offset(text)?,
            None if flags.has("partition") && !flags.has("from-beginning") => Start::Newest,
            None => reset.unwrap_or(Start::Newest),
        };
        Ok(Wish { plan, reset })
    }

    pub(super) fn idle_timeout(&self) -> Option<Duration> {
        self.plan.idle_timeout
    }

    pub(super) async fn plan(self, Session { client, properties, .. }: &Session) -> Result<Plan> {
        let Wish { mut plan, reset } = self;
        if let Some(group) = &mut plan.group {
            group.protocol = properties.group_protocol.unwrap_or_default();
            group.session_timeout = properties.session_timeout.unwrap_or(group.session_timeout);
            group.heartbeat_interval =
                properties.heartbeat_interval.unwrap_or(group.heartbeat_interval);
        }
        if let Topics::Named(names) = &plan.topics
            && properties.auto_create != Some(false)
        {
            ask_to_create(client, &names[0]).await?;
        }
        match (plan.start, reset) {
            (Start::Offset(offset), _) => {
                if let Some(partition) = lacking(client, &plan, offset).await? {
                    let missing = || anyhow!("{partition} has no offset {offset}, {NO_RESET}");
                    plan.start = reset.ok_or_else(missing)?;
                }
            }
            (_, None) if plan.partitions.is_empty() => require_commits(client, &plan).await?,
            _ => {}
        }
        Ok(plan)
    }
}

const NO_RESET: &str = "and auto.offset.reset is none";

/// Java's consumer has a broker create the topic that it subscribes to, if the broker will.
async fn ask_to_create(client: &Client, name: &str) -> Result<()> {
    let topic = MetadataRequestTopic { name: Some(name.into()), ..Default::default() };
    let request = MetadataRequest {
        topics: Some(vec![topic]),
        allow_auto_topic_creation: true,
        ..Default::default()
    };
    Ok(client.call(Route::Any, &request, |_| Ok(())).await?)
}

/// The plan's one partition, if it exists and `offset` is outside it.
async fn lacking(client: &Client, plan: &Plan, offset: Offset) -> Result<Option<TopicPartition>> {
    let partitions = Vec::from_iter(plan.find(client).await?);
    let starts = client.offsets_at(Edge::Start, &partitions).await?;
    let ends = client.offsets_at(Edge::End, &partitions).await?;
    Ok(partitions.into_iter().find(|it| !(starts[it]..=ends[it]).contains(&offset)))
}

async fn require_commits(client: &Client, plan: &Plan) -> Result<()> {
    let committed = match &plan.group {
        Some(member) => client.committed_offsets(&member.group).await?.into_keys().collect(),
        None => BTreeSet::new(),
    };
    match plan.find(client).await?.difference(&committed).next() {
        Some(partition) => bail!("no offset is committed in {partition}, {NO_RESET}"),
        None => Ok(()),
    }
}

fn group(flags: &Flags, entries: &mut Entries) -> Result<Option<MemberConfig>> {
    let stated = entries.take_all(|name| name == "group.id").into_iter().map(|entry| entry.value);
    let mut names = BTreeSet::from_iter(stated.chain(flags.one("group")?.map(String::from)));
    ensure!(names.len() <= 1, "--group and group.id name different groups: {names:?}");
    Ok(names.pop_first().map(|name| MemberConfig::new(name, Vec::new())))
}

fn offset(text: &str) -> Result<Start> {
    Ok(match (&*text.to_lowercase(), text.parse().ok().and_then(Offset::from_wire)) {
        ("earliest", _) => Start::Oldest,
        ("latest", _) => Start::Newest,
        (_, Some(offset)) => Start::Offset(offset),
        _ => bail!("--offset takes earliest, latest or a number from 0 up, not {text:?}"),
    })
}

fn reset(text: &str) -> Result<Option<Start>, String> {
    match (text, text.strip_prefix("by_duration:").and_then(java::duration_ago)) {
        // The second names are those of the consumer before 0.9, and of librdkafka.
        ("earliest" | "smallest", _) => Ok(Some(Start::Oldest)),
        ("latest" | "largest", _) => Ok(Some(Start::Newest)),
        ("none", _) => Ok(None),
        (_, Some(time)) => Ok(Some(Start::Since(time))),
        _ => Err(format!("expected earliest, latest, none or by_duration:PT1H, not {text:?}")),
    }
}

fn isolation(text: &str) -> Result<Isolation, String> {
    match text {
        "read_uncommitted" => Ok(Isolation::ReadUncommitted),
        "read_committed" => Ok(Isolation::ReadCommitted),
        _ => Err(format!("expected read_committed or read_uncommitted, not {text:?}")),
    }
}
