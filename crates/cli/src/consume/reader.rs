//! Decides which partitions to read and from where, and commits what has been printed.

use std::collections::BTreeSet;
use std::future::pending;
use std::time::Duration;

use anyhow::{Result, ensure};
use klamm_client::{
    Client, Consumer, Edge, Error, Fetched, Member, MemberConfig, Offsets, TopicPartition,
};
use klamm_wire::Offset;
use tokio::time::{Instant, sleep_until, timeout};

use super::Layout;
use super::bounds::Bounds;
use super::plan::{Plan, Start, Topics};
use super::printer::Printer;
use crate::output::{PipeClosed, note};
use crate::stop::{Interrupts, reader_gone};

const COMMIT_INTERVAL: Duration = Duration::from_secs(1);
/// How soon new partitions and new matching topics are noticed.
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(2);
/// How long a write that is under way may hold up the end.
const LAST_WRITE_TIMEOUT: Duration = Duration::from_secs(1);

/// Why printing ended without a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// The plan's stop or count was reached.
    Done,
    /// No record came within the plan's idle timeout.
    Idle,
    Interrupted,
    PipeClosed,
}

pub(crate) struct Ended {
    /// How many records standard output took.
    pub(crate) printed: u64,
    pub(crate) outcome: Result<Ending>,
}

/// Prints the records of `plan` until it is done, a signal comes or standard output closes. In a
/// group it then commits what it printed, and leaves.
pub(crate) async fn print_records(
    client: &Client,
    plan: Plan,
    layout: impl Layout + 'static,
) -> Ended {
    let mut reader = Reader::new(client, plan, Box::new(layout));
    let outcome = async {
        let mut interrupts = Interrupts::catch()?;
        let read = interrupts.unless_interrupted(async {
            tokio::select! {
                biased;
                () = reader_gone() => Ok(Ending::PipeClosed),
                outcome = reader.run() => outcome,
            }
        });
        let ending = match read.await.unwrap_or(Ok(Ending::Interrupted)) {
            Err(error) if error.is::<PipeClosed>() => Ok(Ending::PipeClosed),
            other => other,
        };
        let finished = interrupts.unless_interrupted(reader.finish()).await;
        let ending = ending?;
        ensure!(finished.transpose()?.is_some(), "interrupted again, before the last commit");
        Ok(ending)
    };
    Ended { outcome: outcome.await, printed: reader.printer.count }
}

struct Reader {
    client: Client,
    plan: Plan,
    bounds: Bounds,
    member: Option<Member>,
    consumer: Consumer,
    printer: Printer,
    /// The plan's partitions, as last seen.
    known: BTreeSet<TopicPartition>,
    /// The positions in the partitions that are this reader's and not yet finished; `None` in a
    /// rebalance.
    reading: Option<Offsets>,
    commit_at: Instant,
    discover_at: Instant,
    last_record_at: Instant,
}

impl Reader {
    fn new(client: &Client, plan: Plan, layout: Box<dyn Layout>) -> Reader {
        let now = Instant::now();
        Reader {
            client: client.clone(),
            bounds: Bounds::new(&plan),
            member: None,
            consumer: Consumer::new(client).with_isolation(plan.isolation),
            printer: Printer::new(layout, plan.count.unwrap_or(u64::MAX)),
            known: BTreeSet::new(),
            reading: None,
            commit_at: now + COMMIT_INTERVAL,
            discover_at: now + DISCOVERY_INTERVAL,
            last_record_at: now,
            plan,
        }
    }

    /// Prints until the plan is done. [`Reader::finish`] follows, even if this is cancelled.
    async fn run(&mut self) -> Result<Ending> {
        self.known = self.plan.find(&self.client).await?;
        self.bounds.open(&self.client, &self.plan, &self.known).await?;
        self.member = self.plan.group.clone().map(|config| {
            let topics = self.plan.subscription(&self.known);
            Member::new(&self.client, MemberConfig { topics, ..config })
        });
        self.take_partitions().await?;
        loop {
            let error = match self.step().await {
                Ok(Some(ending)) => return Ok(ending),
                Ok(None) => continue,
                Err(error) => error,
            };
            match (error.downcast_ref(), &self.plan.topics) {
                (Some(Error::NoSuchTopic(topic)), Topics::Matching(_)) => self.forget(topic),
                // Following a topic means waiting, and an outage is one more thing to wait for.
                (Some(cause), _) if cause.is_retriable() && !self.bounds.is_closed() => {}
                _ => return Err(error),
            }
        }
    }

