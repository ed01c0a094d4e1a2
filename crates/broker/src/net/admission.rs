//! Limits the number of connections, in all and from each address.

use std::collections::hash_map::{Entry, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

type CountByAddress = Arc<Mutex<HashMap<IpAddr, usize>>>;

pub(crate) struct Admission {
    connections_max: usize,
    slots: Arc<Semaphore>,
    per_address_max: usize,
    by_address: CountByAddress,
}

/// One connection's place. Dropping it frees the place.
pub(super) struct Admitted {
    address: IpAddr,
    by_address: CountByAddress,
    _slot: OwnedSemaphorePermit,
}

impl Admission {
    pub(crate) fn new(connections_max: usize, per_address_max: usize) -> Admission {
        let slots = Arc::new(Semaphore::new(connections_max));
        Admission { connections_max, slots, per_address_max, by_address: Arc::default() }
    }

    /// Waits for a free place, as Kafka does, unless `address` has all the places that it may.
    pub(super) async fn admit(&self, address: IpAddr) -> Option<Admitted> {
        if self.slots.available_permits() == 0 {
            tracing::warn!(
                "{address} must wait, since all {} connections are in use; \
                 raise max.connections or the open-file limit",
                self.connections_max
            );
        }
        let slot = self.slots.clone().acquire_owned().await.ok()?;
        let mut by_address = self.by_address.lock();
        let count = by_address.get(&address).map_or(1, |count| count + 1);
        if count > self.per_address_max {
            tracing::warn!(
                "refused {address}, which already has max.connections.per.ip={} connections",
                self.per_address_max
            );
            return None;
        }
        by_address.insert(address, count);
        Some(Admitted { address, by_address: self.by_address.clone(), _slot: slot })
    }
}

impl Drop for Admitted {
    fn drop(&mut self) {
        if let Entry::Occupied(mut count) = self.by_address.lock().entry(self.address) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
