//! DescribeAcls, CreateAcls and DeleteAcls, as Kafka answers them with no authorizer. Tools such as
//! MirrorMaker 2 carry on after this error, and fail if the APIs are missing.

use klamm_wire::messages::create_acls::{AclCreationResult, CreateAclsRequest, CreateAclsResponse};
use klamm_wire::messages::delete_acls::{
    DeleteAclsFilterResult, DeleteAclsRequest, DeleteAclsResponse,
};
use klamm_wire::messages::describe_acls::{DescribeAclsRequest, DescribeAclsResponse};
use klamm_wire::{ErrorCode, Str};

use crate::api::{Api, Caller};

const CODE: ErrorCode = ErrorCode::SECURITY_DISABLED;
const MESSAGE: Option<Str> = Some(Str::from_static("there is no authorizer, so there are no ACLs"));

pub(super) struct DescribeAcls;

impl Api for DescribeAcls {
    type Request = DescribeAclsRequest;

    async fn handle(&self, _: &Caller, _: i16, _: DescribeAclsRequest) -> DescribeAclsResponse {
        DescribeAclsResponse { error_code: CODE, error_message: MESSAGE, ..Default::default() }
    }
}

pub(super) struct CreateAcls;

impl Api for CreateAcls {
    type Request = CreateAclsRequest;

    async fn handle(&self, _: &Caller, _: i16, request: CreateAclsRequest) -> CreateAclsResponse {
        let result = AclCreationResult { error_code: CODE, error_message: MESSAGE };
        CreateAclsResponse { results: vec![result; request.creations.len()], ..Default::default() }
    }
}

pub(super) struct DeleteAcls;

impl Api for DeleteAcls {
    type Request = DeleteAclsRequest;

    async fn handle(&self, _: &Caller, _: i16, request: DeleteAclsRequest) -> DeleteAclsResponse {
        let result = DeleteAclsFilterResult {
            error_code: CODE,
            error_message: MESSAGE,
            matching_acls: Vec::new(),
        };
        DeleteAclsResponse {
            filter_results: vec![result; request.filters.len()],
            ..Default::default()
        }
    }
}