    /// Commits what was printed and leaves the group.
    async fn finish(&mut self) -> Result<()> {
        let settled = timeout(LAST_WRITE_TIMEOUT, self.printer.settle()).await;
        let committed = self.commit().await;
        if let Some(member) = self.member.take()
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

    async fn step(&mut self) -> Result<Option<Ending>> {
        if self.is_done().await? {
            return Ok(Some(Ending::Done));
        }
        if self.reading.is_none() {
            return self.take_partitions().await.map(|()| None);
        }
        let (grouped, follows) = (self.member.is_some(), !self.bounds.is_closed());
        let idle_at = self.plan.idle_timeout.and_then(|it| self.last_record_at.checked_add(it));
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
                self.give_up_partitions().await?;
            }
            () = reach(grouped.then_some(self.commit_at)) => {
                let committed = self.commit().await;
                self.commit_at = Instant::now() + COMMIT_INTERVAL;
                committed?;
            }
            () = reach(self.bounds.close_at) => self.stop_following().await?,
            () = reach(follows.then_some(self.discover_at)) => {
                let discovered = self.discover().await;
                self.discover_at = Instant::now() + DISCOVERY_INTERVAL;
                discovered?;
            }
            polled = self.consumer.poll() => match polled {
                Err(Error::OutOfRange { partition, offset }) => self.relocate(partition, offset).await?,
                polled => self.print(polled?).await?,
            },
            () = reach(idle_at) => return Ok(Some(Ending::Idle)),
        }
        Ok(None)
    }

    async fn is_done(&self) -> Result<bool, Error> {
        let spent = self.bounds.is_closed() && self.reading.as_ref().is_some_and(Offsets::is_empty);
        match &self.member {
            _ if self.printer.wanted == 0 => Ok(true),
            Some(member) if spent => member.is_settled().await,
            _ => Ok(spent),
        }
    }

    async fn take_partitions(&mut self) -> Result<()> {
        let (mut share, mut positions) = match &mut self.member {
            Some(member) => (member.join().await?, member.committed().await?),
            None => (Vec::from_iter(self.known.clone()), Offsets::new()),
        };
        // The group may not have heard yet that this member has dropped a topic.
        let subscribed = self.plan.subscription(&self.known);
        share.retain(|partition| subscribed.binary_search(&partition.topic).is_ok());
        let fresh = share.iter().filter(|partition| !positions.contains_key(partition));
        let fresh = self.bounds.starts(&self.client, fresh).await?;
        // A starting point is committed too, or the next owner would pick a later one.
        self.printer.printed = fresh.clone();
        positions.extend(fresh);

        self.reading = Some(Offsets::new());
        for partition in share {
            let position = positions[&partition];
            self.read_from(partition, position);
        }
        self.last_record_at = Instant::now();
        Ok(())
    }

    async fn give_up_partitions(&mut self) -> Result<()> {
        for partition in self.reading.take().unwrap_or_default().keys() {
            self.consumer.remove(partition);
        }
        if !self.commit().await? {
            note!("The group moved on before a commit, so some records will be read again.");
        }
        self.printer.printed.clear();
        Ok(())
    }

    /// Returns `false` if the group has moved on without this member.
    async fn commit(&mut self) -> Result<bool> {
        let printed = &mut self.printer.printed;
        let committed = match &self.member {
            Some(member) if self.plan.commit && !printed.is_empty() => {
                member.commit(printed).await?
            }
            _ => true,
        };
        if committed {
            printed.clear();
        }
        Ok(committed)
    }

    /// Takes on new topics and partitions. A group hands out new partitions by itself.
    async fn discover(&mut self) -> Result<()> {
        let found = self.plan.find(&self.client).await?;
        let Some(member) = &mut self.member else {
            let new = self.bounds.starts(&self.client, found.difference(&self.known)).await?;
            self.known.extend(found);
            new.into_iter().for_each(|(partition, start)| self.read_from(partition, start));
            return Ok(());
        };
        let before = self.plan.subscription(&self.known);
        self.known.extend(found);
        let topics = self.plan.subscription(&self.known);
        if topics == before {
            return Ok(());
        }
        member.subscribe(topics);
        self.give_up_partitions().await
    }

    /// Goes on without a matching topic that has been deleted.
    fn forget(&mut self, topic: &str) {
        note!("Topic {topic:?} was deleted.");
        self.bounds.forget(topic);
        self.known.retain(|partition| partition.topic != topic);
        self.printer.printed.retain(|partition, _| partition.topic != topic);
        let reading = self.reading.iter().flat_map(Offsets::keys);
        for partition in Vec::from_iter(reading.filter(|it| it.topic == topic).cloned()) {
            self.stop_reading(&partition);
        }
        if let Some(member) = &mut self.member {
            member.subscribe(self.plan.subscription(&self.known));
        }
    }

    async fn stop_following(&mut self) -> Result<()> {
        self.discover().await?;
        let known = Vec::from_iter(self.known.clone());
        self.bounds.close(self.client.end_offsets(self.plan.isolation, &known).await?);
        for (partition, position) in self.reading.clone().unwrap_or_default() {
            self.read_from(partition, position);
        }
        Ok(())
    }

    /// Recovers from a position that retention has passed, or that the partition has not reached.
    async fn relocate(&mut self, partition: TopicPartition, offset: Offset) -> Result<()> {
        let only = [partition.clone()];
        let mut position = self.client.offsets_at(Edge::Start, &only).await?[&partition];
        if offset > position && self.plan.start != Start::Oldest {
            position = self.client.end_offsets(self.plan.isolation, &only).await?[&partition];
        }
        note!("There is no offset {offset} in {partition}; going on from offset {position}.");
        self.printer.printed.insert(partition.clone(), position);
        self.read_from(partition, position);
        Ok(())
    }

    async fn print(&mut self, polled: Vec<Fetched>) -> Result<()> {
        for fetched in polled {
            if self.printer.add(&fetched, &self.bounds.window(&fetched.partition)).await? {
                self.read_from(fetched.partition, fetched.next_offset);
            } else {
                self.stop_reading(&fetched.partition);
            }
        }
        self.printer.flush().await?;
        self.last_record_at = Instant::now();
        Ok(())
    }

    fn read_from(&mut self, partition: TopicPartition, position: Offset) {
        let end = self.bounds.window(&partition).offsets.end;
        if position >= end {
            return self.stop_reading(&partition);
        }
        self.reading.get_or_insert_default().insert(partition.clone(), position);
        self.consumer.seek_range(partition, position..end);
    }

    fn stop_reading(&mut self, partition: &TopicPartition) {
        self.reading.get_or_insert_default().remove(partition);
        self.consumer.remove(partition);
    }
}

/// Returns at `time`, or never if there is none.
async fn reach(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => pending().await,
    }
}
