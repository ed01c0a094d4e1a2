//! The APIs that describe and change settings.

mod alter_configs;
mod alterer;
mod describe_configs;
mod incremental_alter_configs;
mod list_config_resources;
mod loggers;
mod resource;

use std::sync::Arc;

use klamm_metadata::settings::BrokerSettings;

use super::ApiTable;
use crate::cluster::Desk;
use crate::encryption::Encryption;

pub(crate) fn register(
    table: &mut ApiTable,
    settings: &Arc<BrokerSettings>,
    desk: &Desk,
    encryption: &Encryption,
) {
    let encryption = encryption.clone();
    let alterer = alterer::Alterer { settings: settings.clone(), desk: desk.clone(), encryption };
    table.add(describe_configs::DescribeConfigs { settings: settings.clone(), desk: desk.clone() });
    table.add(alter_configs::AlterConfigs(alterer.clone()));
    table.add(incremental_alter_configs::IncrementalAlterConfigs(alterer));
    table.add(list_config_resources::ListConfigResources(desk.clone()));
}
