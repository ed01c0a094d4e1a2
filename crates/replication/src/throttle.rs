//! Limits how fast replicas that are behind are copied.
//!
//! A response's size is known only once it exists, so it is paid for afterwards, and the next must
//! wait until the debt is cleared. Leaders and followers use the same rules, each for itself.

use std::time::Duration;

use klamm_wire::{Monotonic, Offset};
use parking_lot::Mutex;

/// One response may carry what the rate gives in this time, and no more than that can be saved up.
const BURST: Duration = Duration::from_millis(250);
/// Whoever waits asks again this often, and so notices a new rate.
const RECHECK: Duration = Duration::from_millis(500);
/// What was written to a partition while its copying stood still for this long is backlog too.
const STANDSTILL: Duration = Duration::from_secs(60);

/// How a replica's records travel. Each lane to a leader has a connection of its own, so that the
/// large cold reads of one never stand in front of another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// It is in sync, or about to be, and is never slowed.
    Live,
    /// It is behind, and `klamm.catch.up.bytes.per.second` applies.
    CatchUp,
    /// It is behind, and its topic lists it for one of Kafka's throttles too.
    Listed,
}

impl Lane {
    pub(crate) fn when_behind(is_listed: bool) -> Lane {
        if is_listed { Lane::Listed } else { Lane::CatchUp }
    }
}

/// The limits on all that one node sends, or on all that it receives.
#[derive(Default)]
pub(crate) struct Limiter(Mutex<Buckets>);

#[derive(Default)]
struct Buckets {
    catch_up: Bucket,
    listed: Bucket,
}

/// Both sums only grow. The difference is the debt.
#[derive(Default)]
struct Bucket {
    bytes_per_second: Option<u64>,
    spent_bytes: f64,
    earned_bytes: f64,
    earned_at: Monotonic,
}

/// One connection's place in a limiter's queue. It waits only for the debts that were there when
/// it came, so that no other connection can keep it waiting for ever.
#[derive(Default)]
pub(crate) struct Turn {
    catch_up: Option<f64>,
    listed: Option<f64>,
    /// How much of the last response the catch-up rate did not count.
    free_bytes: usize,
}

/// What one response costs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bill {
    backlog_bytes: usize,
    free_bytes: usize,
    listed_bytes: usize,
}

/// Tells a replica's backlog from what is written while it catches up. The catch-up rate counts
/// only the backlog, so that it shrinks at that rate however busy the partition is.
#[derive(Default)]
pub(crate) struct Backlog {
    seen: Option<(Offset, Monotonic)>,
    /// Committed since the copying began, and not yet made up for.
    new_records: i64,
}

/// What a response holds for one partition.
#[derive(Clone, Copy)]
pub(crate) struct Delivery {
    pub(crate) bytes: usize,
    pub(crate) records: i64,
    pub(crate) high_watermark: Offset,
}

impl Limiter {
    pub(crate) fn set_rates(&self, catch_up: Option<u64>, listed: Option<u64>) {
        let mut buckets = self.0.lock();
        buckets.catch_up.bytes_per_second = catch_up;
        buckets.listed.bytes_per_second = listed;
    }

    /// How many bytes the next response may carry in `lane`, or when to ask again.
    pub(crate) fn poll(
        &self,
        lane: Lane,
        turn: &mut Turn,
        now: Monotonic,
    ) -> Result<usize, Monotonic> {
        if lane == Lane::Live {
            return Ok(usize::MAX);
        }
        let mut buckets = self.0.lock();
        // What is free may double from one response to the next, and so keeps up with any traffic.
        let allowed = buckets.catch_up.poll(&mut turn.catch_up, now)?;
        let allowed = allowed.saturating_add(2 * turn.free_bytes);
        match lane {
            Lane::Listed => Ok(allowed.min(buckets.listed.poll(&mut turn.listed, now)?)),
            Lane::Live | Lane::CatchUp => Ok(allowed),
        }
    }

    /// Pays for a response, which ends the turn unless it was empty.
    pub(crate) fn pay(&self, bill: Bill, turn: &mut Turn) {
        if bill.backlog_bytes + bill.free_bytes == 0 {
            return;
        }
        let mut buckets = self.0.lock();
        buckets.catch_up.spent_bytes += bill.backlog_bytes as f64;
        buckets.listed.spent_bytes += bill.listed_bytes as f64;
        let listed = turn.listed.filter(|_| bill.listed_bytes == 0);
        *turn = Turn { catch_up: None, listed, free_bytes: bill.free_bytes };
    }
}

impl Bucket {
    fn poll(&mut self, place: &mut Option<f64>, now: Monotonic) -> Result<usize, Monotonic> {
        let elapsed = now.since(self.earned_at);
        self.earned_at = self.earned_at.max(now);
        let rate = match self.bytes_per_second {
            Some(0) => return Err(now + RECHECK),
            Some(rate) => rate as f64,
            None => {
                self.earned_bytes = self.spent_bytes;
                return Ok(usize::MAX);
            }
        };
        let burst_bytes = rate * BURST.as_secs_f64();
        let earned_bytes = self.earned_bytes + rate * elapsed.as_secs_f64();
        self.earned_bytes = earned_bytes.min(self.spent_bytes + burst_bytes);
        let owed_bytes = *place.get_or_insert(self.spent_bytes) - self.earned_bytes;
        if owed_bytes <= 0.0 {
            return Ok(burst_bytes.ceil() as usize);
        }
        let millis = (1000.0 * owed_bytes / rate).ceil() as u64;
        Err(now + Duration::from_millis(millis).min(RECHECK))
    }
}

impl Bill {
    pub(crate) fn add(
        &mut self,
        lane: Lane,
        Delivery { bytes, records, high_watermark }: Delivery,
        backlog: &mut Backlog,
        now: Monotonic,
    ) {
        if lane == Lane::Live {
            return;
        }
        backlog.new_records = match backlog.seen.replace((high_watermark, now)) {
            Some((before, at)) if now.since(at) < STANDSTILL => {
                backlog.new_records.saturating_add((high_watermark - before).max(0))
            }
            _ => 0,
        };
        let free_records = records.clamp(0, backlog.new_records);
        backlog.new_records -= free_records;
        let free_bytes = (bytes as f64 * free_records as f64 / records.max(1) as f64) as usize;
        self.free_bytes += free_bytes;
        self.backlog_bytes += bytes.saturating_sub(free_bytes);
        if lane == Lane::Listed {
            self.listed_bytes += bytes;
        }
    }
}
