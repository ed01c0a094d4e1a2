//! Replies that wait for the log.

use klamm_wire::{LeaderEpoch, Offset};

/// How far a partition must be committed before a reply may be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CommitPoint {
    /// The leadership under which the reply was decided. If it ends first, the reply is void,
    /// whatever is later committed at these offsets.
    pub epoch: LeaderEpoch,
    /// The end of the log that the reply reflects.
    pub end: Offset,
}

/// A reply that may reflect records which are not committed yet.
///
/// Reads are held like writes: an offset that one client was shown must not vanish in a failover.
#[derive(Debug)]
#[must_use]
pub struct Held<T> {
    reply: T,
    until: CommitPoint,
}

impl<T> Held<T> {
    pub(crate) fn new(reply: T, until: CommitPoint) -> Held<T> {
        Held { reply, until }
    }

    /// What the reply waits for.
    pub fn until(&self) -> CommitPoint {
        self.until
    }

    /// Gives up the reply although the wait has failed, so that whoever made it can take it back.
    /// Nobody else may see it.
    pub fn withdraw(self) -> T {
        self.reply
    }

    /// Gives up the reply, now that the log is committed up to `committed`.
    ///
    /// # Panics
    /// If that is under another leadership, or short of [`Held::until`].
    pub fn release(self, committed: CommitPoint) -> T {
        let until = self.until;
        assert!(
            committed.epoch == until.epoch && committed.end >= until.end,
            "a reply that waits for {until:?} was released at {committed:?}"
        );
        self.reply
    }
}
