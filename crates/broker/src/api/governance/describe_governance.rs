//! DescribeGovernance. Whoever may read the cluster's settings sees the rules, and whoever may also
//! list its ACLs sees every team. A member of a team sees the rules and its own teams.

use klamm_metadata::{Action, Image, Resource, Team};
use klamm_wire::ErrorCode;
use klamm_wire::messages::klamm_governance::{
    DescribeGovernanceRequest as Request, DescribeGovernanceResponse as Response, DescribedTeam,
};

use super::may_see_rules;
use crate::api::{Api, Caller};
use crate::cluster::Images;

pub(super) struct DescribeGovernance {
    pub(super) images: Images,
}

impl Api for DescribeGovernance {
    type Request = Request;

    async fn handle(&self, caller: &Caller, _: i16, _: Request) -> Response {
        let image = self.images.load();
        if !may_see_rules(caller, &image) {
            let error_code = ErrorCode::CLUSTER_AUTHORIZATION_FAILED;
            return Response { error_code, ..Response::default() };
        }
        let is_complete = caller.could(Action::Describe, Resource::CLUSTER);
        let teams = image.teams().iter();
        let teams = teams.filter(|team| is_complete || team.members.contains(&*caller.principal));
        Response {
            error_code: ErrorCode::NONE,
            is_complete,
            rules: image.rules().iter().map(|rule| rule.as_ref().into()).collect(),
            teams: teams.map(|team| describe(team, &image)).collect(),
        }
    }
}

fn describe(team: &Team, image: &Image) -> DescribedTeam {
    let counts = Vec::from_iter(team.topics(image).map(|topic| i64::from(topic.partition_count())));
    DescribedTeam {
        team: team.into(),
        topics: counts.len() as i64,
        partitions: counts.iter().sum(),
        bytes: image.teams().bytes_of(&team.name).try_into().unwrap_or(i64::MAX),
    }
}
