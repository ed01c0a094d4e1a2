//! CreateTopics. v4: -1 asks for the default number of partitions or replicas, which Kafka allows in
//! every version. v5: the reply has the topic's shape and settings. v7: and its id.

use std::sync::Arc;

use klamm_controller::{CreatedTopic, NewTopic};
use klamm_metadata::settings::{BrokerSettings, Defaults};
use klamm_metadata::{Action, Resource};
use klamm_wire::messages::create_topics::{
    CreatableTopic, CreatableTopicConfigs, CreatableTopicResult, CreateTopicsRequest,
    CreateTopicsResponse,
};
use klamm_wire::{ErrorCode, NodeId, Str};

use super::{check_each, error_fields, first_time, run_checked};
use crate::api::{Api, Caller};
use crate::cluster::{Controller, Images, Terms};
use crate::quotas::{Overdraft, Ration};

const THROTTLING_FROM: i16 = 6;

pub(super) struct CreateTopics {
    pub(super) settings: Arc<BrokerSettings>,
    pub(super) images: Images,
    pub(super) controller: Controller,
}

impl Api for CreateTopics {
    type Request = CreateTopicsRequest;

    async fn handle(
        &self,
        caller: &Caller,
        version: i16,
        request: CreateTopicsRequest,
    ) -> CreateTopicsResponse {
        let terms =
            Terms::of(caller).validate_only(request.validate_only).timeout_ms(request.timeout_ms);
        let names = request.topics.iter().map(|topic| &*topic.name);
        let mut checks =
            check_each(names, |name| caller.check_topic_or_cluster(Action::Create, name));
        let (wishes, create) =
            (Vec::from_iter(request.topics.iter().map(wish)), klamm_controller::CreateTopics);
        let overdraft =
            Overdraft::at(version, THROTTLING_FROM).validate_only(request.validate_only);
        let ration = Ration::take(caller, overdraft, &wishes, &mut checks);
        let results = run_checked(&self.controller, terms, wishes, checks, create).await;
        let throttle_time_ms = ration.settle(&results);

        let image = self.images.load();
        let defaults = Defaults::of(&image, &self.settings);
        let mut is_new = first_time();
        let names = request.topics.into_iter().map(|topic| topic.name);
        let topics =
            names.zip(results).filter(|(name, _)| is_new(name.clone())).map(|(name, result)| {
                if !request.validate_only {
                    caller.note_if_refused("CreateTopics", Resource::topic(&name), &result);
                }
                let (error_code, error_message) = error_fields(&result);
                let shows_settings =
                    || caller.could(Action::DescribeConfigs, Resource::topic(&name));
                let details = match result {
                    Ok(topic) if version >= 5 && shows_settings() => describe(&topic, defaults),
                    Ok(topic) if version >= 5 => CreatableTopicResult {
                        topic_id: topic.id.0,
                        topic_config_error_code: ErrorCode::TOPIC_AUTHORIZATION_FAILED,
                        ..CreatableTopicResult::default()
                    },
                    _ => CreatableTopicResult::default(),
                };
                CreatableTopicResult { name, error_code, error_message, ..details }
            });
        CreateTopicsResponse { topics: topics.collect(), throttle_time_ms }
    }
}

fn wish(topic: &CreatableTopic) -> NewTopic {
    let assignments = topic.assignments.iter().map(|assignment| {
        (assignment.partition_index, assignment.broker_ids.iter().copied().map(NodeId).collect())
    });
    let settings = topic
        .configs
        .iter()
        .map(|config| (config.name.to_string(), config.value.as_deref().map(String::from)));
    NewTopic {
        name: topic.name.to_string(),
        partitions: Some(topic.num_partitions).filter(|&count| count != -1),
        replication_factor: Some(topic.replication_factor).filter(|&count| count != -1),
        assignments: assignments.collect(),
        settings: settings.collect(),
    }
}

fn describe(topic: &CreatedTopic, defaults: Defaults) -> CreatableTopicResult {
    let replicas = topic.replication_factor;
    let configs =
        defaults.describe_topic(&topic.overrides, replicas).map(|setting| CreatableTopicConfigs {
            name: setting.name.into(),
            value: setting.value.as_deref().map(Str::from),
            read_only: setting.read_only,
            config_source: setting.source as i8,
            is_sensitive: false,
        });
    CreatableTopicResult {
        topic_id: topic.id.0,
        num_partitions: topic.partitions,
        replication_factor: replicas as i16,
        configs: Some(configs.collect()),
        ..CreatableTopicResult::default()
    }
}
