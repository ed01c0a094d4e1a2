//! `--describe`.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;
use klamm_client::{Client, Edge, TopicPartition};

use super::requests::{self, DESCRIBE_CALL, Group, Member};
use super::scope::{self, Leadership};
use super::table::{MISSING, Table, or_missing};
use super::{chosen, connect, report};
use crate::kafka_tools::exception::Exception;
use crate::kafka_tools::flags::{Flags, Usage};
use crate::kafka_tools::{joined, say};
use crate::output::{escape, note};

pub(super) async fn run(flags: &Flags) -> Result<()> {
    let subject = flags.at_most_one(&["offsets", "members", "state"])?;
    if !flags.all("state").is_empty() {
        return Err(Usage("--state takes no value with --describe".into()).into());
    }
    let client = connect(flags, DESCRIBE_CALL).await?.map_err(Exception::awaited)?;
    let mut groups = Vec::new();
    for name in chosen(flags, &client).await? {
        groups.push(requests::describe(&client, &name).await.map_err(Exception::awaited)?);
    }

    let verbose = flags.has("verbose");
    for group in &groups {
        let name = escape(&group.name);
        match group.state.as_str() {
            // Before 4.0, that is how a broker describes a group that it does not have.
            "Dead" => {
                report(format!("Consumer group '{}' does not exist.", group.name))?;
                continue;
            }
            "Stable" => {}
            "Empty" => note!("\nConsumer group '{name}' has no active members."),
            _ => note!("\nWarning: Consumer group '{name}' is rebalancing."),
        }
        let table = match subject {
            Some("members") => Some(members(group, verbose)),
            Some("state") => Some(state(&client, group, verbose).await?),
            _ => offsets(&client, group, verbose).await?,
        };
        table.map(|table| say(format!("\n{table}"))).transpose()?;
    }
    Ok(())
}

/// The partitions of each member, the busiest member first, and then those of none.
async fn offsets(client: &Client, group: &Group, verbose: bool) -> Result<Option<String>> {
    let commits = requests::commits(client, &group.name).await?;
    let mut members = Vec::from_iter(&group.members);
    members.sort_by_key(|member| Reverse(member.partitions.len()));
    let owned = members.into_iter().flat_map(|member| {
        member.partitions.iter().map(move |partition| (partition, Some(member)))
    });
    let mut rows = Vec::from_iter(owned);
    let owned = BTreeSet::from_iter(rows.iter().map(|(partition, _)| *partition));
    rows.extend(commits.keys().filter(|it| !owned.contains(it)).map(|it| (it, None)));
    if rows.is_empty() {
        return Ok(None);
    }

    let leadership = Leadership::of(client, rows.iter().map(|(partition, _)| *partition)).await?;
    let led = rows.iter().map(|(partition, _)| *partition).filter(|it| leadership.is_led(it));
    let ends = scope::offsets_at(client, Edge::End, &Vec::from_iter(led.cloned())).await?;
    let committed = |partition| commits.get(partition).map(|(offset, _)| *offset);

    let mut table = Table::of(&rows);
    table.growing("GROUP", 15, |_| group.name.clone());
    table.growing("TOPIC", 15, |(partition, _)| partition.topic.clone());
    table.fixed("PARTITION", 10, |(partition, _)| partition.index.to_string());
    if verbose {
        table.fixed("LEADER-EPOCH", 15, |row| or_missing(commits.get(row.0).and_then(|it| it.1)));
    }
    table.fixed("CURRENT-OFFSET", 15, |row| or_missing(committed(row.0)));
    table.fixed("LOG-END-OFFSET", 15, |row| or_missing(ends.get(row.0)));
    table.fixed("LAG", 15, |row| {
        or_missing(ends.get(row.0).zip(committed(row.0)).map(|(end, at)| *end - at))
    });
    table.growing("CONSUMER-ID", 15, |(_, member)| or_missing(member.map(|it| &it.id)));
    table.growing("HOST", 15, |(_, member)| or_missing(member.map(|it| &it.host)));
    table.fixed("CLIENT-ID", 0, |(_, member)| or_missing(member.map(|it| &it.client_id)));
    Ok(Some(table.text()))
}

fn members(group: &Group, verbose: bool) -> String {
    let any = |holds: fn(&Member) -> bool| group.members.iter().any(holds);
    let mut table = Table::of(&group.members);
    table.growing("GROUP", 15, |_| group.name.clone());
    table.growing("CONSUMER-ID", 15, |member| member.id.clone());
    if any(|member| member.instance_id.is_some()) {
        table.growing("GROUP-INSTANCE-ID", 17, |it| it.instance_id.clone().unwrap_or_default());
    }
    table.growing("HOST", 15, |member| member.host.clone());
    table.growing("CLIENT-ID", 15, |member| member.client_id.clone());
    table.fixed("#PARTITIONS", 15, |member| member.partitions.len().to_string());
    if !verbose {
        table.fixed("", 0, |_| String::new());
        return table.text();
    }
    table.fixed("CURRENT-EPOCH", 15, |member| or_missing(member.epoch));
    table.growing("CURRENT-ASSIGNMENT", 20, |member| assignment(&member.partitions));
    table.fixed("TARGET-EPOCH", 15, |_| or_missing(group.target_epoch));
    table.growing("TARGET-ASSIGNMENT", 20, |member| assignment(&member.target));
    if any(|it| it.is_upgraded == Some(true)) && any(|it| it.is_upgraded == Some(false)) {
        table.fixed("UPGRADED", 0, |member| or_missing(member.is_upgraded));
    }
    table.text()
}

/// Partitions as `a:0,1;b:0`.
fn assignment(partitions: &[TopicPartition]) -> String {
    if partitions.is_empty() {
        return MISSING.into();
    }
    let topics = partitions.chunk_by(|a, b| a.topic == b.topic).map(|partitions| {
        let indexes = partitions.iter().map(|partition| partition.index);
        format!("{}:{}", partitions[0].topic, joined(indexes, ","))
    });
    joined(BTreeSet::from_iter(topics), ";")
}

async fn state(client: &Client, group: &Group, verbose: bool) -> Result<String> {
    let coordinator = [requests::coordinator(client, &group.name).await?];
    let assignor = or_missing(Some(&group.assignor).filter(|name| !name.is_empty()));
    let mut table = Table::of(&coordinator);
    table.growing("GROUP", 15, |_| group.name.clone());
    table.growing("COORDINATOR (ID)", 25, String::clone);
    table.growing("ASSIGNMENT-STRATEGY", 20, |_| assignor.clone());
    table.fixed("STATE", 20, |_| group.state.clone());
    if verbose {
        table.fixed("GROUP-EPOCH", 15, |_| or_missing(group.epoch));
        table.fixed("TARGET-ASSIGNMENT-EPOCH", 25, |_| or_missing(group.target_epoch));
    }
    table.fixed("#MEMBERS", 0, |_| group.members.len().to_string());
    Ok(table.text())
}
