//! The APIs that describe and change settings.

mod alter_configs;
mod alterer;
mod describe_configs;
mod incremental_alter_configs;
mod list_config_resources;
mod resource;

use std::sync::Arc;

use klamm_metadata::settings::BrokerSettings;

use super::ApiTable;
use crate::cluster::{Controller, Images};

pub(crate) fn register(
    table: &mut ApiTable,
    settings: &Arc<BrokerSettings>,
    images: &Images,
    controller: &Controller,
) {
    let alterer = alterer::Alterer { node: settings.node_id, controller: controller.clone() };
    table.add(describe_configs::DescribeConfigs {
        settings: settings.clone(),
        images: images.clone(),
    });
    table.add(alter_configs::AlterConfigs(alterer.clone()));
    table.add(incremental_alter_configs::IncrementalAlterConfigs(alterer));
    table.add(list_config_resources::ListConfigResources { images: images.clone() });
}
