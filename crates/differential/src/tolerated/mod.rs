//! The deliberate differences that a seed can meet. Any other fails it.

mod case;
mod conditions;

pub(crate) use case::Case;
use conditions::*;

/// A row of `docs/compatibility.md`, and where it shows.
pub(crate) struct Rule {
    /// The row's first cell.
    pub(crate) row: &'static str,
    sightings: &'static [Sighting],
}

/// An API, a place in its answer (nothing for the whole), and what must hold of the values there.
type Sighting = (&'static str, &'static str, fn(&Case<'_>) -> bool);

const fn rule(row: &'static str, sightings: &'static [Sighting]) -> Rule {
    Rule { row, sightings }
}

#[rustfmt::skip]
pub(crate) const RULES: &[Rule] = &[
    // What is missing
    rule("Delegation tokens, client metrics", &[
        ("ApiVersions", "api_keys[]", |it| matches!(lacking_api(it), 38..=41 | 71 | 72))]),
    rule("Share groups, Streams groups", &[
        ("ApiVersions", "api_keys[]", |it| matches!(lacking_api(it), 76..=79 | 83..=94)),
        ("ApiVersions", "supported_features[]", lacks_group_feature),
        ("ApiVersions", "finalized_features[]", lacks_group_feature)]),

    // Records
    rule("Data that does not decompress", &[
        ("Produce", "responses[].partition_responses[]", |it| is_unreadable(it, "INVALID_RECORD"))]),
    rule("A batch that is shorter than its header", &[
        ("Produce", "responses[].partition_responses[]", |it| is_unreadable(it, "CORRUPT_MESSAGE"))]),
    rule("A Fetch below the log's start", &[
        ("Fetch", "responses[].partitions[]", is_below_start)]),
    rule("The end of a Fetch reply", &[
        ("Fetch", "responses[].partitions[].records.bytes_after", |it| it.klamm.number() == Some(0)),
        ("Fetch", "responses[].partitions[].records.batches[]", fits_in_place_of_a_part)]),
    rule("The aborted transactions in a Fetch reply", &[
        ("Fetch", "responses[].partitions[].aborted_transactions", is_null_for_no_records),
        ("Fetch", "responses[].partitions[].aborted_transactions[]", begins_after_the_records)]),
    rule("A negative limit on a Fetch's bytes", &[
        ("Fetch", "", |it| it.fails_on("max_bytes", -1))]),
    rule("An unknown isolation level", &[
        ("Fetch", "", |it| it.fails_on("isolation_level", 2)),
        ("ListOffsets", "", |it| it.fails_on("isolation_level", 2))]),
    rule("A session's topic is deleted", &[
        ("Fetch", "responses[].partitions[]", is_deleted_in_session)]),
    rule("A partition named twice", &[
        ("ListOffsets", "topics[].partitions[]", is_refused_again),
        ("DescribeProducers", "topics[].partitions[]", |it| it.is_repeat_in("partitions"))]),
    rule("The last stable offset or the largest timestamp is in deleted records", &[
        ("Fetch", "responses[].partitions[].last_stable_offset", is_raised_to_start),
        ("ListOffsets", "topics[].partitions[]", is_deleted_offset)]),
    rule("The largest timestamp is in a record that is not yet stable", &[
        ("ListOffsets", "topics[].partitions[]", is_largest_unstable)]),

    // Storage
    rule("DeleteRecords", &[
        ("DescribeLogDirs", "results[].topics[].partitions[].partition_size", is_freed_sooner)]),

    // The cluster
    rule("Changing the voters", &[
        ("RemoveRaftVoter", "error_code", |it| it.has_codes("UNSUPPORTED_VERSION", "VOTER_NOT_FOUND")),
        ("DescribeQuorum", "topics[].partitions[].current_voters[].replica_directory_id",
            |it| is_zero(it.kafka))]),
    rule("AlterReplicaLogDirs for an unknown topic with a very long name", &[
        ("AlterReplicaLogDirs", "results[]", has_name_too_long_to_move)]),
    rule("A node without a controller's listener", &[
        ("DescribeQuorum", "nodes[].listeners[]", |it| it.lacking("name").as_str() == "CONTROLLER")]),
    rule("Klamm's own APIs", &[
        ("ApiVersions", "api_keys[]", |it| it.klamm.get("api_key").number() >= Some(10_000))]),
    rule("An ACL with a code of 0", &[
        ("CreateAcls", "", closes_on_acl_code),
        ("DeleteAcls", "", closes_on_acl_code),
        ("DescribeAcls", "", closes_on_acl_code)]),
    rule("CreateAcls with a code that only a filter can have", &[
        ("CreateAcls", "results[].error_code", fails_on_filter_code)]),

    // Topics
    rule("A Metadata topic with neither name nor id", &[
        ("Metadata", "", has_neither_name_nor_id)]),
    rule("DescribeTopicPartitions for the empty name", &[
        ("DescribeTopicPartitions", "", fails_on_empty_name)]),
    rule("DescribeTopicPartitions from the largest partition index", &[
        ("DescribeTopicPartitions", "next_cursor", overflows_cursor)]),

    // Settings
    rule("The values in the reply to CreateTopics", &[
        ("CreateTopics", "topics[].configs[].value", is_spelled_as_sent)]),
    rule("IncrementalAlterConfigs with both an invalid name for the resource and an invalid operation", &[
        ("IncrementalAlterConfigs", "responses[]", |it| it.has_codes("INVALID_CONFIG", "INVALID_TOPIC_EXCEPTION"))]),
    rule("Describing a broker", &[
        ("DescribeConfigs", "results[].configs[].synonyms[]", is_default_node_id)]),
    rule("A group's `share.*`, `streams.*` and `errors.deadletterqueue.*` settings", &[
        ("DescribeConfigs", "results[].configs[]", lacks_group_setting)]),
    rule("`metadata.version`, `kraft.version`, `eligible.leader.replicas.version`", &[
        ("ApiVersions", "supported_features[]", is_fixed_feature),
        ("ApiVersions", "finalized_features[]", is_fixed_feature)]),
    rule("The cluster's live default for `min.insync.replicas`", &[
        ("CreateTopics", "topics[].configs[]", has_source_in_cluster),
        ("DescribeConfigs", "results[].configs[]", has_source_in_cluster),
        ("AlterConfigs", "responses[]", replaces_cluster_defaults)]),

    // Groups
    rule("Results for many items", &[
        ("DescribeGroups", "groups[]", |it| it.is_repeat_in("groups")),
        ("ConsumerGroupDescribe", "groups[]", |it| it.is_repeat_in("groups")),
        ("OffsetFetch", "topics[].partitions[]", |it| it.is_repeat_in("partitions")),
        ("OffsetFetch", "groups[].topics[].partitions[]", |it| it.is_repeat_in("partitions"))]),
    rule("A classic Heartbeat or SyncGroup in a consumer group whose topics have changed", &[
        ("Heartbeat", "error_code", follows_change_of_topics),
        ("SyncGroup", "", follows_change_of_topics)]),

    // Transactions
    rule("InitProducerId or EndTxn v5 in the epoch before the present one", &[
        ("InitProducerId", "", is_fenced_for_epoch_before),
        ("EndTxn", "", |it| it.exchange.version >= 5 && is_fenced_for_epoch_before(it))]),
    rule("A batch of an ended transaction is sent again in the next", &[
        ("Produce", "responses[].partition_responses[]", is_resend_across_marker)]),
    rule("An id named twice in DescribeTransactions", &[
        ("DescribeTransactions", "transaction_states[]", |it| it.is_repeat_in("transaction_states"))]),
    rule("A marker on a topic with `LogAppendTime`", &[
        ("Fetch", "responses[].partitions[].records.batches[].header.attributes", lacks_time_flag)]),
    rule("A marker with a negative producer id or epoch", &[
        ("WriteTxnMarkers", "", |it| it.fails_on("producer_epoch", -1))]),
    rule("A marker for no partition", &[
        ("WriteTxnMarkers", "markers[]", is_empty_result)]),
];

pub(crate) fn rule_for(place: &str, case: &Case<'_>) -> Option<&'static Rule> {
    let is_sighted =
        |&(api, at, holds): &Sighting| (api, at) == (case.exchange.api, place) && holds(case);
    RULES.iter().find(|rule| rule.sightings.iter().any(is_sighted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_has_its_row_in_the_manual() {
        let page = include_str!("../../../../docs/compatibility.md");
        for Rule { row, .. } in RULES {
            assert!(page.contains(&format!("\n| {row} |")), "compatibility.md has no row {row:?}");
        }
    }
}
