//! Limits the number of connections, in all and from each address, and how fast they come.
//!
//! Other nodes come in through the same listeners as clients, and must get in however many clients
//! there are. So a connection past the limits is given a spare place, which it keeps only if its
//! first request is a node's. Likewise, one that comes too fast is heard first if nodes use its
//! listener.

use std::collections::hash_map::{Entry, HashMap};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::{AuditOutcome, Resource};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;

use super::{Entrance, PEER_CLIENT_ID_PREFIX, Stream};
use crate::api::Caller;
use crate::clock;
use crate::log_limit::LogLimit;
use crate::quotas::Pace;

/// A node sends its first request as soon as it has connected.
const FIRST_REQUEST_WITHIN: Duration = Duration::from_secs(1);
/// The bytes before a frame's client id: its size, API key, version, correlation id and a length.
const CLIENT_ID_POSITION: usize = 14;

type CountByAddress = Arc<Mutex<HashMap<IpAddr, usize>>>;

/// How many connections clients may have.
#[derive(Clone, Debug)]
pub(crate) struct ConnectionLimits {
    pub(crate) total: usize,
    pub(crate) per_address: usize,
    /// These take the place of `per_address`.
    pub(crate) exceptions: HashMap<IpAddr, usize>,
}

impl ConnectionLimits {
    fn of(&self, address: IpAddr) -> usize {
        self.exceptions.get(&address).copied().unwrap_or(self.per_address)
    }
}

pub(crate) struct Admission {
    limits: Mutex<ConnectionLimits>,
    /// The places that a lowered limit has yet to take away, because connections have them.
    surplus: Mutex<usize>,
    places: Arc<Semaphore>,
    spare_places: Arc<Semaphore>,
    /// Bounds the clients that wait for a place.
    waiting_room: Semaphore,
    by_address: CountByAddress,
    log_limit: LogLimit,
}

/// One connection's place. Dropping it frees the place.
pub(super) struct Place {
    /// What it counts against, unless it is a spare one.
    counted: Option<(IpAddr, CountByAddress)>,
    /// Whether a limit was waived because the first request had a node's client id.
    pub(super) is_for_node: bool,
    _permit: OwnedSemaphorePermit,
}

impl Admission {
    pub(crate) fn new(limits: ConnectionLimits) -> Admission {
        let spares = (limits.total / 16).clamp(16, 1024);
        Admission {
            places: Arc::new(Semaphore::new(limits.total)),
            limits: Mutex::new(limits),
            surplus: Mutex::new(0),
            spare_places: Arc::new(Semaphore::new(spares)),
            waiting_room: Semaphore::new(spares),
            by_address: Arc::default(),
            log_limit: LogLimit::default(),
        }
    }

    /// Applies other limits to connections from now on. As in Kafka, those that are in stay.
    pub(crate) fn set_limits(&self, new: ConnectionLimits) {
        let (mut limits, mut surplus) = (self.limits.lock(), self.surplus.lock());
        let existing = limits.total + *surplus;
        *surplus = existing.saturating_sub(new.total);
        *surplus -= self.places.forget_permits(*surplus);
        self.places.add_permits(new.total.saturating_sub(existing));
        *limits = new;
    }

    /// Waits for a place of either kind. Follow it with [`Admission::admit`].
    pub(super) async fn seat(&self, address: IpAddr) -> Option<Place> {
        let spare = tokio::select! {
            biased;
            permit = self.free_place() => match self.count(address, permit?) {
                Some(place) => return Some(place),
                None => self.spare_places.clone().try_acquire_owned().ok(),
            },
            permit = self.spare_places.clone().acquire_owned() => permit.ok(),
        };
        spare
            .map(|permit| Place { counted: None, is_for_node: false, _permit: permit })
            .or_else(|| self.refuse(address))
    }

