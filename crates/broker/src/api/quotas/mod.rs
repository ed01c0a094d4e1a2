//! The APIs that show and change quotas.

mod alter_client_quotas;
mod describe_client_quotas;

use super::ApiTable;
use crate::cluster::{Controller, Images};

pub(super) fn register(table: &mut ApiTable, images: &Images, controller: &Controller) {
    table.add(describe_client_quotas::DescribeClientQuotas(images.clone()));
    table.add(alter_client_quotas::AlterClientQuotas(controller.clone()));
}
