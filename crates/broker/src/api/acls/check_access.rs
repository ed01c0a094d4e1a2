//! CheckAccess, which is Klamm's own. It shows an ACL, so it needs Describe on the cluster.

use klamm_controller::Refusal;
use klamm_metadata::{Action, InvalidAcl, Resource, ResourceType};
use klamm_security::Asker;
use klamm_wire::ErrorCode;
use klamm_wire::messages::klamm_acls::{CheckAccessRequest, CheckAccessResponse};

use super::invalid;
use crate::api::{Api, Caller};

pub(super) struct CheckAccess;

impl Api for CheckAccess {
    type Request = CheckAccessRequest;

    async fn handle(&self, caller: &Caller, _: i16, request: Self::Request) -> CheckAccessResponse {
        decide(caller, &request).unwrap_or_else(|Refusal { code, message }| CheckAccessResponse {
            error_code: code,
            error_message: Some(message.into()),
            ..Default::default()
        })
    }
}

fn decide(caller: &Caller, request: &CheckAccessRequest) -> Result<CheckAccessResponse, Refusal> {
    caller.check(Action::Describe, Resource::CLUSTER)?;
    let (kind, action) = (request.resource_type, request.operation);
    let kind = ResourceType::from_code(kind).ok_or(InvalidAcl::Code("resource type", kind));
    let action = Action::from_code(action).ok_or(InvalidAcl::Code("operation", action));
    let (kind, action) = (kind.map_err(invalid)?, action.map_err(invalid)?);
    let host = request.host.as_ref().map_or(Ok(caller.address.ip()), |host| host.parse());
    let host = host
        .map_err(|_| Refusal::new(ErrorCode::INVALID_REQUEST, "the host is not an IP address"))?;
    let principal = request.principal.as_deref().unwrap_or(&caller.principal);

    let (is_allowed, mut reason) = match caller.gate.authorizer() {
        Some(authorizer) => {
            let (image, resource) =
                (caller.gate.image(), Resource { kind, name: &request.resource_name });
            let verdict =
                authorizer.decide_with_cluster(&image, Asker { principal, host }, action, resource);
            (verdict.allows(), verdict.to_string())
        }
        None => (true, "there is no authorizer: authorizer.class.name is not set".into()),
    };
    // An ACL's names together can be longer than a string may be.
    reason.truncate(reason.floor_char_boundary(i16::MAX as usize));
    Ok(CheckAccessResponse {
        principal: principal.into(),
        host: host.to_string().into(),
        is_allowed,
        reason: reason.into(),
        ..Default::default()
    })
}
