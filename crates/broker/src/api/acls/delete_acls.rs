//! DeleteAcls. Needs Alter on the cluster. An ACL that passes two filters is listed under both.

use klamm_metadata::AclFilter;
use klamm_wire::messages::delete_acls::{
    DeleteAclsFilterResult, DeleteAclsRequest, DeleteAclsResponse,
};

use crate::api::cluster::error_fields;
use crate::api::{Api, Caller};
use crate::cluster::Desk;

pub(super) struct DeleteAcls(pub(super) Desk);

impl Api for DeleteAcls {
    type Request = DeleteAclsRequest;

    async fn handle(&self, caller: &Caller, _: i16, request: Self::Request) -> DeleteAclsResponse {
        let filters = request.filters.iter().map(AclFilter::try_from).collect();
        let results = super::change(&self.0, caller, filters, klamm_controller::DeleteAcls).await;
        let results = results.iter().map(|result| {
            let (error_code, error_message) = error_fields(result);
            let matching_acls = result.iter().flatten().map(Into::into).collect();
            DeleteAclsFilterResult { error_code, error_message, matching_acls }
        });
        DeleteAclsResponse { filter_results: results.collect(), ..Default::default() }
    }
}
