//! AlterGovernance. A team gives rights as ACLs do, so it takes what they take: ALTER on the cluster.

use klamm_metadata::{Action, Resource};
use klamm_wire::Str;
use klamm_wire::messages::klamm_governance::{
    AlterGovernanceRequest as Request, AlterGovernanceResponse as Response,
};

use crate::api::cluster::error_fields;
use crate::api::{Api, Caller};
use crate::cluster::{Controller, Terms};

pub(super) struct AlterGovernance {
    pub(super) controller: Controller,
}

impl Api for AlterGovernance {
    type Request = Request;

    async fn handle(&self, caller: &Caller, _: i16, request: Request) -> Response {
        let outcome = async {
            caller.check(Action::Alter, Resource::CLUSTER)?;
            let operation = klamm_controller::AlterGovernance {
                rules: request.rules.iter().map(Into::into).collect(),
                deleted_rules: request.deleted_rules.iter().map(Str::to_string).collect(),
                teams: request.teams.iter().map(Into::into).collect(),
                deleted_teams: request.deleted_teams.iter().map(Str::to_string).collect(),
            };
            let terms = Terms::of(caller).validate_only(request.validate_only);
            self.controller.run(terms, operation).await?
        };
        let (error_code, error_message) = error_fields(&outcome.await);
        Response { error_code, error_message }
    }
}
