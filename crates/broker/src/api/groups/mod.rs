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
use klamm_metadata::{Action, Resource};
use klamm_wire::{ErrorCode, Str};

use super::{ApiTable, Caller};
use crate::groups::Groups;
use crate::transactions::Transactions;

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

fn check_group(caller: &Caller, action: Action, id: &str) -> Result<(), ErrorCode> {
    caller
        .may(action, Resource::group(id))
        .then_some(())
        .ok_or(ErrorCode::GROUP_AUTHORIZATION_FAILED)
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

/// Commits to the audit trail the intent to delete from a group. There is none for a group that does
/// not exist, so that a long list of names costs the quorum nothing.
async fn begin(
    caller: &Caller,
    groups: &Groups,
    action: &str,
    id: &str,
    detail: String,
) -> Result<(), ErrorCode> {
    if !groups.run(id, |groups, _, _| groups.has_group(id)).await? {
        return Ok(());
    }
    let intent = vec![(Resource::group(id).to_string(), detail)];
    caller.begin(action, intent).await.map_err(|_| ErrorCode::COORDINATOR_NOT_AVAILABLE)
}
