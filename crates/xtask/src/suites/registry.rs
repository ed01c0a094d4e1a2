//! The schema registry, judged by Confluent's serializers for Python and by franz-go's `pkg/sr`.
//! Apache Kafka has none, so it is not checked.
//!
//! The libraries have little in common here, so each program holds its own checks.

use std::process::Command;

use anyhow::{Result, ensure};

use super::driver::Driver;
use super::tool::capture;
use super::{Check, OneNode, SETTINGS};
use crate::node::{Broker, Node};
use crate::{project_root, toolchain};

pub(super) const CHECKS: &[Check<WithRegistry>] = &[
    ("Python's Avro serializer", |it, driver| python(it, driver, "avro")),
    ("Python's Protobuf serializer", |it, driver| python(it, driver, "protobuf")),
    ("Python's JSON serializer", |it, driver| python(it, driver, "json")),
    ("Python's client", |it, driver| python(it, driver, "client")),
    ("franz-go's serde and client", franz_go),
];

/// A node that serves HTTP.
pub(super) struct WithRegistry {
    node: Node,
    url: String,
}

impl OneNode for WithRegistry {
    fn start(broker: &Broker) -> Result<Self> {
        let mut node = Node::new(broker, SETTINGS)?;
        let url = node.serve_http()?;
        node.start().map(|()| WithRegistry { node, url })
    }

    fn node(&mut self) -> &mut Node {
        &mut self.node
    }
}

fn python(subject: &WithRegistry, driver: &Driver, check: &str) -> Result<()> {
    let mut command = Command::new(toolchain::python_with("suites/python/requirements.txt")?);
    run(command.arg(project_root().join("suites/python/registry.py")), subject, driver, check)
}

fn franz_go(subject: &mut WithRegistry, driver: &Driver) -> Result<()> {
    run(&mut Command::new(toolchain::go_program("suites/registry")?), subject, driver, "franz-go")
}

/// The program gets the broker, the registry, and a new topic that is named after the check. The
/// topic validates in full, so that what real serializers write judges that too.
fn run(program: &mut Command, subject: &WithRegistry, driver: &Driver, name: &str) -> Result<()> {
    driver.create(name, 1, &[("klamm.validate.value", "full")])?;
    let output = capture(program.args([subject.node.address(), &subject.url, name]), "")?;
    ensure!(output.succeeded && output.stdout == "passed\n", "{}{}", output.stdout, output.stderr);
    Ok(())
}
