//! ACLs as they are stored.

use prost::Message;

use super::{FormatError, coded};
use crate::{Acl, Action, Grant, PatternType, Permission, ResourcePattern, ResourceType};

#[derive(Clone, PartialEq, Message)]
pub(super) struct StoredAcl {
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(int32, tag = "2")]
    pattern: i32,
    #[prost(string, tag = "3")]
    name: String,
    #[prost(string, tag = "4")]
    principal: String,
    #[prost(string, tag = "5")]
    host: String,
    #[prost(int32, tag = "6")]
    action: i32,
    #[prost(int32, tag = "7")]
    permission: i32,
}

pub(super) fn encode(Acl { resources, grant }: &Acl) -> StoredAcl {
    StoredAcl {
        kind: resources.kind.code().into(),
        pattern: resources.pattern.code().into(),
        name: resources.name.to_string(),
        principal: grant.principal.to_string(),
        host: grant.host.to_string(),
        action: grant.action.code().into(),
        permission: grant.permission.code().into(),
    }
}

pub(super) fn decode(acl: StoredAcl) -> Result<Acl, FormatError> {
    let resources = ResourcePattern {
        kind: coded(acl.kind, ResourceType::from_code, "type of resource")?,
        pattern: coded(acl.pattern, PatternType::from_code, "type of pattern")?,
        name: acl.name.into(),
    };
    let grant = Grant {
        principal: acl.principal.into(),
        host: acl.host.into(),
        action: coded(acl.action, Action::from_code, "action")?,
        permission: coded(acl.permission, Permission::from_code, "permission")?,
    };
    Ok(Acl { resources, grant })
}
