//! Plays a seed against one broker.
//!
//! Whatever a step chooses comes from the dice and from what the broker has answered, never from
//! the value or order of an id that the broker made up. A step returns only once the broker has
//! done all that the step set off, so that no later answer depends on timing.

mod batch;
mod catalog;
mod cluster;
mod fetch;
mod groups;
mod positions;
mod produce;
mod quotas;
mod replicas;
mod rights;
mod settings;
mod topics;
mod transactions;
mod users;

use std::io;
use std::ops::RangeBounds;

use catalog::Catalog;
pub(crate) use catalog::RECOMPRESSED_TOPIC;
pub(crate) use cluster::warm_up;
use klamm_wire::{ApiKey, ErrorCode, Request, Str};
pub use rights::USERS;

use crate::client::Client;
use crate::dice::Dice;
use crate::transcript::{self, Invented, Transcript};

const STEPS: usize = 200;
const NODE_ID: i32 = 1;
/// Longer than any play, for whatever must not expire during one.
const LONG_MS: i32 = 600_000;

/// The APIs by area. Each seed dwells on some areas, to reach their deeper states.
const AREAS: &[&[Step]] = &[
    cluster::STEPS,
    rights::STEPS,
    topics::STEPS,
    settings::STEPS,
    quotas::STEPS,
    replicas::STEPS,
    produce::STEPS,
    fetch::STEPS,
    positions::STEPS,
    groups::classic::STEPS,
    groups::consumer::STEPS,
    groups::offsets::STEPS,
    groups::admin::STEPS,
    transactions::STEPS,
    users::STEPS,
];

type Played = io::Result<()>;

/// Something to do, if both brokers serve its API.
struct Step {
    api: ApiKey,
    weight: usize,
    play: fn(&mut Play<'_>) -> Played,
}

const fn step<R: Request>(weight: usize, play: fn(&mut Play<'_>) -> Played) -> Step {
    Step { api: R::KEY, weight, play }
}

/// A broker, and what the player knows of the things that it has made there.
struct Play<'a> {
    client: Client<'a>,
    dice: Dice,
    catalog: Catalog,
    producers: Vec<produce::Producer>,
    /// The partitions that each producer id has been offered to under the classic protocol.
    classic_offers: produce::Offers,
    sessions: Vec<fetch::Session>,
    groups: Vec<groups::Group>,
    transactors: Vec<transactions::Transactor>,
}

/// Both sides get the same `start_ms`, from which the records' timestamps are counted.
pub(crate) fn run(mut client: Client<'_>, seed: u64, prefix: &str, start_ms: i64) -> Transcript {
    client.transcript.start_ms = start_ms;
    client.transcript.prefix = prefix.into();
    let mut play = Play {
        client,
        dice: Dice::new(seed),
        catalog: Catalog::new(prefix),
        producers: Vec::new(),
        classic_offers: produce::Offers::new(),
        sessions: Vec::new(),
        groups: groups::all(prefix),
        transactors: transactions::all(prefix),
    };
    let played = play.prepare().and_then(|()| play.take_steps());
    let failure = played.and(play.tidy()).err().map(|error| error.to_string());
    Transcript { failure, end_ms: transcript::now_ms(), ..play.client.transcript }
}

impl Play<'_> {
    fn prepare(&mut self) -> Played {
        cluster::prepare(self)?;
        groups::consumer::prepare(self)?;
        rights::prepare(self)?;
        catalog::prepare(self)
    }

    fn take_steps(&mut self) -> Played {
        let dice = self.dice.fork();
        let mut steps = Vec::new();
        for area in AREAS {
            let emphasis = dice.pick(&[1, 1, 1, 6]);
            let served = area.iter().filter(|step| self.client.versions.has(step.api));
            steps.extend(served.flat_map(|step| vec![step.play; step.weight * emphasis]));
        }
        // Refusals keep a play from its deeper states, so some seeds have none.
        let users_share = if self.client.has_users() { dice.pick(&[0, 40, 70]) } else { 0 };
        (0..STEPS).try_for_each(|_| {
            self.dice = dice.fork();
            self.client.next_user = dice.percent(users_share).then(|| dice.pick(&USERS));
            dice.pick(&steps)(self)
        })
    }

    fn tidy(&mut self) -> Played {
        transactions::tidy(self)?;
        fetch::tidy(self)?;
        quotas::tidy(self)?;
        groups::tidy(self)?;
        rights::tidy(self)?;
        catalog::tidy(self)
    }

    fn serves<R: Request>(&self) -> bool {
        self.client.versions.has(R::KEY)
    }

    fn version<R: Request>(&self) -> i16 {
        self.version_in::<R>(..)
    }

    fn version_in<R: Request>(&self, wanted: impl RangeBounds<i16>) -> i16 {
        let shared = self.client.versions.range::<R>();
        self.dice.pick(&Vec::from_iter(shared.filter(|version| wanted.contains(version))))
    }

    /// Makes an exchange at any shared version.
    fn ask<R: Request>(&mut self, request: &R) -> io::Result<Option<R::Response>> {
        self.client.ask(self.version::<R>(), request)
    }

    /// Makes an exchange that the player has nothing to learn from.
    fn compare<R: Request>(&mut self, request: &R) -> Played {
        self.ask(request).map(drop)
    }

    /// A name that no other play has.
    fn name(&self, suffix: &str) -> Str {
        format!("{}{suffix}", self.client.transcript.prefix).into()
    }

    /// A time up to a minute and a half before the play began.
    fn time(&self) -> i64 {
        self.client.transcript.start_ms - 1_000 * self.dice.among(1..=90)
    }
}

fn default<T: Default>() -> T {
    T::default()
}

fn text(text: &str) -> Option<Str> {
    Some(text.into())
}
