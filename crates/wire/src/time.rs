//! The two kinds of time. The cores receive both as arguments and never read a clock.

use std::fmt;
use std::ops::Add;
use std::time::Duration;

/// Wall-clock milliseconds since the Unix epoch, as records carry them. It can jump backwards.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// What a record or a reply carries when it has no timestamp.
    pub const NONE: Timestamp = Timestamp(-1);

    /// Milliseconds from `earlier` to `self`; negative if `earlier` is later.
    pub fn millis_since(self, earlier: Timestamp) -> i64 {
        self.0.saturating_sub(earlier.0)
    }

    /// This time moved by `millis`, stopping at the ends of the range.
    pub fn plus_millis(self, millis: i64) -> Timestamp {
        Timestamp(self.0.saturating_add(millis))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Time since an arbitrary start, for deadlines. It never goes backwards and is never stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Monotonic(pub Duration);

impl Monotonic {
    /// The time from `earlier` to `self`, or zero if `earlier` is later.
    pub fn since(self, earlier: Monotonic) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Monotonic {
    type Output = Monotonic;

    fn add(self, delay: Duration) -> Monotonic {
        Monotonic(self.0.saturating_add(delay))
    }
}

/// One reading of both clocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Now {
    /// For whatever is stored or shown.
    pub wall: Timestamp,
    /// For deadlines.
    pub monotonic: Monotonic,
}

impl Add<Duration> for Now {
    type Output = Now;

    fn add(self, delay: Duration) -> Now {
        let millis = i64::try_from(delay.as_millis()).unwrap_or(i64::MAX);
        Now { wall: self.wall.plus_millis(millis), monotonic: self.monotonic + delay }
    }
}
