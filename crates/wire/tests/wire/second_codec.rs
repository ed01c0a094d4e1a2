//! Every request and response at every version, against `kacrab-protocol`, which others generated
//! from Kafka 4.3's schemas.

use std::collections::BTreeSet;
use std::fmt::Debug;

use bytes::{Bytes, BytesMut};
use fastrand::Rng;
use kacrab_protocol::{ProtocolError, generated as theirs};
use klamm_wire::messages::{self, api_versions, fetch, produce, visit_requests};
use klamm_wire::{Message, Request, RequestVisitor, Uuid};

use crate::sample;

/// Reads our bytes with the other codec, and gives what it saw and how it writes that.
type Judge = fn(Bytes, i16) -> Result<(String, BytesMut), ProtocolError>;

macro_rules! judge {
    ($message:ident) => {
        |mut bytes, version| {
            let message = theirs::$message::read(&mut bytes, version)?;
            let mut written = BytesMut::new();
            message.write(&mut written, version)?;
            Ok((numbers(&message), written))
        }
    };
}

/// The numbers and flags in a message, by name. Equal bytes alone would hide two fields of one
/// type that had changed places.
fn numbers(message: &impl Debug) -> String {
    /// Names that only one codec has in some message: for a version that the other lacks, or as
    /// Klamm's own tagged fields.
    const ONE_SIDED: [&str; 8] = [
        "cleaned_to",
        "all_cleaned_to",
        "wanted_cleaned_to",
        "node_id",
        "enable2_pc",
        "keep_prepared_txn",
        "ongoing_txn_producer_id",
        "ongoing_txn_producer_epoch",
    ];
    let is_number = |value: &str| value.parse::<i64>().is_ok() || value.parse::<bool>().is_ok();
    // Kafka 4.4 renamed this in TxnOffsetCommit.
    let text = format!("{message:?}").replace("generation_id_or_member_epoch", "generation_id");
    let fields = text.split([',', '{', '}']).map(str::trim).filter(|field| {
        // We print error codes by name.
        let skipped = |name: &str| name.ends_with("error_code") || ONE_SIDED.contains(&name);
        field.split_once(": ").is_some_and(|(name, value)| is_number(value) && !skipped(name))
    });
    fields.collect::<Vec<_>>().join(", ")
}

fn agree<M: Message>(message: &M, version: i16, judge: Judge) -> Result<(), ProtocolError> {
    let bytes = message.to_bytes(version);
    let ours = M::from_bytes(bytes.clone(), version).unwrap();
    let (seen, written) = judge(bytes.clone(), version)?;
    assert_eq!(bytes, written, "version {version} of {ours:?}");
    assert_eq!(numbers(&ours), seen, "version {version}");
    Ok(())
}

fn agree_at_every_version<R: Request>(request: Judge, response: Judge) -> &'static str {
    /// The versions that Kafka 4.4 added.
    const TOO_NEW: [(&str, i16); 3] =
        [("ApiVersions", 5), ("DeleteGroups", 3), ("TxnOffsetCommit", 6)];
    let rng = &mut Rng::with_seed(R::KEY.0 as u64);
    for version in R::VERSIONS.filter(|&version| !TOO_NEW.contains(&(R::NAME, version))) {
        agree(&R::default(), version, request)
            .and(agree(&R::Response::default(), version, response))
            .and(agree(&sample::filled::<R>(version, rng), version, request))
            .and(agree(&sample::filled::<R::Response>(version, rng), version, response))
            .unwrap_or_else(|error| panic!("{} version {version}: {error:?}", R::NAME));
    }
    R::NAME
}

