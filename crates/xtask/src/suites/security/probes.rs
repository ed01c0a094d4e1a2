//! Has a client try a table of ways into a node, all in one process.
//!
//! A probe in `suites/` takes an attempt on each line: an `address`, `properties` in its own names
//! and perhaps a `login`. It writes `value` to `topic`, which the node must create, reads it back,
//! and answers with an `outcome` and a `detail`.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tempfile::TempDir;

use super::stores::{Store, Stores};
use crate::process::Dialogue;
use crate::suites::PATIENCE;
use crate::suites::ecosystem::Jvm;
use crate::{project_root, toolchain};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Client {
    Java,
    Librdkafka,
    FranzGo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Outcome {
    /// It wrote a record and read it back.
    Served,
    /// It got in, as someone whom the ACLs do not let write.
    Denied,
    /// The handshake or the login failed.
    Refused,
    /// Anything else, which no case expects.
    Failed,
}

/// One way in, and what must come of it.
pub(super) struct Case {
    pub(super) name: String,
    pub(super) address: String,
    /// With none, there is no TLS.
    pub(super) trust: Option<Store>,
    pub(super) key: Option<Store>,
    pub(super) login: Option<Login>,
    pub(super) expected: Outcome,
}

#[derive(Serialize)]
pub(super) struct Login {
    pub(super) mechanism: &'static str,
    pub(super) user: &'static str,
    /// The password, or the token.
    pub(super) secret: String,
}

#[derive(Deserialize)]
struct Answer {
    outcome: Outcome,
    detail: String,
}

pub(super) struct Probes {
    pub(super) stores: Stores,
    jvm: Jvm,
    directory: TempDir,
}

impl Probes {
    pub(super) fn new() -> Result<Self> {
        let directory = toolchain::scratch_directory()?;
        Ok(Self { stores: Stores::make()?, jvm: Jvm::new(directory.path()), directory })
    }

    /// Fails with every case that does not end as it should.
    pub(super) fn judge(&self, client: Client, cases: &[Case]) -> Result<()> {
        let (mut probe, mut wrong) = (Dialogue::spawn(&mut self.command(client)?)?, Vec::new());
        for case @ Case { name, address, login, expected, .. } in cases {
            // Long enough for several records of TLS, and for the broker to send it from a file.
            let value = format!("{client:?}, {name}. ").repeat(2000);
            let properties = self.properties(client, case);
            probe.send(&json!({
                "address": address, "topic": "probes", "value": value,
                "properties": properties, "login": login,
            }))?;
            let Answer { outcome, detail } = probe.receive(PATIENCE).context(name.clone())?;
            if outcome != *expected {
                wrong.push(format!("{name}: {outcome:?}, and should be {expected:?}: {detail}"));
            }
        }
        ensure!(wrong.is_empty(), "{}", wrong.join("\n"));
        probe.finish(PATIENCE)
    }

    pub(super) fn keep_evidence(&mut self) {
        self.directory.disable_cleanup(true);
        eprintln!("The Java client's log is kept in {}", self.directory.path().display());
    }

    fn command(&self, client: Client) -> Result<Command> {
        Ok(match client {
            Client::Java => self.jvm.ours("Probe", "probe")?,
            Client::FranzGo => Command::new(toolchain::go_program("suites/probe")?),
            Client::Librdkafka => {
                let mut python =
                    Command::new(toolchain::python_with("suites/python/requirements.txt")?);
                python.arg(project_root().join("suites/python/probe.py"));
                python
            }
        })
    }

    fn properties(&self, client: Client, case: &Case) -> BTreeMap<&'static str, String> {
        let transport = if case.trust.is_some() { "SSL" } else { "PLAINTEXT" };
        let protocol =
            case.login.as_ref().map_or(transport.into(), |_| format!("SASL_{transport}"));
        let mut properties = BTreeMap::from([("security.protocol", protocol)]);
        properties.extend(case.trust.into_iter().flat_map(|it| self.stores.trusting(client, it)));
        properties.extend(case.key.into_iter().flat_map(|it| self.stores.holding(client, it)));
        properties
    }
}
