//! The APIs that list, change and explain ACLs, on both kinds of listener.

mod check_access;
mod create_acls;
mod delete_acls;
mod describe_acls;

use klamm_controller::{Operation, Refusal};
use klamm_metadata::{Action, InvalidAcl, Resource};
use klamm_wire::ErrorCode;

use super::{ApiTable, Caller};
use crate::cluster::{Desk, Terms};

pub(super) fn register_at(table: &mut ApiTable, desk: &Desk) {
    table.add(check_access::CheckAccess);
    table.add(create_acls::CreateAcls(desk.clone()));
    table.add(delete_acls::DeleteAcls(desk.clone()));
    table.add(describe_acls::DescribeAcls);
}

/// Tools such as MirrorMaker 2 carry on after SECURITY_DISABLED, and fail if the APIs are missing.
fn admit(caller: &Caller, action: Action) -> Result<(), Refusal> {
    if caller.gate.authorizer().is_none() {
        let message = "there is no authorizer, so there are no ACLs: set authorizer.class.name";
        return Err(Refusal::new(ErrorCode::SECURITY_DISABLED, message));
    }
    caller.check(action, Resource::CLUSTER)
}

fn invalid(error: InvalidAcl) -> Refusal {
    Refusal::new(ErrorCode::INVALID_REQUEST, error)
}

/// Has the controller decide the `items` that are valid, and gives a result for each of them all.
async fn change<I: Clone, T: Clone, O: Operation<Outcome = Vec<Result<T, Refusal>>>>(
    desk: &Desk,
    caller: &Caller,
    items: Vec<Result<I, InvalidAcl>>,
    operation: impl FnOnce(Vec<I>) -> O,
) -> Vec<Result<T, Refusal>> {
    let decided = async {
        admit(caller, Action::Alter)?;
        desk.run(Terms::of(caller), operation(items.iter().flatten().cloned().collect())).await
    };
    let mut decided = match decided.await {
        Ok(decided) => decided.into_iter(),
        Err(refusal) => return vec![Err(refusal); items.len()],
    };
    let results = items.into_iter().map(|item| {
        item.map_err(invalid).and_then(|_| decided.next().expect("a result for each item"))
    });
    results.collect()
}
