//! The one place where the broker reads the time that it gives to the cores.

use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use klamm_wire::{Monotonic, Now, Timestamp};

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// A deadline further off than this is never reached, and need not fit in an `Instant`.
const FAR_FUTURE: Duration = Duration::from_secs(30 * 365 * 24 * 3600);

/// Reads both clocks.
pub(crate) fn now() -> Now {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Now { wall: Timestamp(since_epoch.as_millis() as i64), monotonic: monotonic() }
}

/// Reads only the clock for deadlines.
pub(crate) fn monotonic() -> Monotonic {
    Monotonic(START.elapsed())
}

/// A core's deadline as a timer wants it.
pub(crate) fn instant(deadline: Monotonic) -> Instant {
    *START + deadline.0.min(FAR_FUTURE)
}
