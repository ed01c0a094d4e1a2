// Written by `cargo xtask codegen`. Do not edit.

pub mod add_raft_voter;
pub mod alter_configs;
pub mod alter_partition_reassignments;
pub mod alter_replica_log_dirs;
pub mod api_versions;
pub mod consumer_group_describe;
pub mod consumer_protocol;
pub mod create_acls;
pub mod create_partitions;
pub mod create_topics;
pub mod delete_acls;
pub mod delete_groups;
pub mod delete_records;
pub mod delete_topics;
pub mod describe_acls;
pub mod describe_cluster;
pub mod describe_configs;
pub mod describe_groups;
pub mod describe_log_dirs;
pub mod describe_quorum;
pub mod describe_topic_partitions;
pub mod elect_leaders;
pub mod fetch;
pub mod find_coordinator;
pub mod group_records;
pub mod heartbeat;
pub mod incremental_alter_configs;
pub mod init_producer_id;
pub mod join_group;
pub mod leave_group;
pub mod list_config_resources;
pub mod list_groups;
pub mod list_offsets;
pub mod list_partition_reassignments;
pub mod metadata;
pub mod offset_commit;
pub mod offset_delete;
pub mod offset_fetch;
pub mod offset_for_leader_epoch;
pub mod produce;
pub mod remove_raft_voter;
pub mod sync_group;
pub mod unregister_broker;

/// The types that the modules above are made of.
mod prelude {
    pub(super) use bytes::Bytes;
    pub(super) use klamm_wire_derive::Wire;

    pub(super) use crate::codec::empty;
    pub(super) use crate::{ErrorCode, Records, Str, Uuid};
}

/// Calls `visitor` once for each request type.
pub fn visit_requests(visitor: &mut impl crate::RequestVisitor) {
    visitor.visit::<add_raft_voter::AddRaftVoterRequest>();
    visitor.visit::<alter_configs::AlterConfigsRequest>();
    visitor.visit::<alter_partition_reassignments::AlterPartitionReassignmentsRequest>();
    visitor.visit::<alter_replica_log_dirs::AlterReplicaLogDirsRequest>();
    visitor.visit::<api_versions::ApiVersionsRequest>();
    visitor.visit::<consumer_group_describe::ConsumerGroupDescribeRequest>();
    visitor.visit::<create_acls::CreateAclsRequest>();
    visitor.visit::<create_partitions::CreatePartitionsRequest>();
    visitor.visit::<create_topics::CreateTopicsRequest>();
    visitor.visit::<delete_acls::DeleteAclsRequest>();
    visitor.visit::<delete_groups::DeleteGroupsRequest>();
    visitor.visit::<delete_records::DeleteRecordsRequest>();
    visitor.visit::<delete_topics::DeleteTopicsRequest>();
    visitor.visit::<describe_acls::DescribeAclsRequest>();
    visitor.visit::<describe_cluster::DescribeClusterRequest>();
    visitor.visit::<describe_configs::DescribeConfigsRequest>();
    visitor.visit::<describe_groups::DescribeGroupsRequest>();
    visitor.visit::<describe_log_dirs::DescribeLogDirsRequest>();
    visitor.visit::<describe_quorum::DescribeQuorumRequest>();
    visitor.visit::<describe_topic_partitions::DescribeTopicPartitionsRequest>();
    visitor.visit::<elect_leaders::ElectLeadersRequest>();
    visitor.visit::<fetch::FetchRequest>();
    visitor.visit::<find_coordinator::FindCoordinatorRequest>();
    visitor.visit::<heartbeat::HeartbeatRequest>();
    visitor.visit::<incremental_alter_configs::IncrementalAlterConfigsRequest>();
    visitor.visit::<init_producer_id::InitProducerIdRequest>();
    visitor.visit::<join_group::JoinGroupRequest>();
    visitor.visit::<leave_group::LeaveGroupRequest>();
    visitor.visit::<list_config_resources::ListConfigResourcesRequest>();
    visitor.visit::<list_groups::ListGroupsRequest>();
    visitor.visit::<list_offsets::ListOffsetsRequest>();
    visitor.visit::<list_partition_reassignments::ListPartitionReassignmentsRequest>();
    visitor.visit::<metadata::MetadataRequest>();
    visitor.visit::<offset_commit::OffsetCommitRequest>();
    visitor.visit::<offset_delete::OffsetDeleteRequest>();
    visitor.visit::<offset_fetch::OffsetFetchRequest>();
    visitor.visit::<offset_for_leader_epoch::OffsetForLeaderEpochRequest>();
    visitor.visit::<produce::ProduceRequest>();
    visitor.visit::<remove_raft_voter::RemoveRaftVoterRequest>();
    visitor.visit::<sync_group::SyncGroupRequest>();
    visitor.visit::<unregister_broker::UnregisterBrokerRequest>();
}
