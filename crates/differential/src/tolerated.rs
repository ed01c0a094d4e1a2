//! The deliberate differences that a seed can meet. Any other fails it.

use std::collections::BTreeSet;

use klamm_wire::Uuid;

use crate::transcript::Exchange;
use crate::value::Value;

pub(crate) struct Rule {
    /// The first cell of the row of `docs/compatibility.md` that describes the difference.
    pub(crate) row: &'static str,
    api: &'static str,
    /// Where in the answer it is: `topics[].error_code`, or nothing for the whole.
    place: &'static str,
    applies: fn(&Case<'_>) -> bool,
}

/// An exchange with Kafka, and what each broker has at the rule's place.
struct Case<'a> {
    exchange: &'a Exchange,
    kafka: &'a Value,
    klamm: &'a Value,
    /// What holds Klamm's value as a field, or in a list that is one.
    around: &'a Value,
}

const FAILURE: &str = "UNKNOWN_SERVER_ERROR";
const ABORTED: &str = "The aborted transactions in a Fetch reply";
const PRODUCED: &str = "responses[].partition_responses[]";
const FETCHED: &str = "responses[].partitions[]";

pub(crate) const RULES: &[Rule] = &[
    // What is missing
    rule("TLS, SASL, ACLs", "ApiVersions", "api_keys[]", |case| {
        matches!(case.lacking("api_key").number(), Some(17 | 36))
    }),
    rule(
        "Quotas, SCRAM users, delegation tokens, client metrics",
        "ApiVersions",
        "api_keys[]",
        |case| matches!(case.lacking("api_key").number(), Some(38..=41 | 48..=51 | 71 | 72)),
    ),
    rule("Share groups, Streams groups", "ApiVersions", "api_keys[]", |case| {
        matches!(case.lacking("api_key").number(), Some(76..=79 | 83..=94))
    }),
    rule(
        "Share groups, Streams groups",
        "ApiVersions",
        "supported_features[]",
        lacks_group_feature,
    ),
    rule(
        "Share groups, Streams groups",
        "ApiVersions",
        "finalized_features[]",
        lacks_group_feature,
    ),
    // Records
    rule("Data that does not decompress", "Produce", PRODUCED, |case| {
        case.has_codes(FAILURE, "INVALID_RECORD")
            && case.differs_only_in(&["error_code", "log_start_offset"])
    }),
    rule("A batch that is shorter than its header", "Produce", PRODUCED, |case| {
        case.has_codes(FAILURE, "CORRUPT_MESSAGE")
            && case.differs_only_in(&["error_code", "log_start_offset"])
    }),
    rule("An unknown isolation level", "Fetch", "", |case| case.fails_on("isolation_level", 2)),
    rule("An unknown isolation level", "ListOffsets", "", |case| {
        case.fails_on("isolation_level", 2)
    }),
    rule("A partition named twice", "ListOffsets", "topics[].partitions[]", |case| {
        *case.kafka == Value::Absent && has_code(case.klamm, "INVALID_REQUEST")
    }),
    rule("A partition named twice", "DescribeProducers", "topics[].partitions[]", |case| {
        let answered = case.around.get("partitions").items();
        *case.klamm == Value::Absent && answered.contains(case.kafka)
    }),
    rule("A negative limit on a Fetch's bytes", "Fetch", "", |case| case.fails_on("max_bytes", -1)),
    rule("A session's topic is deleted", "Fetch", FETCHED, |case| {
        case.exchange.request.get("session_epoch").number() > Some(0)
            && ["UNKNOWN_TOPIC_OR_PARTITION", "INCONSISTENT_TOPIC_ID"]
                .iter()
                .any(|code| case.has_codes(code, "UNKNOWN_TOPIC_ID"))
    }),
    rule("A Fetch below the log's start", "Fetch", FETCHED, |case| {
        case.has_codes("OFFSET_OUT_OF_RANGE", "OFFSET_OUT_OF_RANGE")
            && case.differs_only_in(&["log_start_offset"])
    }),
    rule(
        "The end of a Fetch reply",
        "Fetch",
        "responses[].partitions[].records.bytes_after",
        |case| case.klamm.number() == Some(0),
    ),
    // The part of a batch has used up room, in which Klamm fits a later partition's whole one.
    rule(
        "The end of a Fetch reply",
        "Fetch",
        "responses[].partitions[].records.batches[]",
        |case| {
            let parts = case.exchange.answer.all("bytes_after");
            *case.kafka == Value::Absent
                && parts.iter().any(|bytes| bytes.number() > Some(0))
                && case.exchange.request.get("max_bytes").number() < Some(1_000)
        },
    ),
    rule(ABORTED, "Fetch", "responses[].partitions[].aborted_transactions", |case| {
        case.kafka.as_str() == "None"
            && case.klamm.items().is_empty()
            && case.last_fetched().is_none()
    }),
    rule(ABORTED, "Fetch", "responses[].partitions[].aborted_transactions[]", |case| {
        case.lacking("first_offset").number() > case.last_fetched()
    }),
    // The cluster
    rule("Klamm's own APIs", "ApiVersions", "api_keys[]", |case| {
        case.klamm.get("api_key").number() >= Some(10_000)
    }),
    rule("Changing the voters", "RemoveRaftVoter", "error_code", |case| {
        case.has_codes("UNSUPPORTED_VERSION", "VOTER_NOT_FOUND")
    }),
    rule(
        "Changing the voters",
        "DescribeQuorum",
        "topics[].partitions[].current_voters[].replica_directory_id",
        |case| is_zero(case.kafka),
    ),
    rule("An ACL with a code of 0", "CreateAcls", "", closes_on_acl_code),
    rule("An ACL with a code of 0", "DeleteAcls", "", closes_on_acl_code),
    rule("An ACL with a code of 0", "DescribeAcls", "", closes_on_acl_code),
    rule(
        "A node without a controller's listener",
        "DescribeQuorum",
        "nodes[].listeners[]",
        |case| case.lacking("name").as_str() == "CONTROLLER",
    ),
    // Topics
    rule(
        "The values in the reply to CreateTopics",
        "CreateTopics",
        "topics[].configs[].value",
        |case| {
            case.exchange.request.all("value").contains(&case.kafka)
                && meaning(case.kafka.as_str()) == meaning(case.klamm.as_str())
        },
    ),
    rule("A Metadata topic with neither name nor id", "Metadata", "", |case| {
        let mut asked = case.exchange.request.get("topics").items().iter();
        asked.any(|it| it.get("name").as_str() == "None" && is_zero(it.get("topic_id")))
            && case.has_codes_in("topics", FAILURE, "INVALID_REQUEST")
    }),
    rule("DescribeTopicPartitions for the empty name", "DescribeTopicPartitions", "", |case| {
        case.exchange.request.all("name").contains(&&Value::Text(String::new()))
            && case.only_kafka_fails()
    }),
    // Settings
    rule("Describing a broker", "DescribeConfigs", "results[].configs[].synonyms[]", |case| {
        *case.kafka == Value::Absent && case.klamm.get("name").as_str() == "node.id"
    }),
    rule(FIXED_FEATURES, "ApiVersions", "supported_features[]", is_fixed_feature),
    rule(FIXED_FEATURES, "ApiVersions", "finalized_features[]", is_fixed_feature),
    rule(
        "A group's `share.*`, `streams.*` and `errors.deadletterqueue.*` settings",
        "DescribeConfigs",
        "results[].configs[]",
        |case| {
            let name = case.lacking("name").as_str();
            ["share.", "streams.", "errors.deadletterqueue."].iter().any(|it| name.starts_with(it))
        },
    ),
    rule(MIN_IN_SYNC, "CreateTopics", "topics[].configs[]", is_min_in_sync_default),
    rule(MIN_IN_SYNC, "DescribeConfigs", "results[].configs[]", is_min_in_sync_default),
    rule(MIN_IN_SYNC, "AlterConfigs", "responses[]", |case| {
        let resource =
            (case.kafka.get("resource_type").number(), case.kafka.get("resource_name").as_str());
        resource == (Some(4), "") && case.has_codes("INVALID_CONFIG", "NONE")
    }),
    // Groups
    rule("Results for many items", "DescribeGroups", "groups[]", |case| {
        case.is_repeat("groups", "group_id")
    }),
    rule("Results for many items", "ConsumerGroupDescribe", "groups[]", |case| {
        case.is_repeat("group_ids", "group_id")
    }),
    // Transactions
    rule(
        "A marker on a topic with `LogAppendTime`",
        "Fetch",
        "responses[].partitions[].records.batches[].header.attributes",
        |case| [case.kafka, case.klamm].map(Value::number) == [Some(0b11_1000), Some(0b11_0000)],
    ),
    rule(
        "A marker with a negative producer epoch",
        "WriteTxnMarkers",
        "markers[].topics[].partitions[]",
        |case| {
            case.exchange.request.all("producer_epoch")[0].number() < Some(0)
                && has_code(case.klamm, "INVALID_REQUEST")
        },
    ),
    rule("A marker for no partition", "WriteTxnMarkers", "markers[]", |case| {
        *case.kafka == Value::Absent && case.klamm.get("topics").items().is_empty()
    }),
];

