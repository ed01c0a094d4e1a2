//! DescribeUserScramCredentials. Needs DESCRIBE on the cluster. Naming no user asks for all.

use std::collections::BTreeMap;

use klamm_controller::Refusal;
use klamm_metadata::{Action, Credentials, Resource};
use klamm_wire::messages::describe_user_scram_credentials::{
    CredentialInfo, DescribeUserScramCredentialsRequest as Request,
    DescribeUserScramCredentialsResponse as Response, DescribeUserScramCredentialsResult,
};
use klamm_wire::{ErrorCode, Str};

use crate::api::cluster::error_fields;
use crate::api::{Api, Caller};
use crate::cluster::Desk;

pub(super) struct DescribeUserScramCredentials(pub(super) Desk);

impl Api for DescribeUserScramCredentials {
    type Request = Request;

    async fn handle(&self, caller: &Caller, _: i16, request: Request) -> Response {
        let named = request.users.unwrap_or_default();
        if let Err(refusal) = caller.check(Action::Describe, Resource::CLUSTER) {
            let (error_code, error_message) = error_fields::<()>(&Err(refusal));
            let results = named.into_iter().map(|_| DescribeUserScramCredentialsResult {
                error_code,
                error_message: error_message.clone(),
                ..Default::default()
            });
            let results = results.collect();
            return Response { error_code, error_message, results, ..Response::default() };
        }
        let (image, mut users) = (self.0.image(), BTreeMap::<Str, usize>::new());
        if named.is_empty() {
            users.extend(image.credentials().users().map(|user| (user.into(), 1)));
        }
        named.into_iter().for_each(|user| *users.entry(user.name).or_default() += 1);
        let results = users.into_iter().map(|(user, mentions)| {
            let found = describe(image.credentials(), &user, mentions);
            let (error_code, error_message) = error_fields(&found);
            let credential_infos = found.unwrap_or_default();
            DescribeUserScramCredentialsResult { user, error_code, error_message, credential_infos }
        });
        Response { results: results.collect(), ..Response::default() }
    }
}

fn describe(
    stored: &Credentials,
    user: &str,
    mentions: usize,
) -> Result<Vec<CredentialInfo>, Refusal> {
    if mentions > 1 {
        return Err(Refusal::new(
            ErrorCode::DUPLICATE_RESOURCE,
            "the request names this user twice",
        ));
    }
    let infos = stored.of(user).map(|(mechanism, credential)| CredentialInfo {
        mechanism: mechanism.code(),
        iterations: credential.iterations as i32,
    });
    let missing = || Refusal::new(ErrorCode::RESOURCE_NOT_FOUND, "there is no such user");
    Some(Vec::from_iter(infos)).filter(|infos| !infos.is_empty()).ok_or_else(missing)
}
