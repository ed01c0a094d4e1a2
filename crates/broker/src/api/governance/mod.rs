//! The APIs for rules and teams, which are Klamm's own.

mod alter_governance;
mod describe_governance;
mod list_violations;

use std::sync::Arc;

use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{Action, Image, Resource};
use klamm_security::is_in_a_team;

use super::{ApiTable, Caller};
use crate::cluster::{Controller, Images};

pub(super) const AUTO_CREATE: &str = "auto.create.topics.enable";

pub(crate) fn register(
    table: &mut ApiTable,
    settings: &Arc<BrokerSettings>,
    images: &Images,
    controller: &Controller,
) {
    table.add(describe_governance::DescribeGovernance { images: images.clone() });
    table.add(alter_governance::AlterGovernance { controller: controller.clone() });
    table.add(list_violations::ListViolations {
        settings: settings.clone(),
        images: images.clone(),
    });
}

/// Whether asking about a missing topic may create it. Where there are rules that is off unless it
/// is set, since a client that is refused in this way cannot be told why.
pub(super) fn auto_creates(settings: &BrokerSettings, image: &Image) -> bool {
    settings.auto_create_topics_enable
        && (image.rules().is_empty() || settings.is_given(AUTO_CREATE))
}

/// Members of teams make their own topics, so they need to know the rules.
fn may_see_rules(caller: &Caller, image: &Image) -> bool {
    is_in_a_team(image, &caller.principal) || caller.may(Action::DescribeConfigs, Resource::CLUSTER)
}
