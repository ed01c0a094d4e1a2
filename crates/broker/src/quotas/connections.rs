//! How fast an address may connect, and how many connections a user may have.

use std::collections::hash_map::{Entry, HashMap};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::{AuditOutcome, Image, ImageVersion, Resource};
use klamm_security::quota::{AddressRates, Applicable, Kind};
use parking_lot::Mutex;

use super::{Quotas, applicable};
use crate::api::Caller;
use crate::clock;

/// The open connections of each principal.
pub(super) type Counts = Arc<Mutex<HashMap<Arc<str>, usize>>>;

/// What becomes of a new connection (KIP-612).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    Go,
    /// It is served after this wait.
    Wait(Duration),
    /// It would have to wait for longer than [`Pace::WAIT_MAX`] under the quota of this name.
    Refuse(&'static str),
}

impl Pace {
    pub(crate) const WAIT_MAX: Duration = Duration::from_secs(1);
}

/// The rates of one image.
#[derive(Default)]
pub(super) struct Rates {
    version: Option<ImageVersion>,
    /// What `by_address` was made from.
    quotas: klamm_metadata::Quotas,
    by_address: AddressRates,
    overall: Option<f64>,
}

/// One of a user's connections. Dropping it makes room for another.
pub(super) struct Seat(Arc<str>, Counts);

#[derive(Debug, thiserror::Error)]
pub(crate) enum TooManyConnections {
    #[error(
        "{principal:?} already has the {count_max} connections that its quota \
         klamm_max_connections allows; close some, or raise that"
    )]
    OfUser { principal: Arc<str>, count_max: usize },
    #[error("it got past a limit on connections with a node's client id, but is no node")]
    NoNode,
}

impl Quotas {
    /// Counts a new connection from `address`, unless it is refused.
    pub(crate) fn pace(&self, address: IpAddr) -> Pace {
        let (mut charged, mut wait) = (Vec::new(), Duration::ZERO);
        for (name, quota) in self.connect_quotas(address) {
            let Some(quota) = quota else { continue };
            let (now, mut ledger) = (clock::monotonic(), self.ledger.lock());
            let allowance = ledger.allowance(&quota, self.settings.quota_window_size);
            wait = wait.max(ledger.charge(&allowance, 1.0, now));
            charged.push(allowance);
            if wait > Pace::WAIT_MAX {
                charged.iter().for_each(|allowance| ledger.refund(allowance, 1.0, now));
                return Pace::Refuse(name);
            }
        }
        if wait.is_zero() { Pace::Go } else { Pace::Wait(wait) }
    }

    fn connect_quotas(&self, address: IpAddr) -> [(&'static str, Option<Applicable<'static>>); 2] {
        let (mut rates, image) = (self.connect_rates.lock(), self.images.peek());
        if rates.version.replace(image.version()) != Some(image.version()) {
            let overall = self.images.live(&self.settings).max_connection_creation_rate;
            rates.overall = (overall < i32::MAX).then_some(overall.into());
            if rates.quotas != *image.quotas() {
                rates.by_address = AddressRates::of(image.quotas());
                rates.quotas = image.quotas().clone();
            }
        }
        let overall = rates.overall.map(|limit| Applicable::to_all(Kind::ConnectionRate, limit));
        [
            (Kind::ConnectionRate.name(), rates.by_address.applicable(address)),
            ("max.connection.creation.rate", overall),
        ]
    }

    /// Every connection is counted, so that a cap which is set later knows of it.
    pub(super) fn seat(&self, image: &Image, caller: &Caller) -> Result<Seat, TooManyConnections> {
        let cap = applicable(image, Kind::Connections, caller);
        let (count_max, principal) =
            (cap.map_or(usize::MAX, |cap| cap.limit as usize), caller.principal.clone());
        {
            let mut counts = self.open_connections.lock();
            let count = counts.get(&principal).map_or(1, |count| count + 1);
            if count <= count_max {
                counts.insert(principal.clone(), count);
                return Ok(Seat(principal, self.open_connections.clone()));
            }
        }
        let refusal = TooManyConnections::OfUser { principal, count_max };
        caller.note(AuditOutcome::Refused, "Connect", Resource::CLUSTER, &refusal);
        Err(refusal)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.1.lock().entry(self.0.clone()) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
