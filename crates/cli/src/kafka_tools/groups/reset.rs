//! `--reset-offsets`.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use klamm_client::{Client, Edge, Offsets, TopicPartition};
use klamm_wire::{ErrorCode, Offset, Timestamp};

use super::plan_file::{self, Plans};
use super::requests::{self, DESCRIBE_CALL};
use super::scope::{self, Leadership, Scope};
use super::table::Table;
use super::{chosen, connect, report};
use crate::kafka_tools::exception::Exception;
use crate::kafka_tools::flags::{Flags, Usage};
use crate::kafka_tools::{java, say};
use crate::output::note;

const TARGETS: [&str; 8] = [
    "to-earliest",
    "to-latest",
    "to-current",
    "to-offset",
    "shift-by",
    "to-datetime",
    "by-duration",
    "from-file",
];

/// Where offsets are to go. All but the current ones are kept within their partitions.
enum Target {
    Offset(Offset),
    Current,
    Shift(i64),
    Time(Timestamp),
    File(Plans),
}

impl Target {
    fn parse(flags: &Flags, flag: &str) -> Result<Target> {
        let text = flags.one(flag)?.unwrap_or_default();
        Ok(match flag {
            "to-earliest" => Target::Offset(Offset(0)),
            "to-latest" => Target::Offset(Offset(i64::MAX)),
            "to-current" => Target::Current,
            "to-offset" => Target::Offset(Offset(flags.number(flag)?.unwrap_or_default())),
            "shift-by" => Target::Shift(flags.number(flag)?.unwrap_or_default()),
            "to-datetime" => Target::Time(datetime(text)?),
            "by-duration" => Target::Time(java::duration_ago(text).ok_or_else(|| {
                Exception::plain("Text cannot be parsed to a Duration")
                    .with_detail("write a duration as in PT15M or P2DT12H")
            })?),
            _ => Target::File(plan_file::read(text, flags.all("group"))?),
        })
    }
}

/// A time to the millisecond, in UTC unless it has an offset.
fn datetime(text: &str) -> Result<Timestamp, Exception> {
    let invalid = |message: String| {
        let exception = Exception::new("java.text.ParseException", message).rethrown();
        exception.with_detail("write a time as in 2026-12-31T23:59:00.000, or with +01:00 after it")
    };
    let Some((_, time)) = text.split_once('T') else {
        let message = "It does not contain a 'T' according to ISO8601 format";
        return Err(invalid(format!("Error parsing timestamp. {message}")));
    };
    let (moment, zone) = match time.contains(['Z', '+', '-']) {
        true => (text.parse::<jiff::Timestamp>(), ""),
        false => (text.parse::<DateTime>().and_then(|it| TimeZone::UTC.to_timestamp(it)), "Z"),
    };
    match moment {
        // A negative time would ask a broker for one of a partition's ends.
        Ok(moment) if time.contains('.') => Ok(Timestamp(moment.as_millisecond().max(0))),
        _ => Err(invalid(format!("Unparseable date: \"{text}{zone}\""))),
    }
}

pub(super) async fn run(flags: &Flags) -> Result<()> {
    let mode = flags.at_most_one(&["dry-run", "execute"])?;
    let target = flags.exactly_one(&TARGETS)?;
    flags.only_with("reset-offsets", &["topic", "all-topics", "from-file"])?;
    let (scope, target) = (Scope::parse(flags)?, Target::parse(flags, target)?);
    if mode.is_none() {
        note!("Only showing the new offsets; add --execute to commit them.");
    }
    let failed = |exception: Exception| exception.awaited().rethrown();
    let client = connect(flags, DESCRIBE_CALL).await?.map_err(failed)?;
    let mut groups = Vec::from_iter(chosen(flags, &client).await?);
    java::hash_order(&mut groups, |group| java::hash(group));

    let mut rows = Vec::new();
    for group in &groups {
        match requests::describe(&client, group).await {
            Ok(found) if found.state == "Empty" || found.state == "Dead" => {}
            Err(exception) if exception.code == Some(ErrorCode::GROUP_ID_NOT_FOUND) => {}
            Err(exception) => return Err(failed(exception).into()),
            Ok(found) => {
                report(format!(
                    "Assignments can only be reset if the group '{group}' is inactive, but the \
                     current state is {}.",
                    found.state
                ))?;
                continue;
            }
        }
        let offsets = Reset { client: &client, group, target: &target }.plan(flags, &scope).await?;
        if mode == Some("execute") && !offsets.is_empty() {
            let committed = client.set_offsets(group, &Offsets::from_iter(offsets.clone())).await;
            committed.map_err(|error| failed(Exception::of("offsetCommit", error)))?;
        }
        rows.extend(offsets.into_iter().map(|(partition, offset)| (group, partition, offset)));
    }

    if flags.has("export") {
        let names_groups = flags.all("group").len() != 1;
        let lines = rows.iter().map(|(group, partition, offset)| {
            plan_file::line(Some(group.as_str()).filter(|_| names_groups), partition, *offset)
        });
        return say(String::from_iter(lines));
    }
    let mut table = Table::of(&rows);
    table.growing("GROUP", 15, |(group, ..)| group.to_string());
    table.growing("TOPIC", 15, |(_, partition, _)| partition.topic.clone());
    table.fixed("PARTITION", 10, |(_, partition, _)| partition.index.to_string());
    table.fixed("NEW-OFFSET", 0, |(.., offset)| offset.to_string());
    say(format!("\n{}", table.text()))
}

