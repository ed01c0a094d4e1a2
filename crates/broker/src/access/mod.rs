//! What a caller may do, and the record of what it was refused.

mod auditor;

use klamm_metadata::{Action, AuditOutcome, Resource};

pub(crate) use auditor::{Auditor, Clerk};

use crate::api::Caller;

/// What every caller of a listener is judged by.
pub(crate) struct Gate {
    pub(crate) auditor: Auditor,
}

impl Gate {
    pub(crate) fn new(auditor: Auditor) -> Gate {
        Gate { auditor }
    }

    fn allows(&self, _: &Caller, _: Action, _: Resource<'_>) -> bool {
        true
    }
}

impl Caller {
    /// Whether it may do what it has asked for. A denial goes to the audit trail.
    pub(crate) fn may(&self, action: Action, resource: Resource<'_>) -> bool {
        let is_allowed = self.could(action, resource);
        if !is_allowed {
            self.note(AuditOutcome::Denied, action, resource, "");
        }
        is_allowed
    }

    /// Whether it would be allowed something that it did not ask for by name, as in a listing.
    pub(crate) fn could(&self, action: Action, resource: Resource<'_>) -> bool {
        self.gate.allows(self, action, resource)
    }
}
