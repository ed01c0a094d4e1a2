//! AwaitAuditTrail, which is Klamm's own. It needs Read on the audit topic.

use std::time::Duration;

use klamm_metadata::{AUDIT_TOPIC, Action, Resource};
use klamm_wire::ErrorCode;
use klamm_wire::messages::klamm_admin::{
    AwaitAuditTrailRequest as Request, AwaitAuditTrailResponse as Response,
};
use tokio::time::timeout;

use crate::api::{Api, Caller};
use crate::cluster::{Controller, DEFAULT_TIMEOUT, Images};

pub(super) struct AwaitAuditTrail {
    pub(super) images: Images,
    pub(super) controller: Controller,
}

impl Api for AwaitAuditTrail {
    type Request = Request;

    async fn handle(&self, caller: &Caller, _: i16, request: Request) -> Response {
        if !caller.may(Action::Read, Resource::topic(AUDIT_TOPIC)) {
            return Response { error_code: ErrorCode::TOPIC_AUTHORIZATION_FAILED, waiting: 0 };
        }
        self.controller.catch_up().await;
        let mut image = self.images.load();
        let end = image.audit_queue().end();
        let relayed = async {
            while image.audit_queue().first() < end && self.images.pass(&image).await {
                image = self.images.load();
            }
        };
        let patience = Duration::from_millis(request.timeout_ms.max(0) as u64);
        _ = timeout(patience.min(DEFAULT_TIMEOUT), relayed).await;
        let waiting = end.saturating_sub(image.audit_queue().first()) as i64;
        Response { error_code: ErrorCode::NONE, waiting }
    }
}
