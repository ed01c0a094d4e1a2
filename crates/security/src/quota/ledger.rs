//! How much of each rate has been used.
//!
//! An account is one time: the moment by which its rate will have paid for all that it has been
//! charged. It may run ahead of the clock by a burst for free. What it is ahead beyond that is its
//! *debt*, and a client that waits that long is within its rate again.
//!
//! An account whose time has passed is as good as none, so only recent ones need be kept.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::quality::FixedState;
use klamm_wire::Monotonic;

use super::{Applicable, Kind, Payer};

/// With this many accounts open, the newcomers under each entity share one. Clients choose their
/// ids, and this keeps them to about 2 MiB.
const ACCOUNTS_MAX: usize = 50_000;
/// A full ledger is searched for settled accounts no more often than this.
const SWEEP_PAUSE: Duration = Duration::from_millis(250);
/// A request that was let in cannot be refused, so a client with enough connections can outspend
/// this quota. Once it stops, it is soon forgiven.
const REQUEST_TIME_DEBT_MAX: Duration = Duration::from_secs(10);

/// A rate, and the account that pays at it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Allowance {
    account: u64,
    /// Stands in for `account` if there is no room for that.
    shared_account: u64,
    per_second: f64,
    burst: Duration,
    debt_max: Duration,
}

impl Allowance {
    /// How much may be spent at once, after a pause.
    pub fn burst_amount(&self) -> f64 {
        self.per_second * self.burst.as_secs_f64()
    }

    fn time_for(&self, amount: f64) -> Duration {
        Duration::try_from_secs_f64(amount / self.per_second).unwrap_or(Duration::MAX)
    }
}

/// The accounts of one broker.
pub struct Ledger {
    hasher: FixedState,
    /// By a hash of the payer, since a client id can have 32 KiB.
    paid_by: HashMap<u64, Monotonic, FixedState>,
    next_sweep: Monotonic,
}

impl Ledger {
    /// No accounts yet. Clients must not know `seed`, or one could choose to spend another's quota.
    pub fn new(seed: u64) -> Ledger {
        let hasher = FixedState::with_seed(seed);
        let paid_by = HashMap::with_hasher(hasher.clone());
        Ledger { hasher, paid_by, next_sweep: Monotonic::default() }
    }

