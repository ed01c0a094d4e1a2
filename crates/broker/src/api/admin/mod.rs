//! The APIs that move replicas and leadership between brokers.

mod list_partition_reassignments;

use super::ApiTable;
use crate::cluster::{Controller, Images};

pub(crate) fn register(table: &mut ApiTable, _images: &Images, _controller: &Controller) {
    table.add(list_partition_reassignments::ListPartitionReassignments);
}
