//! The tests of librdkafka, under each group protocol.

mod catalogue;
mod package;

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::brokers::Setup;
use super::exceptions::{self, Client};
use super::{Extent, Suite, Test, logins, tls};
use crate::kafka;

pub(super) const CLASSIC: Librdkafka = Librdkafka {
    name: "outside librdkafka classic",
    protocol: Protocol::Classic,
    short: &[
        "0102_static_group_rebalance",
        "0030_offset_commit",
        "0103_transactions",
        "0005_order",
        "0008_reqacks",
        "0012_produce_consume",
        "0014_reconsume_191",
        "0015_offsets_seek",
        "0017_compression",
        "0029_assign_offset",
        "0031_get_offsets",
        "0034_offset_reset",
        "0035_api_version",
        "0044_partition_cnt",
        "0054_offset_time",
        "0056_balanced_group_mt",
        "0073_headers",
        "0090_idempotence",
        "0099_commit_metadata",
        "0101_fetch_from_follower",
        "0129_fetch_aborted_msgs",
        // Last, because it times itself and the rush of the start is over by then.
        "0001_multiobj",
    ],
    may_skip: &[],
};

pub(super) const CONSUMER: Librdkafka = Librdkafka {
    name: "outside librdkafka consumer",
    protocol: Protocol::Consumer,
    short: &[
        "0102_static_group_rebalance",
        "0103_transactions",
        "0029_assign_offset",
        "0056_balanced_group_mt",
        "0099_commit_metadata",
        "0113_cooperative_rebalance/b_subscribe_with_cb_test",
        "0113_cooperative_rebalance/n_wildcard",
    ],
    may_skip: &[
        "0081_admin/do_test_DescribeConsumerGroups",
        "0084_destroy_flags",
        "0113_cooperative_rebalance/g_incremental_assign_call_eager",
        "0132_strategy_ordering",
    ],
};

/// Under either protocol.
const MAY_SKIP: &[&str] = &[
    "0028_long_topicnames",
    "0047_partial_buf_tmout",
    "0081_admin/do_test_DescribeConsumerGroups_with_authorized_ops",
    "0092_mixed_msgver",
    "0113_cooperative_rebalance/o_java_interop",
];

/// Those that take a minute or more, the longest first. They start first, so that the rest fit
/// in beside them.
const LONG: &[&str] = &[
    "u_multiple_subscription_changes",
    "0077_",
    "0089_",
    "0098_",
    "0103_",
    "0033_",
    "0091_",
    "0026_",
    "t_max_poll_interval_exceeded",
];

/// The scripts of a Kafka distribution that the tests call.
const SCRIPTS: [(&str, &str); 3] = [
    ("kafka-acls.sh", "org.apache.kafka.tools.AclCommand"),
    ("kafka-run-class.sh", ""),
    ("kafka-topics.sh", "org.apache.kafka.tools.TopicCommand"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Protocol {
    Classic,
    Consumer,
}

/// The suite under one group protocol.
pub(super) struct Librdkafka {
    name: &'static str,
    protocol: Protocol,
    short: &'static [&'static str],
    may_skip: &'static [&'static str],
}

