//! How replicas reach the links that fetch for them.

use std::collections::{BTreeMap, VecDeque};
use std::task::Waker;

use klamm_wire::NodeId;
use parking_lot::Mutex;

use crate::replica::WeakReplica;
use crate::{FollowError, Lane};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LinkId {
    pub(crate) leader: NodeId,
    pub(crate) lane: Lane,
}

/// Word that a replica has joined or left a link, or has something new to ask.
pub(crate) struct Nudge {
    pub(crate) replica: WeakReplica,
    /// How a chore failed.
    pub(crate) failure: Option<FollowError>,
}

/// A queue of nudges for each link. The first nudge is what brings a link into being.
#[derive(Default)]
pub(crate) struct Feeds(Mutex<Queues>);

#[derive(Default)]
struct Queues {
    by_link: BTreeMap<LinkId, Feed>,
    /// The links that no driver runs yet.
    unclaimed: VecDeque<LinkId>,
    waker: Option<Waker>,
}

#[derive(Default)]
struct Feed {
    nudges: Vec<Nudge>,
    waker: Option<Waker>,
}

impl Feeds {
    pub(crate) fn push(&self, link: LinkId, nudge: Nudge) {
        let Queues { by_link, unclaimed, waker } = &mut *self.0.lock();
        let feed = by_link.entry(link).or_insert_with(|| {
            unclaimed.push_back(link);
            Feed { nudges: Vec::new(), waker: waker.take() }
        });
        feed.nudges.push(nudge);
        if let Some(waker) = feed.waker.take() {
            waker.wake();
        }
    }

    pub(crate) fn poll_unclaimed(&self, waker: &Waker) -> Option<LinkId> {
        let mut queues = self.0.lock();
        queues.waker = Some(waker.clone());
        queues.unclaimed.pop_front()
    }

    /// Takes the link's nudges, and has `waker` woken by the next.
    pub(super) fn take(&self, link: LinkId, waker: &Waker) -> Vec<Nudge> {
        let mut queues = self.0.lock();
        let Some(feed) = queues.by_link.get_mut(&link) else { return Vec::new() };
        feed.waker.get_or_insert_with(|| waker.clone()).clone_from(waker);
        std::mem::take(&mut feed.nudges)
    }

    /// Ends a link that has no replicas, unless one has just come. Says whether it did.
    pub(super) fn close(&self, link: LinkId) -> bool {
        let mut queues = self.0.lock();
        let is_quiet = queues.by_link.get(&link).is_none_or(|feed| feed.nudges.is_empty());
        if is_quiet {
            queues.by_link.remove(&link);
        }
        is_quiet
    }
}
