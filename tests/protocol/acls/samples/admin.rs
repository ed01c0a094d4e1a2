//! Topics, settings and the cluster.

use Action::*;
use Thing::{Cluster, Group, NewTopic, Topic};
use klamm_wire::messages::{self as m, describe_quorum};

use super::*;

pub(in crate::acls) fn metadata_log() -> describe_quorum::TopicData {
    let partitions = vec![describe_quorum::PartitionData { partition_index: 0 }];
    describe_quorum::TopicData { topic_name: "__cluster_metadata".into(), partitions }
}

fn describe_configs(resource_type: i8, name: &str) -> m::describe_configs::DescribeConfigsRequest {
    use m::describe_configs::*;
    let resource =
        DescribeConfigsResource { resource_type, resource_name: name.into(), ..default() };
    DescribeConfigsRequest { resources: vec![resource], ..default() }
}

pub(super) fn all() -> Vec<Sample> {
    [topics(), settings(), cluster(), security()].into_iter().flatten().collect()
}

fn topics() -> Vec<Sample> {
    use m::create_partitions::*;
    use m::delete_topics::*;
    use m::describe_topic_partitions::*;
    use m::metadata::*;
    vec![
        sample(&[(Describe, Topic)], |it| metadata_request(&it.topic.name, false)),
        sample(&[(Describe, NewTopic), (Create, NewTopic)], |it| metadata_request(&it.new, true)),
        sample(&[(Describe, Topic)], |it| {
            let topic = MetadataRequestTopic { topic_id: it.topic.id, name: None };
            MetadataRequest { topics: Some(vec![topic]), ..default() }
        })
        .at(12..),
        sample(&[(Describe, Topic)], |_| MetadataRequest { topics: None, ..default() })
            .at(1..)
            .listing(),
        sample(&[(Describe, Topic)], |it| DescribeTopicPartitionsRequest {
            topics: vec![TopicRequest { name: it.topic.name.clone() }],
            ..default()
        }),
        sample(&[(Describe, Topic)], |_| DescribeTopicPartitionsRequest::default()).listing(),
        sample(&[(Create, Topic)], |it| create_request(&it.topic.name, 1, &[])),
        sample(&[(Create, Cluster)], |it| create_request(&it.new, 1, &[]))
            .refused_with(" error_code: TOPIC_AUTHORIZATION_FAILED"),
        sample(&[(Alter, Topic)], |it| CreatePartitionsRequest {
            topics: vec![CreatePartitionsTopic {
                name: it.topic.name.clone(),
                count: 2,
                assignments: None,
            }],
            ..default()
        }),
        sample(&[(Delete, Topic)], |it| DeleteTopicsRequest {
            topic_names: vec![it.topic.name.clone()],
            ..default()
        })
        .at(..6),
        sample(&[(Delete, Topic)], |it| DeleteTopicsRequest {
            topics: vec![DeleteTopicState { name: None, topic_id: it.topic.id }],
            ..default()
        })
        .at(6..),
    ]
}

fn settings() -> Vec<Sample> {
    use m::alter_configs::*;
    use m::list_config_resources::ListConfigResourcesRequest;
    vec![
        sample(&[(DescribeConfigs, Topic)], |it| describe_configs(TOPIC_RESOURCE, &it.topic.name)),
        sample(&[(DescribeConfigs, Group)], |it| describe_configs(GROUP_RESOURCE, &it.group)),
        sample(&[(DescribeConfigs, Cluster)], |_| describe_configs(BROKER_RESOURCE, "1")),
        sample(&[(DescribeConfigs, Cluster)], |_| describe_configs(LOGGER_RESOURCE, "1")),
        sample(&[(DescribeConfigs, Cluster)], |_| ListConfigResourcesRequest::default()),
        sample(&[(AlterConfigs, Topic)], |it| {
            edit_request(&it.topic, Edit::Set, "retention.ms", "-1")
        }),
        sample(&[(AlterConfigs, Group)], |it| {
            resource_edit_request(
                (GROUP_RESOURCE, &it.group),
                Edit::Delete,
                "consumer.session.timeout.ms",
                "",
            )
        }),
        sample(&[(AlterConfigs, Cluster)], |_| {
            resource_edit_request((BROKER_RESOURCE, ""), Edit::Delete, "max.connections", "")
        }),
        sample(&[(AlterConfigs, Cluster)], |_| {
            resource_edit_request((LOGGER_RESOURCE, "1"), Edit::Set, "root", "INFO")
        }),
        sample(&[(AlterConfigs, Topic)], |it| {
            let (resource_type, resource_name) = (TOPIC_RESOURCE, it.topic.name.clone());
            let resource = AlterConfigsResource { resource_type, resource_name, ..default() };
            AlterConfigsRequest { resources: vec![resource], ..default() }
        }),
    ]
}

