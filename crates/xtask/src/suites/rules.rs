//! Rules and teams, as Kafka's own tools show them. Apache Kafka has neither, so it is not checked.

use anyhow::{Result, ensure};

use super::Check;
use super::driver::Driver;
use super::tool::{Output, Tool};
use crate::kafka::Program;
use crate::node::Node;
use crate::process;

pub(super) const CHECKS: &[Check] = &[
    ("kafka-topics and kafka-configs show the rule and an example", refusals),
    ("the Java producer reports a spent budget", budget),
];

fn refusals(node: &mut Node, driver: &Driver) -> Result<()> {
    driver.create("orders", 1, &[])?;
    node.klamm("rule set house --dotted-names --max retention.ms=30d")?;
    expect_refusal(
        &Tool(Program::Topics, node).attempt("--create --topic ShoppingCarts", "")?,
        "topic ShoppingCarts would break rule house: its name must be lower-case words with dots \
         between them. For example, shopping.carts would pass",
    )?;
    let (configs, alter) = (Tool(Program::Configs, node), "--alter --topic orders --add-config");
    expect_refusal(
        &configs.attempt(&format!("{alter} retention.ms=-1"), "")?,
        "For example, retention.ms=2592000000 would pass",
    )?;
    configs.run(&format!("{alter} klamm.owner=alice,klamm.description=Orders"))?;
    let exported = node.klamm("export")?;
    ensure!(
        exported.contains("owner: alice") && exported.contains("description: Orders"),
        "{exported}"
    );
    Ok(())
}

fn budget(node: &mut Node, driver: &Driver) -> Result<()> {
    node.klamm("team set sales --prefix sales. --max-bytes 1")?;
    driver.append(&mut driver.create("sales.leads", 1, &[])?, 1)?;
    process::poll(super::PATIENCE, "the team to be full", || {
        Ok(node.klamm("team list")?.contains("(full)").then_some(()))
    })?;
    expect_refusal(
        &Tool(Program::ConsoleProducer, node)
            .attempt("--topic sales.leads --sync", "one more\n")?,
        "team sales has spent its budget of 1 bytes",
    )
}

fn expect_refusal(output: &Output, message: &str) -> Result<()> {
    output.expect_exception("PolicyViolationException")?;
    let printed = format!("{}{}", output.stdout, output.stderr);
    ensure!(printed.contains(message), "expected {message:?} in:\n{printed}");
    Ok(())
}
