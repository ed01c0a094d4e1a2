//! Sends the same seeded requests to two brokers, and compares the answers.
//!
//! A seed is *played* against each broker by itself. The player learns ids, offsets and epochs
//! from that broker's answers, so two brokers that answer alike are asked alike. The transcripts
//! are then rid of what must differ, and compared field by field.

mod client;
mod compare;
mod connection;
mod coverage;
mod dice;
mod normalise;
mod play;
mod tolerated;
mod transcript;
mod value;
mod versions;

use std::{io, thread};

use client::Client;
pub use compare::Outcome;
pub use coverage::Coverage;
pub use play::USERS;
use versions::Versions;

/// The sides' names differ, so that one broker can be both. Java hashes these two alike, so the
/// names still fall to the same coordinators.
const SIDE_MARKS: [&str; 2] = ["Aa", "BB"];

/// Two single-node clusters with like settings: the one that is right, and the one on trial.
pub struct Pair {
    addresses: [String; 2],
    /// Where [`USERS`] log in, if they can.
    users_addresses: Option<[String; 2]>,
    versions: Versions,
}

impl Pair {
    /// Asks both brokers what they serve, and waits until their coordinators are ready.
    pub fn meet(kafka: &str, klamm: &str) -> io::Result<Pair> {
        let addresses = [kafka, klamm].map(str::to_owned);
        let versions = Versions::shared_by(&addresses)?;
        for address in &addresses {
            play::warm_up(&mut Client::new(address, &versions))?;
        }
        Ok(Pair { addresses, users_addresses: None, versions })
    }

    /// Has [`USERS`] send many of the requests, to these listeners. The brokers must then have an
    /// authorizer, to which an anonymous client is a super user.
    pub fn with_users_at(self, kafka: &str, klamm: &str) -> Pair {
        Pair { users_addresses: Some([kafka, klamm].map(str::to_owned)), ..self }
    }

    /// Plays a seed against both brokers. Any number of seeds may run at once, since each keeps
    /// to names of its own, and deletes its topics and groups at the end.
    pub fn run(&self, seed: u64) -> Outcome {
        // Not from the seed: a transactional id cannot be deleted, and a replay must start afresh.
        let (tag, start_ms) = (fastrand::u64(..1 << 40), transcript::now_ms());
        let [kafka, klamm] = thread::scope(|scope| {
            let players = [0, 1].map(|side| {
                let users_address = self.users_addresses.as_ref().map(|both| &*both[side]);
                let client =
                    Client::new(&self.addresses[side], &self.versions).with_users_at(users_address);
                let prefix = format!("x{tag:010x}{}-", SIDE_MARKS[side]);
                scope.spawn(move || play::run(client, seed, &prefix, start_ms))
            });
            players.map(|player| player.join().expect("a player panicked"))
        });
        Outcome::new(seed, normalise::transcript(kafka), normalise::transcript(klamm))
    }

    /// A tally of nothing yet, which knows what there is to cover.
    pub fn coverage(&self) -> Coverage {
        Coverage::new(&self.versions)
    }
}
