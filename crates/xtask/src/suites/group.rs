//! The members of a consumer group, as their own clients report them.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::driver::{Driver, Record, Subscription};
use super::{PATIENCE, same};
use crate::process::{self, Dialogue};

/// A topic's name and an index.
type Partition = (String, usize);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Event {
    Assigned(Partition),
    Revoked(Partition),
    /// The member read this record, and has committed an offset past it.
    Committed(Record),
}

pub(super) struct Member {
    dialogue: Dialogue,
    pub(super) owned: BTreeSet<Partition>,
    /// All that it has ever given up, if only for a moment.
    pub(super) revoked: BTreeSet<Partition>,
    unchecked: Vec<Record>,
}

impl Member {
    pub(super) fn join(driver: &Driver, subscription: Subscription) -> Result<Self> {
        driver.consume(subscription).map(Self::new)
    }

    /// A program that has been told to join a group, and reports as a driver does.
    pub(super) fn new(dialogue: Dialogue) -> Self {
        Self { dialogue, owned: BTreeSet::new(), revoked: BTreeSet::new(), unchecked: Vec::new() }
    }

    /// Closes the client, as an application does when it stops.
    pub(super) fn close(self) -> Result<()> {
        self.dialogue.finish(PATIENCE)
    }

    fn catch_up(&mut self) -> Result<()> {
        while let Some(event) = self.dialogue.try_receive(Duration::ZERO)? {
            match event {
                Event::Assigned(partition) => {
                    self.owned.insert(partition);
                }
                Event::Revoked(partition) => {
                    self.owned.remove(&partition);
                    self.revoked.insert(partition);
                }
                Event::Committed(record) => {
                    let partition = (record.topic.clone(), record.partition);
                    ensure!(self.owned.contains(&partition), "read {partition:?} unassigned");
                    self.unchecked.push(record);
                }
            }
        }
        Ok(())
    }
}

fn wait(
    members: &mut [&mut Member],
    what: &str,
    done: impl Fn(&[&mut Member]) -> bool,
) -> Result<()> {
    process::poll(PATIENCE, what, || {
        members.iter_mut().try_for_each(|member| member.catch_up())?;
        Ok(done(members).then_some(()))
    })
    .with_context(|| {
        let states = members.iter().map(|member| (&member.owned, member.unchecked.len()));
        format!("members' partitions and records read: {:?}", states.collect::<Vec<_>>())
    })
}

/// Waits until the members own equal shares of `partitions`, and no two the same one.
pub(super) fn await_shares(members: &mut [&mut Member], partitions: usize) -> Result<()> {
    wait(members, "the partitions to be shared out", |members| {
        let owned: BTreeSet<_> = members.iter().flat_map(|member| &member.owned).collect();
        let share = partitions / members.len();
        owned.len() == partitions && members.iter().all(|member| member.owned.len() == share)
    })
}

/// Requires that the next records which the members read are these, each partition's in order.
pub(super) fn expect_records(members: &mut [&mut Member], mut expected: Vec<Record>) -> Result<()> {
    wait(members, &format!("{} records", expected.len()), |members| {
        members.iter().map(|member| member.unchecked.len()).sum::<usize>() >= expected.len()
    })?;
    let mut read: Vec<_> =
        members.iter_mut().flat_map(|member| member.unchecked.drain(..)).collect();
    // Stable, so that each partition's records stay in the order in which they came.
    read.sort_by_key(|record| (record.topic.clone(), record.partition));
    expected.sort();
    same("records read", &read, &expected)
}

/// Has a lone member join the topic's group, read exactly these records, and leave.
pub(super) fn resume(driver: &Driver, topic: &str, expected: Vec<Record>) -> Result<()> {
    let mut member = Member::join(driver, Subscription::to(topic))?;
    expect_records(&mut [&mut member], expected)?;
    member.close()
}
