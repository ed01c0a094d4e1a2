//! Where reading starts and stops in each partition, as far as that is known yet.

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_client::{Client, Edge, Error, Offsets, TopicPartition};
use klamm_wire::{Offset, Timestamp};
use tokio::time::Instant;

use super::plan::{Plan, Start, Stop};
use super::printer::Window;
use crate::when;

pub(super) struct Bounds {
    /// For the partitions that there were at first. Everything in a later one is new.
    starts: Offsets,
    /// `None` while following.
    ends: Option<Offsets>,
    /// When to stop following, and take the ends as they are then.
    pub(super) close_at: Option<Instant>,
    /// What holds for every partition.
    window: Window,
}

impl Bounds {
    /// For a reader that has yet to look at the cluster.
    pub(super) fn new(plan: &Plan) -> Bounds {
        let mut window = Window {
            offsets: Offset(0)..Offset(i64::MAX),
            since: Timestamp(i64::MIN),
            until: None,
        };
        // A group reads on from its own offsets, and must pass over nothing after them.
        match plan.start {
            Start::Offset(offset) if plan.group.is_none() => window.offsets.start = offset,
            Start::Since(time) if plan.group.is_none() => window.since = time,
            _ => {}
        }
        match plan.stop {
            Stop::Offset(offset) => window.offsets.end = offset,
            Stop::Until(time) => window.until = Some(time),
            Stop::Never | Stop::End => {}
        }
        let wait = window.until.and_then(|it| u64::try_from(it.0.checked_sub(when::now().0)?).ok());
        let close_at =
            wait.and_then(|wait| Instant::now().checked_add(Duration::from_millis(wait)));
        Bounds { starts: Offsets::new(), ends: None, close_at, window }
    }

    /// Fixes the starts in `partitions`, and the ends too unless they are to be followed.
    pub(super) async fn open(
        &mut self,
        client: &Client,
        plan: &Plan,
        partitions: &BTreeSet<TopicPartition>,
    ) -> Result<(), Error> {
        let ends = client.end_offsets(plan.isolation, &Vec::from_iter(partitions.clone())).await?;
        self.starts = plan.starts(client, &ends).await?;
        self.ends = (plan.stop != Stop::Never && self.close_at.is_none()).then_some(ends);
        Ok(())
    }

    /// Stops following, at `ends`.
    pub(super) fn close(&mut self, ends: Offsets) {
        (self.ends, self.close_at) = (Some(ends), None);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.ends.is_some()
    }

    /// Drops what is known of a deleted topic, since another may take its name.
    pub(super) fn forget(&mut self, topic: &str) {
        self.starts.retain(|partition, _| partition.topic != topic);
    }

    /// Where to start in `partitions`.
    pub(super) async fn starts(
        &self,
        client: &Client,
        partitions: impl IntoIterator<Item = &TopicPartition>,
    ) -> Result<Offsets, Error> {
        let (old, new): (Vec<_>, Vec<_>) =
            partitions.into_iter().cloned().partition(|it| self.starts.contains_key(it));
        let mut starts = if new.is_empty() {
            Offsets::new()
        } else {
            client.offsets_at(Edge::Start, &new).await?
        };
        starts
            .extend(old.into_iter().map(|partition| (partition.clone(), self.starts[&partition])));
        Ok(starts)
    }

    pub(super) fn window(&self, partition: &TopicPartition) -> Window {
        let mut offsets = self.window.offsets.clone();
        if let Some(ends) = &self.ends {
            offsets.end = offsets.end.min(ends.get(partition).copied().unwrap_or_default());
        }
        Window { offsets, ..self.window }
    }
}
