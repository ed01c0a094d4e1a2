//! What rules and budgets refuse a caller that has the right.

use std::fmt::Display;

use klamm_controller::Refusal;
use klamm_metadata::AuditOutcome;
use klamm_wire::ErrorCode;

use crate::api::Caller;

/// A team has spent its budget of bytes. The text has no size, so that repeats are counted as one.
#[derive(Debug, thiserror::Error)]
#[error(
    "team {team} has spent its budget of {budget} bytes: delete records or topics, lower their \
     retention, or have the budget raised"
)]
pub(crate) struct OverBudget {
    team: String,
    budget: u64,
}

impl Caller {
    /// Tells the audit trail if `result` is a refusal by a rule, a budget or a limit.
    pub(crate) fn note_if_refused<T>(
        &self,
        action: &str,
        resource: impl Display,
        result: &Result<T, Refusal>,
    ) {
        if let Err(Refusal { code: ErrorCode::POLICY_VIOLATION, message }) = result {
            self.note(AuditOutcome::Refused, action, resource, message);
        }
    }

    /// Why it cannot add records to `topic`, if the team that owns that has no room for them.
    pub(crate) fn over_budget(&self, topic: &str) -> Option<OverBudget> {
        self.gate.with_image(|image| {
            let team = image.teams().owner_of(topic).filter(|team| image.teams().is_full(team))?;
            Some(OverBudget { team: team.name.clone(), budget: team.bytes_max? })
        })
    }
}
