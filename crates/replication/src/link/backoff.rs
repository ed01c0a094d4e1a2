//! Pauses that double.

use std::time::Duration;

/// After an election the two ends hear of it within milliseconds of each other.
const FIRST: Duration = Duration::from_millis(4);
const LONGEST: Duration = Duration::from_secs(1);

/// A few times what it costs both ends to ask about a partition.
const PER_PARTITION: Duration = Duration::from_micros(25);

/// The least pause before this many partitions ask again together. What they wait for takes longer
/// the more they are, and asking without rest for all that time would cost the square of their count.
pub(super) fn rest_for(partitions: usize) -> Duration {
    PER_PARTITION.saturating_mul(partitions.try_into().unwrap_or(u32::MAX))
}

/// Counts the tries that have failed in a row.
#[derive(Clone, Copy, Default)]
pub(super) struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Notes one more failure, and gives the pause before the next try.
    pub(super) fn next(&mut self) -> Duration {
        let pause = FIRST.saturating_mul(2_u32.saturating_pow(self.failures));
        self.failures = self.failures.saturating_add(1);
        pause.min(LONGEST)
    }

    /// Whether the last failure deserves a line in the log, if the first `routine` never do.
    pub(super) fn is_notable(self, routine: u32) -> bool {
        const FAILURES_PER_LINE: u32 = 60;
        self.failures.checked_sub(routine + 1).is_some_and(|past| past % FAILURES_PER_LINE == 0)
    }
}
