//! Refusing records to a team that has spent its budget of bytes.

use klamm_metadata::{Action, AuditOutcome, Resource, is_internal_topic};
use klamm_records::BatchHeader;
use klamm_replication::Replica;

use super::Terms;
use crate::access::OverBudget;

/// Decides whether `topic` has room for the batch with `header`.
pub(super) fn check(
    replica: &Replica,
    topic: &str,
    header: &BatchHeader,
    terms: &Terms<'_>,
) -> Result<(), OverBudget> {
    let Some(refusal) = terms.caller.over_budget(topic) else { return Ok(()) };
    // A producer takes this refusal to mean that the batch is not in the log. So a resend is
    // answered as usual, and only the leader, which can tell one, refuses.
    let is_leader = replica.leader_epoch().is_some();
    if !is_leader || is_internal_topic(topic) || replica.log().has_appended(header, terms.now) {
        return Ok(());
    }
    terms.caller.note(AuditOutcome::Refused, Action::Write, Resource::topic(topic), &refusal);
    Err(refusal)
}
