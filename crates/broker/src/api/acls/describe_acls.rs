//! DescribeAcls. Needs Describe on the cluster.

use klamm_controller::Refusal;
use klamm_metadata::{Acl, AclFilter, Action, InvalidAcl};
use klamm_wire::messages::describe_acls::{
    AclDescription, DescribeAclsRequest, DescribeAclsResource, DescribeAclsResponse,
};

use crate::api::cluster::error_fields;
use crate::api::{Api, Caller};

pub(super) struct DescribeAcls;

impl Api for DescribeAcls {
    type Request = DescribeAclsRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: Self::Request,
    ) -> DescribeAclsResponse {
        let found = find(caller, &request);
        let (error_code, error_message) = error_fields(&found);
        let resources = found.unwrap_or_default();
        DescribeAclsResponse { error_code, error_message, resources, ..Default::default() }
    }
}

fn find(
    caller: &Caller,
    request: &DescribeAclsRequest,
) -> Result<Vec<DescribeAclsResource>, Refusal> {
    super::admit(caller, Action::Describe)?;
    let (filter, image) = match AclFilter::try_from(request) {
        // A newer client may have codes that no ACL here has. 0 stands for nothing in any version.
        Err(InvalidAcl::Code(_, code)) if code != 0 => return Ok(Vec::new()),
        filter => (filter.map_err(super::invalid)?, caller.gate.image()),
    };
    let acls = image.acls().matching(&filter);
    Ok(acls.chunk_by(|left, right| left.resources == right.resources).map(describe).collect())
}

/// `acls` are about the same resources.
fn describe(acls: &[&Acl]) -> DescribeAclsResource {
    let resources = &acls[0].resources;
    let acls = acls.iter().map(|Acl { grant, .. }| AclDescription {
        principal: (*grant.principal).into(),
        host: (*grant.host).into(),
        operation: grant.action.code(),
        permission_type: grant.permission.code(),
    });
    DescribeAclsResource {
        resource_type: resources.kind.code(),
        resource_name: (*resources.name).into(),
        pattern_type: resources.pattern.code(),
        acls: acls.collect(),
    }
}
