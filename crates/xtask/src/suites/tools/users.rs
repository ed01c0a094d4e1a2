//! `kafka-configs` on users, and whether Java's client can then log in as them.

use std::fs;

use anyhow::Result;

use super::{Check, Driver};
use crate::kafka::Program;
use crate::node::{Broker, Node, free_address};
use crate::suites::tool::{Output, Tool, capture};
use crate::suites::{OneNode, SETTINGS};
use crate::toolchain;

pub(in crate::suites) const CHECKS: &[Check<WithLogins>] = &[("kafka-configs on users", manage)];

/// A node with a second listener, which takes SCRAM.
pub(in crate::suites) struct WithLogins {
    node: Node,
    for_users: String,
}

impl OneNode for WithLogins {
    fn start(broker: &Broker) -> Result<Self> {
        let (mut node, for_users) = (Node::new(broker, SETTINGS)?, free_address()?);
        node.add_sasl_listener(&for_users, &["SCRAM-SHA-256", "SCRAM-SHA-512"], &[]);
        node.start().map(|()| Self { node, for_users })
    }

    fn node(&mut self) -> &mut Node {
        &mut self.node
    }
}

impl WithLogins {
    /// Runs `kafka-configs` as `ann`, by SCRAM-SHA-512.
    fn as_ann(&self, password: &str, arguments: &str) -> Result<Output> {
        let directory = toolchain::scratch_directory()?;
        let file = directory.path().join("ann.properties");
        let properties = format!(
            "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-512\n\
             sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
             username=\"ann\" password=\"{password}\";\n"
        );
        fs::write(&file, properties)?;
        let mut command = Program::Configs.command()?;
        command.args(["--bootstrap-server", &self.for_users, "--command-config"]).arg(file);
        capture(command.args(arguments.split_whitespace()), "")
    }
}

fn manage(subject: &mut WithLogins, _: &Driver) -> Result<()> {
    let configs = Tool(Program::Configs, &subject.node);
    configs.run("--alter --user ann --add-config SCRAM-SHA-512=[iterations=8192,password=one]")?;
    subject
        .as_ann("one", "--alter --user bob --add-config SCRAM-SHA-256=[password=two]")?
        .expect(&["Completed updating config for user bob."])?;
    configs.run("--describe --entity-type users")?.expect(&[
        "SCRAM credential configs for user-principal 'ann' are SCRAM-SHA-512=iterations=8192",
        "SCRAM credential configs for user-principal 'bob' are SCRAM-SHA-256=iterations=4096",
    ])?;

    configs.run("--alter --user ann --delete-config SCRAM-SHA-512")?;
    subject
        .as_ann("one", "--alter --user bob --delete-config SCRAM-SHA-256")?
        .expect_exception("SaslAuthenticationException")
}
