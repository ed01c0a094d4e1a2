//! The APIs of groups, under both protocols, and of committed offsets.

mod consumer_group_describe;
mod consumer_group_heartbeat;
mod delete_groups;
mod describe_groups;
mod describe_rebalances;
mod heartbeat;
mod join_group;
mod leave_group;
mod list_groups;
mod offset_commit;
mod offset_delete;
mod offset_fetch;
mod sync_group;
mod txn_offset_commit;

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_metadata::settings::BrokerSettings;
use klamm_wire::Str;

use super::{ApiTable, Caller};
use crate::groups::Groups;
use crate::transactions::Transactions;

/// With no authorizer, all that can be done to a group. These are the bits of read, delete,
/// describe, describe configs and alter configs.
const ALL_GROUP_OPERATIONS: i32 = 1 << 3 | 1 << 6 | 1 << 8 | 1 << 10 | 1 << 11;

pub(crate) fn register(
    table: &mut ApiTable,
    settings: &Arc<BrokerSettings>,
    groups: &Groups,
    transactions: &Transactions,
) {
    table.add(consumer_group_describe::ConsumerGroupDescribe {
        groups: groups.clone(),
        settings: settings.clone(),
    });
    table.add(consumer_group_heartbeat::ConsumerGroupHeartbeat {
        groups: groups.clone(),
        settings: settings.clone(),
    });
    table.add(delete_groups::DeleteGroups(groups.clone()));
    table.add(describe_groups::DescribeGroups(groups.clone()));
    table.add(describe_rebalances::DescribeRebalances(groups.clone()));
    table.add(heartbeat::Heartbeat(groups.clone()));
    table.add(join_group::JoinGroup(groups.clone()));
    table.add(leave_group::LeaveGroup(groups.clone()));
    table.add(list_groups::ListGroups(groups.clone()));
    table.add(offset_commit::OffsetCommit(groups.clone()));
    table.add(offset_delete::OffsetDelete(groups.clone()));
    table.add(offset_fetch::OffsetFetch(groups.clone()));
    table.add(sync_group::SyncGroup(groups.clone()));
    table.add(txn_offset_commit::TxnOffsetCommit {
        groups: groups.clone(),
        transactions: transactions.clone(),
    });
}

/// The caller's address, as Java prints one.
fn host_of(caller: &Caller) -> String {
    format!("/{}", caller.address.ip().to_canonical())
}

/// Keeps the first item for each group. Else a short request could ask for a large group's
/// description or offsets until the response filled the memory.
fn without_repeats<T>(mut items: Vec<T>, group_id: impl Fn(&T) -> &Str) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.retain(|item| seen.insert(group_id(item).clone()));
    items
}
