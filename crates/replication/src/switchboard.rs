//! Where the replicas of one node meet the links that feed them and the host that speaks for them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use klamm_metadata::settings::{BrokerSettings, Defaults, Throttles};
use klamm_metadata::{Image, Report};
use klamm_wire::{BrokerEpoch, Monotonic, NodeId, Uuid};
use parking_lot::{Mutex, RwLock};

use crate::FetchLink;
use crate::link::Feeds;
use crate::replica::WeakReplica;
use crate::throttle::Limiter;

/// What the replicas of one node share. Clones share it.
///
/// A replica leaves word here when it needs something, so that nobody has to look at those that do
/// not. Its locks are taken after a replica's, and never before.
#[derive(Clone)]
pub struct Switchboard(Arc<Shared>);

struct Shared {
    settings: Arc<BrokerSettings>,
    view: RwLock<View>,
    feeds: Feeds,
    checks: Mutex<Checks>,
    sending: Limiter,
    receiving: Limiter,
}

#[derive(Default)]
struct View {
    image: Arc<Image>,
    /// The brokers to which consumers may be sent, for each rack but this node's.
    other_racks: BTreeMap<String, Arc<[NodeId]>>,
}

/// The leaders whose in-sync sets may have to change, by when to ask them.
#[derive(Default)]
struct Checks {
    due: BTreeMap<Monotonic, Vec<WeakReplica>>,
    waker: Option<Waker>,
}

impl Switchboard {
    /// One that has no replicas and knows no cluster yet.
    pub fn new(settings: Arc<BrokerSettings>) -> Switchboard {
        Switchboard(Arc::new(Shared {
            settings,
            view: RwLock::default(),
            feeds: Feeds::default(),
            checks: Mutex::default(),
            sending: Limiter::default(),
            receiving: Limiter::default(),
        }))
    }

    /// Learns of brokers and throttles. Call it before any replica is assigned from `image`.
    pub fn adopt(&self, image: Arc<Image>) {
        let settings = self.settings();
        let throttles = Throttles::resolve(Defaults::of(&image, settings));
        self.0.sending.set_rates(throttles.catch_up, throttles.leader);
        self.0.receiving.set_rates(throttles.catch_up, throttles.follower);
        let other_racks = match settings.selects_replicas_by_rack() {
            true => other_racks(&image, settings.node_id),
            false => BTreeMap::new(),
        };
        *self.0.view.write() = View { image, other_racks };
    }

    /// The node's settings.
    pub fn settings(&self) -> &BrokerSettings {
        &self.0.settings
    }

    /// The last image adopted. No replica has been assigned from a later one.
    pub fn image(&self) -> Arc<Image> {
        self.0.view.read().image.clone()
    }

    /// A link that replicas have begun to need. Without one, `waker` is woken when there is.
    pub fn poll_new_link(&self, waker: &Waker) -> Option<FetchLink> {
        self.0.feeds.poll_unclaimed(waker).map(|id| FetchLink::new(self.clone(), id))
    }

    /// The changes that leaders want to their in-sync sets. Call it again when `waker` is woken,
    /// and at [`Switchboard::poll_deadline`].
    ///
    /// Each is given once, and must be sent until the partition's state changes. No refusal can
    /// settle it, since a delayed copy might yet be granted.
    pub fn poll_proposals(&self, now: Monotonic, waker: &Waker) -> Vec<Report> {
        let mut due = Vec::new();
        {
            let mut checks = self.0.checks.lock();
            checks.waker = Some(waker.clone());
            while let Some(first) = checks.due.first_entry().filter(|first| *first.key() <= now) {
                due.append(&mut first.remove());
            }
        }
        due.iter().filter_map(|replica| replica.upgrade()?.poll_proposal(now)).collect()
    }

    /// When a follower may next have lagged for too long.
    pub fn poll_deadline(&self) -> Option<Monotonic> {
        self.0.checks.lock().due.keys().next().copied()
    }

    pub(crate) fn node(&self) -> NodeId {
        self.0.settings.node_id
    }

    pub(crate) fn feeds(&self) -> &Feeds {
        &self.0.feeds
    }

    pub(crate) fn sending(&self) -> &Limiter {
        &self.0.sending
    }

    pub(crate) fn receiving(&self) -> &Limiter {
        &self.0.receiving
    }

    /// Has `replica` asked for a proposal at `due`.
    pub(crate) fn check_at(&self, due: Monotonic, replica: WeakReplica) {
        let mut checks = self.0.checks.lock();
        let is_first = checks.due.keys().next().is_none_or(|first| due < *first);
        checks.due.entry(due).or_default().push(replica);
        if let Some(waker) = checks.waker.take_if(|_| is_first) {
            waker.wake();
        }
    }

    pub(crate) fn broker_epoch(&self, node: NodeId) -> Option<BrokerEpoch> {
        self.0.view.read().image.broker(node).map(|broker| broker.epoch)
    }

    /// The epoch of `node`, if it serves from `directory` and is not about to stop.
    pub(crate) fn serving_epoch(&self, node: NodeId, directory: Uuid) -> Option<BrokerEpoch> {
        let view = self.0.view.read();
        let broker = view.image.broker(node)?;
        let serves = !broker.fenced && !broker.stopping && broker.directories.contains(&directory);
        serves.then_some(broker.epoch)
    }

    /// The brokers that are nearer than this one to a consumer in `rack`.
    pub(crate) fn nearer_to(&self, rack: &str) -> Option<Arc<[NodeId]>> {
        self.0.view.read().other_racks.get(rack).cloned()
    }
}

fn other_racks(image: &Image, node: NodeId) -> BTreeMap<String, Arc<[NodeId]>> {
    let own_rack = image.broker(node).and_then(|broker| broker.rack.as_deref());
    let mut racks = BTreeMap::<_, Vec<_>>::new();
    for broker in image.brokers().filter(|broker| !broker.fenced && !broker.stopping) {
        if let Some(rack) = broker.rack.as_deref().filter(|rack| Some(*rack) != own_rack) {
            racks.entry(rack).or_default().push(broker.id);
        }
    }
    racks.into_iter().map(|(rack, brokers)| (rack.into(), brokers.into())).collect()
}
