//! `--list`.

use std::collections::BTreeSet;

use anyhow::Result;
use klamm_client::{Client, Route};
use klamm_wire::messages::list_groups::{ListGroupsRequest, ListedGroup};

use super::cluster;
use super::requests::is_of_consumers;
use super::table::{Table, width};
use crate::kafka_tools::exception::Exception;
use crate::kafka_tools::flags::{Flags, Usage};
use crate::kafka_tools::{java, say};

const STATES: &[&str] = &[
    "Stable",
    "Empty",
    "Dead",
    "PreparingRebalance",
    "CompletingRebalance",
    "Assigning",
    "Reconciling",
];
const TYPES: &[&str] = &["Classic", "Consumer"];

pub(super) async fn run(flags: &Flags) -> Result<()> {
    let (states, types) = (wanted(flags, "state", STATES)?, wanted(flags, "type", TYPES)?);
    let mut groups = consumer_groups(&connect(flags).await?).await?;
    let state = |group: &ListedGroup| spelled(&group.group_state, STATES).unwrap_or("Unknown");
    let kind = |group: &ListedGroup| spelled(&group.group_type, TYPES).unwrap_or("Unknown");
    groups.retain(|group| {
        (states.is_empty() || states.contains(&state(group)))
            && (types.is_empty() || types.contains(&kind(group)))
    });
    java::hash_order(&mut groups, |group| java::hash(&group.group_id));
    if !flags.has("state") && !flags.has("type") {
        return groups.iter().try_for_each(|group| say(&*group.group_id));
    }

    let longest = groups.iter().map(|group| width(&group.group_id)).fold(15, usize::max);
    let mut table = Table::of(&groups);
    table.fixed("GROUP", longest + 10, |group| group.group_id.to_string());
    if flags.has("type") {
        table.fixed("TYPE", 20, |group| kind(group).into());
    }
    if flags.has("state") {
        table.fixed("STATE", 20, |group| state(group).into());
    }
    say(table.text())
}

/// The one of `known` that `word` is, in whatever case.
fn spelled(word: &str, known: &[&'static str]) -> Option<&'static str> {
    known.iter().copied().find(|known| known.eq_ignore_ascii_case(word))
}

/// Those of `known` that `flag` lists between commas.
fn wanted(flags: &Flags, flag: &str, known: &[&'static str]) -> Result<Vec<&'static str>> {
    let Some(list) = flags.one(flag)?.filter(|list| !list.is_empty()) else {
        return Ok(Vec::new());
    };
    let words = java::split(list, ',').into_iter().map(|word| {
        let unknown = || Usage(format!("--{flag} takes {}, not {word:?}", known.join(", ")));
        Ok(spelled(word.trim(), known).ok_or_else(unknown)?)
    });
    words.collect()
}

/// Connects, or fails as a listing would.
pub(super) async fn connect(flags: &Flags) -> Result<Client> {
    cluster(flags)?.admin("listGroups").await.map_err(|error| match error.downcast::<Exception>() {
        Ok(cause) => {
            let message = "Failed to find brokers to send ListGroups";
            let exception = Exception::new("org.apache.kafka.common.KafkaException", message);
            exception.with_detail(cause.to_string()).awaited().rethrown().into()
        }
        Err(error) => error,
    })
}

/// The groups of consumers on every broker, in the order in which each broker gives them.
pub(super) async fn consumer_groups(client: &Client) -> Result<Vec<ListedGroup>, Exception> {
    let (request, mut groups) = (ListGroupsRequest::default(), Vec::new());
    for node in client.brokers().into_keys() {
        let listed = client.call(Route::Node(node), &request, |response| {
            response.error_code.into_result()?;
            Ok(response.groups)
        });
        let failed = |error| Exception::of("listGroups", error).awaited().rethrown();
        groups.extend(listed.await.map_err(failed)?);
    }
    // A group that is changing coordinator may be in two lists.
    let mut seen = BTreeSet::new();
    groups.retain(|it| is_of_consumers(&it.protocol_type) && seen.insert(it.group_id.to_string()));
    Ok(groups)
}
