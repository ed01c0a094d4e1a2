//! DeleteTopics. v3: says when deletion is disabled. v5: error messages. v6: by name or by id.

use klamm_controller::{Refusal, TopicRef};
use klamm_wire::messages::delete_topics::{
    DeletableTopicResult, DeleteTopicState, DeleteTopicsRequest, DeleteTopicsResponse,
};
use klamm_wire::{ErrorCode, TopicId, Uuid};

use super::{error_fields, first_time};
use crate::api::{Api, Caller};
use crate::cluster::{Controller, Terms};

pub(super) struct DeleteTopics {
    pub(super) controller: Controller,
}

impl Api for DeleteTopics {
    type Request = DeleteTopicsRequest;

    async fn handle(
        &self,
        caller: &Caller,
        version: i16,
        request: DeleteTopicsRequest,
    ) -> DeleteTopicsResponse {
        let named = request
            .topic_names
            .into_iter()
            .map(|name| DeleteTopicState { name: Some(name), topic_id: Uuid::ZERO });
        let (mut topics, mut responses) = (Vec::new(), Vec::new());
        for DeleteTopicState { name, topic_id } in named.chain(request.topics) {
            match (name, topic_id == Uuid::ZERO) {
                (Some(name), true) => topics.push(TopicRef::Name(name.to_string())),
                (None, false) => topics.push(TopicRef::Id(TopicId(topic_id))),
                (name, _) => responses.push(DeletableTopicResult {
                    name,
                    topic_id,
                    error_code: ErrorCode::INVALID_REQUEST,
                    error_message: Some("give either a topic's name or its id".into()),
                }),
            }
        }

        let terms = Terms::of(caller).timeout_ms(request.timeout_ms);
        let delete = klamm_controller::DeleteTopics(topics.clone());
        let results = self.controller.run_each(terms, topics.len(), delete).await;
        let mut is_new = first_time();
        for (topic, mut result) in topics.iter().zip(results).filter(|&(topic, _)| is_new(topic)) {
            if let Err(Refusal { code: code @ ErrorCode::TOPIC_DELETION_DISABLED, .. }) =
                &mut result
                && version < 3
            {
                *code = ErrorCode::INVALID_REQUEST;
            }
            let (name, topic_id) = match (&result, topic) {
                (Ok(deleted), _) => (Some((&*deleted.name).into()), deleted.id.0),
                (Err(_), TopicRef::Name(name)) => (Some(name.as_str().into()), Uuid::ZERO),
                (Err(_), TopicRef::Id(id)) => (None, id.0),
            };
            let (error_code, error_message) = error_fields(&result);
            responses.push(DeletableTopicResult { name, topic_id, error_code, error_message });
        }
        DeleteTopicsResponse { responses, ..DeleteTopicsResponse::default() }
    }
}
