//! `kafka-metadata-quorum`.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Input, Trio};
use crate::cluster::{IDS, index};
use crate::kafka::Program;
use crate::node::Broker;
use crate::suites::driver::Driver;
use crate::suites::same;
use crate::suites::tool::{Output, capture};

/// Runs the tool on the controller listener of node `id`.
fn through_controller(trio: &Trio, id: i32, arguments: &str) -> Result<Output> {
    let mut command = Program::MetadataQuorum.command()?;
    command.args(["--bootstrap-controller", &trio.addresses[index(id)].controller]);
    let output = capture(command.args(arguments.split_whitespace()), "")?;
    ensure!(output.succeeded, "{arguments} failed:\n{}{}", output.stdout, output.stderr);
    Ok(output)
}

/// The voters in the output of `describe --status`, in order of id.
fn voters(status: &Output) -> Result<Vec<Value>> {
    let list = status.stdout.lines().find_map(|line| line.strip_prefix("CurrentVoters:"));
    let list = list.with_context(|| format!("no voters in {status:?}"))?;
    let mut voters: Vec<Value> = serde_json::from_str(list)?;
    voters.sort_by_key(|voter| voter["id"].as_i64());
    Ok(voters)
}

fn expect_voters(trio: &Trio, status: &Output, ids: &[i32]) -> Result<()> {
    let found = voters(status)?;
    let found = found.iter().map(|it| format!("{} {}", it["id"], it["endpoints"]));
    let expected = ids
        .iter()
        .map(|&id| format!(r#"{id} ["CONTROLLER://{}"]"#, trio.addresses[index(id)].controller));
    same("voters", &Vec::from_iter(found), &Vec::from_iter(expected))
}

/// A voter that does not lead.
fn follower(trio: &Trio) -> Result<i32> {
    Ok(if trio.cluster.quorum_leader()? == 3 { 2 } else { 3 })
}

pub(super) fn describe(trio: &mut Trio, _: &Driver) -> Result<()> {
    let leader = trio.cluster.quorum_leader()?;
    let status = trio.tool(Program::MetadataQuorum).run("describe --status")?;
    status.expect(&["ClusterId: *", &format!("LeaderId: {leader}"), "CurrentObservers: []"])?;
    expect_voters(trio, &status, &IDS)?;
    expect_voters(trio, &through_controller(trio, follower(trio)?, "describe --status")?, &IDS)?;

    // The columns: id, directory, log end, lag, last fetch, last caught up, and role.
    let replication = through_controller(trio, 1, "describe --replication --human-readable")?;
    for id in IDS {
        let (lag, role) = if id == leader { ("0", "Leader") } else { ("*", "Follower") };
        replication.expect(&[&format!("{id} * * {lag} * ms ago * ms ago {role}")])?;
    }
    Ok(())
}

pub(super) fn remove_and_add(trio: &mut Trio, _: &Driver) -> Result<()> {
    if matches!(trio.broker, Broker::Kafka) {
        // Kafka's voters are fixed until this, if they were given as controller.quorum.voters.
        trio.tool(Program::Features).run("upgrade --feature kraft.version=1")?;
    }
    let (tool, id) = (trio.tool(Program::MetadataQuorum), follower(trio)?);
    let before = voters(&tool.run("describe --status")?)?;
    let directory = before[index(id)]["directoryId"].as_str().context("no directory id")?;

    tool.run(&format!(
        "remove-controller --controller-id {id} --controller-directory-id={directory}"
    ))?
    .expect(&[&format!("Removed KRaft controller {id} with directory id {directory}")])?;
    let others = Vec::from_iter(IDS.into_iter().filter(|other| *other != id));
    expect_voters(trio, &tool.run("describe --status")?, &others)?;

    // The tool takes these from the controller's own file, and the directory's id from its disk.
    let settings = Input::new(format!(
        "node.id={id}\nprocess.roles=broker,controller\ncontroller.listener.names=CONTROLLER\n\
         listeners=CONTROLLER://{}\nlog.dirs={}\n",
        trio.addresses[index(id)].controller,
        trio.node(id).data_directory().display(),
    ))?;
    let mut add = tool.command("--command-config")?;
    capture(add.arg(settings.path()).arg("add-controller"), "")?
        .expect(&[&format!("Added controller {id} with directory id {directory}")])?;
    same("voters", &voters(&tool.run("describe --status")?)?, &before)
}
