//! Limits the number of connections, in all and from each address.
//!
//! Other nodes come in through the same listeners as clients, and must get in however many clients
//! there are. So a connection past the limits is given a spare place, which it keeps only if its
//! first request is a node's.

use std::collections::hash_map::{Entry, HashMap};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::PEER_CLIENT_ID_PREFIX;
use crate::clock;
use crate::log_limit::LogLimit;

/// A node sends its first request as soon as it has connected.
const FIRST_REQUEST_WITHIN: Duration = Duration::from_secs(1);
/// The bytes before a frame's client id: its size, API key, version, correlation id and a length.
const CLIENT_ID_POSITION: usize = 14;

type CountByAddress = Arc<Mutex<HashMap<IpAddr, usize>>>;

pub(crate) struct Admission {
    connections_max: usize,
    places: Arc<Semaphore>,
    spare_places: Arc<Semaphore>,
    /// Bounds the clients that wait for a place.
    waiting_room: Semaphore,
    per_address_max: usize,
    by_address: CountByAddress,
    log_limit: LogLimit,
}

/// One connection's place. Dropping it frees the place.
pub(super) struct Place {
    /// What it counts against, unless it is a spare one.
    counted: Option<(IpAddr, CountByAddress)>,
    _permit: OwnedSemaphorePermit,
}

impl Admission {
    pub(crate) fn new(connections_max: usize, per_address_max: usize) -> Admission {
        let spares = (connections_max / 16).clamp(16, 1024);
        Admission {
            connections_max,
            places: Arc::new(Semaphore::new(connections_max)),
            spare_places: Arc::new(Semaphore::new(spares)),
            waiting_room: Semaphore::new(spares),
            per_address_max,
            by_address: Arc::default(),
            log_limit: LogLimit::default(),
        }
    }

    /// Waits for a place of either kind. Follow it with [`Admission::confirm`].
    pub(super) async fn seat(&self, address: IpAddr) -> Option<Place> {
        let spare = tokio::select! {
            biased;
            permit = self.places.clone().acquire_owned() => match self.count(address, permit.ok()?) {
                Some(place) => return Some(place),
                None => self.spare_places.clone().try_acquire_owned().ok(),
            },
            permit = self.spare_places.clone().acquire_owned() => permit.ok(),
        };
        spare
            .map(|permit| Place { counted: None, _permit: permit })
            .or_else(|| self.refuse(address))
    }

    /// Moves a client out of a spare place. It waits for a free one, as in Kafka, unless `address`
    /// has all the places that it may or too many wait already.
    pub(super) async fn confirm(
        &self,
        place: Place,
        address: IpAddr,
        stream: &TcpStream,
    ) -> Option<Place> {
        if place.counted.is_some() || is_from_node(stream).await {
            return Some(place);
        }
        drop(place);
        let waiting = self.waiting_room.try_acquire();
        if self.places.available_permits() == 0 && self.log_limit.allows(clock::monotonic()) {
            let fate = if waiting.is_ok() { "must wait" } else { "is refused" };
            tracing::warn!(
                "{address} {fate}, since all {} connections are in use; \
                 raise max.connections or the open-file limit",
                self.connections_max
            );
        }
        let _waiting = waiting.ok()?;
        let permit = self.places.clone().acquire_owned().await.ok()?;
        self.count(address, permit).or_else(|| self.refuse(address))
    }

    fn count(&self, address: IpAddr, permit: OwnedSemaphorePermit) -> Option<Place> {
        let mut by_address = self.by_address.lock();
        let count = by_address.get(&address).map_or(1, |count| count + 1);
        (count <= self.per_address_max).then(|| {
            by_address.insert(address, count);
            Place { counted: Some((address, self.by_address.clone())), _permit: permit }
        })
    }

    fn refuse(&self, address: IpAddr) -> Option<Place> {
        if self.log_limit.allows(clock::monotonic()) {
            tracing::warn!(
                "refused {address}, which already has max.connections.per.ip={} connections",
                self.per_address_max
            );
        }
        None
    }
}

async fn is_from_node(stream: &TcpStream) -> bool {
    let mut start = [0; CLIENT_ID_POSITION + PEER_CLIENT_ID_PREFIX.len()];
    // Whatever has not arrived stays zero, and matches nothing.
    tokio::time::timeout(FIRST_REQUEST_WITHIN, stream.peek(&mut start)).await.ok();
    start.ends_with(PEER_CLIENT_ID_PREFIX.as_bytes())
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some((address, by_address)) = &self.counted
            && let Entry::Occupied(mut count) = by_address.lock().entry(*address)
        {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}