const MIN_IN_SYNC: &str = "The cluster's live default for `min.insync.replicas`";

const FIXED_FEATURES: &str =
    "`metadata.version`, `kraft.version`, `eligible.leader.replicas.version`";

/// A setting's value, apart from its spelling.
fn meaning(value: &str) -> BTreeSet<String> {
    let items = value.split(',').map(str::trim);
    items.map(|it| it.parse::<f64>().map_or(it.to_lowercase(), |it| it.to_string())).collect()
}

fn is_zero(id: &Value) -> bool {
    id.as_str() == Uuid::ZERO.to_string()
}

fn lacks_group_feature(case: &Case<'_>) -> bool {
    matches!(case.lacking("name").as_str(), "share.version" | "streams.version")
}

/// Kafka leaves out a feature at level 0, and below version 4 one that can have it.
fn is_fixed_feature(case: &Case<'_>) -> bool {
    FIXED_FEATURES.contains(&format!("`{}`", case.klamm.get("name").as_str()))
        && case.differs_only_in(&["min_version"])
}

fn is_min_in_sync_default(case: &Case<'_>) -> bool {
    case.kafka.get("name").as_str() == "min.insync.replicas"
        && case.differs_only_in(&["config_source", "synonyms"])
        && [case.kafka, case.klamm].map(|it| it.get("config_source").number()) != [Some(1), Some(5)]
}

