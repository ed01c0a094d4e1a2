//! ACLs and filters as requests and responses carry them.

use std::sync::Arc;

use klamm_wire::Str;
use klamm_wire::messages::create_acls::AclCreation;
use klamm_wire::messages::delete_acls::{DeleteAclsFilter, DeleteAclsMatchingAcl};
use klamm_wire::messages::describe_acls::{DescribeAclsRequest, DescribeAclsResponse};

use super::{
    Acl, AclFilter, Action, Grant, InvalidAcl, PatternFilter, PatternType, Permission,
    ResourcePattern, ResourceType,
};

/// In a filter, in place of any of the codes.
const ANY: i8 = 1;
/// In a filter, in place of a type of pattern.
const MATCH: i8 = 2;

/// Reads one of the fields that hold a code.
struct Coded<T>(&'static str, fn(i8) -> Option<T>);

const KIND: Coded<ResourceType> = Coded("resource type", ResourceType::from_code);
const PATTERN: Coded<PatternType> = Coded("pattern type", PatternType::from_code);
const ACTION: Coded<Action> = Coded("operation", Action::from_code);
const PERMISSION: Coded<Permission> = Coded("permission type", Permission::from_code);

impl<T> Coded<T> {
    fn read(&self, code: i8) -> Result<T, InvalidAcl> {
        (self.1)(code).ok_or(InvalidAcl::Code(self.0, code))
    }

    fn read_or_any(&self, code: i8) -> Result<Option<T>, InvalidAcl> {
        (code != ANY).then(|| self.read(code)).transpose()
    }
}

/// Converts to and from a message that has the fields of one ACL.
macro_rules! acl_message {
    ($message:ty, $pattern:ident $(, $field:ident: $value:expr)*) => {
        impl TryFrom<&$message> for Acl {
            type Error = InvalidAcl;

            fn try_from(message: &$message) -> Result<Acl, InvalidAcl> {
                let resources = ResourcePattern {
                    kind: KIND.read(message.resource_type)?,
                    pattern: PATTERN.read(message.$pattern)?,
                    name: (*message.resource_name).into(),
                };
                let grant = Grant {
                    principal: (*message.principal).into(),
                    host: (*message.host).into(),
                    action: ACTION.read(message.operation)?,
                    permission: PERMISSION.read(message.permission_type)?,
                };
                Ok(Acl { resources, grant })
            }
        }

        impl From<&Acl> for $message {
            fn from(Acl { resources, grant }: &Acl) -> Self {
                Self {
                    resource_type: resources.kind.code(),
                    resource_name: (*resources.name).into(),
                    $pattern: resources.pattern.code(),
                    principal: (*grant.principal).into(),
                    host: (*grant.host).into(),
                    operation: grant.action.code(),
                    permission_type: grant.permission.code(),
                    $($field: $value,)*
                }
            }
        }
    };
}

acl_message!(AclCreation, resource_pattern_type);
acl_message!(DeleteAclsMatchingAcl, pattern_type, error_code: Default::default(), error_message: None);

/// Converts to and from a message that has the fields of a filter.
macro_rules! filter_message {
    ($message:ty) => {
        impl TryFrom<&$message> for AclFilter {
            type Error = InvalidAcl;

            fn try_from(message: &$message) -> Result<AclFilter, InvalidAcl> {
                Ok(AclFilter {
                    kind: KIND.read_or_any(message.resource_type_filter)?,
                    name: message.resource_name_filter.as_deref().map(Arc::from),
                    pattern: match message.pattern_type_filter {
                        ANY => PatternFilter::Any,
                        MATCH => PatternFilter::Covering,
                        code => PatternFilter::Only(PATTERN.read(code)?),
                    },
                    principal: message.principal_filter.as_deref().map(Arc::from),
                    host: message.host_filter.as_deref().map(Arc::from),
                    action: ACTION.read_or_any(message.operation)?,
                    permission: PERMISSION.read_or_any(message.permission_type)?,
                })
            }
        }

        impl From<&AclFilter> for $message {
            fn from(filter: &AclFilter) -> Self {
                Self {
                    resource_type_filter: filter.kind.map_or(ANY, ResourceType::code),
                    resource_name_filter: filter.name.as_deref().map(Str::from),
                    pattern_type_filter: match filter.pattern {
                        PatternFilter::Any => ANY,
                        PatternFilter::Covering => MATCH,
                        PatternFilter::Only(pattern) => pattern.code(),
                    },
                    principal_filter: filter.principal.as_deref().map(Str::from),
                    host_filter: filter.host.as_deref().map(Str::from),
                    operation: filter.action.map_or(ANY, Action::code),
                    permission_type: filter.permission.map_or(ANY, Permission::code),
                }
            }
        }
    };
}

filter_message!(DescribeAclsRequest);
filter_message!(DeleteAclsFilter);

impl Acl {
    /// The ACLs in `response`, in order.
    pub fn described(response: &DescribeAclsResponse) -> Result<Vec<Acl>, InvalidAcl> {
        let mut acls = Vec::new();
        for resource in &response.resources {
            for acl in &resource.acls {
                acls.push(Acl::try_from(&AclCreation {
                    resource_type: resource.resource_type,
                    resource_name: resource.resource_name.clone(),
                    resource_pattern_type: resource.pattern_type,
                    principal: acl.principal.clone(),
                    host: acl.host.clone(),
                    operation: acl.operation,
                    permission_type: acl.permission_type,
                })?);
            }
        }
        acls.sort();
        Ok(acls)
    }
}
