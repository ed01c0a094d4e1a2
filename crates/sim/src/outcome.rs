//! What a run found.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

/// What must hold in every run. `docs/simulator.md` says when a partition is excused from one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    /// A leader has every record that was acknowledged with acks=all, or shown to a consumer.
    NoCommittedRecordIsLost,
    /// So has every replica that is in sync or eligible, unless it is damaged.
    CandidatesAreComplete,
    /// Whoever is told what is at an offset, and by whichever replica, is told the same.
    AnOffsetHasOneRecord,
    /// An idempotent producer's batches are committed once each, in order.
    ProducersKeepTheirOrder,
    /// A consumer gets whole, consecutive batches from where it asked.
    ReadsHaveNoGaps,
    /// A consumer gets nothing beyond the high watermark of its answer, nor beyond every leader's.
    ReadsStayBelowTheWatermark,
    /// A `read_committed` consumer gets no record of a transaction that is aborted or still open.
    NothingAbortedIsRead,
    /// A transaction's records all count, once each and only if its producer asked, or none does.
    NoTransactionIsTorn,
    /// A transaction counts if its producer was told that it is committed.
    NoTransactionIsLost,
    /// Once faults stop, every replica's last stable offset reaches its high watermark.
    NoTransactionHangs,
    /// No replica is left with a value for a key whose last record is a tombstone.
    NoDeletedKeyComesBack,
    /// No directory refuses to open, unless its disk is failing or full.
    DirectoriesReopen,
    /// In the end, a partition's replicas hold the same bytes.
    ReplicasConverge,
    /// Once faults stop, every replica is in sync, every move ends and every client catches up.
    TheClusterRecovers,
    /// No assertion fails.
    NothingPanics,
}

/// An invariant that did not hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// Which.
    pub invariant: Invariant,
    /// When, in simulated time.
    pub at: Duration,
    /// How.
    pub detail: String,
}

/// What one seed did. Its `Display` says what failed, and how to replay it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The seed.
    pub seed: u64,
    /// The first violation of each invariant, earliest first. None is a pass.
    pub violations: Vec<Violation>,
    /// What happened, and how often.
    pub coverage: Coverage,
    /// A line for each thing that happened, if that was asked for.
    pub trace: Option<String>,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seed = self.seed;
        for Violation { invariant, at, detail } in &self.violations {
            writeln!(f, "seed {seed} breaks {invariant:?} at {:.4} s: {detail}", at.as_secs_f64())?;
        }
        write!(f, "to replay it: cargo xtask simulate --seed {seed} --trace")
    }
}

/// How often each notable thing happened, which shows whether the faults bite.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage(BTreeMap<&'static str, u64>);

impl Coverage {
    /// How often `what` happened.
    pub fn of(&self, what: &str) -> u64 {
        self.0.get(what).copied().unwrap_or(0)
    }

    /// Adds the counts of another run.
    pub fn merge(&mut self, other: &Coverage) {
        other.0.iter().for_each(|(what, count)| self.add(what, *count));
    }

    pub(crate) fn add(&mut self, what: &'static str, count: u64) {
        *self.0.entry(what).or_default() += count;
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(what, count)| writeln!(f, "{count:>12}  {what}"))
    }
}