fn closes_on_acl_code(case: &Case<'_>) -> bool {
    let fields = ["type", "type_filter", "operation"];
    case.kafka.as_str() == "<connection closed>"
        && fields.iter().any(|field| case.asks(field, 0))
        && case.klamm.all("error_code").iter().all(|code| code.as_str() == "SECURITY_DISABLED")
}

const fn rule(
    row: &'static str,
    api: &'static str,
    place: &'static str,
    applies: fn(&Case<'_>) -> bool,
) -> Rule {
    Rule { row, api, place, applies }
}

pub(crate) fn rule_for(
    exchange: &Exchange,
    place: &str,
    [kafka, klamm, around]: [&Value; 3],
) -> Option<&'static Rule> {
    let case = Case { exchange, kafka, klamm, around };
    RULES
        .iter()
        .find(|rule| (rule.api, rule.place) == (exchange.api, place) && (rule.applies)(&case))
}

impl Case<'_> {
    fn has_codes(&self, kafka: &str, klamm: &str) -> bool {
        has_code(self.kafka, kafka) && has_code(self.klamm, klamm)
    }

    fn has_codes_in(&self, field: &str, kafka: &str, klamm: &str) -> bool {
        has_code(self.kafka.get(field), kafka) && has_code(self.klamm.get(field), klamm)
    }

    /// Whether the request has this number in a field whose name ends so.
    fn asks(&self, field: &str, number: i64) -> bool {
        self.exchange.request.all(field).contains(&&Value::Number(number))
    }

    /// Whether the request has this number, and Kafka fails on it while Klamm does not.
    fn fails_on(&self, field: &str, number: i64) -> bool {
        self.asks(field, number) && self.only_kafka_fails()
    }

    fn only_kafka_fails(&self) -> bool {
        let fails = |answer: &Value| answer.all("error_code").contains(&&Value::word(FAILURE));
        fails(self.kafka) && !fails(self.klamm)
    }

    /// A field of an element that only Kafka has.
    fn lacking(&self, field: &str) -> &Value {
        if *self.klamm == Value::Absent { self.kafka.get(field) } else { &Value::Absent }
    }

    /// The offset of the last record that Klamm gave for the partition.
    fn last_fetched(&self) -> Option<i64> {
        let batches = self.around.get("records").get("batches").items();
        batches.last()?.get("records").items().last()?.get("offset").number()
    }

    /// Whether only Kafka has this element, for a name that a list in the request has twice.
    fn is_repeat(&self, list: &str, name: &str) -> bool {
        let asked = self.exchange.request.get(list).items().iter();
        asked.filter(|&asked| asked == self.lacking(name)).count() > 1
    }

    /// Whether Klamm has each of Kafka's fields but these.
    fn differs_only_in(&self, names: &[&str]) -> bool {
        let Value::Fields(fields) = self.kafka else { return true };
        fields
            .iter()
            .all(|(name, value)| names.contains(&name.as_str()) || value == self.klamm.get(name))
    }
}

/// Whether this is the error code, or has it and no other.
fn has_code(value: &Value, code: &str) -> bool {
    let codes = value.all("error_code");
    value.as_str() == code || !codes.is_empty() && codes.iter().all(|it| it.as_str() == code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_has_its_row_in_the_manual() {
        let page = include_str!("../../../docs/compatibility.md");
        for Rule { row, .. } in RULES {
            assert!(page.contains(&format!("\n| {row} |")), "compatibility.md has no row {row:?}");
        }
    }
}
