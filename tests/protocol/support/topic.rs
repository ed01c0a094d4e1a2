//! Making topics and changing their settings.

use klamm_wire::messages::create_topics::*;
use klamm_wire::messages::delete_topics::*;
use klamm_wire::messages::describe_configs::*;
use klamm_wire::messages::incremental_alter_configs::*;
use klamm_wire::messages::metadata::*;

use super::*;

pub(crate) const TOPIC_RESOURCE: i8 = 2;
pub(crate) const BROKER_RESOURCE: i8 = 4;
pub(crate) const LOGGER_RESOURCE: i8 = 8;
pub(crate) const GROUP_RESOURCE: i8 = 32;

#[derive(Clone, Debug)]
pub(crate) struct Topic {
    pub(crate) name: Str,
    pub(crate) id: Uuid,
}

/// The operations of IncrementalAlterConfigs.
#[derive(Clone, Copy)]
pub(crate) enum Edit {
    Set,
    Delete,
    Append,
    Subtract,
}

impl Topic {
    /// A topic that does not exist.
    pub(crate) fn unknown() -> Topic {
        Topic { name: unique_name(), id: Uuid::from_random(fastrand::u128(..)) }
    }
}

pub(crate) fn create_request(
    name: &str,
    num_partitions: i32,
    settings: &[(&str, &str)],
) -> CreateTopicsRequest {
    let config = |&(name, value): &(&str, &str)| CreatableTopicConfig {
        name: name.into(),
        value: Some(value.into()),
    };
    let topic = CreatableTopic {
        name: name.into(),
        num_partitions,
        replication_factor: -1,
        configs: settings.iter().map(config).collect(),
        ..default()
    };
    CreateTopicsRequest { topics: vec![topic], ..default() }
}

pub(crate) fn metadata_request(name: &str, allow_auto_topic_creation: bool) -> MetadataRequest {
    let topics = Some(vec![MetadataRequestTopic { name: Some(name.into()), ..default() }]);
    MetadataRequest { topics, allow_auto_topic_creation, ..default() }
}

pub(crate) fn edit_request(
    topic: &Topic,
    edit: Edit,
    name: &str,
    value: &str,
) -> IncrementalAlterConfigsRequest {
    resource_edit_request((TOPIC_RESOURCE, &topic.name), edit, name, value)
}

pub(crate) fn resource_edit_request(
    (resource_type, resource): (i8, &str),
    edit: Edit,
    name: &str,
    value: &str,
) -> IncrementalAlterConfigsRequest {
    let config = AlterableConfig {
        name: name.into(),
        config_operation: edit as i8,
        value: Some(value.into()),
    };
    let resource = AlterConfigsResource {
        resource_type,
        resource_name: resource.into(),
        configs: vec![config],
    };
    IncrementalAlterConfigsRequest { resources: vec![resource], validate_only: false }
}

impl Client {
    /// Makes one edit to any kind of resource.
    pub(crate) fn edit(
        &mut self,
        resource: (i8, &str),
        edit: Edit,
        name: &str,
        value: &str,
    ) -> ErrorCode {
        only(self.ask(&resource_edit_request(resource, edit, name, value)).responses).error_code
    }

    /// One setting of any kind of resource, with its synonyms.
    pub(crate) fn setting(
        &mut self,
        (resource_type, resource): (i8, &str),
        name: &str,
    ) -> DescribeConfigsResourceResult {
        let (resource_name, configuration_keys) = (resource.into(), Some(vec![name.into()]));
        let resources =
            vec![DescribeConfigsResource { resource_type, resource_name, configuration_keys }];
        let request = DescribeConfigsRequest { resources, include_synonyms: true, ..default() };
        only(only(self.ask(&request).results).configs)
    }

    /// A new topic of one partition.
    pub(crate) fn topic(&mut self, settings: &[(&str, &str)]) -> Topic {
        self.create_topic(&unique_name(), 1, settings)
    }

    pub(crate) fn create_topic(
        &mut self,
        name: &str,
        partitions: i32,
        settings: &[(&str, &str)],
    ) -> Topic {
        let created = only(self.ask(&create_request(name, partitions, settings)).topics);
        assert_eq!(created.error_code, ErrorCode::NONE, "{:?}", created.error_message);
        let topic = Topic { name: name.into(), id: created.topic_id };
        // Kafka answers before its partitions are ready.
        for partition in 0..partitions {
            wait_until("a leader", || {
                let response = self.ask(&fetch_request(&topic, &[(partition, 0)]));
                only(only(response.responses).partitions).error_code == ErrorCode::NONE
            });
        }
        topic
    }

    pub(crate) fn delete_topic(&mut self, topic: &Topic) {
        let topics = vec![DeleteTopicState { name: None, topic_id: topic.id }];
        let response = self.ask(&DeleteTopicsRequest { topics, timeout_ms: 60_000, ..default() });
        assert_eq!(only(response.responses).error_code, ErrorCode::NONE);
        wait_until("the topic to go", || self.metadata(&topic.name).error_code != ErrorCode::NONE);
    }

    pub(crate) fn metadata(&mut self, name: &str) -> MetadataResponseTopic {
        only(self.ask(&metadata_request(name, false)).topics)
    }

    pub(crate) fn leader_epoch(&mut self, topic: &Topic) -> i32 {
        self.metadata(&topic.name).partitions[0].leader_epoch
    }

    pub(crate) fn set(&mut self, topic: &Topic, name: &str, value: &str) {
        let response = only(self.ask(&edit_request(topic, Edit::Set, name, value)).responses);
        assert_eq!(response.error_code, ErrorCode::NONE, "{:?}", response.error_message);
    }
}
