//! The tests of franz-go and kafka-go, which are those of their Go modules.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::brokers::Setup;
use super::exceptions::{self, Client};
use super::{Extent, Suite, Test, logins};
use crate::{kafka, process, toolchain};

pub(super) const FRANZ_GO: Module = Module {
    name: "outside franz-go",
    client: Client::FranzGo,
    path: "github.com/twmb/franz-go",
    version: "1.22.3",
    checksum: "h1:RHe35s34pKefMLyL+ZYJ6mQVtfFZz4zHDHVkTyACur0=",
    main_package: "pkg/kgo",
    other_packages: &[],
    // The other files test share groups or need no broker.
    files: Some(&["group", "txn", "client", "consumer", "produce_request"]),
    short: &["TestGroupETL", "TestTxnEtl"],
    may_skip: &["TestIssueProduceBrokerTooOldFailsRecords"],
    // It skips the consumer protocol unless an earlier test has asked the broker for its versions.
    preludes: &[("TestGroupSimple", "TestPauseIssueOct2023")],
    setup: Setup::Three,
    with_logins: (
        Setup::ThreeWithLogins,
        &["TestOAuthAuth", "TestSCRAMAuth", "TestSCRAMAuthBadCredentials"],
    ),
    // The two ETL tests each keep a core busy.
    abreast: 2,
    configure: |command, extent, bootstrap| {
        command.env("KGO_SEEDS", bootstrap).env("KGO_LOG_LEVEL", "none");
        logins::for_franz_go(command, bootstrap);
        match extent {
            Extent::Short => {
                command.env("KGO_TEST_RECORDS", "10000").env("KGO_TEST_MAX_TOPIC_PARTS", "3")
            }
            Extent::All => command.env("KGO_TEST_RECORDS", "50000"),
        };
    },
};

pub(super) const KAFKA_GO: Module = Module {
    name: "outside kafka-go",
    client: Client::KafkaGo,
    path: "github.com/segmentio/kafka-go",
    version: "0.4.51",
    checksum: "h1:JgDPPG75tC1rWIS2Me6MwcvXJ6f49UQ4HjAOef71Hno=",
    main_package: ".",
    other_packages: &["compress", "sasl", "topics"],
    files: None,
    short: &[
        "TestConn",
        "TestClientDeleteGroups",
        "TestClientDescribeGroups",
        "TestClientFetch",
        "TestClientFetchCompressed",
        "TestClientJoinGroup",
        "TestClientLeaveGroup",
        "TestClientListGroups",
        "TestClientOffsetCommit",
        "TestClientProduce",
        "TestClientProduceAndConsume",
        "TestClientProduceCompressed",
        "TestClientProduceEmptyRecords",
        "TestClientProduceNilRecords",
        "TestClientSyncGroup",
    ],
    may_skip: &[
        "TestClientAddOffsetsToTxn",
        "TestClientAddPartitionsToTxn",
        "TestClientInitProducerId",
        "TestClientTxnOffsetCommit",
        "TestConn/nettest",
        "TestConsumerGroupWithMissingTopic",
        "TestReadTruncatedMessages",
    ],
    preludes: &[],
    setup: Setup::One,
    with_logins: (
        Setup::OneWithLogins,
        &[
            "TestErrorCannotConnect",
            "TestErrorCannotConnectGroupSubscription",
            "TestUnsupportedSASLMechanism",
            "TestWriter",
            "sasl.TestSASL",
        ],
    ),
    abreast: 3,
    configure: |command, _, _| {
        // As in kafka-go's own CI, where the test of net.Conn fails on recent Kafka.
        command.env("KAFKA_VERSION", kafka::VERSION).env("KAFKA_SKIP_NETTEST", "1");
    },
};

/// Where a package's tests are compiled to, in its directory.
const PROGRAM: &str = "package.test";

/// A Go module, and which of its tests need a broker.
pub(super) struct Module {
    name: &'static str,
    client: Client,
    path: &'static str,
    version: &'static str,
    checksum: &'static str,
    /// A directory, whose tests go by their bare names.
    main_package: &'static str,
    /// Directories, whose tests are called `directory.Test`.
    other_packages: &'static [&'static str],
    /// Which `*_test.go` files hold the tests, if not all do.
    files: Option<&'static [&'static str]>,
    short: &'static [&'static str],
    may_skip: &'static [&'static str],
    /// A test, and another that must run before it in the same process.
    preludes: &'static [(&'static str, &'static str)],
    setup: Setup,
    /// Another setup, and the tests that need it.
    with_logins: (Setup, &'static [&'static str]),
    abreast: usize,
    /// Tells the tests how much to do and where the brokers are.
    configure: fn(&mut Command, Extent, &str),
}

impl Module {
    /// A copy of the module, because Go's own is read-only and `go test` must amend kafka-go's.
    fn source(&self) -> Result<PathBuf> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Download {
            dir: PathBuf,
            sum: String,
        }

