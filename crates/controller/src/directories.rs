//! Which of a broker's directories holds a replica (KIP-858).

use std::collections::BTreeMap;

use klamm_metadata::Image;
use klamm_wire::{NodeId, PartitionId, Uuid};
use serde::{Deserialize, Serialize};

use crate::brokers::registered;
use crate::refusal::refuse;
use crate::{Draft, Operation, Refusal};

/// Has each broker's directories take turns at new replicas.
pub(crate) struct DirectoryTurns {
    first: usize,
    taken: BTreeMap<NodeId, usize>,
}

impl DirectoryTurns {
    /// With a random `first`, the replicas of many small requests spread too.
    pub(crate) fn starting_at(first: u16) -> DirectoryTurns {
        DirectoryTurns { first: first.into(), taken: BTreeMap::new() }
    }

    /// The directory for a new replica on `node`, if it has any that works.
    pub(crate) fn next(&mut self, image: &Image, node: NodeId) -> Option<Uuid> {
        let directories = &image.broker(node)?.directories;
        let turn = self.taken.entry(node).and_modify(|turn| *turn += 1).or_insert(self.first);
        Some(directories[turn.checked_rem(directories.len())?])
    }
}

/// Has a broker copy replicas to other directories of its own. The results are in the same order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MoveDirectories {
    /// The broker.
    pub broker: NodeId,
    /// Each replica and where it should be. Naming where it is cancels a move.
    pub moves: Vec<(PartitionId, Uuid)>,
}

impl Operation for MoveDirectories {
    const NAME: &'static str = "MoveDirectories";
    type Outcome = Vec<Result<(), Refusal>>;

    fn decide(self, draft: &mut Draft<'_>) -> Self::Outcome {
        let moves = self.moves.iter();
        let results = moves.map(|&(id, to)| draft.move_directory(self.broker, id, to)).collect();
        draft.record_revisions();
        results
    }
}

impl Draft<'_> {
    fn move_directory(&mut self, node: NodeId, id: PartitionId, to: Uuid) -> Result<(), Refusal> {
        let working = &registered(&self.image, node)?.directories;
        if !working.contains(&to) {
            refuse!(LOG_DIR_NOT_FOUND, "broker {node} has no working directory with the id {to}");
        }
        let from = self.image.partition(id).and_then(|state| state.directory_on(node));
        let Some((topic, from)) = self.image.topic(id.topic).cloned().zip(from) else {
            refuse!(REPLICA_NOT_AVAILABLE, "broker {node} has no replica of the partition");
        };
        if !working.contains(&from) {
            refuse!(KAFKA_STORAGE_ERROR, "the directory that holds the replica has failed");
        }
        self.amend(&topic, id.index, |revision| {
            let moves = &mut revision.state.directory_moves;
            moves.retain(|&(mover, _)| mover != node);
            moves.extend((to != from).then_some((node, to)));
            moves.sort();
        });
        Ok(())
    }
}
