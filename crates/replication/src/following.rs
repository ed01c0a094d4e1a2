//! What a follower knows of its leader, and of how far behind it is.

use klamm_wire::{Monotonic, NodeId, Offset};

use crate::Lane;
use crate::leadership::NEARLY_IN_SYNC;

/// One leader epoch as a follower.
pub(crate) struct Following {
    pub(crate) leader: NodeId,
    pub(crate) distance: Distance,
    /// As the leader last told them, in an answer that found the two logs to agree.
    pub(crate) leader_start: Offset,
    pub(crate) leader_high_watermark: Offset,
    /// How far this replica had compacted when its link last looked, or was asked to.
    pub(crate) told_cleaned_to: Offset,
    /// A consumer has read from this replica.
    pub(crate) has_consumers: bool,
    /// The link waits to hear that the log has written all that it was given.
    pub(crate) awaits_log: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Distance {
    InSync,
    /// It asks where the leader is, and for no records. Most replicas of a broker that has
    /// restarted lack nothing, and this lets them rejoin without waiting behind a throttle.
    Unknown,
    /// It had every committed record at this time.
    Near(Monotonic),
    Far,
}

impl Following {
    pub(crate) fn new(leader: NodeId) -> Following {
        Following {
            leader,
            distance: Distance::Unknown,
            leader_start: Offset(0),
            leader_high_watermark: Offset(0),
            told_cleaned_to: Offset(0),
            has_consumers: false,
            awaits_log: false,
        }
    }

    pub(crate) fn set_in_sync(&mut self, in_sync: bool) {
        if in_sync {
            self.distance = Distance::InSync;
        } else if self.distance == Distance::InSync {
            self.distance = Distance::Unknown;
        }
    }

    /// Notes an answer after which the log ends at `end`.
    pub(crate) fn handle_marks(
        &mut self,
        (start, high_watermark): (Offset, Offset),
        end: Offset,
        now: Monotonic,
    ) {
        (self.leader_start, self.leader_high_watermark) = (start, high_watermark);
        self.distance = match self.distance {
            Distance::InSync => Distance::InSync,
            _ if end >= high_watermark => Distance::Near(now),
            Distance::Near(at) if now.since(at) < NEARLY_IN_SYNC => Distance::Near(at),
            Distance::Unknown | Distance::Near(_) | Distance::Far => Distance::Far,
        };
    }

    /// Notes that the log has lost records, so that what the leader said no longer describes it.
    pub(crate) fn handle_cut(&mut self) {
        self.leader_high_watermark = Offset(0);
        if let Distance::Near(_) = self.distance {
            self.distance = Distance::Unknown;
        }
    }

    pub(crate) fn lane(&self, is_listed: bool) -> Lane {
        match self.distance {
            Distance::Far => Lane::when_behind(is_listed),
            Distance::InSync | Distance::Unknown | Distance::Near(_) => Lane::Live,
        }
    }
}
