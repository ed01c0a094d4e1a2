//! Requests to other brokers, which share a request when they would otherwise have to wait.
//!
//! There is no task. Each caller queues its items, and the first to get one of the broker's
//! connections carries all that are queued.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use klamm_client::Address;
use klamm_client::Config;
use klamm_metadata::Broker;
use klamm_metadata::settings::BrokerSettings;
use klamm_wire::{BrokerEpoch, NodeId, Request};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};

use crate::clock;
use crate::cluster::{Images, Member};
use crate::log_limit::LogLimit;
use crate::peers::Peers;

/// The requests that may be out to one broker at a time. A connection answers in order, and each of
/// these waits for replication, so each has its own.
const CONNECTIONS_MAX: usize = 8;

/// A request that is a list of items, to which Klamm answers with a result for each, in order.
pub(super) trait Bundle: Request {
    type Item;
    type Result;

    fn pack(items: Vec<Self::Item>) -> Self;

    fn unpack(response: Self::Response) -> Vec<Self::Result>;
}

/// Carries one kind of request. Brokers have nothing in common here, so one cannot hold up another.
pub(super) struct Courier<R: Bundle> {
    settings: Arc<BrokerSettings>,
    images: Images,
    to_brokers: Config,
    routes: Mutex<BTreeMap<NodeId, Arc<Route<R>>>>,
    log_limit: LogLimit,
}

/// The way to one broker, in one of its registrations.
struct Route<R: Bundle> {
    epoch: BrokerEpoch,
    address: String,
    connections: Peers,
    free: Semaphore,
    queue: Mutex<Queue<R>>,
}

struct Queue<R: Bundle> {
    items: Vec<R::Item>,
    /// Who queued the items, and how many each.
    callers: Vec<(oneshot::Sender<Vec<R::Result>>, usize)>,
    /// How often it has been emptied.
    round: u64,
}

impl<R: Bundle> Courier<R> {
    pub(super) fn new(settings: &Arc<BrokerSettings>, member: &Member) -> Courier<R> {
        Courier {
            settings: settings.clone(),
            images: member.images.clone(),
            to_brokers: member.to_brokers.clone(),
            routes: Mutex::default(),
            log_limit: LogLimit::default(),
        }
    }

    /// The broker's result for each item. `None` if it cannot be reached, does not answer in time,
    /// or is fenced meanwhile; it may have acted all the same.
    pub(super) async fn carry(&self, to: NodeId, items: Vec<R::Item>) -> Option<Vec<R::Result>> {
        let route = self.route(self.images.peek().broker(to)?)?;
        let (caller, results) = oneshot::channel();
        let round = {
            let mut queue = route.queue.lock();
            queue.callers.push((caller, items.len()));
            queue.items.extend(items);
            queue.round
        };
        let mut results = std::pin::pin!(results);
        tokio::select! {
            biased;
            () = self.loss_of(to, route.epoch) => {
                // These are all for the same broker, and must not reach it should it come back.
                route.take(round);
                None
            }
            results = &mut results => results.ok(),
            () = self.send(to, &route, round) => results.await.ok(),
        }
    }

    fn route(&self, broker: &Broker) -> Option<Arc<Route<R>>> {
        let mut routes = self.routes.lock();
        if let Some(route) = routes.get(&broker.id).filter(|route| route.epoch == broker.epoch) {
            return Some(route.clone());
        }
        let endpoint = broker.peer_endpoint(&self.settings.membership.inter_broker_listener)?;
        let route = Arc::new(Route {
            epoch: broker.epoch,
            address: Address { host: endpoint.host.clone(), port: endpoint.port }.to_string(),
            connections: Peers::new(self.to_brokers.clone()),
            free: Semaphore::new(CONNECTIONS_MAX),
            queue: Mutex::new(Queue { items: Vec::new(), callers: Vec::new(), round: 0 }),
        });
        routes.insert(broker.id, route.clone());
        Some(route)
    }

    /// Sends the queue of `round`, unless another caller gets to it first.
    async fn send(&self, to: NodeId, route: &Route<R>, round: u64) {
        let _connection = route.free.acquire().await;
        let Some(Queue { items, callers, .. }) = route.take(round) else { return };
        let count = items.len();
        let response = route.connections.ask(&route.address, &R::pack(items)).await;
        let cause = match response.map(R::unpack) {
            Ok(results) if results.len() == count => {
                let mut results = results.into_iter();
                for (caller, count) in callers {
                    _ = caller.send(results.by_ref().take(count).collect());
                }
                return;
            }
            Ok(results) => format!("it gave {} results for {count} items", results.len()),
            Err(error) => error.to_string(),
        };
        if self.log_limit.allows(clock::monotonic()) {
            tracing::warn!("{} to broker {to} at {} failed: {cause}", R::NAME, route.address);
        }
    }

    /// Waits until the registration is fenced or replaced, which shows sooner than a timeout would
    /// that a silent broker is gone.
    async fn loss_of(&self, node: NodeId, epoch: BrokerEpoch) {
        loop {
            let image = self.images.load();
            let is_live = image.broker(node).is_some_and(|it| it.epoch == epoch && !it.fenced);
            if !is_live || !self.images.pass(&image).await {
                return;
            }
        }
    }
}

impl<R: Bundle> Route<R> {
    fn take(&self, round: u64) -> Option<Queue<R>> {
        let mut queue = self.queue.lock();
        let next = Queue { items: Vec::new(), callers: Vec::new(), round: round + 1 };
        (queue.round == round).then(|| mem::replace(&mut *queue, next))
    }
}
