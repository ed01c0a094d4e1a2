//! `kafka-leader-election`, and reading from a replica that does not lead.

use anyhow::{Result, ensure};

use super::replicas::reassign;
use super::{Input, RECORDS, Trio, VALUE_BYTES, fill, rack};
use crate::kafka::Program;
use crate::suites::driver::Driver;
use crate::suites::same;

pub(super) fn read_in_rack(_: &mut Trio, driver: &Driver) -> Result<()> {
    let mut topic = driver.place("near", &[1, 2, 3])?;
    let records = fill(driver, &mut topic)?;
    driver.await_placement(&topic, "all to be in sync", |it| it.in_sync.len() == 3)?;
    for (rack, source) in [(rack(3), 3), (rack(2), 2), ("elsewhere".into(), 1)] {
        let reading = driver.read(&topic, records.len(), &rack)?;
        same(&format!("records read in {rack}"), &reading.records, &records)?;
        // A batch that a fetch cuts short comes twice, so the source may send more than there is.
        let (all, from) = (RECORDS * VALUE_BYTES, &reading.bytes_from);
        let is_right = from.get(&source) >= Some(&all)
            && from.iter().all(|(&id, &bytes)| id == source || bytes < VALUE_BYTES);
        ensure!(is_right, "in {rack}, the bytes came from {from:?}");
    }
    Ok(())
}

pub(super) fn elect_preferred(trio: &mut Trio, driver: &Driver) -> Result<()> {
    let topic = driver.place("preferred", &[1, 2, 3])?;
    reassign(trio, "--execute", &Input::plan(&topic, &[3, 2, 1], None)?)?;
    driver.await_placement(&topic, "a new order alone", |it| {
        it.replicas == [3, 2, 1] && it.leader == 1
    })?;

    let elect = |which| {
        trio.tool(Program::LeaderElection).run(&format!("--election-type preferred {which}"))
    };
    elect("--all-topic-partitions")?.expect(&[
        "Successfully completed leader election (PREFERRED) for partitions preferred-0",
    ])?;
    driver.await_placement(&topic, "node 3 to lead", |it| it.leader == 3)?;
    elect("--topic preferred --partition 0")?
        .expect(&["Valid replica already elected for partitions preferred-0"])?;
    Ok(())
}

pub(super) fn elect_unclean(trio: &mut Trio, driver: &Driver) -> Result<()> {
    let mut topic = driver.place("unclean", &[3, 2])?;
    let kept = driver.append(&mut topic, 5)?;
    trio.cluster.node(2).stop()?;
    driver.await_placement(&topic, "node 2 to be out of sync", |it| it.in_sync == [3].into())?;
    driver.append(&mut topic, 5)?;
    trio.cluster.node(3).kill()?;
    trio.cluster.node(2).start()?;
    driver.await_placement(&topic, "no leader", |it| it.leader == -1)?;

    trio.tool(Program::LeaderElection)
        .run("--election-type unclean --topic unclean --partition 0")?
        .expect(&["Successfully completed leader election (UNCLEAN) for partitions unclean-0"])?;
    driver.await_placement(&topic, "node 2 to lead", |it| it.leader == 2)?;
    same("the records that it had", &driver.read(&topic, kept.len(), "")?.records, &kept)?;
    trio.cluster.node(3).start()?;
    driver.await_placement(&topic, "node 3 to follow", |it| it.in_sync.len() == 2)
}
