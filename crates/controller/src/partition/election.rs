//! Who leads: an in-sync replica, else an eligible one, else the longest survivor, and only by an
//! operator's choice any other.

use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;

use klamm_metadata::{Drain, Survivor};
use klamm_wire::NodeId;

use super::Revision;
use super::sets::UNREADABLE;

/// An election that may have lost acknowledged records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UncleanElection {
    /// The topic's name.
    pub topic: Arc<str>,
    /// The partition's number.
    pub index: i32,
    /// Who leads now.
    pub leader: NodeId,
}

impl fmt::Display for UncleanElection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let UncleanElection { topic, index, leader } = self;
        write!(
            f,
            "broker {leader} leads {topic}-{index} by an unclean election: acknowledged records \
             may be lost"
        )
    }
}

impl Revision<'_> {
    /// Finds a leader if there is none, and a better one if the leader is drained or stopping.
    pub(super) fn elect(&mut self) {
        let state = &self.state;
        if let Some(best) = self.best(|node| state.in_sync.contains(&node)) {
            let stays = |&leader: &NodeId| self.reluctance(leader) <= self.reluctance(best);
            self.state.leader = state.leader.filter(stays).or(Some(best));
        } else if let Some(leader) = self.clean_successor() {
            self.install(leader);
        } else if self.policy.allows_unclean {
            self.elect_unclean_unasked();
        }
    }

    /// Hands leadership to the first replica, and says whether that could be done.
    pub(crate) fn elect_preferred(&mut self) -> bool {
        let first = self.state.replicas[0];
        let can_lead =
            self.state.in_sync.contains(&first) && self.reluctance(first) == (false, false);
        if can_lead {
            self.state.leader = Some(first);
        }
        can_lead
    }

    /// Gives a partition with no leader the best that is live, and says whether there was one.
    pub(crate) fn elect_unclean(&mut self) -> bool {
        let leader = self.fullest_available().or_else(|| self.empty_candidate());
        leader.inspect(|&leader| self.install_unclean(leader)).is_some()
    }

    /// With no operator watching, this waits for reports that are on their way, and never starts
    /// from an empty log while a broker that may return has a copy.
    fn elect_unclean_unasked(&mut self) {
        let heard = || self.readable_survivors().filter(|it| self.is_available(it.node));
        let awaits_reports = heard().count() > 1 && heard().any(|it| it.log_end.is_none());
        let has_copy = self.state.replicas.iter().any(|&node| self.is_readable(node));
        if !awaits_reports && (!has_copy || self.fullest_available().is_some()) {
            self.elect_unclean();
        }
    }

    fn clean_successor(&self) -> Option<NodeId> {
        let eligible = &self.state.eligible;
        if !eligible.is_empty() {
            return self.best(|node| eligible.contains(&node) && self.is_available(node));
        }
        // Any one survivor may be the only one that lost nothing, so all must be heard.
        let survivors = || self.readable_survivors();
        if survivors().count() > 1 && survivors().any(|it| it.log_end.is_none()) {
            return None;
        }
        // A log that was emptied to start where its leader's did has no epoch. All below its end was
        // committed, so one that ends sooner has lost records, whatever its epoch.
        let emptied = survivors().filter_map(|it| it.log_end.filter(|end| end.epoch.is_none()));
        let floor = emptied.map(|end| end.offset).max();
        let ends = survivors().map(|it| it.log_end);
        let longest = ends.filter(|end| end.map(|end| end.offset) >= floor).max()?;
        let is_longest = |node| survivors().any(|it| it.node == node && it.log_end == longest);
        self.best(|node| is_longest(node) && self.is_available(node))
    }

    /// Of the replicas that could lead now, the one that is likely to have the most.
    fn fullest_available(&self) -> Option<NodeId> {
        let is_new = |node| {
            self.state.reassignment.as_ref().is_some_and(|change| !change.original.contains(&node))
        };
        let replicas = self.state.replicas.iter().copied();
        replicas.filter(|&node| self.is_available(node) && self.is_readable(node)).min_by_key(
            |&node| {
                let survivor = self.readable_survivors().find(|it| it.node == node);
                (Reverse(survivor.map(|it| it.log_end)), is_new(node), self.reluctance(node))
            },
        )
    }

    /// A replica whose directory is gone, on a broker that could start it afresh.
    fn empty_candidate(&self) -> Option<NodeId> {
        self.best(|node| {
            let broker = self.image.broker(node);
            !self.has_log(node)
                && broker.is_some_and(|it| !it.fenced && !it.stopping && !it.directories.is_empty())
        })
    }

    fn install(&mut self, leader: NodeId) {
        self.set_in_sync(vec![leader]);
        self.state.leader = Some(leader);
    }

    /// The new leader's log is now the truth, and the others will be cut to match it.
    fn install_unclean(&mut self, leader: NodeId) {
        self.install(leader);
        self.state.eligible.clear();
        self.state.survivors.clear();
        self.is_unclean = true;
        self.replace_lost_directories();
    }

    /// The first replica that `qualifies`, among those least reluctant to lead.
    fn best(&self, qualifies: impl Fn(NodeId) -> bool) -> Option<NodeId> {
        let candidates = self.state.replicas.iter().copied().filter(|&node| qualifies(node));
        candidates.min_by_key(|&node| self.reluctance(node))
    }

    /// Whether its broker is stopping, and whether it is drained.
    fn reluctance(&self, node: NodeId) -> (bool, bool) {
        self.image.broker(node).map_or((true, true), |it| (it.stopping, it.drain != Drain::None))
    }

    fn is_readable(&self, node: NodeId) -> bool {
        let damaged = Survivor { node, log_end: Some(UNREADABLE) };
        self.has_log(node) && !self.state.survivors.contains(&damaged)
    }

    fn readable_survivors(&self) -> impl Iterator<Item = &Survivor> {
        self.state.survivors.iter().filter(|survivor| self.is_readable(survivor.node))
    }
}
