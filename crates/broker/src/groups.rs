//! Runs the group coordinator on the partitions of `__consumer_offsets` that this node leads.

use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::Step;
use klamm_groups::{GroupCoordinator, GroupSettings, Reply};
use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{Delta, Image, OFFSETS_TOPIC};
use klamm_records::Compression;
use klamm_wire::LeaderEpoch;

use crate::coordinators::{Coordinators, Role};

/// The groups that this node coordinates.
pub(crate) type Groups = Coordinators<GroupRole>;

pub(crate) struct GroupRole(pub(crate) Arc<BrokerSettings>);

impl Role for GroupRole {
    type Machine = GroupCoordinator;
    const TOPIC: &'static str = OFFSETS_TOPIC;

    fn compression(&self) -> Compression {
        Compression::ALL[self.0.offsets_topic_compression_codec as usize]
    }

    fn commit_timeout(&self) -> Duration {
        self.0.offsets_commit_timeout
    }

    fn empty_machine(&self, _: LeaderEpoch, image: &Arc<Image>) -> GroupCoordinator {
        GroupCoordinator::new(GroupSettings::new(self.0.clone()), fastrand::u64(..), image.clone())
    }

    fn adopt(
        groups: &mut GroupCoordinator,
        step: &mut Step<Reply>,
        image: &Arc<Image>,
        delta: Option<&Delta>,
    ) {
        groups.adopt(step, image, delta);
    }
}
