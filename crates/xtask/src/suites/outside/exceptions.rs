//! The tests that are not run, and why. `docs/compatibility.md` has the same table.

use std::fmt;

use anyhow::{Result, ensure};

use super::Test;
use Client::{FranzGo, KafkaGo, Librdkafka, LibrdkafkaConsumer};
use Reason::{FailsOnKafka, Needs, Strays};

/// Whose tests they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Client {
    Librdkafka,
    /// Under the consumer protocol, where the exceptions of [`Client::Librdkafka`] hold too.
    LibrdkafkaConsumer,
    FranzGo,
    KafkaGo,
}

#[derive(Clone, Copy)]
pub(super) enum Reason {
    /// A feature that Klamm lacks.
    Needs(&'static str),
    /// How it reaches beyond the brokers that were started for it.
    Strays(&'static str),
    /// How it does so.
    FailsOnKafka(&'static str),
}

/// Each name is a test, or a part as `test/part`.
const EXCEPTIONS: &[(Client, &[&str], Reason)] = &[
    (
        Librdkafka,
        &[
            "0135_sasl_credentials/do_test_share_consumer",
            "0142_reauthentication/do_test_share_consumer",
            "0142_reauthentication/do_test_share_oauthbearer",
            "0142_reauthentication/do_test_share_reauth_failure",
            "0170_share_consumer_subscription",
            "0171_share_consumer_consume",
            "0172_share_consumer_acknowledge",
            "0173_share_consumer_commit_async",
            "0174_share_consumer_concurrency",
            "0175_share_consumer_groups",
            "0176_share_consumer_commit_sync",
            "0177_share_consumer_transactions",
            "0178_share_consumer_close",
            "0179_share_consumer_destroy",
            "0180_share_consumer_config",
            "0181_share_consumer_topic_delete",
            "0184_share_consumer_topic_recreate",
            "0185_share_consumer_max_poll_interval",
        ],
        Needs("share groups"),
    ),
    (Librdkafka, &["0019_list_groups"], Strays("Dials a fixed port that it expects to be closed")),
    (
        Librdkafka,
        &["0126_oauthbearer_oidc"],
        Strays("Asks an outside identity provider and clouds' metadata services for tokens"),
    ),
    (
        Librdkafka,
        &[
            "0049_consume_conn_close",
            "0068_produce_timeout",
            "0075_retry",
            "0076_produce_retry",
            "0086_purge_remote",
            "0088_produce_metadata_timeout",
            "0094_idempotence_msg_timeout",
        ],
        Strays("Runs a proxy that listens on every interface"),
    ),
    (
        LibrdkafkaConsumer,
        &["0045_subscribe_update_topic_remove"],
        FailsOnKafka("it expects a member to give up all its partitions in a rebalance"),
    ),
    (FranzGo, &["TestShareGroup", "TestConsumeRegexShareSkipsInternal"], Needs("share groups")),
    (
        KafkaGo,
        &["TestWriter/running_out_of_max_attempts_should_return_an_error"],
        Strays("Dials a fixed port that it expects to be closed"),
    ),
    (
        KafkaGo,
        &[
            "TestReaderConsumerGroup/verify_offset_committed",
            "TestReaderConsumerGroup/verify_offset_committed_when_using_interval_committer",
            "TestReaderConsumerGroup/consumer_group_commits_on_close",
        ],
        FailsOnKafka("a helper of the tests panics"),
    ),
    (
        KafkaGo,
        &["TestReaderConsumerGroup/consumer_group_rebalance"],
        FailsOnKafka("it expects two readers to get equal shares of three partitions"),
    ),
    (KafkaGo, &["TestReaderReadCompactedMessage"], FailsOnKafka("`segment.bytes=200` is refused")),
];

/// The exceptions that are `test` or a part of it.
pub(super) fn within(client: Client, test: &str) -> impl Iterator<Item = (&'static str, Reason)> {
    of(client).filter(move |(name, _)| is_within(name, test))
}

/// Fails if an exception names no test of the whole suite, as it may after an upgrade.
pub(super) fn ensure_among<'a>(
    client: Client,
    tests: impl Iterator<Item = &'a Test> + Clone,
) -> Result<()> {
    for (name, _) in of(client) {
        let exists = tests.clone().any(|test| is_within(name, &test.name));
        ensure!(exists, "{name} is excepted, but {client:?} has no such test");
    }
    Ok(())
}

fn of(client: Client) -> impl Iterator<Item = (&'static str, Reason)> {
    let applies =
        move |whose| whose == client || (whose, client) == (Librdkafka, LibrdkafkaConsumer);
    let rows = EXCEPTIONS.iter().filter(move |(whose, ..)| applies(*whose));
    rows.flat_map(|&(_, names, reason)| names.iter().map(move |&name| (name, reason)))
}

fn is_within(name: &str, test: &str) -> bool {
    name.strip_prefix(test).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Needs(feature) => write!(formatter, "Needs {feature}"),
            Strays(how) => formatter.write_str(how),
            FailsOnKafka(how) => write!(formatter, "Fails on Kafka: {how}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exception_covers_no_test_whose_name_merely_begins_alike() {
        let names = |test| Vec::from_iter(within(KafkaGo, test).map(|(name, _)| name));
        assert_eq!(names("TestReaderReadCompactedMessage"), ["TestReaderReadCompactedMessage"]);
        assert_eq!(names("TestReaderConsumerGroup").len(), 4);
        assert!(names("TestReader").is_empty());
    }

    #[test]
    fn an_exception_for_one_protocol_leaves_the_other_alone() {
        let count = |test| [Librdkafka, LibrdkafkaConsumer].map(|it| within(it, test).count());
        assert_eq!(count("0045_subscribe_update_topic_remove"), [0, 1]);
        assert_eq!(count("0019_list_groups"), [1, 1]);
    }

    #[test]
    fn the_manual_has_exactly_these_exceptions() {
        let mut table = "\n\n| Client | Tests | Reason |\n|---|---|---|\n".to_owned();
        for (client, names, reason) in EXCEPTIONS {
            let client = match client {
                Librdkafka => "librdkafka",
                LibrdkafkaConsumer => "librdkafka, consumer protocol only",
                FranzGo => "franz-go",
                KafkaGo => "kafka-go",
            };
            table += &format!("| {client} | `{}` | {reason} |\n", names.join("`, `"));
        }
        let manual = std::fs::read_to_string(crate::project_root().join("docs/compatibility.md"));
        assert!(manual.unwrap().contains(&format!("{table}\n")), "it should have:{table}");
    }
}
