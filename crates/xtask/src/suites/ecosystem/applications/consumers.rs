//! The promises about reading.

use anyhow::{Context, Result, ensure};

use super::{ASSIGNORS, MIB, each_client, noise};
use crate::cluster::index;
use crate::kafka::Program;
use crate::suites::driver::{Driver, Record};
use crate::suites::ecosystem::Deployment;
use crate::suites::ecosystem::observer::Isolation;
use crate::suites::group::{await_shares, expect_records};
use crate::suites::same;
use crate::suites::tool::Tool;

pub(super) fn back_pressure(deployment: &mut Deployment, driver: &Driver) -> Result<()> {
    const READ: usize = 150;
    // By default, every client fetches a MiB of each partition at once.
    let (mut topic, value) = (driver.create("backlog", 24, &[])?, noise(10_000));
    let mut observer = deployment.observer()?;
    // In lots, because a fetch may go over its limit by a batch.
    for _ in 0..10 {
        let mut records = topic.records(3 * MIB / value.len());
        records.iter_mut().for_each(|record| record.value = Some(value.clone()));
        observer.write(&records)?;
    }
    each_client(deployment, &[ASSIGNORS], |application| {
        let received = application.dawdle(&topic.name, READ)?;
        let is_bounded = (READ * value.len()..16 * MIB).contains(&received);
        ensure!(is_bounded, "it received {received} bytes while it read {READ} records");
        Ok(())
    })
    .map(drop)
}

pub(super) fn dead_letters(deployment: &mut Deployment, _: &Driver) -> Result<()> {
    each_client(deployment, &[ASSIGNORS], |application| {
        let mut observer = deployment.observer()?;
        let mut topic = observer.create(&application.own("poisoned"), 1)?;
        let dead = observer.create(&format!("{}.dead", topic.name), 1)?.name;
        let mut expected = Vec::new();
        // The second member shows that the first has left nothing to be read again.
        for _ in 0..2 {
            let mut records = topic.records(10);
            records[5].value = Some("poison".into());
            observer.write(&records)?;
            expected.push(buried(records.remove(5)));
            let mut member = application.member(&topic.name)?;
            expect_records(&mut [&mut member], records)?;
            member.close()?;
        }
        let letters = observer.scan(&dead, Isolation::ReadCommitted)?;
        let found = letters.into_iter().map(|it| (it.key, it.value, it.headers));
        let expected = expected.into_iter().map(|it| (it.key, it.value, it.headers));
        same("dead letters", &Vec::from_iter(found), &Vec::from_iter(expected))
    })
    .map(drop)
}

/// Adds the headers that a dead letter has beyond its own.
fn buried(mut record: Record) -> Record {
    let origin = format!("{}/{}/{}", record.topic, record.partition, record.offset);
    record.headers.extend([("origin".into(), origin), ("reason".into(), "it is poison".into())]);
    record
}

pub(super) fn rebalance(deployment: &Deployment, section: &str, assignor: &str) -> Result<()> {
    let groups = each_client(deployment, &[section], |application| {
        let mut observer = deployment.observer()?;
        let mut topic = observer.create(&application.own(assignor), 4)?;
        let mut members = Vec::new();
        for _ in 0..2 {
            members.push(application.member(&topic.name)?);
            let members = &mut Vec::from_iter(&mut members);
            await_shares(members, topic.partitions)?;
            let records = topic.records(12);
            observer.write(&records)?;
            expect_records(members, records)?;
        }
        same("partitions given up", &[&members[0].revoked], &[&members[1].owned])?;
        Ok((topic.name, members))
    })?;

    // A client that cannot have the protocol it was asked for may use the other without a word.
    let tool = Tool(Program::ConsumerGroups, &deployment.cluster.nodes()[index(1)]);
    let names = String::from_iter(groups.iter().map(|(group, _)| format!(" --group {group}")));
    let described = tool.run(&format!("--describe --state{names}"))?;
    for (group, members) in groups {
        described.expect(&[&format!("{group} * (*) {assignor} Stable 2")])?;
        members.into_iter().try_for_each(|member| member.close()).context(group)?;
    }
    Ok(())
}
