//! Reassignments whose targets an operator has chosen (KIP-455).

use klamm_metadata::Partition;
use klamm_wire::NodeId;
use serde::{Deserialize, Serialize};

use crate::governance::Shape;
use crate::partition::is_holder;
use crate::placement::{check_replicas, tag_of};
use crate::refusal::refuse;
use crate::{Draft, Operation, Refusal};

/// Starts, redirects or cancels reassignments. The results are in the order of `partitions`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reassign {
    /// Each topic and partition with the replicas that it should have, or `None` to cancel.
    pub partitions: Vec<(String, i32, Option<Vec<NodeId>>)>,
    /// Whether a target may differ in length from the present one (KIP-860).
    pub allow_replication_factor_change: bool,
}

impl Operation for Reassign {
    const NAME: &'static str = "Reassign";
    type Outcome = Vec<Result<(), Refusal>>;

    fn decide(self, draft: &mut Draft<'_>) -> Self::Outcome {
        let results = self.partitions.into_iter().map(|(name, index, target)| {
            let topic = draft.topic_with(&name, index)?;
            let Some(target) = target else {
                return draft.revise(&topic, index, |revision| {
                    let original = cancelled(&revision.state)?;
                    revision.retarget(original);
                    Ok(())
                });
            };
            let state = draft.state_of(&topic, index);
            check_replicas(&draft.image, tag_of(&topic.overrides), &target, &state.replicas)?;
            if !self.allow_replication_factor_change {
                check_same_size(state, &target)?;
            }
            // Each partition is judged as if all were like it.
            let (partitions, overrides) = (topic.partitions().len(), &topic.overrides);
            let with = |count| Shape { name: &name, partitions, replicas: [count; 2], overrides };
            let before = with(state.replication_factor());
            draft.judge_topic(Some(before), with(target.len()))?;
            draft.amend(&topic, index, |revision| revision.retarget(target));
            Ok(())
        });
        let results = results.collect();
        draft.record_revisions();
        results
    }
}

fn check_same_size(state: &Partition, target: &[NodeId]) -> Result<(), Refusal> {
    let (from, to) = (state.replication_factor(), target.len());
    if from != to {
        refuse!(
            INVALID_REPLICATION_FACTOR,
            "the replication factor would change from {from} to {to}, which the request forbids"
        );
    }
    Ok(())
}

/// The replicas that cancelling goes back to.
fn cancelled(state: &Partition) -> Result<Vec<NodeId>, Refusal> {
    let Some(change) = &state.reassignment else {
        refuse!(NO_REASSIGNMENT_IN_PROGRESS, "the partition is not being reassigned");
    };
    let is_complete = |node| state.in_sync.contains(node) || state.eligible.contains(node);
    if !change.original.iter().any(is_complete) && change.adding().any(|it| is_holder(state, it)) {
        refuse!(
            INVALID_REPLICA_ASSIGNMENT,
            "none of the original replicas is sure to have every record, so cancelling could lose \
             some: wait until one has caught up, or give the partition another target"
        );
    }
    Ok(change.original.clone())
}
