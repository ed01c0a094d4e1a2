//! A controller's watch on the live brokers.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_client::Config;
use klamm_metadata::Image;
use klamm_metadata::settings::BrokerSettings;
use klamm_wire::{BrokerEpoch, NodeId};
use tokio::sync::Notify;

use crate::peers::Lookout;

/// Every controller keeps these, active or not, so that one that takes over from a dead node
/// already knows that its broker died with it.
pub(super) struct Lookouts {
    settings: Arc<BrokerSettings>,
    to_brokers: Config,
    alarm: Arc<Notify>,
    watched: BTreeMap<(NodeId, BrokerEpoch), Lookout>,
}

impl Lookouts {
    pub(super) fn new(
        settings: Arc<BrokerSettings>,
        to_brokers: Config,
        alarm: Arc<Notify>,
    ) -> Lookouts {
        Lookouts { settings, to_brokers, alarm, watched: BTreeMap::new() }
    }

    /// Watches the other live brokers of `image`, and no others.
    pub(super) fn follow(&mut self, image: &Image) {
        let BrokerSettings { node_id, membership, .. } = &*self.settings;
        if !membership.is_controller {
            return;
        }
        let others = image.brokers().filter(|broker| !broker.fenced && broker.id != *node_id);
        let watched = others.filter_map(|broker| {
            let registration = (broker.id, broker.epoch);
            let lookout = self.watched.remove(&registration).or_else(|| {
                let endpoint = broker.peer_endpoint(&membership.inter_broker_listener)?;
                Some(Lookout::start(self.to_brokers.clone(), endpoint, self.alarm.clone()))
            });
            Some((registration, lookout?))
        });
        self.watched = watched.collect();
    }

    /// The registrations whose processes have ended.
    pub(super) fn gone(&self) -> impl Iterator<Item = (NodeId, BrokerEpoch)> {
        self.watched.iter().filter(|(_, lookout)| lookout.is_gone()).map(|(&gone, _)| gone)
    }
}
