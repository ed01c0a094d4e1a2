//! What becomes of a message between two places.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use klamm_wire::{NodeId, ProducerId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Broker(NodeId),
    Controller,
    Clients,
}

/// Something wrong with the messages in one direction. `None` stands for every place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Trouble {
    pub(crate) from: Option<Place>,
    pub(crate) to: Option<Place>,
    pub(crate) effect: Effect,
    pub(crate) until: Duration,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Effect {
    /// They are lost.
    Cut,
    /// They arrive when it is over, as they do on a connection that outlives a partition.
    Hold,
    /// Each takes up to this much longer, so that they overtake each other.
    Delay(Duration),
    /// Some are lost, and some arrive again much later.
    Flaky,
}

#[derive(Default)]
pub(crate) struct Network {
    troubles: Vec<Trouble>,
    /// When each classic producer learned that its latest transaction had begun.
    classic_transactions: BTreeMap<ProducerId, Duration>,
}

impl Network {
    pub(crate) fn disturb(&mut self, trouble: Trouble) {
        self.troubles.push(trouble);
    }

    pub(crate) fn note_classic_transaction(&mut self, producer: ProducerId, began: Duration) {
        self.classic_transactions.insert(producer, began);
    }

    /// Whether a message that was sent at `sent` belongs to an earlier transaction of `producer`.
    pub(crate) fn is_overtaken(&self, producer: ProducerId, sent: Duration) -> bool {
        self.classic_transactions.get(&producer).is_some_and(|began| sent < *began)
    }

    /// How long a message takes, unless it is lost, and how long its duplicate, if it has one.
    pub(crate) fn carry(
        &mut self,
        (from, to): (Place, Place),
        now: Duration,
        random: &mut Rng,
    ) -> Option<(Duration, Option<Duration>)> {
        self.troubles.retain(|trouble| trouble.until > now);
        let (mut delay, mut echo) = (Duration::from_micros(random.u64(200..3000)), None);
        let covers = |end: Option<Place>, place| end.is_none_or(|end| end == place);
        for trouble in self.troubles.iter().filter(|it| covers(it.from, from) && covers(it.to, to))
        {
            match trouble.effect {
                Effect::Cut => return None,
                Effect::Hold => delay += trouble.until - now,
                Effect::Delay(most) => delay += most.mul_f64(random.f64()),
                Effect::Flaky => match random.u8(..8) {
                    0 => return None,
                    1 | 2 => echo = Some(Duration::from_millis(random.u64(..3000))),
                    _ => {}
                },
            }
        }
        Some((delay, echo.map(|echo| delay + echo)))
    }
}
