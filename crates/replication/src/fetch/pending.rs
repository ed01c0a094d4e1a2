//! One Fetch request, from its arrival until its response.

use std::task::{Context, Poll};
use std::time::Duration;

use klamm_wire::messages::fetch::{FetchRequest, FetchableTopicResponse};
use klamm_wire::{BrokerEpoch, Monotonic, NodeId};

use super::files::OpenFiles;
use super::reader::Reader;
use super::session::Session;
use super::{DiskAccess, ReplicaLookup, TopicKey};
use crate::replica::Fetcher;

/// What a fetch needs next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FetchStep {
    /// Finish it.
    Ready,
    /// Advance it again with [`DiskAccess::Allowed`].
    NeedsDisk,
    /// Advance it again when [`PendingFetch::poll_changed`] is ready, or finish it at this time.
    WaitUntil(Monotonic),
}

/// A Fetch request that has not been answered.
pub struct PendingFetch {
    pub(super) session: Session,
    /// The id under which the session is kept, or 0.
    pub(super) session_id: i32,
    /// Whether the response leaves out the partitions that have no news.
    incremental: bool,
    read_committed: bool,
    min_bytes: usize,
    deadline: Monotonic,
    /// The slots that have an answer, in the order of their turns.
    answered: Vec<usize>,
    /// Whether an answer calls for a response now, however few bytes there are.
    urgent: bool,
    reader: Reader,
}

impl PendingFetch {
    pub(super) fn new(
        request: &FetchRequest,
        (session_id, session): (i32, Session),
        response_bytes_max: usize,
        files: OpenFiles,
        now: Monotonic,
    ) -> PendingFetch {
        let follower = NodeId::from_wire(request.replica_id.max(request.replica_state.replica_id));
        let broker_epoch = BrokerEpoch::from_wire(request.replica_state.replica_epoch);
        let fetcher =
            follower.map_or(Fetcher::Consumer, |node| Fetcher::Follower { node, broker_epoch });
        let max_bytes = usize::try_from(request.max_bytes).unwrap_or(0).min(response_bytes_max);
        PendingFetch {
            urgent: session.len() == 0,
            session,
            session_id,
            incremental: request.session_epoch > 0,
            read_committed: request.isolation_level == 1,
            min_bytes: usize::try_from(request.min_bytes).unwrap_or(0).min(max_bytes),
            deadline: now + Duration::from_millis(request.max_wait_ms.max(0) as u64),
            answered: Vec::new(),
            reader: Reader::new(fetcher, max_bytes, files),
        }
    }

    /// Reads the partitions that are new to the session, have moved or have changed.
    pub fn advance(
        &mut self,
        replicas: &dyn ReplicaLookup,
        disk: DiskAccess,
        now: Monotonic,
    ) -> FetchStep {
        self.session.take_changes();
        let is_consumer = self.reader.fetcher == Fetcher::Consumer;
        while let Some(number) = self.session.next_turn() {
            // A full fetch must list every partition, and a follower's reports progress on each.
            if self.incremental && is_consumer && self.reader.is_full() {
                return FetchStep::Ready;
            }
            let slot = self.session.slots[number].as_mut().expect("a queued slot is in use");
            let is_first_answer = slot.answer.is_none();
            let subscriber = (&self.session.watcher, number);
            let Ok(answer) = self.reader.read(slot, subscriber, replicas, disk, now) else {
                return FetchStep::NeedsDisk;
            };
            let has_news_for_follower = !is_consumer
                && answer
                    .marks()
                    .is_some_and(|(watermark, _)| watermark > slot.known_high_watermark);
            self.urgent |= answer.is_obstacle() || answer.has_more() || has_news_for_follower;
            slot.answer = Some(answer);
            if is_first_answer {
                self.answered.push(number);
            }
            self.session.end_turn();
        }
        if self.urgent || self.reader.bytes >= self.min_bytes || now >= self.deadline {
            FetchStep::Ready
        } else {
            FetchStep::WaitUntil(self.deadline)
        }
    }

    /// Ready once a partition has changed since it was last read.
    pub fn poll_changed(&self, cx: &mut Context<'_>) -> Poll<()> {
        self.session.watcher.poll_changed(cx)
    }

    /// Takes the answers out of the session, and queues the slots that the next fetch must read.
    pub(super) fn take_responses(&mut self) -> Vec<FetchableTopicResponse> {
        self.session.watcher.stop_waiting();
        // A fetcher that does not move on must get the same again. Those left empty go first.
        for was_served in [false, true] {
            for &number in &self.answered {
                let answer =
                    self.session.slots[number].as_ref().and_then(|slot| slot.answer.as_ref());
                if answer.is_some_and(|answer| match answer.chunks() {
                    [] => !was_served && (answer.has_more() || answer.is_obstacle()),
                    _ => was_served,
                }) {
                    self.session.enqueue(number);
                }
            }
        }

        self.answered.sort_unstable();
        let mut responses: Vec<FetchableTopicResponse> = Vec::new();
        let mut last_topic = None;
        for number in self.answered.drain(..) {
            let Some(slot) = &mut self.session.slots[number] else { continue };
            let Some(answer) = slot.answer.take() else { continue };
            let told = std::mem::replace(&mut slot.told, answer.marks());
            let has_news = !answer.chunks().is_empty() || answer.is_obstacle() || told != slot.told;
            if self.incremental && !has_news {
                continue;
            }
            if last_topic.as_ref() != Some(&slot.topic) {
                responses.push(empty_response(last_topic.insert(slot.topic.clone())));
            }
            let partitions = &mut responses.last_mut().expect("pushed above").partitions;
            partitions.push(answer.into_wire(slot.partition, self.read_committed));
        }
        responses
    }
}

fn empty_response(topic: &TopicKey) -> FetchableTopicResponse {
    match topic {
        TopicKey::Name(name) => {
            FetchableTopicResponse { topic: (&**name).into(), ..Default::default() }
        }
        TopicKey::Id(id) => FetchableTopicResponse { topic_id: id.0, ..Default::default() },
    }
}
