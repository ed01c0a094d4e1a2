//! PurgeTopic. It needs Delete.

use klamm_controller::{PurgeTopics, Refusal};
use klamm_metadata::Action;
use klamm_wire::TopicId;
use klamm_wire::messages::klamm_admin::{
    PurgeTopicRequest as Request, PurgeTopicResponse as Response,
};

use crate::api::cluster::error_fields;
use crate::api::{Api, Caller};
use crate::cluster::{Controller, Images, Terms};

pub(super) struct PurgeTopic {
    pub(super) images: Images,
    pub(super) controller: Controller,
}

impl Api for PurgeTopic {
    type Request = Request;

    async fn handle(&self, caller: &Caller, _: i16, request: Request) -> Response {
        let outcome = self.purge(caller, TopicId(request.topic_id)).await;
        let (error_code, error_message) = error_fields(&outcome);
        Response { error_code, error_message }
    }
}

impl PurgeTopic {
    async fn purge(&self, caller: &Caller, id: TopicId) -> Result<(), Refusal> {
        let check = |name: &str| caller.check_topic_or_cluster(Action::Delete, name);
        super::check_by_id(caller, &self.images.load(), id, check)?;
        self.controller.run(Terms::of(caller), PurgeTopics(vec![id])).await?.into_iter().collect()
    }
}
