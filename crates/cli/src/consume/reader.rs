//! Decides which partitions to read and from where, and commits what has been printed.

use std::collections::BTreeSet;
use std::future::pending;
use std::time::Duration;

use anyhow::{Result, ensure};
use klamm_client::{Client, Consumer, Edge, Error, Fetched, Member, Offsets, TopicPartition};
use klamm_wire::Offset;
use tokio::time::{Instant, sleep_until, timeout};

use super::printer::Printer;
use crate::output::{PipeClosed, note};

const COMMIT_INTERVAL: Duration = Duration::from_secs(1);
const NEW_PARTITIONS_INTERVAL: Duration = Duration::from_secs(5);
/// How long a write that is under way may hold up the end.
const LAST_WRITE_TIMEOUT: Duration = Duration::from_secs(1);

/// What to read.
pub(super) struct Plan {
    pub(super) topic: String,
    /// Where to start in a partition for which no offset is committed.
    pub(super) start: Edge,
    /// Where to stop in each partition, if anywhere.
    pub(super) ends: Option<Offsets>,
}

pub(super) struct Reader {
    client: Client,
    plan: Plan,
    member: Option<Member>,
    consumer: Consumer,
    printer: Printer,
    /// The partitions that are this reader's and not yet finished; `None` in a rebalance.
    reading: Option<BTreeSet<TopicPartition>>,
    chores_at: Instant,
}

impl Reader {
    pub(super) fn new(
        client: Client,
        plan: Plan,
        member: Option<Member>,
        printer: Printer,
    ) -> Self {
        let consumer = Consumer::new(&client);
        Reader { client, plan, member, consumer, printer, reading: None, chores_at: Instant::now() }
    }

    /// Prints until the plan is done. [`Reader::finish`] follows, even if this is cancelled.
    pub(super) async fn run(&mut self) -> Result<()> {
        self.take_partitions().await?;
        let follows = self.plan.ends.is_none();
        while self.printer.wanted > 0
            && (follows || self.reading.as_ref().is_none_or(|reading| !reading.is_empty()))
        {
            match self.step().await {
                // Following a topic means waiting, and an outage is one more thing to wait for.
                Err(error) if follows && error.downcast_ref().is_some_and(Error::is_retriable) => {}
                other => other?,
            }
        }
        Ok(())
    }

    /// Commits what was printed and leaves the group.
    pub(super) async fn finish(mut self) -> Result<()> {
        let settled = timeout(LAST_WRITE_TIMEOUT, self.printer.settle()).await;
        let committed = self.commit().await;
        if let Some(member) = self.member
            && let Err(error) = member.leave().await
        {
            note!("Could not leave the group, which will wait for the session to end: {error}");
        }
        ensure!(committed?, "the group moved on before the last records were committed");
        match settled {
            Ok(Err(error)) if !error.is::<PipeClosed>() => Err(error),
            _ => Ok(()),
        }
    }

    async fn step(&mut self) -> Result<()> {
        if self.reading.is_none() {
            return self.take_partitions().await;
        }
        let rebalancing = async {
            match &mut self.member {
                Some(member) => member.rebalancing().await,
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            ended = rebalancing => {
                ended?;
                self.give_up_partitions().await
            }
            () = sleep_until(self.chores_at) => self.do_chores().await,
            polled = self.consumer.poll() => match polled {
                Err(Error::OutOfRange { partition, offset }) => self.relocate(partition, offset).await,
                polled => self.print(polled?).await,
            },
        }
    }

    async fn take_partitions(&mut self) -> Result<()> {
        let (share, mut positions) = match &mut self.member {
            Some(member) => (member.join().await?, member.committed().await?),
            None => (self.all_partitions().await?, Offsets::new()),
        };
        let fresh = Vec::from_iter(share.iter().filter(|it| !positions.contains_key(it)).cloned());
        let fresh = self.client.offsets_at(self.plan.start, &fresh).await?;
        // A starting point is committed too, or the next owner would pick a later one.
        self.printer.printed = fresh.clone();
        positions.extend(fresh);

        self.reading = Some(BTreeSet::new());
        for partition in share {
            let position = positions[&partition];
            self.read_from(partition, position);
        }
        Ok(())
    }

    async fn give_up_partitions(&mut self) -> Result<()> {
        for partition in self.reading.take().unwrap_or_default() {
            self.consumer.remove(&partition);
        }
        if !self.commit().await? {
            note!("The group moved on before a commit, so some records will be read again.");
        }
        self.printer.printed.clear();
        Ok(())
    }

    async fn do_chores(&mut self) -> Result<()> {
        let interval =
            if self.member.is_some() { COMMIT_INTERVAL } else { NEW_PARTITIONS_INTERVAL };
        let done = self.commit().await.map(drop).and(self.adopt_new_partitions().await);
        self.chores_at = Instant::now() + interval;
        done
    }

    /// Returns `false` if the group has moved on without this member.
    async fn commit(&mut self) -> Result<bool> {
        let printed = &mut self.printer.printed;
        let committed = match &self.member {
            Some(member) if !printed.is_empty() => member.commit(printed).await?,
            _ => true,
        };
        if committed {
            printed.clear();
        }
        Ok(committed)
    }

    /// In a group, its leader does this. Everything in a new partition is new.
    async fn adopt_new_partitions(&mut self) -> Result<()> {
        if self.member.is_none() && self.plan.ends.is_none() {
            for partition in self.all_partitions().await? {
                if self.reading.as_ref().is_some_and(|reading| !reading.contains(&partition)) {
                    self.read_from(partition, Offset(0));
                }
            }
        }
        Ok(())
    }

    /// Recovers from a position that retention has passed, or that the partition has not reached.
    async fn relocate(&mut self, partition: TopicPartition, offset: Offset) -> Result<()> {
        let only = [partition.clone()];
        let mut position = self.client.offsets_at(Edge::Start, &only).await?[&partition];
        if offset > position {
            position = self.client.offsets_at(self.plan.start, &only).await?[&partition];
        }
        note!("There is no offset {offset} in {partition}; going on from offset {position}.");
        self.printer.printed.insert(partition.clone(), position);
        self.read_from(partition, position);
        Ok(())
    }

    async fn print(&mut self, polled: Vec<Fetched>) -> Result<()> {
        for fetched in polled {
            self.printer.add(&fetched, self.end_of(&fetched.partition)).await?;
            self.read_from(fetched.partition, fetched.next_offset);
        }
        self.printer.flush().await
    }

    fn read_from(&mut self, partition: TopicPartition, position: Offset) {
        let end = self.end_of(&partition);
        let reading = self.reading.get_or_insert_default();
        if position < end {
            reading.insert(partition.clone());
            self.consumer.seek(partition, position);
        } else {
            reading.remove(&partition);
            self.consumer.remove(&partition);
        }
    }

    fn end_of(&self, partition: &TopicPartition) -> Offset {
        match &self.plan.ends {
            Some(ends) => ends.get(partition).copied().unwrap_or_default(),
            None => Offset(i64::MAX),
        }
    }

    async fn all_partitions(&self) -> Result<Vec<TopicPartition>, Error> {
        Ok(self.client.topic(&self.plan.topic).await?.partition_names().collect())
    }
}
