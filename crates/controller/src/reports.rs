//! Acting on what brokers say about their replicas.

use klamm_metadata::{Finding, LogEnd, Partition, Report};
use klamm_wire::{BrokerEpoch, NodeId, Uuid};
use serde::{Deserialize, Serialize};

use crate::brokers::check_broker_epoch;
use crate::partition::Revision;
use crate::refusal::refuse;
use crate::{Draft, Operation, Refusal};

/// One broker's reports. The verdicts are in the same order.
///
/// A report may arrive twice, so the refusal of one copy proves nothing about another. A leader's
/// proposal for the in-sync set therefore always ends the state that it names, even if none of its
/// newcomers can be admitted, and the leader learns the result from the next state alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReportReplicas {
    /// The broker.
    pub broker: NodeId,
    /// Its registration.
    pub epoch: BrokerEpoch,
    /// What it has found.
    pub reports: Vec<Report>,
}

impl Operation for ReportReplicas {
    const NAME: &'static str = "ReportReplicas";
    const IS_ADMINISTRATIVE: bool = false;
    type Outcome = Vec<Result<(), Refusal>>;

    fn decide(self, draft: &mut Draft<'_>) -> Self::Outcome {
        let ReportReplicas { broker, epoch, reports } = self;
        if let Err(refusal) = check_broker_epoch(&draft.image, broker, epoch) {
            return vec![Err(refusal); reports.len()];
        }
        let verdicts = reports.iter().map(|report| draft.judge(broker, report)).collect();
        draft.record_revisions();
        verdicts
    }
}

impl Draft<'_> {
    fn judge(&mut self, broker: NodeId, report: &Report) -> Result<(), Refusal> {
        let (id, index) = (report.partition.topic, report.partition.index);
        let Some(topic) = self.image.topic(id).cloned() else {
            refuse!(UNKNOWN_TOPIC_ID, "no topic has the id {id}");
        };
        topic.partition(index).ok_or_else(|| Refusal::unknown_partition(&topic, index))?;
        self.revise(&topic, index, |revision| {
            check_is_current(&revision.state, report)?;
            if !revision.state.replicas.contains(&broker) {
                refuse!(INVALID_REQUEST, "broker {broker} has no replica of the partition");
            }
            match &report.finding {
                Finding::InSync(followers) => alter_in_sync(revision, broker, followers)?,
                Finding::LogEnd(end) => note_log_end(revision, broker, *end)?,
                Finding::Damaged => revision.handle_damage(broker),
                Finding::OutOfSpace => go_on_without(revision, broker)?,
                Finding::Moved(directory) => complete_move(revision, broker, *directory)?,
            }
            Ok(())
        })
    }
}

fn check_is_current(current: &Partition, report: &Report) -> Result<(), Refusal> {
    let Partition { leader_epoch, partition_epoch, .. } = *current;
    if report.leader_epoch > leader_epoch || report.partition_epoch > partition_epoch {
        refuse!(NOT_CONTROLLER, "the broker knows of a later state than this controller does");
    }
    if report.leader_epoch < leader_epoch {
        refuse!(FENCED_LEADER_EPOCH, "the leader epoch is now {leader_epoch}");
    }
    // No log changes in an epoch that has no leader, so one survivor's report leaves another's good.
    if report.partition_epoch < partition_epoch && !matches!(report.finding, Finding::LogEnd(_)) {
        refuse!(INVALID_UPDATE_VERSION, "the partition epoch is now {partition_epoch}");
    }
    Ok(())
}

fn alter_in_sync(
    revision: &mut Revision<'_>,
    leader: NodeId,
    followers: &[(NodeId, Option<BrokerEpoch>)],
) -> Result<(), Refusal> {
    let (state, image) = (&revision.state, revision.image);
    if state.leader != Some(leader) {
        refuse!(INVALID_REQUEST, "broker {leader} does not lead the partition");
    }
    // One that has restarted since it caught up may have lost its log (KIP-903).
    let is_admissible = |node, epoch| {
        revision.is_available(node) && epoch == image.broker(node).map(|broker| broker.epoch)
    };
    let belongs = |&node: &NodeId| match followers.iter().find(|(wanted, _)| *wanted == node) {
        _ if node == leader => true,
        Some(&(_, epoch)) => state.in_sync.contains(&node) || is_admissible(node, epoch),
        None => false,
    };
    let in_sync = state.replicas.iter().copied().filter(belongs).collect();
    revision.set_in_sync(in_sync);
    revision.supersede();
    Ok(())
}

fn note_log_end(revision: &mut Revision<'_>, node: NodeId, end: LogEnd) -> Result<(), Refusal> {
    if end.offset.0 < 0 {
        refuse!(INVALID_REQUEST, "a log cannot end at offset {}", end.offset);
    }
    let state = &mut revision.state;
    let is_asked = state.leader.is_none();
    match state.survivors.iter_mut().find(|survivor| is_asked && survivor.node == node) {
        // A late copy must not undo a later report of damage.
        Some(survivor) => survivor.log_end = survivor.log_end.or(Some(end)),
        None => refuse!(INVALID_REQUEST, "the partition is not waiting for broker {node}"),
    }
    Ok(())
}

fn go_on_without(revision: &mut Revision<'_>, node: NodeId) -> Result<(), Refusal> {
    let Partition { in_sync, min_in_sync, .. } = &revision.state;
    if in_sync.contains(&node) && in_sync.len() <= *min_in_sync {
        refuse!(NOT_ENOUGH_REPLICAS, "too few replicas are in sync to go on without broker {node}");
    }
    revision.demote(node);
    Ok(())
}

fn complete_move(
    revision: &mut Revision<'_>,
    node: NodeId,
    directory: Uuid,
) -> Result<(), Refusal> {
    if revision.image.broker(node).is_none_or(|it| !it.directories.contains(&directory)) {
        refuse!(
            LOG_DIR_NOT_FOUND,
            "broker {node} has no working directory with the id {directory}"
        );
    }
    // No move need be under way: an operator may have moved the log while the broker was stopped.
    if revision.state.directory_on(node) != Some(directory) {
        revision.set_directory(node, directory);
        // The broker reopens the log.
        revision.start_term();
    }
    Ok(())
}
