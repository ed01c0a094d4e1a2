//! Slows the guessing of passwords.
//!
//! Holding back a refusal is not enough, since a guesser can take silence for one and can guess on
//! many connections at once. So after a failure, attempts for that user from that address take turns
//! before they are judged, right ones too. Other users at the address, and the same user elsewhere,
//! are not held up, so nobody can lock another out from afar.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use klamm_wire::Monotonic;

use super::shortened;

/// The pause between turns doubles with each failure, this many times at most.
const DOUBLINGS_MAX: u32 = 4;
/// An attempt whose turn is further off than this is turned away.
const WAIT_MAX: Duration = Duration::from_secs(5);
/// Failures are forgotten once there has been none for this long.
const MEMORY: Duration = Duration::from_secs(60);
/// An address that has failed under this many names takes turns under all others as one.
const NAMES_PER_ADDRESS_MAX: usize = 32;
/// Past this many, further addresses go unrecorded until some are forgotten.
const ADDRESSES_MAX: usize = 2048;
/// The name that stands for all others. No user has it.
const OTHERS: &str = "";

/// The recent failures at one node.
pub struct Penalties {
    first_pause: Duration,
    addresses: BTreeMap<IpAddr, BTreeMap<String, Penalty>>,
    swept_at: Monotonic,
}

#[derive(Default)]
struct Penalty {
    failures: u32,
    failed_at: Monotonic,
    next_turn: Monotonic,
}

impl Penalties {
    /// With a `first_pause` of zero, nobody waits.
    pub fn new(first_pause: Duration) -> Penalties {
        Penalties { first_pause, addresses: BTreeMap::new(), swept_at: Monotonic::default() }
    }

    /// Books a turn for an attempt, and gives the time until then. `None` turns the attempt away.
    pub fn book(&mut self, address: IpAddr, user: &str, now: Monotonic) -> Option<Duration> {
        self.sweep(now);
        let names = self.addresses.get_mut(&network(address));
        let Some(penalty) = names.and_then(|names| names.get_mut(name_among(names, user))) else {
            return Some(Duration::ZERO);
        };
        let wait = Some(penalty.next_turn.since(now)).filter(|&wait| wait <= WAIT_MAX)?;
        penalty.next_turn = now + wait + pause(self.first_pause, penalty.failures);
        Some(wait)
    }

    /// Records that an attempt was wrong.
    pub fn fail(&mut self, address: IpAddr, user: &str, now: Monotonic) {
        let address = network(address);
        if self.addresses.len() < ADDRESSES_MAX || self.addresses.contains_key(&address) {
            let names = self.addresses.entry(address).or_default();
            let penalty = names.entry(name_among(names, user).into()).or_default();
            (penalty.failures, penalty.failed_at) = (penalty.failures.saturating_add(1), now);
            let next_turn = now + pause(self.first_pause, penalty.failures);
            penalty.next_turn = penalty.next_turn.max(next_turn);
        }
    }

    /// Records that an attempt was right, which ends that user's turns.
    pub fn forgive(&mut self, address: IpAddr, user: &str) {
        if let Some(names) = self.addresses.get_mut(&network(address)) {
            names.remove(shortened(user));
        }
    }

    fn sweep(&mut self, now: Monotonic) {
        if now.since(self.swept_at) >= MEMORY / 4 {
            self.swept_at = now;
            self.addresses.retain(|_, names| {
                names.retain(|_, penalty| now.since(penalty.failed_at) < MEMORY);
                !names.is_empty()
            });
        }
    }
}

fn pause(first: Duration, failures: u32) -> Duration {
    first.saturating_mul(1 << failures.saturating_sub(1).min(DOUBLINGS_MAX)).min(WAIT_MAX)
}

fn name_among<'a>(names: &BTreeMap<String, Penalty>, user: &'a str) -> &'a str {
    let user = shortened(user);
    if names.len() < NAMES_PER_ADDRESS_MAX || names.contains_key(user) { user } else { OTHERS }
}

/// One IPv6 host may have every address of its /64.
fn network(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAUSE: Duration = Duration::from_millis(100);

    fn at(millis: u64) -> Monotonic {
        Monotonic(Duration::from_millis(millis))
    }

    fn host(number: u32) -> IpAddr {
        IpAddr::V4(number.into())
    }

    /// How many guesses are judged in ten minutes, if one is sent every 10 ms.
    fn guesses(address: impl Fn(u64) -> IpAddr, user: impl Fn(u64) -> String) -> usize {
        let mut penalties = Penalties::new(PAUSE);
        let is_judged = |&step: &u64| {
            let turn = penalties.book(address(step), &user(step), at(10 * step));
            turn.inspect(|_| penalties.fail(address(step), &user(step), at(10 * step))).is_some()
        };
        (0..60_000).filter(is_judged).count()
    }

    #[test]
    fn a_guesser_gains_little_by_many_connections_names_or_addresses_of_one_network() {
        assert!((375..390).contains(&guesses(|_| host(1), |_| "ann".into())));
        assert!(guesses(|_| host(1), |step| step.to_string()) < 750);
        let in_one_network = |step| Ipv6Addr::from_bits(1 << 100 | u128::from(step)).into();
        assert!(guesses(in_one_network, |_| "ann".into()) < 390);
    }

    #[test]
    fn only_the_same_user_at_the_same_address_waits() {
        let mut penalties = Penalties::new(PAUSE);
        penalties.fail(host(1), "ann", at(0));
        assert_eq!(penalties.book(host(1), "bob", at(0)), Some(Duration::ZERO));
        assert_eq!(penalties.book(host(2), "ann", at(0)), Some(Duration::ZERO));
        assert_eq!(penalties.book(host(1), "ann", at(0)), Some(PAUSE));
        penalties.forgive(host(1), "ann");
        assert_eq!(penalties.book(host(1), "ann", at(0)), Some(Duration::ZERO));
    }

    #[test]
    fn memory_is_bounded_and_comes_back() {
        let mut penalties = Penalties::new(PAUSE);
        (0..10_000).for_each(|number| penalties.fail(host(number), "ann", at(0)));
        assert_eq!(penalties.addresses.len(), ADDRESSES_MAX);
        penalties.book(host(0), "ann", at(0) + MEMORY);
        assert!(penalties.addresses.is_empty());
    }
}
