//! `kafka-reassign-partitions` and `kafka-log-dirs`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Input, RECORDS, Trio, VALUE_BYTES, fill};
use crate::cluster::IDS;
use crate::kafka::Program;
use crate::process;
use crate::suites::driver::{Driver, Topic};
use crate::suites::tool::Output;
use crate::suites::{PATIENCE, same};

pub(super) fn reassign(trio: &Trio, arguments: &str, plan: &Input) -> Result<Output> {
    let arguments = format!("{arguments} --reassignment-json-file");
    trio.tool(Program::ReassignPartitions).run_on(&arguments, plan.path())
}

/// The last line of JSON that a tool printed.
fn last_json(output: &Output) -> Result<Value> {
    let line = output.stdout.lines().rfind(|line| line.starts_with('{'));
    Ok(serde_json::from_str(line.with_context(|| format!("no JSON in {output:?}"))?)?)
}

/// Which of a node's data directories hold the first partition of `topic`.
fn homes(trio: &Trio, id: i32, topic: &Topic) -> Vec<PathBuf> {
    let mut directories = trio.node(id).data_directories();
    directories.retain(|directory| directory.join(format!("{}-0", topic.name)).exists());
    directories
}

fn await_homes(trio: &Trio, id: i32, topic: &Topic, expected: &[PathBuf]) -> Result<()> {
    process::poll(PATIENCE, &format!("node {id} to hold {} in {expected:?}", topic.name), || {
        Ok((homes(trio, id, topic) == expected).then_some(()))
    })
}

pub(super) fn throttle_and_cancel(trio: &mut Trio, driver: &Driver) -> Result<()> {
    let mut topic = driver.place("slow", &[1])?;
    fill(driver, &mut topic)?;
    let tool = trio.tool(Program::ReassignPartitions);
    let topics = Input::new(json!({ "version": 1, "topics": [{ "topic": "slow" }] }))?;
    let generated =
        tool.run_on("--generate --broker-list 3 --topics-to-move-json-file", topics.path())?;
    let proposal = last_json(&generated)?;
    same("proposed replicas", &[&proposal["partitions"][0]["replicas"]], &[&json!([3])])?;

    // At this rate it would take days, so it is under way for as long as the check likes.
    let plan = Input::new(proposal)?;
    reassign(trio, "--execute --throttle 10", &plan)?.expect(&[
        "The inter-broker throttle limit was set to 10 B/s",
        "Successfully started partition reassignment for slow-0",
    ])?;
    tool.run("--list")?.expect(&["slow-0: replicas: 3,1. adding: 3. removing: 1."])?;
    reassign(trio, "--verify", &plan)?
        .expect(&["Reassignment of partition slow-0 is still in progress."])?;
    reassign(trio, "--cancel", &plan)?.expect(&[
        "Successfully cancelled partition reassignment for: slow-0",
        "Clearing topic-level throttles on topic slow",
    ])?;
    driver.await_placement(&topic, "the replicas that it had", |it| it.replicas == [1])?;
    await_homes(trio, 3, &topic, &[])
}

pub(super) fn move_everywhere(trio: &mut Trio, driver: &Driver) -> Result<()> {
    let mut topic = driver.place("moved", &[1])?;
    let records = fill(driver, &mut topic)?;
    let directories = trio.node(2).data_directories();
    let plan_for = |directory| Input::plan(&topic, &[2, 3], Some(json!([directory, "any"])));

    reassign(trio, "--execute --throttle 50000000", &plan_for(&directories[1])?)?.expect(&[
        "Successfully started partition reassignment for moved-0",
        "Successfully started moving log directory to * for replica moved-0 with broker 2",
    ])?;
    driver.await_placement(&topic, "the new replicas", |it| {
        it.replicas == [2, 3] && it.leader == 2
    })?;
    await_homes(trio, 2, &topic, &directories[1..])?;
    await_homes(trio, 1, &topic, &[])?;

    // The first directory might have been chosen by chance. This one takes a copy.
    let plan = plan_for(&directories[0])?;
    reassign(trio, "--execute --replica-alter-log-dirs-throttle 50000000", &plan)?;
    await_homes(trio, 2, &topic, &directories[..1])?;
    reassign(trio, "--verify", &plan)?.expect(&[
        "Reassignment of partition moved-0 is completed.",
        "Reassignment of replica moved-0-2 completed successfully.",
        "Clearing broker-level throttles on brokers 1,2,3",
    ])?;
    same("records after the moves", &driver.read(&topic, records.len(), "")?.records, &records)
}

pub(super) fn describe_directories(trio: &mut Trio, driver: &Driver) -> Result<()> {
    let mut topic = driver.place("sized", &[1, 3])?;
    fill(driver, &mut topic)?;
    let described = last_json(&trio.tool(Program::LogDirs).run("--describe --topic-list sized")?)?;
    let items = |value: &Value| value.as_array().cloned().unwrap_or_default();
    for id in IDS {
        let broker = items(&described["brokers"]).into_iter().find(|it| it["broker"] == id);
        let directories =
            items(&broker.with_context(|| format!("no broker {id} in {described}"))?["logDirs"]);
        ensure!(directories.len() == 2, "node {id} has two directories, not {directories:?}");
        let mut holders = Vec::new();
        for directory in directories {
            ensure!(directory["error"].is_null(), "{directory}");
            for replica in items(&directory["partitions"]) {
                let values = replica["size"].as_u64().unwrap_or_default() as usize / VALUE_BYTES;
                let is_right = replica["partition"] == "sized-0" && replica["isFuture"] == false;
                ensure!(is_right && values == RECORDS, "node {id} describes {replica}");
                holders.push(PathBuf::from(directory["logDir"].as_str().unwrap_or_default()));
            }
        }
        ensure!(holders.len() == usize::from(id != 2), "node {id} has it in {holders:?}");
        same("directories that hold it", &holders, &homes(trio, id, &topic))?;
    }
    Ok(())
}