    /// The allowance under `quota`, of which `burst` may be saved up. A quota that is changed starts
    /// with a clean account. Request time is charged in seconds.
    pub fn allowance(&self, quota: &Applicable<'_>, burst: Duration) -> Allowance {
        let Applicable { kind, limit, payer, entity } = *quota;
        let key = |who: Payer<'_>, is_shared: bool| {
            self.hasher.hash_one((kind, limit.to_bits(), who, is_shared))
        };
        let (per_second, debt_max) = match kind {
            Kind::RequestTime => (limit / 100.0, REQUEST_TIME_DEBT_MAX),
            _ => (limit, Duration::MAX),
        };
        let (account, shared_account) = (key(payer, false), key(entity, true));
        Allowance { account, shared_account, per_second, burst, debt_max }
    }

    /// How long it will be until the account is within its rate.
    pub fn debt(&mut self, allowance: &Allowance, now: Monotonic) -> Duration {
        self.charge(allowance, 0.0, now)
    }

    /// Spends `amount`, whatever the account has, and gives the debt that this leaves.
    pub fn charge(&mut self, allowance: &Allowance, amount: f64, now: Monotonic) -> Duration {
        let (paid_by, free_until) = (self.account(allowance, now), now + allowance.burst);
        *paid_by =
            (now.max(*paid_by) + allowance.time_for(amount)).min(free_until + allowance.debt_max);
        paid_by.since(free_until)
    }

    /// Takes back a charge for something that was not done.
    pub fn refund(&mut self, allowance: &Allowance, amount: f64, now: Monotonic) {
        let paid_by = self.account(allowance, now);
        paid_by.0 = paid_by.0.saturating_sub(allowance.time_for(amount));
    }

    fn account(&mut self, allowance: &Allowance, now: Monotonic) -> &mut Monotonic {
        let lacks_room = |ledger: &Ledger| {
            ledger.paid_by.len() >= ACCOUNTS_MAX && !ledger.paid_by.contains_key(&allowance.account)
        };
        if lacks_room(self) && now >= self.next_sweep {
            self.paid_by.retain(|_, paid_by| *paid_by > now);
            self.next_sweep = now + SWEEP_PAUSE;
        }
        let key = if lacks_room(self) { allowance.shared_account } else { allowance.account };
        self.paid_by.entry(key).or_insert(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::quota::{applicable, quotas_of};

    const SECOND: Duration = Duration::from_secs(1);
    const START: Monotonic = Monotonic(Duration::from_secs(100));

    fn allowance(ledger: &Ledger, quota: &str, user: &str, client_id: &str) -> Allowance {
        let quotas = quotas_of(&[quota]);
        let found = Kind::ALL.iter().find_map(|&kind| applicable(&quotas, kind, user, client_id));
        ledger.allowance(&found.unwrap(), SECOND)
    }

    #[test]
    fn a_burst_is_free_and_no_pause_saves_up_more_than_one() {
        let mut ledger = Ledger::new(1);
        let ann = allowance(&ledger, "user=* producer_byte_rate=1000", "ann", "app");
        assert_eq!(ledger.charge(&ann, 1000.0, START), Duration::ZERO);
        assert_eq!(ledger.charge(&ann, 2500.0, START), SECOND * 5 / 2);
        assert_eq!(ledger.debt(&ann, START + 2 * SECOND), SECOND / 2);
        assert_eq!(ledger.charge(&ann, 2000.0, START + 3600 * SECOND), SECOND);
        ledger.refund(&ann, 500.0, START + 3600 * SECOND);
        assert_eq!(ledger.debt(&ann, START + 3600 * SECOND), SECOND / 2);
    }

    #[test]
    fn any_number_of_clients_that_wait_as_told_get_the_rate_between_them() {
        for seed in 0..50 {
            let (mut ledger, mut random) = (Ledger::new(seed), fastrand::Rng::with_seed(seed));
            let shared = allowance(&ledger, "user=ann producer_byte_rate=100000", "ann", "app");
            let (mut ready_at, mut bytes) = (vec![START; random.usize(1..20)], 0.0);
            while let Some(now) = ready_at.iter_mut().min().filter(|at| at.0 < 600 * SECOND) {
                let size = random.u32(1..50_000).into();
                *now = *now + ledger.charge(&shared, size, *now);
                bytes += size;
            }
            let rate = bytes / 500.0;
            assert!((100_000.0..103_000.0).contains(&rate), "seed {seed}: {rate}");
        }
    }

    #[test]
    fn a_default_gives_each_name_an_account_and_a_changed_quota_a_clean_one() {
        let mut ledger = Ledger::new(1);
        let quota = "user=* producer_byte_rate=1";
        ledger.charge(&allowance(&ledger, quota, "ann", "app"), 11.0, START);
        let mut debt = |quota, user, id| ledger.debt(&allowance(&ledger, quota, user, id), START);
        assert_eq!(debt(quota, "ann", "other"), 10 * SECOND);
        assert_eq!(debt(quota, "bob", "app"), Duration::ZERO);
        assert_eq!(debt("user=* producer_byte_rate=2", "ann", "app"), Duration::ZERO);
        assert_eq!(debt("user=* consumer_byte_rate=1", "ann", "app"), Duration::ZERO);
    }

    #[test]
    fn request_time_is_a_percentage_and_no_rate_is_too_small() {
        let mut ledger = Ledger::new(1);
        let tenth = allowance(&ledger, "user=* request_percentage=10", "ann", "app");
        assert_eq!(ledger.charge(&tenth, 0.3, START).as_secs_f64().round(), 2.0);
        let tiny = allowance(&ledger, "user=* request_percentage=1e-320", "ann", "app");
        assert_eq!(ledger.charge(&tiny, 1.0, START), REQUEST_TIME_DEBT_MAX);
        let none = allowance(&ledger, "user=* request_percentage=5e-324", "ann", "app");
        assert_eq!(ledger.charge(&none, 1.0, START), REQUEST_TIME_DEBT_MAX);
    }

    #[test]
    fn id_after_id_takes_bounded_memory_escapes_nothing_and_costs_others_nothing() {
        let mut ledger = Ledger::new(1);
        let quota = "user=eve client-id=* producer_byte_rate=1";
        let first = allowance(&ledger, quota, "eve", "first");
        let debts = (0..2 * ACCOUNTS_MAX as u64)
            .map(|account| ledger.charge(&Allowance { account, ..first }, 1.0, START));
        assert_eq!(debts.last(), Some(SECOND * (ACCOUNTS_MAX as u32 - 1)));
        assert_eq!(ledger.paid_by.len(), ACCOUNTS_MAX + 1);

        let ann = allowance(&ledger, "user=ann client-id=* producer_byte_rate=1", "ann", "app");
        assert_eq!(ledger.charge(&ann, 1.0, START), Duration::ZERO);
        assert_eq!(ledger.debt(&first, START + SECOND), Duration::ZERO);
        assert_eq!(ledger.paid_by.len(), 2);
    }
}