#[test]
fn both_codecs_agree_on_every_api_and_version() {
    struct Names(BTreeSet<&'static str>);

    impl RequestVisitor for Names {
        fn visit<R: Request>(&mut self) {
            self.0.insert(R::NAME);
        }
    }

    macro_rules! compare {
        ($($module:ident::$ours:ident: $request:ident, $response:ident;)*) => {
            BTreeSet::from([$(
                agree_at_every_version::<messages::$module::$ours>(
                    judge!($request),
                    judge!($response),
                ),
            )*])
        };
    }

    let compared = compare! {
        add_offsets_to_txn::AddOffsetsToTxnRequest: AddOffsetsToTxnRequestData, AddOffsetsToTxnResponseData;
        add_partitions_to_txn::AddPartitionsToTxnRequest: AddPartitionsToTxnRequestData, AddPartitionsToTxnResponseData;
        add_raft_voter::AddRaftVoterRequest: AddRaftVoterRequestData, AddRaftVoterResponseData;
        alter_client_quotas::AlterClientQuotasRequest: AlterClientQuotasRequestData, AlterClientQuotasResponseData;
        alter_configs::AlterConfigsRequest: AlterConfigsRequestData, AlterConfigsResponseData;
        alter_partition_reassignments::AlterPartitionReassignmentsRequest: AlterPartitionReassignmentsRequestData, AlterPartitionReassignmentsResponseData;
        alter_replica_log_dirs::AlterReplicaLogDirsRequest: AlterReplicaLogDirsRequestData, AlterReplicaLogDirsResponseData;
        alter_user_scram_credentials::AlterUserScramCredentialsRequest: AlterUserScramCredentialsRequestData, AlterUserScramCredentialsResponseData;
        api_versions::ApiVersionsRequest: ApiVersionsRequestData, ApiVersionsResponseData;
        consumer_group_describe::ConsumerGroupDescribeRequest: ConsumerGroupDescribeRequestData, ConsumerGroupDescribeResponseData;
        consumer_group_heartbeat::ConsumerGroupHeartbeatRequest: ConsumerGroupHeartbeatRequestData, ConsumerGroupHeartbeatResponseData;
        create_acls::CreateAclsRequest: CreateAclsRequestData, CreateAclsResponseData;
        create_partitions::CreatePartitionsRequest: CreatePartitionsRequestData, CreatePartitionsResponseData;
        create_topics::CreateTopicsRequest: CreateTopicsRequestData, CreateTopicsResponseData;
        delete_acls::DeleteAclsRequest: DeleteAclsRequestData, DeleteAclsResponseData;
        delete_groups::DeleteGroupsRequest: DeleteGroupsRequestData, DeleteGroupsResponseData;
        delete_records::DeleteRecordsRequest: DeleteRecordsRequestData, DeleteRecordsResponseData;
        delete_topics::DeleteTopicsRequest: DeleteTopicsRequestData, DeleteTopicsResponseData;
        describe_acls::DescribeAclsRequest: DescribeAclsRequestData, DescribeAclsResponseData;
        describe_client_quotas::DescribeClientQuotasRequest: DescribeClientQuotasRequestData, DescribeClientQuotasResponseData;
        describe_cluster::DescribeClusterRequest: DescribeClusterRequestData, DescribeClusterResponseData;
        describe_configs::DescribeConfigsRequest: DescribeConfigsRequestData, DescribeConfigsResponseData;
        describe_groups::DescribeGroupsRequest: DescribeGroupsRequestData, DescribeGroupsResponseData;
        describe_log_dirs::DescribeLogDirsRequest: DescribeLogDirsRequestData, DescribeLogDirsResponseData;
        describe_producers::DescribeProducersRequest: DescribeProducersRequestData, DescribeProducersResponseData;
        describe_quorum::DescribeQuorumRequest: DescribeQuorumRequestData, DescribeQuorumResponseData;
        describe_topic_partitions::DescribeTopicPartitionsRequest: DescribeTopicPartitionsRequestData, DescribeTopicPartitionsResponseData;
        describe_transactions::DescribeTransactionsRequest: DescribeTransactionsRequestData, DescribeTransactionsResponseData;
        describe_user_scram_credentials::DescribeUserScramCredentialsRequest: DescribeUserScramCredentialsRequestData, DescribeUserScramCredentialsResponseData;
        elect_leaders::ElectLeadersRequest: ElectLeadersRequestData, ElectLeadersResponseData;
        end_txn::EndTxnRequest: EndTxnRequestData, EndTxnResponseData;
        fetch::FetchRequest: FetchRequestData, FetchResponseData;
        find_coordinator::FindCoordinatorRequest: FindCoordinatorRequestData, FindCoordinatorResponseData;
        heartbeat::HeartbeatRequest: HeartbeatRequestData, HeartbeatResponseData;
        incremental_alter_configs::IncrementalAlterConfigsRequest: IncrementalAlterConfigsRequestData, IncrementalAlterConfigsResponseData;
        init_producer_id::InitProducerIdRequest: InitProducerIdRequestData, InitProducerIdResponseData;
        join_group::JoinGroupRequest: JoinGroupRequestData, JoinGroupResponseData;
        leave_group::LeaveGroupRequest: LeaveGroupRequestData, LeaveGroupResponseData;
        list_config_resources::ListConfigResourcesRequest: ListConfigResourcesRequestData, ListConfigResourcesResponseData;
        list_groups::ListGroupsRequest: ListGroupsRequestData, ListGroupsResponseData;
        list_offsets::ListOffsetsRequest: ListOffsetsRequestData, ListOffsetsResponseData;
        list_partition_reassignments::ListPartitionReassignmentsRequest: ListPartitionReassignmentsRequestData, ListPartitionReassignmentsResponseData;
        list_transactions::ListTransactionsRequest: ListTransactionsRequestData, ListTransactionsResponseData;
        metadata::MetadataRequest: MetadataRequestData, MetadataResponseData;
        offset_commit::OffsetCommitRequest: OffsetCommitRequestData, OffsetCommitResponseData;
        offset_delete::OffsetDeleteRequest: OffsetDeleteRequestData, OffsetDeleteResponseData;
        offset_fetch::OffsetFetchRequest: OffsetFetchRequestData, OffsetFetchResponseData;
        offset_for_leader_epoch::OffsetForLeaderEpochRequest: OffsetForLeaderEpochRequestData, OffsetForLeaderEpochResponseData;
        produce::ProduceRequest: ProduceRequestData, ProduceResponseData;
        remove_raft_voter::RemoveRaftVoterRequest: RemoveRaftVoterRequestData, RemoveRaftVoterResponseData;
        sasl_authenticate::SaslAuthenticateRequest: SaslAuthenticateRequestData, SaslAuthenticateResponseData;
        sasl_handshake::SaslHandshakeRequest: SaslHandshakeRequestData, SaslHandshakeResponseData;
        sync_group::SyncGroupRequest: SyncGroupRequestData, SyncGroupResponseData;
        txn_offset_commit::TxnOffsetCommitRequest: TxnOffsetCommitRequestData, TxnOffsetCommitResponseData;
        unregister_broker::UnregisterBrokerRequest: UnregisterBrokerRequestData, UnregisterBrokerResponseData;
        update_features::UpdateFeaturesRequest: UpdateFeaturesRequestData, UpdateFeaturesResponseData;
        write_txn_markers::WriteTxnMarkersRequest: WriteTxnMarkersRequestData, WriteTxnMarkersResponseData;
    };
    let mut all = Names(BTreeSet::new());
    visit_requests(&mut all);
    assert_eq!(compared, all.0, "every API needs a line above");
}

#[test]
fn both_codecs_agree_on_tagged_fields() {
    let rng = &mut Rng::with_seed(1);
    for version in 12..=*fetch::FetchRequest::VERSIONS.end() {
        let mut request: fetch::FetchRequest = sample::filled(11, rng);
        request.cluster_id = Some("cluster".into());
        request.replica_state = fetch::ReplicaState { replica_id: 1, replica_epoch: 2 };
        request.topics[0].partitions[0].replica_directory_id = Uuid(3);
        request.topics[0].partitions[0].high_watermark = 4;
        agree(&request, version, judge!(FetchRequestData)).unwrap();

        let mut response: fetch::FetchResponse = sample::filled(11, rng);
        response.node_endpoints = vec![fetch::NodeEndpoint { port: 5, ..Default::default() }];
        let partition = &mut response.responses[0].partitions[0];
        partition.diverging_epoch = fetch::EpochEndOffset { epoch: 6, end_offset: 7 };
        partition.current_leader = fetch::LeaderIdAndEpoch { leader_id: 8, leader_epoch: 9 };
        partition.snapshot_id = fetch::SnapshotId { end_offset: 10, epoch: 11 };
        agree(&response, version, judge!(FetchResponseData)).unwrap();
    }
    for version in 9..=*produce::ProduceResponse::VERSIONS.end() {
        let mut response: produce::ProduceResponse = sample::filled(8, rng);
        response.node_endpoints = vec![produce::NodeEndpoint { port: 1, ..Default::default() }];
        response.responses[0].partition_responses[0].current_leader.leader_epoch = 2;
        agree(&response, version, judge!(ProduceResponseData)).unwrap();
    }
    for version in 3..=4 {
        let response = api_versions::ApiVersionsResponse {
            supported_features: vec![Default::default()],
            finalized_features_epoch: 1,
            finalized_features: vec![Default::default()],
            zk_migration_ready: true,
            ..sample::filled(2, rng)
        };
        agree(&response, version, judge!(ApiVersionsResponseData)).unwrap();
    }
}
