//! RestoreTopic. It needs Create on the new name and Delete on the old. A change of name also needs
//! Read on the old, since other ACLs then guard the records.

use klamm_controller::Refusal;
use klamm_metadata::{Action, Resource};
use klamm_wire::TopicId;
use klamm_wire::messages::klamm_admin::{
    RestoreTopicRequest as Request, RestoreTopicResponse as Response,
};

use crate::api::cluster::error_fields;
use crate::api::{Api, Caller};
use crate::cluster::{Controller, Images, Terms};

pub(super) struct RestoreTopic {
    pub(super) images: Images,
    pub(super) controller: Controller,
}

impl Api for RestoreTopic {
    type Request = Request;

    async fn handle(&self, caller: &Caller, _: i16, request: Request) -> Response {
        let outcome = self.restore(caller, TopicId(request.topic_id), &request.name).await;
        caller.note_if_refused("RestoreTopic", Resource::topic(&request.name), &outcome);
        let (error_code, error_message) = error_fields(&outcome);
        Response { error_code, error_message }
    }
}

impl RestoreTopic {
    async fn restore(&self, caller: &Caller, id: TopicId, name: &str) -> Result<(), Refusal> {
        caller.check_topic_or_cluster(Action::Create, name)?;
        super::check_by_id(caller, &self.images.load(), id, |former| {
            caller.check_topic_or_cluster(Action::Delete, former)?;
            if former == name {
                Ok(())
            } else {
                caller.check(Action::Read, Resource::topic(former))
            }
        })?;
        let operation = klamm_controller::RestoreTopic { id, name: name.into() };
        self.controller.run(Terms::of(caller), operation).await?
    }
}