    /// Takes a new connection through its handshake and the limits, unless one of them ends it.
    pub(super) async fn admit(
        &self,
        mut place: Place,
        socket: TcpStream,
        entrance: &Entrance,
        caller: &mut Caller,
    ) -> Option<(Place, Stream)> {
        let address = caller.address.ip();
        let mut pace = caller.gate.quotas.as_ref().map_or(Pace::Go, |quotas| quotas.pace(address));
        if pace != Pace::Go && !caller.gate.is_for_peers(&caller.listener) {
            (place, pace) = (self.slow(place, pace, caller).await?, Pace::Go);
        }
        let mut stream = place.allow(entrance.open(socket, caller)).await?;
        if pace != Pace::Go || place.counted.is_none() {
            place.is_for_node = is_from_node(&mut stream).await;
            if !place.is_for_node {
                place = self.confirm(self.slow(place, pace, caller).await?, address).await?;
            }
        }
        Some((place, stream))
    }

    /// Keeps a client to its `pace`. One that is refused waits too, or it would only come back
    /// faster, but it has no place meanwhile.
    async fn slow(&self, place: Place, pace: Pace, caller: &Caller) -> Option<Place> {
        let quota = match pace {
            Pace::Go => return Some(place),
            Pace::Wait(wait) => {
                sleep(wait).await;
                return Some(place);
            }
            Pace::Refuse(quota) => quota,
        };
        drop(place);
        let reason = format!("connections come faster than {quota} allows");
        if self.log_limit.allows(clock::monotonic()) {
            tracing::warn!("refused {caller}: {reason}; reuse them, or raise that");
        }
        caller.note(AuditOutcome::Refused, "Connect", Resource::CLUSTER, reason);
        let _waiting = self.waiting_room.try_acquire().ok()?;
        sleep(Pace::WAIT_MAX).await;
        None
    }

    /// Moves a client out of a spare place. It waits for a free one, as in Kafka, unless `address`
    /// has all the places that it may or too many wait already.
    async fn confirm(&self, place: Place, address: IpAddr) -> Option<Place> {
        if place.counted.is_some() {
            return Some(place);
        }
        drop(place);
        let waiting = self.waiting_room.try_acquire();
        if self.places.available_permits() == 0 && self.log_limit.allows(clock::monotonic()) {
            let fate = if waiting.is_ok() { "must wait" } else { "is refused" };
            tracing::warn!(
                "{address} {fate}, since all {} connections are in use; \
                 raise max.connections or the open-file limit",
                self.limits.lock().total
            );
        }
        let _waiting = waiting.ok()?;
        let permit = self.free_place().await?;
        self.count(address, permit).or_else(|| self.refuse(address))
    }

    async fn free_place(&self) -> Option<OwnedSemaphorePermit> {
        loop {
            let permit = self.places.clone().acquire_owned().await.ok()?;
            match &mut *self.surplus.lock() {
                0 => return Some(permit),
                surplus => *surplus -= 1,
            }
            permit.forget();
        }
    }

    fn count(&self, address: IpAddr, permit: OwnedSemaphorePermit) -> Option<Place> {
        let count_max = self.limits.lock().of(address);
        let mut by_address = self.by_address.lock();
        let count = by_address.get(&address).map_or(1, |count| count + 1);
        (count <= count_max).then(|| {
            by_address.insert(address, count);
            Place {
                counted: Some((address, self.by_address.clone())),
                is_for_node: false,
                _permit: permit,
            }
        })
    }

    fn refuse(&self, address: IpAddr) -> Option<Place> {
        if self.log_limit.allows(clock::monotonic()) {
            tracing::warn!(
                "refused {address}, which already has max.connections.per.ip={} connections",
                self.limits.lock().of(address)
            );
        }
        None
    }
}

async fn is_from_node(stream: &mut Stream) -> bool {
    let mut start = [0; CLIENT_ID_POSITION + PEER_CLIENT_ID_PREFIX.len()];
    // Whatever has not arrived stays zero, and matches nothing.
    tokio::time::timeout(FIRST_REQUEST_WITHIN, stream.peek(&mut start)).await.ok();
    start.ends_with(PEER_CLIENT_ID_PREFIX.as_bytes())
}

impl Place {
    /// Waits for `handshake`. Spare places are few, so in one it may take no longer than a node's.
    async fn allow<T>(&self, handshake: impl Future<Output = Option<T>>) -> Option<T> {
        match self.counted {
            Some(_) => handshake.await,
            None => tokio::time::timeout(2 * FIRST_REQUEST_WITHIN, handshake).await.ok()?,
        }
    }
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
