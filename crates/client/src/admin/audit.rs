//! The audit trail, which only Klamm has.

use std::time::Duration;

use klamm_wire::messages::klamm_admin::AwaitAuditTrailRequest;

use crate::config::wire_millis;
use crate::{Client, Error, Route};

impl Client {
    /// Waits for the audit topic to have every event so far, and says how many it lacks after `wait`.
    pub async fn await_audit_trail(&self, wait: Duration) -> Result<u64, Error> {
        let request = AwaitAuditTrailRequest { timeout_ms: wire_millis(wait) };
        self.retrying(|| {
            self.try_call(Route::Any, &request, wait, |response| {
                response.error_code.into_result()?;
                Ok(response.waiting.max(0) as u64)
            })
        })
        .await
    }
}
