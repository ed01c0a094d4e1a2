//! What must hold for each rule to apply, in the table's order.

use std::collections::BTreeSet;

use klamm_wire::Uuid;

use super::case::{Case, FAILURE, has_code};
use crate::normalise::UNREADABLE;
use crate::transcript::Exchange;
use crate::value::Value;

const LARGEST_TIMESTAMP: i64 = -3;
const READ_COMMITTED: i64 = 1;

pub(super) fn lacking_api(case: &Case<'_>) -> i64 {
    case.lacking("api_key").number().unwrap_or(-1)
}

pub(super) fn lacks_group_feature(case: &Case<'_>) -> bool {
    matches!(case.lacking("name").as_str(), "share.version" | "streams.version")
}

pub(super) fn is_unreadable(case: &Case<'_>, klamms_code: &str) -> bool {
    let request = &case.exchange.request;
    (has_part_of_batch(request) || request.to_string().contains(UNREADABLE))
        && case.has_codes(FAILURE, klamms_code)
        && case.differs_only_in(&["error_code", "log_start_offset"])
}

fn has_part_of_batch(message: &Value) -> bool {
    message.all("bytes_after").iter().any(|bytes| bytes.number() > Some(0))
}

pub(super) fn is_below_start(case: &Case<'_>) -> bool {
    case.has_codes("OFFSET_OUT_OF_RANGE", "OFFSET_OUT_OF_RANGE")
        && case.differs_only_in(&["log_start_offset"])
}

/// Kafka spends a tight limit on part of a batch, where Klamm fits a later partition's whole one.
pub(super) fn fits_in_place_of_a_part(case: &Case<'_>) -> bool {
    *case.kafka == Value::Absent
        && has_part_of_batch(&case.exchange.answer)
        && case.exchange.request.get("max_bytes").number() < Some(1_000)
}

pub(super) fn is_null_for_no_records(case: &Case<'_>) -> bool {
    case.kafka.as_str() == "None" && case.klamm.items().is_empty() && last_fetched(case).is_none()
}

pub(super) fn begins_after_the_records(case: &Case<'_>) -> bool {
    case.lacking("first_offset").number() > last_fetched(case)
}

/// The offset of the last record that Klamm gave for the partition.
fn last_fetched(case: &Case<'_>) -> Option<i64> {
    let batches = case.around.get("records").get("batches").items();
    batches.last()?.get("records").items().last()?.get("offset").number()
}

pub(super) fn is_deleted_in_session(case: &Case<'_>) -> bool {
    let kafkas_codes =
        ["UNKNOWN_TOPIC_OR_PARTITION", "INCONSISTENT_TOPIC_ID", "TOPIC_AUTHORIZATION_FAILED"];
    case.exchange.request.get("session_epoch").number() > Some(0)
        && kafkas_codes.iter().any(|code| case.has_codes(code, "UNKNOWN_TOPIC_ID"))
}

pub(super) fn is_refused_again(case: &Case<'_>) -> bool {
    *case.kafka == Value::Absent && has_code(case.klamm, "INVALID_REQUEST")
}

pub(super) fn is_raised_to_start(case: &Case<'_>) -> bool {
    case.klamm == case.around.get("log_start_offset") && case.kafka.number() < case.klamm.number()
}

/// The highest start that DeleteRecords has given a partition with the index of `partition`.
fn deleted_below(case: &Case<'_>, partition: &Value) -> Option<i64> {
    let deletions = case.earlier.iter().filter(|earlier| earlier.api == "DeleteRecords");
    let results = deletions.flat_map(|it| it.answer.all("partitions")).flat_map(Value::items);
    let results =
        results.filter(|it| it.get("partition_index") == partition.get("partition_index"));
    results.filter_map(|it| it.get("low_watermark").number()).max()
}

pub(super) fn is_deleted_offset(case: &Case<'_>) -> bool {
    (Some(0)..deleted_below(case, case.kafka)).contains(&case.kafka.get("offset").number())
        && (case.asks("timestamp", LARGEST_TIMESTAMP)
            || case.asks("isolation_level", READ_COMMITTED))
        && case.has_codes("NONE", "NONE")
}

pub(super) fn is_largest_unstable(case: &Case<'_>) -> bool {
    case.asks("timestamp", LARGEST_TIMESTAMP)
        && case.asks("isolation_level", READ_COMMITTED)
        && case.kafka.get("offset").number() == Some(-1)
        && case.has_codes("NONE", "NONE")
}

pub(super) fn is_freed_sooner(case: &Case<'_>) -> bool {
    deleted_below(case, case.around) > Some(0) && case.klamm.number() < case.kafka.number()
}

pub(super) fn is_zero(id: &Value) -> bool {
    id.as_str() == Uuid::ZERO.to_string()
}

pub(super) fn has_name_too_long_to_move(case: &Case<'_>) -> bool {
    case.kafka.get("topic_name").as_str().len() > 210
        && case.has_codes("INVALID_TOPIC_EXCEPTION", "UNKNOWN_TOPIC_OR_PARTITION")
}

pub(super) fn closes_on_acl_code(case: &Case<'_>) -> bool {
    case.kafka.as_str() == "<connection closed>"
        && ["type", "type_filter", "operation"].iter().any(|field| case.asks(field, 0))
        && ["INVALID_REQUEST", "CLUSTER_AUTHORIZATION_FAILED"]
            .iter()
            .any(|it| has_code(case.klamm, it))
}

