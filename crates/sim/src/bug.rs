//! Bugs that are planted to show that the invariants catch them.
//!
//! Each is planted from outside, by a driver that lies to a core or goes behind its back, so the
//! product has no switch for any of them.

use std::sync::Arc;
use std::time::Duration;

use klamm_controller::{Registration, ReportReplicas};
use klamm_log::ReadLimits;
use klamm_metadata::{Finding, Image, Partition, PartitionStates, Record};
use klamm_records::batches;
use klamm_replication::Host;
use klamm_wire::messages::fetch::{FetchRequest, FetchResponse};
use klamm_wire::{NodeId, Now, Offset, PartitionId, TopicId};

use crate::faults::Moment;
use crate::stage::Stage;

/// A way to break an invariant. The first four are ways in which Kafka has lost records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    /// A follower of a new leader first cuts its log to its own high watermark (before KIP-101).
    TruncateToHighWatermark,
    /// A proposal admits a follower that has come back with an empty disk since (before KIP-903).
    AdmitWipedReplica,
    /// A replica that lost power may lead as if it had stopped cleanly (before KIP-966).
    TrustUncleanRestart,
    /// The high watermark advances with fewer in sync than the minimum (before KIP-966).
    CommitBelowMinimum,
    /// A leader never tells a follower that their logs diverge.
    IgnoreDivergence,
    /// A broker forgets its idempotent producers whenever the metadata changes.
    ForgetProducers,
    /// A consumer that is at the high watermark gets what lies beyond it.
    ServeUncommitted,
    /// A consumer that should get several batches does not get the first.
    DropFirstBatch,
    /// A `read_committed` consumer is not told which transactions were aborted.
    HideAbortedTransactions,
    /// A coordinator answers and sends markers before its own records are committed.
    DecideBeforeCommitting,
    /// A coordinator on a lone broker does not wait for its records to be synced.
    SkipCoordinatorSyncs,
    /// A coordinator is told that every marker was written.
    ForgetFailedMarkers,
    /// A leader takes a classic producer's word that it is in a transaction (before KIP-890).
    SkipVerification,
    /// A classic producer's request arrives during its next transaction, which only an epoch for
    /// each transaction (KIP-890) makes safe.
    TrustClassicProtocol,
    /// A replica drops tombstones and markers without waiting for the others to compact.
    DropTombstonesOnATimer,
}

/// To be called once `host` has gone from the image `before` to another.
pub(crate) fn truncate_to_high_watermarks(
    host: &Host,
    node: NodeId,
    before: &Image,
    stage: &mut Stage,
) {
    let after = host.image();
    for hosted in host.all() {
        let log = hosted.replica.log();
        let states = before.partition(log.partition()).zip(after.partition(log.partition()));
        if states.is_some_and(|(before, after)| {
            after.leader != before.leader && after.leader.is_some_and(|leader| leader != node)
        }) {
            let (end, high_watermark) = (log.offsets().end, hosted.replica.high_watermark());
            if log.truncate_to(high_watermark, stage.now()).is_ok_and(|cut| cut < end) {
                stage.moments.push(Moment::Truncated(log.partition(), node));
            }
        }
    }
}

/// Makes proposals look as if nothing had happened to the followers since they were made.
pub(crate) fn restamp_proposals(request: &mut ReportReplicas, image: &Image) {
    for report in &mut request.reports {
        let state = image.partition(report.partition).expect("topics are never deleted");
        let Finding::InSync(followers) = &mut report.finding else { continue };
        let mut is_stale = false;
        for (node, epoch) in followers.iter_mut().filter(|(node, _)| !state.in_sync.contains(node))
        {
            let current = image.broker(*node).map(|broker| broker.epoch);
            is_stale |= std::mem::replace(epoch, current) != current;
        }
        // The new directory of a wiped replica raises both of these too.
        if is_stale {
            report.leader_epoch = state.leader_epoch;
            report.partition_epoch = state.partition_epoch;
        }
    }
}

pub(crate) fn forge_clean_stop(registration: &mut Registration, image: &Image) {
    registration.clean_epoch = image.broker(registration.id).map(|broker| broker.epoch);
}

/// The image as it would be if one replica in sync were always enough.
pub(crate) fn hide_minimums(image: &Image) -> Arc<Image> {
    let mut forged = image.clone();
    for topic in image.topics() {
        let mut states = PartitionStates::default();
        for (index, state) in topic.partitions() {
            states.insert(index, &Partition { min_in_sync: 1, ..Partition::clone(state) });
        }
        forged.apply(&Record::Partitions { topic: topic.id, states }).expect("the topic exists");
    }
    Arc::new(forged)
}

pub(crate) fn hide_last_epochs(request: &mut FetchRequest) {
    let partitions = request.topics.iter_mut().flat_map(|topic| &mut topic.partitions);
    partitions.for_each(|partition| partition.last_fetched_epoch = -1);
}

/// Without this, a follower would see that its leader has dropped what it still needs.
pub(crate) fn hide_compaction(response: &mut FetchResponse) {
    let answers = response.responses.iter_mut().flat_map(|topic| &mut topic.partitions);
    answers.for_each(|answer| answer.all_cleaned_to = -1);
}

pub(crate) fn forget_producers(host: &Host, now: Now) {
    let much_later = now + Duration::from_hours(48);
    host.all().iter().for_each(|hosted| hosted.replica.log().expire_producers(much_later));
}

/// Does to a response for a consumer what `bug` would, if anything.
pub(crate) fn misread(bug: Bug, response: &mut FetchResponse, host: &Host) -> Option<()> {
    let topic = response.responses.first_mut()?;
    let answer = topic.partitions.first_mut()?;
    if bug == Bug::HideAbortedTransactions {
        answer.aborted_transactions = None;
    }
    let records = answer.records.as_ref()?.to_bytes().ok()?;
    let sizes: Vec<_> = batches(&records).flatten().map(|batch| batch.header().size).collect();
    let forged = match (bug, &sizes[..]) {
        (Bug::DropFirstBatch, [first, _, ..]) => records.slice(first..),
        (Bug::ServeUncommitted, []) => {
            let id = PartitionId { topic: TopicId(topic.topic_id), index: answer.partition_index };
            let log = host.get(id)?.replica.log().clone();
            let limits = ReadLimits { upto: log.offsets().end, max_bytes: 0, at_least_one: true };
            log.read(Offset(answer.high_watermark), limits).ok()?.chunks.pop()?.into_bytes().ok()?
        }
        _ => return None,
    };
    answer.records = Some(forged.into());
    Some(())
}