impl Suite for Librdkafka {
    fn name(&self) -> &'static str {
        self.name
    }

    fn client(&self) -> Client {
        match self.protocol {
            Protocol::Classic => Client::Librdkafka,
            Protocol::Consumer => Client::LibrdkafkaConsumer,
        }
    }

    fn abreast(&self) -> usize {
        8
    }

    fn tests(&self, extent: Extent) -> Result<Vec<Test>> {
        if extent == Extent::Short {
            let test = |&name: &&str| Test { name: name.into(), setup: Setup::Three };
            return Ok(self.short.iter().map(test).collect());
        }
        let mut all = catalogue::tests(&package::source()?.join("tests"))?;
        exceptions::ensure_among(self.client(), all.iter().map(|(test, _)| test))?;
        let rank = |test: &Test| LONG.iter().position(|long| test.name.contains(long));
        all.sort_by_key(|(test, _)| rank(test).unwrap_or(LONG.len()));
        let differs = |uses_groups| uses_groups || self.protocol == Protocol::Classic;
        Ok(all.into_iter().filter(|it| differs(it.1)).map(|(test, _)| test).collect())
    }

    fn build(&self, _: &[Test]) -> Result<()> {
        package::built().map(drop)
    }

    fn command(&self, test: &Test, _: Extent, bootstrap: &str, scratch: &Path) -> Result<Command> {
        let tree = package::built()?;
        let mut settings = format!("metadata.broker.list={bootstrap}\ntest.timeout.multiplier=3\n");
        if test.setup == Setup::ThreeWithLogins {
            settings += &logins::for_librdkafka(&test.name);
        } else if test.setup == Setup::OneWithTls {
            settings += &tls::properties()?;
        }
        // The runner writes where it runs, and looks around there as if in the tree's `tests`.
        let directory = scratch.join("tests");
        fs::create_dir(&directory)?;
        fs::write(directory.join("test.conf"), settings)?;
        symlink(tree.join("tests/java"), directory.join("java"))?;
        symlink(tree.join("tests/fixtures"), directory.join("fixtures"))?;
        symlink(tree.join("src"), scratch.join("src"))?;
        write_scripts(&scratch.join("bin"))?;

        let mut command = Command::new(tree.join("tests/test-runner"));
        // Neither the entries that need no broker nor those with a proxy.
        command.args(["-L", "-E"]).current_dir(directory);
        // The runner forgives more when it sees this, and should judge alike everywhere.
        command.env_remove("CI");
        command
            .env("TESTS", catalogue::number(&test.name))
            .env("LD_LIBRARY_PATH", format!("{0}/src:{0}/src-cpp", tree.display()))
            .env("BROKERS", bootstrap)
            .env("KAFKA_PATH", scratch)
            .env("KAFKA_JARS", kafka::home()?.join("libs/*"))
            .env("TEST_KAFKA_VERSION", kafka::VERSION);
        if let Some((_, part)) = test.name.split_once('/') {
            command.env("SUBTESTS", format!("{part}:"));
        }
        if test.setup == Setup::ThreeWithoutAutoCreation {
            command.env("TEST_SCENARIO", "noautocreate");
        }
        if test.setup == Setup::OneWithTls {
            tls::set_environment(&mut command)?;
        }
        if self.protocol == Protocol::Consumer {
            command.env("TEST_CONSUMER_GROUP_PROTOCOL", "consumer");
        }
        Ok(command)
    }

    fn skips(&self, test: &Test, output: &str) -> Result<Vec<String>> {
        let (entry, part) = test.name.split_once('/').unwrap_or((&test.name, ""));
        let row =
            output.lines().rfind(|it| it.starts_with('|') && it.contains(&format!(" {entry} ")));
        let is = |state| row.is_some_and(|row| row.contains(state));
        ensure!(is(" PASSED |") || is(" SKIPPED |"), "it never ran");
        let opening = format!("[ {part}:");
        let part_passed = output.lines().any(|it| it.contains(&opening) && it.contains(": PASS ("));
        let passed = is(" PASSED |") && (part.is_empty() || part_passed);
        Ok(if passed { Vec::new() } else { vec![test.name.clone()] })
    }

    fn may_skip(&self, name: &str) -> bool {
        MAY_SKIP.contains(&name) || self.may_skip.contains(&name)
    }

    fn complaints<'a>(&self, output: &'a str) -> Vec<&'a str> {
        let from_first = output.lines().skip_while(|line| !line.contains("### Test "));
        let mut lines = from_first.take(2);
        let heading = lines.next().and_then(|line| Some(&line[line.find("Test ")?..]));
        heading.into_iter().chain(lines).collect()
    }
}

fn write_scripts(directory: &Path) -> Result<()> {
    fs::create_dir(directory)?;
    for (name, class) in SCRIPTS {
        let mut file =
            File::options().write(true).create_new(true).mode(0o755).open(directory.join(name))?;
        writeln!(
            file,
            "#!/bin/sh\nexec java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
             --class-path \"$KAFKA_JARS:$CLASSPATH\" {class} \"$@\""
        )?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_runner_shows_as_passed_has_passed() {
        let skipped = |name: &str, output: &str| {
            let test = Test { name: name.into(), setup: Setup::Three };
            CLASSIC.skips(&test, output).ok().map(|skips| !skips.is_empty())
        };
        let passed =
            "| <MAIN> |  PASSED | 1s |\n| 01_a   |  PASSED | 1s |\n| 01_ab | SKIPPED | 0s |\n";
        assert_eq!(skipped("01_a", passed), Some(false));
        assert_eq!(skipped("01_ab", passed), Some(true));
        assert_eq!(skipped("02_b", passed), None);
        assert_eq!(skipped("01_a", "| 01_a | FAILED | 1s |\n"), None);

        let parts = format!("[ x:7: once: PASS (0.1s) ]\n[ y:9: SKIP: no ]\n{passed}");
        assert_eq!(skipped("01_a/x", &parts), Some(false));
        assert_eq!(skipped("01_a/y", &parts), Some(true));
        assert_eq!(skipped("01_a/z", &parts), Some(true));
    }
}
