//! A leader's care of its in-sync set.

use std::time::Duration;

use klamm_metadata::{Finding, Report};
use klamm_wire::Monotonic;

use super::Replica;
use crate::leadership::Leadership;

/// Followers cannot fetch what the leader has not yet written, so a deadline may pass and accuse
/// nobody. The next check is then this much later.
const LAG_CHECK_PAUSE_MIN: Duration = Duration::from_millis(10);

impl Replica {
    /// Has the followers checked once one of them may have lagged for too long. A busy partition is
    /// checked once in each `replica.lag.time.max.ms`, and an idle one never.
    pub(super) fn watch_lag(&self, leadership: &mut Leadership, now: Monotonic) {
        if leadership.lag_check.is_some() {
            return;
        }
        let lag_max = self.0.board.settings().replica_lag_time_max;
        if let Some(deadline) = leadership.lag_deadline(self.0.log.offsets().end, lag_max) {
            let due = *leadership.lag_check.insert(deadline.max(now + LAG_CHECK_PAUSE_MIN));
            self.0.board.check_at(due, self.downgrade());
        }
    }

    /// A change for the controller, if a follower has caught up or has lagged for too long. There
    /// is no other until the next [`Replica::assign`].
    pub(crate) fn poll_proposal(&self, now: Monotonic) -> Option<Report> {
        let (log, lag_max) = (&self.0.log, self.0.board.settings().replica_lag_time_max);
        let mut state = self.0.state.lock();
        let (leader_epoch, partition_epoch) = state.epochs?;
        let (_, leadership) = state.lead(None).ok()?;
        // Nobody can follow a log that has failed, and that is not the followers' fault.
        if log.failure().is_some() {
            return None;
        }
        let followers = leadership.poll_proposal(log.offsets().written, lag_max, now);
        leadership.lag_check.take_if(|due| *due <= now);
        self.watch_lag(leadership, now);
        let (partition, finding) = (log.partition(), Finding::InSync(followers?));
        Some(Report { partition, leader_epoch, partition_epoch, finding })
    }
}
