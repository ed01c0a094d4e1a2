//! DeleteTopics. v3: says when deletion is disabled. v5: error messages. v6: by name or by id.

use std::collections::BTreeSet;

use klamm_controller::{Refusal, TopicRef};
use klamm_metadata::{Action, Resource, is_internal_topic};
use klamm_wire::messages::delete_topics::{
    DeletableTopicResult, DeleteTopicState, DeleteTopicsRequest, DeleteTopicsResponse,
};
use klamm_wire::{ErrorCode, TopicId, Uuid};

use super::{error_fields, first_time, run_checked};
use crate::api::{Api, Caller};
use crate::cluster::{Controller, Terms};
use crate::quotas::{Overdraft, Ration};

const THROTTLING_FROM: i16 = 5;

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
        let (mut checks, delete) =
            (self.check(caller, &topics).await, klamm_controller::DeleteTopics);
        let ration =
            Ration::take(caller, Overdraft::at(version, THROTTLING_FROM), &topics, &mut checks);
        let results = run_checked(&self.controller, terms, topics.clone(), checks, delete).await;
        let throttle_time_ms = ration.settle(&results);
        let image = caller.gate.image();
        let mut is_new = first_time();
        for (topic, mut result) in topics.iter().zip(results).filter(|&(topic, _)| is_new(topic)) {
            if let Err(Refusal { code: code @ ErrorCode::TOPIC_DELETION_DISABLED, .. }) =
                &mut result
                && version < 3
            {
                *code = ErrorCode::INVALID_REQUEST;
            }
            let name = match topic {
                TopicRef::Name(name) => name,
                TopicRef::Id(id) => image.topic(*id).map_or("", |topic| &*topic.name),
            };
            caller.note_if_refused("DeleteTopics", Resource::topic(name), &result);
            let is_invalid = result.as_ref().is_err_and(|it| it.code == ErrorCode::INVALID_REQUEST);
            if is_invalid && is_internal_topic(name) {
                caller.note_tampering("DeleteTopics", name);
            }
            let (name, topic_id) = match (&result, topic) {
                (Ok(deleted), _) => (Some((&*deleted.name).into()), deleted.id.0),
                (Err(_), TopicRef::Name(name)) => (Some(name.as_str().into()), Uuid::ZERO),
                (Err(refusal), TopicRef::Id(id)) => {
                    let is_denied = refusal.code == ErrorCode::TOPIC_AUTHORIZATION_FAILED;
                    let name = image.topic(*id).filter(|_| is_denied).map(|topic| &*topic.name);
                    let name =
                        name.filter(|it| caller.could(Action::Describe, Resource::topic(it)));
                    (name.map(Into::into), id.0)
                }
            };
            let (error_code, error_message) = error_fields(&result);
            responses.push(DeletableTopicResult { name, topic_id, error_code, error_message });
        }
        DeleteTopicsResponse { responses, throttle_time_ms }
    }
}

impl DeleteTopics {
    /// Whether the caller may delete each topic. No refusal of an id gives away its topic's name.
    async fn check(&self, caller: &Caller, topics: &[TopicRef]) -> Vec<Result<(), Refusal>> {
        if caller.gate.authorizer().is_none() {
            return vec![Ok(()); topics.len()];
        }
        if topics.iter().any(|topic| matches!(topic, TopicRef::Id(_))) {
            self.controller.catch_up().await;
        }
        let image = caller.gate.image();
        let mut is_new = first_time();
        let repeated = BTreeSet::from_iter(topics.iter().filter(|&topic| !is_new(topic)));
        let check = |topic: &TopicRef| match topic {
            _ if repeated.contains(topic) => Err(Refusal::repeated_topic()),
            TopicRef::Name(name) => {
                // A denial of Describe stops even those who may delete the topic, as in Kafka.
                let is_visible = caller.could(Action::Describe, Resource::topic(name));
                match caller.check_topic_or_cluster(Action::Delete, name) {
                    Err(_) if is_visible && image.topic_named(name).is_none() => {
                        Err(Refusal::unknown_topic(name))
                    }
                    Ok(()) if !is_visible && !caller.could(Action::Delete, Resource::CLUSTER) => {
                        caller.check(Action::Describe, Resource::topic(name))
                    }
                    checked => checked,
                }
            }
            TopicRef::Id(id) => {
                let topic = image.topic(*id).ok_or_else(|| {
                    Refusal::new(ErrorCode::UNKNOWN_TOPIC_ID, format!("no topic has the id {id}"))
                })?;
                caller.check_topic_or_cluster(Action::Delete, &topic.name).map_err(|refusal| {
                    Refusal::new(refusal.code, "Delete is not allowed on the topic with this id")
                })
            }
        };
        topics.iter().map(check).collect()
    }
}
