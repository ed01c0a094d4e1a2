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

    fn empty_machine(&self, _: LeaderEpoch, _: &Arc<Image>) -> GroupCoordinator {
        GroupCoordinator::new(group_settings(&self.0), fastrand::u64(..))
    }

    fn adopt(
        groups: &mut GroupCoordinator,
        step: &mut Step<Reply>,
        image: &Arc<Image>,
        delta: Option<&Delta>,
    ) {
        if delta.is_none_or(|delta| !delta.deleted_topics.is_empty()) {
            groups.forget_deleted_topics(step, image);
        }
    }
}

fn group_settings(settings: &BrokerSettings) -> GroupSettings {
    GroupSettings {
        session_timeouts_ms: settings.group_min_session_timeout_ms
            ..=settings.group_max_session_timeout_ms,
        initial_rebalance_delay: settings.group_initial_rebalance_delay,
        members_max: settings.group_max_size,
        offset_metadata_max: settings.offset_metadata_max_bytes,
        offsets_retention_ms: settings.offsets_retention.as_millis() as i64,
        retention_check_interval: settings.offsets_retention_check_interval,
    }
}