pub(super) fn fails_on_filter_code(case: &Case<'_>) -> bool {
    let is_any = ["type", "operation"].iter().any(|field| case.asks(field, 1));
    (is_any || case.asks("pattern_type", 2)) && case.has_codes(FAILURE, "INVALID_REQUEST")
}

pub(super) fn has_neither_name_nor_id(case: &Case<'_>) -> bool {
    let mut asked = case.exchange.request.get("topics").items().iter();
    asked.any(|it| it.get("name").as_str() == "None" && is_zero(it.get("topic_id")))
        && case.only_kafka_fails()
}

pub(super) fn fails_on_empty_name(case: &Case<'_>) -> bool {
    case.exchange.request.all("name").contains(&&Value::Text(String::new()))
        && case.only_kafka_fails()
}

pub(super) fn overflows_cursor(case: &Case<'_>) -> bool {
    case.asks("partition_index", i32::MAX.into())
        && case.kafka.get("partition_index").number().is_some_and(|index| index < 0)
}

pub(super) fn is_spelled_as_sent(case: &Case<'_>) -> bool {
    let meaning = |value: &Value| -> BTreeSet<String> {
        let items = value.as_str().split(',').map(str::trim);
        items.map(|it| it.parse::<f64>().map_or(it.to_lowercase(), |it| it.to_string())).collect()
    };
    case.exchange.request.all("value").contains(&case.kafka)
        && meaning(case.kafka) == meaning(case.klamm)
}

pub(super) fn is_default_node_id(case: &Case<'_>) -> bool {
    *case.kafka == Value::Absent && case.klamm.get("name").as_str() == "node.id"
}

pub(super) fn lacks_group_setting(case: &Case<'_>) -> bool {
    let name = case.lacking("name").as_str();
    ["share.", "streams.", "errors.deadletterqueue."].iter().any(|start| name.starts_with(start))
}

/// Kafka leaves out a feature at level 0, and below version 4 one that can have it.
pub(super) fn is_fixed_feature(case: &Case<'_>) -> bool {
    let fixed = ["metadata.version", "kraft.version", "eligible.leader.replicas.version"];
    fixed.contains(&case.klamm.get("name").as_str()) && case.differs_only_in(&["min_version"])
}

pub(super) fn has_source_in_cluster(case: &Case<'_>) -> bool {
    const CLUSTER: Option<i64> = Some(3);
    const BUILT_IN: Option<i64> = Some(5);
    let [kafka, klamm] = [case.kafka, case.klamm].map(|it| it.get("config_source").number());
    case.kafka.get("name").as_str() == "min.insync.replicas"
        && case.differs_only_in(&["config_source", "synonyms"])
        && (kafka == klamm || (kafka, klamm) == (CLUSTER, BUILT_IN))
}

pub(super) fn replaces_cluster_defaults(case: &Case<'_>) -> bool {
    const BROKER: Option<i64> = Some(4);
    case.kafka.get("resource_type").number() == BROKER
        && case.kafka.get("resource_name").as_str().is_empty()
        && case.has_codes("INVALID_CONFIG", "NONE")
}

pub(super) fn follows_change_of_topics(case: &Case<'_>) -> bool {
    let group = case.exchange.request.get("group_id");
    let is_join = |it: &Exchange| {
        it.api == "JoinGroup" && it.request.get("group_id") == group && has_code(&it.answer, "NONE")
    };
    let mut since_join = case.earlier.iter().rev().take_while(|it| !is_join(it));
    let changers = ["CreateTopics", "CreatePartitions", "DeleteTopics", "Metadata"];
    group.as_str().ends_with("mixed")
        && case.has_codes("NONE", "REBALANCE_IN_PROGRESS")
        && since_join.any(|it| changers.contains(&it.api))
}

pub(super) fn is_fenced_for_epoch_before(case: &Case<'_>) -> bool {
    let request = &case.exchange.request;
    let answers = case.earlier.iter().map(|earlier| &earlier.answer);
    let given = answers.filter(|answer| answer.get("producer_id") == request.get("producer_id"));
    let present = given.filter_map(|answer| answer.get("producer_epoch").number()).max();
    request.get("producer_epoch").number().map(|epoch| epoch + 1) == present
        && ["PRODUCER_FENCED", "INVALID_PRODUCER_EPOCH"].iter().any(|it| has_code(case.klamm, it))
}

/// Kafka shows that it took a batch for a resend by giving its time.
pub(super) fn is_resend_across_marker(case: &Case<'_>) -> bool {
    case.exchange.request.get("transactional_id").as_str() != "None"
        && case.has_codes("NONE", "OUT_OF_ORDER_SEQUENCE_NUMBER")
        && case.kafka.get("log_append_time_ms").number() != Some(-1)
}

pub(super) fn lacks_time_flag(case: &Case<'_>) -> bool {
    const MARKER: i64 = 0b11_0000;
    const LOG_APPEND_TIME: i64 = 0b1000;
    (case.kafka.number(), case.klamm.number()) == (Some(MARKER | LOG_APPEND_TIME), Some(MARKER))
}

pub(super) fn is_empty_result(case: &Case<'_>) -> bool {
    *case.kafka == Value::Absent && case.klamm.get("topics").items().is_empty()
}
