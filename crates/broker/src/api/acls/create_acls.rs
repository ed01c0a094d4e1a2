//! CreateAcls. Needs Alter on the cluster. ACLs fail separately.

use klamm_metadata::Acl;
use klamm_wire::messages::create_acls::{AclCreationResult, CreateAclsRequest, CreateAclsResponse};

use crate::api::cluster::error_fields;
use crate::api::{Api, Caller};
use crate::cluster::Desk;

pub(super) struct CreateAcls(pub(super) Desk);

impl Api for CreateAcls {
    type Request = CreateAclsRequest;

    async fn handle(&self, caller: &Caller, _: i16, request: Self::Request) -> CreateAclsResponse {
        let acls = request.creations.iter().map(Acl::try_from).collect();
        let results = super::change(&self.0, caller, acls, klamm_controller::CreateAcls).await;
        let results = results.iter().map(error_fields);
        let results = results
            .map(|(error_code, error_message)| AclCreationResult { error_code, error_message });
        CreateAclsResponse { results: results.collect(), ..Default::default() }
    }
}
