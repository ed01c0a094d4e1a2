//! Keeps a client that repeats a mistake from filling the log.

use std::time::Duration;

use klamm_wire::Monotonic;
use parking_lot::Mutex;

const PERIOD: Duration = Duration::from_secs(10);
const LINES_PER_PERIOD: u32 = 200;

/// Lets a number of log lines through in each period.
#[derive(Default)]
pub(crate) struct LogLimit(Mutex<(Monotonic, u32)>);

impl LogLimit {
    /// Whether to write one more line.
    pub(crate) fn allows(&self, now: Monotonic) -> bool {
        let (period_start, lines) = &mut *self.0.lock();
        if now.since(*period_start) >= PERIOD {
            (*period_start, *lines) = (now, 0);
        }
        *lines = lines.saturating_add(1);
        if *lines == LINES_PER_PERIOD + 1 {
            tracing::warn!("leaving out further lines of this kind for up to {PERIOD:?}");
        }
        *lines <= LINES_PER_PERIOD
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_off_until_the_next_period() {
        let (limit, start) = (LogLimit::default(), Monotonic(PERIOD));
        assert_eq!((0..1000).filter(|_| limit.allows(start)).count(), LINES_PER_PERIOD as usize);
        assert!(limit.allows(start + PERIOD));
    }
}
