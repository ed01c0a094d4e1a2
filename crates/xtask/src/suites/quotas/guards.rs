//! Real clients show a guard's refusal to the application, and do not retry it.

use anyhow::Result;
use serde_json::json;

use super::ask_librdkafka;
use crate::kafka::Program;
use crate::node::Node;
use crate::suites::driver::Driver;
use crate::suites::tool::Tool;
use crate::suites::{Check, same};

pub(in crate::suites) const CHECKS: &[Check] =
    &[("librdkafka gives up at once", librdkafka), ("Java shows the reason", java)];

const GUARDS: &[(&str, &str)] =
    &[("klamm.require.acks.all", "true"), ("klamm.require.idempotence", "true")];

/// It would retry for five minutes, which is longer than a check may take.
fn librdkafka(node: &mut Node, driver: &Driver) -> Result<()> {
    let topic = driver.create("guarded-c", 1, GUARDS)?;
    let errors: Vec<Option<String>> = ask_librdkafka(&json!({
        "task": "attempt", "bootstrap": node.address(), "topic": topic.name,
        "producers": [{ "acks": 1 }, { "acks": "all" }, { "enable.idempotence": true }],
    }))?;
    let errors = Vec::from_iter(errors.iter().map(Option::as_deref));
    same("errors", &errors, &[Some("INVALID_REQUIRED_ACKS"), Some("POLICY_VIOLATION"), None])
}

fn java(node: &mut Node, driver: &Driver) -> Result<()> {
    driver.create("guarded-java", 1, GUARDS)?;
    for (property, refusal) in [
        ("acks=1", "InvalidRequiredAcksException: the topic has klamm.require.acks.all"),
        ("acks=all", "PolicyViolationException: the topic has klamm.require.idempotence"),
    ] {
        let arguments = format!(
            "--topic guarded-java --command-property {property} \
             --command-property enable.idempotence=false --command-property retries=1000000"
        );
        Tool(Program::ConsoleProducer, node)
            .attempt(&arguments, "x\n")?
            .expect_exception(refusal)?;
    }
    Ok(())
}
