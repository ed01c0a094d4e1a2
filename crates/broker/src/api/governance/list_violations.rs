//! ListViolations, a page at a time. It leaves out topics whose settings the caller may not read.

use std::sync::Arc;

use klamm_metadata::settings::{BrokerSettings, Defaults};
use klamm_metadata::{Action, Image, OWNER_SETTING, Resource};
use klamm_security::{Rulebook, Shape, Situation};
use klamm_wire::messages::klamm_governance::{
    ListViolationsRequest as Request, ListViolationsResponse as Response, ViolationData,
};
use klamm_wire::{ErrorCode, Str};

use super::may_see_rules;
use crate::api::{Api, Caller};
use crate::blocking;
use crate::cluster::Images;

/// A page ends with the topic that brings it to this many.
const PAGE_VIOLATIONS: usize = 2000;

pub(super) struct ListViolations {
    pub(super) settings: Arc<BrokerSettings>,
    pub(super) images: Images,
}

impl Api for ListViolations {
    type Request = Request;

    async fn handle(&self, caller: &Caller, _: i16, request: Request) -> Response {
        let (caller, image, settings) = (caller.clone(), self.images.load(), self.settings.clone());
        if !may_see_rules(&caller, &image) {
            let error_code = ErrorCode::CLUSTER_AUTHORIZATION_FAILED;
            return Response { error_code, ..Response::default() };
        }
        blocking::run(move || page(&caller, &image, &settings, &request.first_topic)).await
    }
}

fn page(caller: &Caller, image: &Image, settings: &BrokerSettings, first_topic: &str) -> Response {
    let (rulebook, defaults) = (Rulebook::new(image.rules().iter()), Defaults::of(image, settings));
    let is_shown = |name| caller.could(Action::DescribeConfigs, Resource::topic(name));
    let mut response = Response::default();
    for topic in image.topics_from(first_topic).filter(|topic| is_shown(&topic.name)) {
        if response.violations.len() >= PAGE_VIOLATIONS {
            response.next_topic = Some(Str::from(&*topic.name));
            break;
        }
        let team = image.teams().owner_of(&topic.name).map(|team| &team.name);
        let owner = topic.overrides.get(OWNER_SETTING).or(team).map(|it| Str::from(it.as_str()));
        let violations = rulebook.violations(None, Situation { shape: Shape::of(topic), defaults });
        response.violations.extend(violations.into_iter().map(|violation| ViolationData {
            topic: Str::from(&*topic.name),
            owner: owner.clone(),
            rule: violation.rule.name.as_str().into(),
            only_warns: violation.rule.only_warns,
            problem: violation.problem.into(),
            example: violation.example.into(),
        }));
    }
    response
}
