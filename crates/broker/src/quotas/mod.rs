//! Holds clients to their quotas. Each broker counts for itself, and none counts another node.
//!
//! A client that is over a rate is answered at once, told how long to wait, and not read from for
//! that long (KIP-219). So one that ignores what it is told is held back all the same.

mod connections;
mod meter;
mod mutations;
mod producers;
mod stopwatch;

use std::hash::RandomState;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::Image;
use klamm_metadata::settings::BrokerSettings;
use klamm_security::quota::{self, Allowance, Applicable, Kind, Ledger, Roster};
use parking_lot::Mutex;

pub(crate) use connections::{Pace, TooManyConnections};
pub(crate) use meter::Meter;
pub(crate) use mutations::{Overdraft, Ration};
pub(crate) use producers::TooManyIds;

use crate::api::Caller;
use crate::cluster::Images;

/// The longest that one reply holds a client back. It is well below the timeouts of clients'
/// requests (30 s) and of groups' sessions (45 s). A client whose debt is longer gets nothing done
/// until it is not.
const HOLD_MAX: Duration = Duration::from_secs(20);

/// What a broker's clients have used.
pub(crate) struct Quotas {
    settings: Arc<BrokerSettings>,
    images: Images,
    ledger: Mutex<Ledger>,
    connect_rates: Mutex<connections::Rates>,
    open_connections: connections::Counts,
    producer_ids: Mutex<Roster>,
    /// Each is kept as its hash.
    transactional_ids: Mutex<Roster>,
    id_hasher: RandomState,
}

impl Quotas {
    pub(crate) fn new(settings: Arc<BrokerSettings>, images: Images) -> Quotas {
        Quotas {
            settings,
            images,
            ledger: Mutex::new(Ledger::new(fastrand::u64(..))),
            connect_rates: Mutex::default(),
            open_connections: Arc::default(),
            producer_ids: Mutex::default(),
            transactional_ids: Mutex::default(),
            id_hasher: RandomState::new(),
        }
    }

    fn allowance(&self, image: &Image, kind: Kind, caller: &Caller) -> Option<Allowance> {
        let settings = &self.settings;
        let burst = match kind {
            Kind::Mutations => settings
                .controller_quota_window_size
                .saturating_mul(settings.controller_quota_window_num),
            _ => settings.quota_window_size,
        };
        let quota = applicable(image, kind, caller)?;
        Some(self.ledger.lock().allowance(&quota, burst))
    }
}

impl Caller {
    /// What it is counted in, unless it is another node or has come to a controller's listener.
    fn quotas(&self) -> Option<&Quotas> {
        self.gate.quotas.as_deref().filter(|_| !self.is_node())
    }
}

fn applicable<'a>(image: &Image, kind: Kind, caller: &'a Caller) -> Option<Applicable<'a>> {
    let user = caller.principal.split_once(':').map_or(&*caller.principal, |(_, name)| name);
    quota::applicable(image.quotas(), kind, user, &caller.client_id)
}

/// A wait as a reply tells of it.
fn throttle_ms(debt: Duration) -> i32 {
    debt.min(HOLD_MAX).as_millis() as i32
}
