//! A consumer of one partition, which reads from any replica and now and then goes back.

use klamm_metadata::Image;
use klamm_wire::messages::fetch::{FetchPartition, FetchRequest, FetchResponse, FetchTopic};
use klamm_wire::{ErrorCode, NodeId, Offset, PartitionId};

use super::REQUEST_TIMEOUT;
use crate::broker::{BrokerEvent, Fetch, Fetcher};
use crate::check::Checker;
use crate::network::Place;
use crate::plan::pick;
use crate::stage::{Event, Stage, note};

#[derive(Clone)]
pub(crate) enum ConsumerEvent {
    /// Time to fetch, unless an answer has come since this was scheduled.
    Poll {
        after: u64,
    },
    Answer {
        exchange: u64,
        response: FetchResponse,
    },
}

pub(crate) struct Consumer {
    number: usize,
    pub(crate) partition: PartitionId,
    /// Whether it is `read_committed`.
    is_isolated: bool,
    position: Offset,
    /// The most that it has read or been allowed to skip.
    pub(crate) furthest: Offset,
    /// Whom it reads from, and whether that was a follower when it was chosen.
    source: Option<(NodeId, bool)>,
    /// Rises with each request and each answer.
    exchange: u64,
    is_waiting: bool,
}

impl Consumer {
    pub(crate) fn start(
        number: usize,
        partition: PartitionId,
        is_isolated: bool,
        stage: &mut Stage,
    ) -> Consumer {
        stage.within(0..500, Event::Consumer(number, ConsumerEvent::Poll { after: 0 }));
        let (position, furthest) = (Offset(0), Offset(0));
        Consumer {
            number,
            partition,
            is_isolated,
            position,
            furthest,
            source: None,
            exchange: 0,
            is_waiting: false,
        }
    }

    pub(crate) fn handle(
        &mut self,
        event: ConsumerEvent,
        image: &Image,
        checker: &mut Checker,
        stage: &mut Stage,
    ) {
        match event {
            ConsumerEvent::Poll { after } if after == self.exchange => self.fetch(image, stage),
            ConsumerEvent::Answer { exchange, response } if exchange == self.exchange => {
                self.read(&response, checker, stage);
                (self.exchange, self.is_waiting) = (exchange + 1, false);
                stage.within(0..600, self.next_poll());
            }
            _ => {}
        }
    }

    fn fetch(&mut self, image: &Image, stage: &mut Stage) {
        if self.is_waiting || self.source.is_none() || stage.one_in(8) {
            let state = image.partition(self.partition).expect("topics are never deleted");
            let any = pick(&mut stage.random, &state.replicas);
            let node = state.leader.filter(|_| stage.random.bool()).unwrap_or(any);
            self.source = Some((node, state.leader != Some(node)));
        }
        let (node, _) = self.source.expect("chosen above");
        // It names no leader epoch, so nothing but the replica's own care keeps it from a lie.
        let partitions = vec![FetchPartition {
            partition: self.partition.index,
            fetch_offset: self.position.0,
            partition_max_bytes: 1 << 20,
            ..FetchPartition::default()
        }];
        let topic_id = self.partition.topic.0;
        let topics = vec![FetchTopic { topic_id, partitions, ..FetchTopic::default() }];
        let isolation_level = self.is_isolated.into();
        let request = FetchRequest {
            topics,
            isolation_level,
            min_bytes: 1,
            max_wait_ms: 1000,
            ..Default::default()
        };
        let rack = image.broker(NodeId(self.number as i32)).and_then(|it| it.rack.as_deref());
        let request = FetchRequest { rack_id: rack.unwrap_or_default().into(), ..request };
        (self.exchange, self.is_waiting) = (self.exchange + 1, true);
        let fetch =
            Fetch { from: Fetcher::Consumer(self.number), exchange: self.exchange, request };
        let message = Event::Broker(node, BrokerEvent::Fetch(fetch));
        stage.send(Place::Clients, Place::Broker(node), message);
        stage.after(REQUEST_TIMEOUT, self.next_poll());
    }

    fn read(&mut self, response: &FetchResponse, checker: &mut Checker, stage: &mut Stage) {
        let from = self.position;
        let answer = response.responses.first().and_then(|topic| topic.partitions.first());
        match answer.filter(|answer| answer.error_code == ErrorCode::NONE) {
            Some(answer) if self.is_isolated => {
                self.position = checker.check_committed_read(self.partition, from, answer, stage);
            }
            Some(answer) => self.position = checker.check_read(self.partition, from, answer, stage),
            None => self.source = None,
        }
        if let Some((node, is_follower)) = self.source.filter(|_| self.position > from) {
            note!(stage, "consumer {} reads {from}..{} from {node}", self.number, self.position);
            stage.count(if is_follower { "reads from followers" } else { "reads from leaders" });
        }
        if let Some(nearer) = answer.and_then(|it| NodeId::from_wire(it.preferred_read_replica)) {
            stage.count("consumers sent to a replica in their rack");
            self.source = Some((nearer, true));
        }
        self.furthest = self.furthest.max(self.position);
        let is_lost = answer.is_some_and(|it| it.error_code == ErrorCode::OFFSET_OUT_OF_RANGE);
        if is_lost || stage.one_in(16) {
            let back = Offset(self.position.0 - stage.random.i64(1..30));
            self.position = back.max(checker.deleted_below(self.partition));
        }
    }

    fn next_poll(&self) -> Event {
        Event::Consumer(self.number, ConsumerEvent::Poll { after: self.exchange })
    }
}