        let (_, name) = self.path.rsplit_once('/').expect("it is below a host");
        toolchain::cached(&format!("{name}-{}", self.version), |staging| {
            let module = format!("{}@v{}", self.path, self.version);
            let mut download = Command::new("go");
            download.args(["mod", "download", "-json", &module]).current_dir(staging);
            let Download { dir, sum } = serde_json::from_slice(&process::output(&mut download)?)?;
            ensure!(sum == self.checksum, "{module} has the checksum {sum}, not {}", self.checksum);
            toolchain::copy_into(&dir, staging)
        })
    }

    /// A test's package directory, and its name there.
    fn locate<'a>(&self, test: &'a Test) -> (&'a str, &'a str) {
        test.name.split_once('.').unwrap_or((self.main_package, &test.name))
    }

    fn names_in(&self, package: &str) -> Result<Vec<String>> {
        let directory = self.source()?.join(package);
        let mut files = Vec::new();
        if let Some(stems) = self.files {
            files.extend(stems.iter().map(|stem| directory.join(format!("{stem}_test.go"))));
        } else {
            for entry in fs::read_dir(&directory)? {
                files.push(entry?.path());
            }
            files.retain(|path| path.to_string_lossy().ends_with("_test.go"));
            files.sort();
        }
        let mut names = Vec::new();
        for file in files {
            names.extend(test_functions(&fs::read_to_string(file)?).map(String::from));
        }
        Ok(names)
    }
}

impl Suite for Module {
    fn name(&self) -> &'static str {
        self.name
    }

    fn client(&self) -> Client {
        self.client
    }

    fn abreast(&self) -> usize {
        self.abreast
    }

    fn tests(&self, extent: Extent) -> Result<Vec<Test>> {
        let test = |name: String| match self.with_logins {
            (setup, tests) if tests.contains(&&*name) => Test { name, setup },
            _ => Test { name, setup: self.setup },
        };
        if extent == Extent::Short {
            return Ok(self.short.iter().map(|&name| test(name.into())).collect());
        }
        let mut tests = Vec::from_iter(self.names_in(self.main_package)?.into_iter().map(test));
        for package in self.other_packages {
            tests.extend(self.names_in(package)?.iter().map(|it| test(format!("{package}.{it}"))));
        }
        exceptions::ensure_among(self.client, tests.iter())?;
        Ok(tests)
    }

    fn build(&self, tests: &[Test]) -> Result<()> {
        for package in BTreeSet::from_iter(tests.iter().map(|test| self.locate(test).0)) {
            let mut compile = Command::new("go");
            compile.args(["test", "-mod=mod", "-vet=off", "-c", "-o", PROGRAM]);
            process::run(compile.current_dir(self.source()?.join(package)))?;
        }
        Ok(())
    }

    fn command(&self, test: &Test, extent: Extent, bootstrap: &str, _: &Path) -> Result<Command> {
        let (package, name) = self.locate(test);
        let directory = self.source()?.join(package);
        let mut command = Command::new(directory.join(PROGRAM));
        let preludes = self.preludes.iter().filter(|it| it.0 == name).map(|it| it.1);
        let names = Vec::from_iter(preludes.chain([name])).join("|");
        command.current_dir(directory).args(["-test.v", "-test.run", &format!("^({names})$")]);
        // Go runs as many parts at once as there are cores, and they too mostly wait.
        command.args(["-test.parallel", "8", "-test.timeout", "10m"]);
        let parts = exceptions::within(self.client, &test.name);
        let parts = Vec::from_iter(parts.filter_map(|(name, _)| Some(name.split_once('/')?.1)));
        if !parts.is_empty() {
            command.args(["-test.skip", &format!("^{name}$/^({})$", parts.join("|"))]);
        }
        (self.configure)(&mut command, extent, bootstrap);
        Ok(command)
    }

    fn skips(&self, test: &Test, output: &str) -> Result<Vec<String>> {
        let with = |verdict| {
            let named = output.lines().filter_map(move |it| it.trim_start().strip_prefix(verdict));
            named.filter_map(|rest| rest.split(' ').next())
        };
        let (_, name) = self.locate(test);
        with("--- PASS: ")
            .chain(with("--- SKIP: "))
            .find(|&it| it == name)
            .context("it never ran")?;
        let package = &test.name[..test.name.len() - name.len()];
        Ok(with("--- SKIP: ").map(|name| format!("{package}{name}")).collect())
    }

    fn may_skip(&self, name: &str) -> bool {
        self.may_skip.contains(&name)
    }

    fn complaints<'a>(&self, output: &'a str) -> Vec<&'a str> {
        let is_verdict = |line: &&str| line.contains("--- FAIL: ") || line.starts_with("panic: ");
        // What a test reports cannot be told from what it merely logs, and tends to come last.
        let reports = output.lines().rev().filter(|line| line.contains("_test.go:")).take(4);
        output.lines().filter(is_verdict).chain(reports).collect()
    }
}

fn test_functions(source: &str) -> impl Iterator<Item = &str> {
    let declarations =
        source.lines().filter_map(|line| line.strip_prefix("func ")?.split_once('('));
    declarations
        .filter(|(name, arguments)| name.starts_with("Test") && arguments.contains("*testing.T)"))
        .map(|(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_test_functions_are_tests() {
        let source = "func TestA(t *testing.T) {\nfunc testB(t *testing.T) {\n\
                      func TestMain(m *testing.M) {\nfunc (x X) TestC(t *testing.T) {\n";
        assert_eq!(Vec::from_iter(test_functions(source)), ["TestA"]);
    }

    #[test]
    fn a_process_that_ran_nothing_has_not_passed() {
        let test = Test { name: "topics.TestA".into(), setup: Setup::One };
        let skips = |output| KAFKA_GO.skips(&test, output).ok();
        assert_eq!(skips("testing: warning: no tests to run\nPASS\n"), None);
        assert_eq!(skips("--- PASS: TestAB (0.00s)\nPASS\n"), None);
        assert_eq!(skips("--- PASS: TestA (0.00s)\nPASS\n"), Some(vec![]));
        assert_eq!(skips("--- SKIP: TestA (0.00s)\nPASS\n"), Some(vec![test.name.clone()]));
    }
}
