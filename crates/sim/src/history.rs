//! Reads each change of a partition for what should be traced, counted and aimed at.

use klamm_metadata::Partition;
use klamm_wire::{NodeId, PartitionId};

use crate::faults::Moment;
use crate::stage::{Stage, note};

pub(crate) fn note_change(
    (id, name): (PartitionId, &str),
    before: &Partition,
    after: &Partition,
    is_unclean: bool,
    stage: &mut Stage,
) {
    note!(stage, "{name} is now {}", describe(after));
    let has_grown = after.in_sync.iter().any(|node| !before.in_sync.contains(node));
    let is_short = |state: &Partition| state.in_sync.len() < state.min_in_sync;

    let was_survivor = |node| before.survivors.iter().any(|survivor| survivor.node == node);
    match after.leader {
        Some(_) if after.leader == before.leader && has_grown => {
            stage.count("in-sync sets that grew");
            stage.moments.push(Moment::Admitted(id));
        }
        Some(leader) if before.leader != Some(leader) => {
            stage.count(match leader {
                _ if is_unclean => "elections that were unclean",
                _ if before.eligible.contains(&leader) => "elections of an eligible replica",
                _ if was_survivor(leader) => "elections of a survivor",
                _ => "elections of a replica in sync",
            });
            stage.moments.push(Moment::Elected(id));
        }
        None if before.leader.is_some() => stage.count("partitions left with no leader"),
        _ => {}
    }
    if is_short(after) && !is_short(before) {
        stage.count("in-sync sets that fell below the minimum");
        stage.moments.push(Moment::BelowMinimum(id));
    }

    match (&before.reassignment, &after.reassignment) {
        (None, Some(_)) => stage.moments.push(Moment::Moving(id)),
        (Some(change), None) if change.target == after.replicas => {
            stage.count("reassignments finished");
        }
        (Some(_), None) => stage.count("reassignments cancelled"),
        _ => {}
    }
    if after.directory_moves.len() > before.directory_moves.len() {
        stage.moments.push(Moment::Moving(id));
    }
    for &node in &after.replicas {
        let directory = after.directory_on(node);
        if before.directory_move_on(node) == directory {
            stage.count("moves between directories finished");
        } else if before.directory_on(node).is_some_and(|old| Some(old) != directory) {
            stage.count("replicas started afresh in a new directory");
        }
    }
}

pub(crate) fn describe(state: &Partition) -> String {
    let ids = |nodes: &[NodeId]| nodes.iter().map(|node| node.0).collect::<Vec<_>>();
    let mut text = format!(
        "led by {} in epochs {}/{}, replicas {:?}, in sync {:?} of at least {}",
        state.leader.map_or("none".into(), |leader| leader.to_string()),
        state.leader_epoch,
        state.partition_epoch,
        ids(&state.replicas),
        ids(&state.in_sync),
        state.min_in_sync,
    );
    if !state.eligible.is_empty() {
        text += &format!(", eligible {:?}", ids(&state.eligible));
    }
    for survivor in &state.survivors {
        text += &format!(", survivor {}", survivor.node);
        text.extend(survivor.log_end.map(|end| format!(" at {}", end.offset)));
    }
    if let Some(change) = &state.reassignment {
        text += &format!(", going from {:?} to {:?}", ids(&change.original), ids(&change.target));
    }
    for (node, directory) in &state.directory_moves {
        text += &format!(", moving to {directory} on {node}");
    }
    text
}