fn cluster() -> Vec<Sample> {
    use m::alter_replica_log_dirs::*;
    use m::describe_log_dirs::DescribeLogDirsRequest;
    use m::elect_leaders::*;
    vec![
        // Anyone may learn the brokers, as from Metadata.
        sample(&[(Describe, Cluster)], |_| m::describe_cluster::DescribeClusterRequest {
            include_cluster_authorized_operations: true,
            ..default()
        })
        .refused_with("cluster_authorized_operations: 0")
        .on(Listener::Broker),
        sample(&[(Alter, Cluster)], |_| m::describe_cluster::DescribeClusterRequest {
            endpoint_type: 2,
            ..default()
        })
        .on(Listener::Controller),
        sample(&[(Describe, Cluster)], |_| DescribeLogDirsRequest { topics: None }).at(3..),
        sample(&[(Describe, Cluster)], |_| DescribeLogDirsRequest { topics: None })
            .at(..3)
            .refused_with("results: []"),
        sample(&[(Alter, Cluster)], |it| {
            let topic =
                AlterReplicaLogDirTopic { name: it.topic.name.clone(), partitions: vec![0] };
            let directory = AlterReplicaLogDir { path: "elsewhere".into(), topics: vec![topic] };
            AlterReplicaLogDirsRequest { dirs: vec![directory] }
        }),
        sample(&[(Alter, Cluster)], |it| {
            let topic = TopicPartitions { topic: it.topic.name.clone(), partitions: vec![0] };
            ElectLeadersRequest { topic_partitions: Some(vec![topic]), ..default() }
        }),
        sample(&[(Alter, Cluster)], |_| {
            m::alter_partition_reassignments::AlterPartitionReassignmentsRequest::default()
        }),
        sample(&[(Describe, Cluster)], |_| {
            m::list_partition_reassignments::ListPartitionReassignmentsRequest::default()
        }),
        sample(&[(Alter, Cluster)], |_| m::unregister_broker::UnregisterBrokerRequest {
            broker_id: 9,
        }),
        sample(&[(Alter, Cluster)], |_| m::update_features::UpdateFeaturesRequest::default()),
        sample(&[(Describe, Cluster)], |_| DescribeQuorumRequest { topics: vec![metadata_log()] }),
        sample(&[(Alter, Cluster)], |_| m::add_raft_voter::AddRaftVoterRequest::default()),
        sample(&[(Alter, Cluster)], |_| m::remove_raft_voter::RemoveRaftVoterRequest::default()),
    ]
}

fn security() -> Vec<Sample> {
    use m::alter_client_quotas::*;
    use m::alter_user_scram_credentials::*;
    vec![
        sample(&[(Describe, Cluster)], |_| {
            m::describe_acls::DescribeAclsRequest::from(&AclFilter::default())
        }),
        sample(&[(Alter, Cluster)], |_| CreateAclsRequest {
            creations: vec![(&allow("bob", Read, Resource::topic("t"))).into()],
        }),
        sample(&[(Alter, Cluster)], |_| DeleteAclsRequest {
            filters: vec![(&AclFilter::default()).into()],
        }),
        sample(&[(Describe, Cluster)], |_| {
            m::describe_user_scram_credentials::DescribeUserScramCredentialsRequest::default()
        }),
        sample(&[(Alter, Cluster)], |_| AlterUserScramCredentialsRequest {
            deletions: vec![ScramCredentialDeletion { name: "cid".into(), mechanism: 1 }],
            ..default()
        }),
        sample(&[(DescribeConfigs, Cluster)], |_| {
            m::describe_client_quotas::DescribeClientQuotasRequest::default()
        }),
        sample(&[(AlterConfigs, Cluster)], |_| {
            let entity =
                vec![EntityData { entity_type: "user".into(), entity_name: Some("cid".into()) }];
            let ops = vec![OpData { key: "producer_byte_rate".into(), value: 1e6, remove: false }];
            AlterClientQuotasRequest { entries: vec![EntryData { entity, ops }], ..default() }
        }),
    ]
}
