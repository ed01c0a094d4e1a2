//! Quotas, as `kafka-configs` manages them and as a real client feels them.

pub(super) mod guards;
mod rates;

use std::process::Command;

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::driver::Driver;
use super::tool::Tool;
use super::{Check, PATIENCE};
use crate::kafka::Program;
use crate::node::Node;
use crate::process::Dialogue;
use crate::{project_root, toolchain};

pub(super) const CHECKS: &[Check] = &[
    ("kafka-configs manages them", configs),
    ("a client is held to its rates, and another is not", rates::race),
];

fn configs(node: &mut Node, _: &Driver) -> Result<()> {
    let configs = Tool(Program::Configs, node);
    configs.run(
        "--alter --user ann --client-defaults \
         --add-config producer_byte_rate=1024,request_percentage=12.5",
    )?;
    configs.run("--alter --ip 10.1.2.3 --add-config connection_creation_rate=5")?;
    configs
        .attempt("--alter --user ann --add-config consumer_byte_rate=-1", "")?
        .expect_exception("InvalidRequestException")?;
    configs.run("--alter --user ann --client-defaults --delete-config producer_byte_rate")?;
    configs.run("--describe --entity-type users --entity-type clients")?.expect(&[
        "Quota configs for user-principal 'ann', the default client-id are request_percentage=12.5",
    ])?;
    configs
        .run("--describe --entity-type ips")?
        .expect(&["Quota configs for ip '10.1.2.3' are connection_creation_rate=5.0"])?
        .expect_no("Quota configs for user-principal")
}

/// Has `suites/python/quotas.py` do `job`.
fn ask_librdkafka<T: DeserializeOwned>(job: &serde_json::Value) -> Result<T> {
    let mut python = Command::new(toolchain::python_with("suites/python/requirements.txt")?);
    let mut dialogue = Dialogue::spawn(python.arg(project_root().join("suites/python/quotas.py")))?;
    dialogue.send(job)?;
    dialogue.receive(PATIENCE)
}
