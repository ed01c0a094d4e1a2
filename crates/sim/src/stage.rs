//! What every actor shares: the clock, the events to come, the network and the dice.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use klamm_wire::{Monotonic, NodeId, Now, ProducerId, Timestamp};

use crate::broker::BrokerEvent;
use crate::clients::{ConsumerEvent, ProducerEvent, TellerEvent};
use crate::faults::{FaultEvent, Moment};
use crate::network::{Network, Place};
use crate::quorum::QuorumEvent;
use crate::{Bug, Coverage, Invariant, Options, Violation};

const START: Timestamp = Timestamp(1_800_000_000_000);

#[derive(Clone)]
pub(crate) enum Event {
    Broker(NodeId, BrokerEvent),
    Quorum(QuorumEvent),
    Producer(usize, ProducerEvent),
    Consumer(usize, ConsumerEvent),
    Teller(usize, TellerEvent),
    Fault(FaultEvent),
    /// Time to see whether the run can move to its next phase.
    Review,
}

pub(crate) struct Stage {
    pub(crate) bug: Option<Bug>,
    pub(crate) random: Rng,
    pub(crate) network: Network,
    pub(crate) coverage: Coverage,
    /// The first of each invariant.
    pub(crate) violations: Vec<Violation>,
    /// What the last event offers for a fault to be aimed at.
    pub(crate) moments: Vec<Moment>,
    pub(crate) trace: Option<String>,
    time: Duration,
    /// By time, and then in the order in which they were scheduled.
    events: BTreeMap<(Duration, u64), Box<Event>>,
    numbers: u64,
}

impl Stage {
    pub(crate) fn new(seed: u64, options: Options) -> Stage {
        Stage {
            bug: options.bug,
            random: Rng::with_seed(seed),
            network: Network::default(),
            coverage: Coverage::default(),
            violations: Vec::new(),
            moments: Vec::new(),
            trace: options.is_traced.then(String::new),
            time: Duration::ZERO,
            events: BTreeMap::new(),
            numbers: 0,
        }
    }

    pub(crate) fn time(&self) -> Duration {
        self.time
    }

    pub(crate) fn monotonic(&self) -> Monotonic {
        Monotonic(self.time)
    }

    pub(crate) fn now(&self) -> Now {
        Now { wall: START, monotonic: Monotonic::default() } + self.time
    }

    /// A number above all that it gave before.
    pub(crate) fn next_number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }

    /// A random time, in `range` of milliseconds.
    pub(crate) fn millis(&mut self, range: Range<u64>) -> Duration {
        Duration::from_micros(self.random.u64(range.start * 1000..range.end * 1000))
    }

    pub(crate) fn one_in(&mut self, cases: u32) -> bool {
        self.random.u32(..cases) == 0
    }

    pub(crate) fn after(&mut self, delay: Duration, event: Event) {
        let number = self.next_number();
        self.events.insert((self.time + delay, number), Box::new(event));
    }

    /// Schedules `event` after a random time, in `range` of milliseconds.
    pub(crate) fn within(&mut self, range: Range<u64>, event: Event) {
        let delay = self.millis(range);
        self.after(delay, event);
    }

    pub(crate) fn send(&mut self, from: Place, to: Place, message: Event) {
        let Some((delay, echo)) = self.network.carry((from, to), self.time, &mut self.random)
        else {
            return self.count("messages lost");
        };
        if let Some(echo) = echo {
            self.count("messages duplicated");
            self.after(echo, message.clone());
        }
        self.after(delay, message);
    }

    /// Whether to treat a message as lost. The classic protocol would take it for part of the next
    /// transaction, so it is safe only on a network that never delays one that long.
    pub(crate) fn is_too_late_for_classic(&self, producer: ProducerId, sent: Duration) -> bool {
        self.network.is_overtaken(producer, sent) && self.bug != Some(Bug::TrustClassicProtocol)
    }

    /// Moves the clock on to the next event.
    pub(crate) fn next_event(&mut self) -> Event {
        let ((time, _), event) = self.events.pop_first().expect("a review is always to come");
        self.time = time;
        *event
    }

    pub(crate) fn count(&mut self, what: &'static str) {
        self.coverage.add(what, 1);
    }

    pub(crate) fn violate(&mut self, invariant: Invariant, detail: String) {
        if self.violations.iter().all(|violation| violation.invariant != invariant) {
            self.note(format_args!("VIOLATION of {invariant:?}: {detail}"));
            self.violations.push(Violation { invariant, at: self.time, detail });
        }
    }

    /// Adds a line to the trace, if one is kept.
    pub(crate) fn note(&mut self, line: fmt::Arguments<'_>) {
        if let Some(trace) = &mut self.trace {
            writeln!(trace, "{:8.4} {line}", self.time.as_secs_f64()).expect("a string has room");
        }
    }
}

/// Adds a line to the trace. Without a trace its arguments are not even evaluated.
macro_rules! note {
    ($stage:expr, $($line:tt)+) => {
        if $stage.trace.is_some() {
            let line = format!($($line)+);
            $stage.note(format_args!("{line}"));
        }
    };
}
pub(crate) use note;
