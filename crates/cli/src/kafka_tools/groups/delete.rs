//! `--delete` and `--delete-offsets`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use klamm_client::{Client, Route, TopicPartition};
use klamm_wire::ErrorCode;
use klamm_wire::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};

use super::scope::Scope;
use super::table::{Table, or_missing};
use super::{chosen, connect, report};
use crate::kafka_tools::exception::Exception;
use crate::kafka_tools::flags::Flags;
use crate::kafka_tools::{java, joined, say};

const DELETE_GROUPS_CALL: &str = "deleteConsumerGroups(api=FIND_COORDINATOR)";
const DELETE_OFFSETS_CALL: &str = "offsetDelete(api=FIND_COORDINATOR)";

pub(super) async fn groups(flags: &Flags) -> Result<()> {
    let client = connect(flags, DELETE_GROUPS_CALL).await?;
    let mut names = Vec::from_iter(match &client {
        Ok(client) => chosen(flags, client).await?,
        Err(_) => flags.all("group").iter().cloned().collect(),
    });
    java::hash_order(&mut names, |name| java::hash(name));
    let (mut deleted, mut failures) = (Vec::new(), Vec::new());
    for name in names {
        let outcome = match &client {
            Ok(client) => {
                client.delete_group(&name).await.map_err(|it| Exception::of(DELETE_GROUPS_CALL, it))
            }
            Err(exception) => Err(exception.clone()),
        };
        match outcome {
            Ok(()) => deleted.push(name),
            Err(exception) => failures.push((name, exception)),
        }
    }

    let quoted = joined(deleted.iter().map(|name| format!("'{name}'")), ", ");
    if failures.is_empty() {
        return say(format!("Deletion of requested consumer groups ({quoted}) was successful."));
    }
    report("Deletion of some consumer groups failed:")?;
    for (name, exception) in failures {
        say(format!("* Group '{name}' could not be deleted due to: {}", exception.in_full()))?;
        exception.add_detail();
    }
    if deleted.is_empty() {
        return Ok(());
    }
    say(format!("\nThese consumer groups were deleted successfully: {quoted}"))
}

/// A topic, one of its partitions unless it has none, and why its offset was not deleted.
type Row = (String, Option<i32>, Option<Exception>);

pub(super) async fn offsets(flags: &Flags) -> Result<()> {
    flags.only_with("delete-offsets", &["group"])?;
    flags.only_with("delete-offsets", &["topic"])?;
    let (group, scope) = (flags.one("group")?.unwrap_or_default(), Scope::parse(flags)?);
    let client = connect(flags, DELETE_OFFSETS_CALL).await?;

    let (mut partitions, mut rows) = (BTreeSet::from_iter(scope.partitions), Vec::<Row>::new());
    for name in scope.whole_topics {
        let topic = match &client {
            Ok(client) => {
                client.topic(name).await.map_err(|it| Exception::of("describeTopics", it))
            }
            Err(exception) => Err(exception.clone()),
        };
        match topic {
            Ok(topic) => partitions.extend(topic.partition_names()),
            Err(exception) => rows.push((name.into(), None, Some(exception))),
        }
    }
    let refusals = match client {
        Ok(client) => delete_offsets(&client, group, &partitions).await,
        Err(exception) => Err(exception),
    };
    match &refusals {
        Ok(refusals) if refusals.is_empty() => {
            say(format!("Request succeeded for deleting offsets from group {group}."))?;
        }
        Ok(_) => report("Encountered some partition-level error, see the follow-up details.")?,
        Err(exception) => {
            report(summary(exception))?;
            exception.add_detail();
        }
    }
    rows.extend(partitions.into_iter().map(|partition| {
        let failure = match &refusals {
            Ok(refusals) => refusals.get(&partition).map(|code| Exception::from(*code)),
            Err(exception) => Some(exception.clone()),
        };
        (partition.topic, Some(partition.index), failure)
    }));
    rows.sort_by_cached_key(|(topic, index, _)| format!("{topic}{}", index.unwrap_or(-1)));

    let mut table = Table::of(&rows);
    table.growing("TOPIC", 15, |(topic, ..)| topic.clone());
    table.fixed("PARTITION", 10, |(_, index, _)| or_missing(*index));
    table.fixed("STATUS", 15, |(.., failure)| {
        failure.as_ref().map_or("Successful".into(), |it| format!("Error: {}", it.in_full()))
    });
    say(format!("\n{}", table.text()))
}

/// The line for a failure of the whole request.
fn summary(exception: &Exception) -> String {
    match exception.code.unwrap_or(ErrorCode::UNKNOWN_SERVER_ERROR) {
        code @ (ErrorCode::INVALID_GROUP_ID
        | ErrorCode::GROUP_ID_NOT_FOUND
        | ErrorCode::GROUP_AUTHORIZATION_FAILED
        | ErrorCode::NON_EMPTY_GROUP) => Exception::from(code).to_string(),
        code => format!("Encountered some unknown error: {code}"),
    }
}

/// Gives the partitions that were refused.
async fn delete_offsets(
    client: &Client,
    group: &str,
    partitions: &BTreeSet<TopicPartition>,
) -> Result<BTreeMap<TopicPartition, ErrorCode>, Exception> {
    let partitions = Vec::from_iter(partitions);
    let topics = partitions.chunk_by(|a, b| a.topic == b.topic).map(|partitions| {
        let indexes = partitions.iter().map(|partition| partition.index);
        OffsetDeleteRequestTopic {
            name: partitions[0].topic.as_str().into(),
            partitions: indexes
                .map(|partition_index| OffsetDeleteRequestPartition { partition_index })
                .collect(),
        }
    });
    let request = OffsetDeleteRequest { group_id: group.into(), topics: topics.collect() };
    let deleted = client.call(Route::Coordinator(group), &request, |response| {
        response.error_code.into_result()?;
        let refusals = response.topics.iter().flat_map(|topic| {
            let refused = topic.partitions.iter().filter(|it| it.error_code != ErrorCode::NONE);
            refused.map(|it| (TopicPartition::new(&topic.name, it.partition_index), it.error_code))
        });
        Ok(refusals.collect())
    });
    deleted.await.map_err(|error| Exception::of(DELETE_OFFSETS_CALL, error))
}
