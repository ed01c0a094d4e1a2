//! `cargo xtask codegen`: declares the wire messages, from the schemas inside Kafka's jars.

mod render;
mod schema;

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Result, ensure};
use heck::ToSnakeCase;

use schema::Schemas;

/// The APIs that Klamm serves or calls.
const APIS: &[&str] = &[
    "AddOffsetsToTxn",
    "AddPartitionsToTxn",
    "AddRaftVoter",
    "AlterClientQuotas",
    "AlterConfigs",
    "AlterPartitionReassignments",
    "AlterReplicaLogDirs",
    "AlterUserScramCredentials",
    "ApiVersions",
    "ConsumerGroupDescribe",
    "ConsumerGroupHeartbeat",
    "CreateAcls",
    "CreatePartitions",
    "CreateTopics",
    "DeleteAcls",
    "DeleteGroups",
    "DeleteRecords",
    "DeleteTopics",
    "DescribeAcls",
    "DescribeClientQuotas",
    "DescribeCluster",
    "DescribeConfigs",
    "DescribeGroups",
    "DescribeLogDirs",
    "DescribeProducers",
    "DescribeQuorum",
    "DescribeTopicPartitions",
    "DescribeTransactions",
    "DescribeUserScramCredentials",
    "ElectLeaders",
    "EndTxn",
    "Fetch",
    "FindCoordinator",
    "Heartbeat",
    "IncrementalAlterConfigs",
    "InitProducerId",
    "JoinGroup",
    "LeaveGroup",
    "ListConfigResources",
    "ListGroups",
    "ListOffsets",
    "ListPartitionReassignments",
    "ListTransactions",
    "Metadata",
    "OffsetCommit",
    "OffsetDelete",
    "OffsetFetch",
    "OffsetForLeaderEpoch",
    "Produce",
    "RemoveRaftVoter",
    "SaslAuthenticate",
    "SaslHandshake",
    "SyncGroup",
    "TxnOffsetCommit",
    "UnregisterBroker",
    "UpdateFeatures",
    "WriteTxnMarkers",
];

/// Messages that travel inside others or are stored: a module's name, its subject, its messages.
const PAYLOADS: &[(&str, &str, &[&str])] = &[
    (
        "consumer_group_records",
        "The records of `__consumer_offsets` that hold a group which the broker assigns.",
        &[
            "ConsumerGroupMetadataKey",
            "ConsumerGroupMetadataValue",
            "ConsumerGroupMemberMetadataKey",
            "ConsumerGroupMemberMetadataValue",
            "ConsumerGroupTargetAssignmentMetadataKey",
            "ConsumerGroupTargetAssignmentMetadataValue",
            "ConsumerGroupTargetAssignmentMemberKey",
            "ConsumerGroupTargetAssignmentMemberValue",
            "ConsumerGroupCurrentMemberAssignmentKey",
            "ConsumerGroupCurrentMemberAssignmentValue",
            "ConsumerGroupRegularExpressionKey",
            "ConsumerGroupRegularExpressionValue",
        ],
    ),
    (
        "consumer_protocol",
        "What consumers put in JoinGroup and SyncGroup, after a two-byte version.",
        &["ConsumerProtocolSubscription", "ConsumerProtocolAssignment"],
    ),
    (
        "group_records",
        "The records of `__consumer_offsets`. A key follows its type, a value its version.",
        &["OffsetCommitKey", "OffsetCommitValue", "GroupMetadataKey", "GroupMetadataValue"],
    ),
    (
        "transaction_records",
        "The records of `__transaction_state`. A key follows its type, a value its version.",
        &["TransactionLogKey", "TransactionLogValue"],
    ),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Change nothing, and fail if the committed files are out of date
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let files = generate(&Schemas::read(&crate::kafka::home()?.join("libs"))?)?;
    let directory = crate::project_root().join("crates/wire/src/messages/generated");
    if !args.check {
        fs::create_dir_all(&directory)?;
    }
    for entry in fs::read_dir(&directory)? {
        let entry = entry?;
        if !files.contains_key(&*entry.file_name().to_string_lossy()) {
            ensure!(!args.check, "{:?} is left over: run `cargo xtask codegen`", entry.path());
            fs::remove_file(entry.path())?;
        }
    }
    for (name, text) in &files {
        let path = directory.join(name);
        if !fs::read_to_string(&path).is_ok_and(|present| present == *text) {
            ensure!(!args.check, "{path:?} is out of date: run `cargo xtask codegen`");
            fs::write(path, text)?;
        }
    }
    Ok(())
}

/// Each file's name and text.
fn generate(schemas: &Schemas) -> Result<BTreeMap<String, String>> {
    let mut modules = BTreeMap::new();
    for api in APIS {
        let request = schemas.get(&format!("{api}Request"))?;
        let mut response = schemas.get(&format!("{api}Response"))?;
        // Only the request's schema says that the newest version is still unreleased.
        response.latest_version_unstable = request.latest_version_unstable;
        let text = render::module(&format!("The {api} API."), &[request, response])?;
        modules.insert(api.to_snake_case(), text);
    }
    for (name, subject, messages) in PAYLOADS {
        let messages: Vec<_> = messages.iter().map(|m| schemas.get(m)).collect::<Result<_>>()?;
        modules.insert((*name).to_owned(), render::module(subject, &messages)?);
    }
    let index = render::index(modules.keys(), APIS);
    modules.insert("mod".to_owned(), index);
    Ok(modules.into_iter().map(|(name, text)| (format!("{name}.rs"), text)).collect())
}