/// The reset of one group.
struct Reset<'a> {
    client: &'a Client,
    group: &'a str,
    target: &'a Target,
}

impl Reset<'_> {
    /// The new offsets, in the order in which they are printed.
    async fn plan(
        &self,
        flags: &Flags,
        scope: &Scope<'_>,
    ) -> Result<Vec<(TopicPartition, Offset)>> {
        let commits = requests::commits(self.client, self.group).await?;
        let known = match self.target {
            Target::File(plans) => match plans.get(self.group) {
                Some(plan) => plan.clone(),
                None => {
                    report(format!("No reset plan for group {} found.", self.group))?;
                    return Ok(Vec::new());
                }
            },
            _ => commits.into_iter().map(|(partition, (offset, _))| (partition, offset)).collect(),
        };
        let mut partitions = match self.target {
            Target::File(_) => known.keys().cloned().collect(),
            _ if flags.has("all-topics") => known.keys().cloned().collect(),
            _ => self.partitions_in(scope).await?,
        };
        Leadership::of(self.client, &partitions).await?.require(&partitions)?;
        java::hash_order(&mut partitions, java::partition_hash);

        let starts = scope::offsets_at(self.client, Edge::Start, &partitions).await?;
        let ends = scope::offsets_at(self.client, Edge::End, &partitions).await?;
        let known = match self.target {
            Target::Time(time) => {
                let found = self.client.offsets_at_time(*time, &partitions).await;
                found.map_err(scope::listing_failed)?
            }
            _ => known,
        };
        let planned = partitions.into_iter().map(|partition| {
            let (start, end) = (starts[&partition], ends[&partition]);
            let offset = self.place(&partition, known.get(&partition).copied(), start, end)?;
            Ok((partition, offset))
        });
        planned.collect()
    }

    async fn partitions_in(&self, scope: &Scope<'_>) -> Result<Vec<TopicPartition>> {
        let (mut partitions, mut topics) = (scope.partitions.clone(), scope.whole_topics.clone());
        java::fitted_hash_order(&mut topics, |topic| java::hash(topic));
        for name in topics {
            let topic = self.client.topic(name).await;
            partitions
                .extend(topic.map_err(|it| Exception::of("describeTopics", it))?.partition_names());
        }
        let mut seen = BTreeSet::new();
        partitions.retain(|partition| seen.insert(partition.clone()));
        Ok(partitions)
    }

    /// `known` is what the target goes by: the file's offset, the time's, or the committed one.
    fn place(
        &self,
        partition: &TopicPartition,
        known: Option<Offset>,
        start: Offset,
        end: Offset,
    ) -> Result<Offset> {
        let TopicPartition { topic, index } = partition;
        let wanted = match (self.target, known) {
            (Target::Current, known) => return Ok(known.unwrap_or(end)),
            (Target::Offset(offset), _) => *offset,
            (Target::Shift(shift), Some(current)) => Offset(current.0.saturating_add(*shift)),
            (Target::Shift(_), None) => {
                let problem = format!("the group has no offset in {partition} to shift");
                return Err(Usage(format!("{problem}; use --to-offset or --to-earliest")).into());
            }
            (Target::File(_), known) => known.unwrap_or(end),
            (Target::Time(_), Some(found)) if found < end => found,
            (Target::Time(_), _) => {
                say(format!(
                    "\nWarn: Partition {index} from topic {topic} is empty. Falling back to latest \
                     known offset."
                ))?;
                end
            }
        };
        Ok(wanted.max(start).min(end))
    }
}
