//! What a leader knows of its followers: how far each is, and which are in sync.

use std::time::Duration;

use klamm_metadata::Partition;
use klamm_wire::{
    BrokerEpoch, LeaderEpoch, Monotonic, NodeId, Offset, PartitionEpoch, PartitionId,
};

/// A leader's request that the controller change the in-sync set (KIP-497).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InSyncChange {
    /// The partition.
    pub partition: PartitionId,
    /// The epoch in which the sender leads.
    pub leader_epoch: LeaderEpoch,
    /// The state that the change was decided on. The controller refuses it on any other.
    pub partition_epoch: PartitionEpoch,
    /// The new set's followers, each with the broker epoch in which it last fetched, if it has.
    /// One that has restarted since may have lost its log, and is refused (KIP-903).
    pub followers: Vec<(NodeId, Option<BrokerEpoch>)>,
}

/// One term of leadership.
pub(crate) struct Leadership {
    /// The log's end when the term began. Everything an earlier leader committed is below it.
    pub(crate) epoch_start: Offset,
    min_in_sync: usize,
    followers: Vec<Follower>,
    proposal: Proposal,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Proposal {
    None,
    Unsent,
    Sent,
}

struct Follower {
    node: NodeId,
    /// In the set that the controller has committed.
    in_sync: bool,
    /// In the set that the leader wants. Differs from `in_sync` only while there is a proposal.
    /// Either set may turn out to be the real one, so the high watermark waits for both.
    wanted: bool,
    /// When it last had everything that the leader had.
    caught_up_at: Monotonic,
    last_fetch: Option<LastFetch>,
}

#[derive(Clone, Copy)]
struct LastFetch {
    offset: Offset,
    broker_epoch: Option<BrokerEpoch>,
    at: Monotonic,
    leader_end: Offset,
}

/// A follower's fetch, which is also its report of what it has.
#[derive(Clone, Copy)]
pub(crate) struct Report {
    pub(crate) node: NodeId,
    pub(crate) broker_epoch: Option<BrokerEpoch>,
    pub(crate) offset: Offset,
}

impl Leadership {
    pub(crate) fn new(epoch_start: Offset) -> Leadership {
        Leadership { epoch_start, min_in_sync: 1, followers: Vec::new(), proposal: Proposal::None }
    }

    /// Takes the controller's word for the replicas. Any proposal has thereby won or gone stale.
    pub(crate) fn adopt(&mut self, partition: &Partition, now: Monotonic) {
        let others = partition.replicas.iter().filter(|node| Some(**node) != partition.leader);
        let followers = others.map(|&node| {
            let in_sync = partition.in_sync.contains(&node);
            let known = self.followers.iter().find(|follower| follower.node == node);
            // A follower that has just joined gets the full time to keep up.
            let settled = known.filter(|known| known.in_sync || !in_sync);
            Follower {
                node,
                in_sync,
                wanted: in_sync,
                caught_up_at: settled.map_or(now, |known| known.caught_up_at),
                last_fetch: known.and_then(|known| known.last_fetch),
            }
        });
        self.followers = followers.collect();
        self.min_in_sync = partition.min_in_sync;
        self.proposal = Proposal::None;
    }

    pub(crate) fn has_follower(&self, node: NodeId) -> bool {
        self.followers.iter().any(|follower| follower.node == node)
    }

    pub(crate) fn has_followers(&self) -> bool {
        !self.followers.is_empty()
    }

    pub(crate) fn has_enough_in_sync(&self) -> bool {
        let followers = self.followers.iter().filter(|follower| follower.in_sync).count();
        1 + followers >= self.min_in_sync
    }

    /// The offset below which every replica that counts has the records, if that is known.
    ///
    /// With too few in sync nothing commits, which is what lets those that left stay eligible to
    /// lead (KIP-966).
    pub(crate) fn replicated_end(&self, own_progress: Offset) -> Option<Offset> {
        let mut counted = self.followers.iter().filter(|f| f.in_sync || f.wanted);
        let end = counted.try_fold(own_progress, |end, f| Some(end.min(f.last_fetch?.offset)));
        end.filter(|_| self.has_enough_in_sync())
    }

    /// Notes an append at `old_end`. A follower's fetch session says nothing about a partition while
    /// it has all of it, so it counts as caught up until this moment.
    pub(crate) fn handle_append(&mut self, old_end: Offset, now: Monotonic) {
        for follower in self.followers.iter_mut().filter(|follower| follower.has(old_end)) {
            follower.caught_up_at = now;
        }
    }

    /// Notes a fetch that agrees with the leader's log.
    pub(crate) fn handle_fetch(
        &mut self,
        report: Report,
        leader_end: Offset,
        high_watermark: Offset,
        now: Monotonic,
    ) {
        let Report { node, broker_epoch, offset } = report;
        let Some(follower) = self.followers.iter_mut().find(|f| f.node == node) else { return };
        // Under steady traffic a healthy follower never reaches the present end, only the last one.
        match follower.last_fetch {
            _ if offset >= leader_end => follower.caught_up_at = now,
            Some(last) if offset >= last.leader_end => {
                follower.caught_up_at = follower.caught_up_at.max(last.at);
            }
            _ => {}
        }
        follower.last_fetch = Some(LastFetch { offset, broker_epoch, at: now, leader_end });

        // A new leader's high watermark lags its predecessor's, so reaching that is not enough.
        let has_all_committed = offset >= high_watermark.max(self.epoch_start);
        if !follower.in_sync && has_all_committed && self.proposal == Proposal::None {
            follower.wanted = true;
            self.proposal = Proposal::Unsent;
        }
    }

    /// The followers to propose, if the set should change and no earlier proposal is unanswered.
    pub(crate) fn poll_proposal(
        &mut self,
        leader_end: Offset,
        lag_max: Duration,
        now: Monotonic,
    ) -> Option<Vec<(NodeId, Option<BrokerEpoch>)>> {
        if self.proposal == Proposal::Sent {
            return None;
        }
        for follower in self.followers.iter_mut().filter(|follower| follower.in_sync) {
            if !follower.has(leader_end) && now.since(follower.caught_up_at) > lag_max {
                follower.wanted = false;
                self.proposal = Proposal::Unsent;
            }
        }
        if self.proposal == Proposal::None {
            return None;
        }
        self.proposal = Proposal::Sent;
        let wanted = self.followers.iter().filter(|follower| follower.wanted);
        Some(wanted.map(|f| (f.node, f.last_fetch.and_then(|last| last.broker_epoch))).collect())
    }

    pub(crate) fn withdraw_proposal(&mut self) {
        self.followers.iter_mut().for_each(|follower| follower.wanted = follower.in_sync);
        self.proposal = Proposal::None;
    }
}

impl Follower {
    fn has(&self, end: Offset) -> bool {
        self.last_fetch.is_some_and(|last| last.offset >= end)
    }
}
