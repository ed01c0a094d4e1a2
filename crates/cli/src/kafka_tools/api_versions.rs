//! `kafka-broker-api-versions`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use klamm_client::{Client, Route};
use klamm_wire::NodeId;
use klamm_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest};
use klamm_wire::messages::metadata::MetadataRequest;

use super::cluster::Cluster;
use super::flags::{Flags, Syntax};
use super::{joined, say};

pub(super) static SYNTAX: Syntax = Syntax {
    name: "kafka-broker-api-versions",
    about: "Kafka's script without Java: list the APIs and versions that each broker serves",
    examples: &[""],
    flags: &[],
};

/// The APIs of Kafka 4.4's client: each one's key, name, and oldest and newest version.
const CLIENT_APIS: &[(i16, &str, i16, i16)] = &[
    (0, "Produce", 3, 13),
    (1, "Fetch", 4, 18),
    (2, "ListOffsets", 1, 11),
    (3, "Metadata", 0, 13),
    (8, "OffsetCommit", 2, 10),
    (9, "OffsetFetch", 1, 10),
    (10, "FindCoordinator", 0, 6),
    (11, "JoinGroup", 0, 9),
    (12, "Heartbeat", 0, 4),
    (13, "LeaveGroup", 0, 5),
    (14, "SyncGroup", 0, 5),
    (15, "DescribeGroups", 0, 6),
    (16, "ListGroups", 0, 5),
    (17, "SaslHandshake", 0, 1),
    (18, "ApiVersions", 0, 5),
    (19, "CreateTopics", 2, 7),
    (20, "DeleteTopics", 1, 6),
    (21, "DeleteRecords", 0, 2),
    (22, "InitProducerId", 0, 6),
    (23, "OffsetForLeaderEpoch", 2, 4),
    (24, "AddPartitionsToTxn", 0, 5),
    (25, "AddOffsetsToTxn", 0, 4),
    (26, "EndTxn", 0, 5),
    (27, "WriteTxnMarkers", 1, 2),
    (28, "TxnOffsetCommit", 0, 6),
    (29, "DescribeAcls", 1, 3),
    (30, "CreateAcls", 1, 3),
    (31, "DeleteAcls", 1, 3),
    (32, "DescribeConfigs", 1, 4),
    (33, "AlterConfigs", 0, 2),
    (34, "AlterReplicaLogDirs", 1, 2),
    (35, "DescribeLogDirs", 1, 5),
    (36, "SaslAuthenticate", 0, 2),
    (37, "CreatePartitions", 0, 3),
    (38, "CreateDelegationToken", 1, 3),
    (39, "RenewDelegationToken", 1, 2),
    (40, "ExpireDelegationToken", 1, 2),
    (41, "DescribeDelegationToken", 1, 3),
    (42, "DeleteGroups", 0, 3),
    (43, "ElectLeaders", 0, 2),
    (44, "IncrementalAlterConfigs", 0, 1),
    (45, "AlterPartitionReassignments", 0, 1),
    (46, "ListPartitionReassignments", 0, 0),
    (47, "OffsetDelete", 0, 0),
    (48, "DescribeClientQuotas", 0, 1),
    (49, "AlterClientQuotas", 0, 1),
    (50, "DescribeUserScramCredentials", 0, 0),
    (51, "AlterUserScramCredentials", 0, 0),
    (55, "DescribeQuorum", 0, 2),
    (57, "UpdateFeatures", 0, 2),
    (60, "DescribeCluster", 0, 2),
    (61, "DescribeProducers", 0, 0),
    (64, "UnregisterBroker", 0, 0),
    (65, "DescribeTransactions", 0, 0),
    (66, "ListTransactions", 0, 2),
    (68, "ConsumerGroupHeartbeat", 0, 1),
    (69, "ConsumerGroupDescribe", 0, 1),
    (71, "GetTelemetrySubscriptions", 0, 0),
    (72, "PushTelemetry", 0, 0),
    (74, "ListConfigResources", 0, 1),
    (75, "DescribeTopicPartitions", 0, 0),
    (76, "ShareGroupHeartbeat", 1, 1),
    (77, "ShareGroupDescribe", 1, 1),
    (78, "ShareFetch", 1, 2),
    (79, "ShareAcknowledge", 1, 2),
    (80, "AddRaftVoter", 0, 1),
    (81, "RemoveRaftVoter", 0, 0),
    (83, "InitializeShareGroupState", 0, 0),
    (84, "ReadShareGroupState", 0, 0),
    (85, "WriteShareGroupState", 0, 1),
    (86, "DeleteShareGroupState", 0, 0),
    (87, "ReadShareGroupStateSummary", 0, 1),
    (88, "StreamsGroupHeartbeat", 0, 1),
    (89, "StreamsGroupDescribe", 0, 1),
    (90, "DescribeShareGroupOffsets", 0, 1),
    (91, "AlterShareGroupOffsets", 0, 0),
    (92, "DeleteShareGroupOffsets", 0, 0),
    (93, "StreamsGroupTopologyDescriptionUpdate", 0, 0),
    (94, "UnregisterController", 0, 0),
];

pub(super) async fn run(flags: &Flags) -> Result<ExitCode> {
    flags.exactly_one(&["bootstrap-server"])?;
    // Health checks run this tool, so unlike the others it does not wait for a broker to start.
    let client = Cluster::new(flags, "adminclient-1")?.try_connect().await?.client;
    let request = MetadataRequest { topics: Some(Vec::new()), ..Default::default() };
    let mut brokers = client.call(Route::Any, &request, |response| Ok(response.brokers)).await?;
    brokers.sort_by_key(|broker| broker.node_id);
    for broker in brokers {
        let (host, port, id) = (&broker.host, broker.port, broker.node_id);
        let rack = broker.rack.as_deref().unwrap_or("null");
        let versions = match versions(&client, NodeId(id)).await {
            Ok(versions) => format!("(\n\t{}\n)", joined(lines(&versions), ",\n\t")),
            Err(error) => format!("ERROR: {error}"),
        };
        say(format!("{host}:{port} (id: {id} rack: {rack} isFenced: false) -> {versions}"))?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn versions(client: &Client, node: NodeId) -> Result<Vec<ApiVersion>, klamm_client::Error> {
    let request = ApiVersionsRequest {
        client_software_name: "klamm".into(),
        client_software_version: env!("CARGO_PKG_VERSION").into(),
        ..Default::default()
    };
    let versions = client.call(Route::Node(node), &request, |response| {
        response.error_code.into_result()?;
        Ok(response.api_keys)
    });
    versions.await
}

/// A line for each API that the broker or the client has, in order of key.
fn lines(served: &[ApiVersion]) -> impl Iterator<Item = String> + use<> {
    let unsupported =
        |&(key, name, ..): &(i16, &str, i16, i16)| (key, format!("{name}({key}): UNSUPPORTED"));
    let mut lines = BTreeMap::from_iter(CLIENT_APIS.iter().map(unsupported));
    for &ApiVersion { api_key: key, min_version: min, max_version: max } in served {
        let range = if min == max { min.to_string() } else { format!("{min} to {max}") };
        let line = match CLIENT_APIS.iter().find(|api| api.0 == key) {
            None => format!("UNKNOWN({key}): {range}"),
            Some(&(_, name, oldest, newest)) => {
                let verdict = match max.min(newest) {
                    usable if usable < min => "unusable: node too new".into(),
                    usable if usable < oldest => "unusable: node too old".into(),
                    usable => format!("usable: {usable}"),
                };
                format!("{name}({key}): {range} [{verdict}]")
            }
        };
        lines.insert(key, line);
    }
    lines.into_values()
}
