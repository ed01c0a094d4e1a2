//! A Produce request between its appends and its reply.

use std::task::{Context, Poll, ready};

use klamm_replication::{Acks, Replica, Ticket};
use klamm_wire::messages::produce::{
    PartitionProduceResponse, ProduceResponse, TopicProduceResponse,
};
use klamm_wire::{ErrorCode, Monotonic};
use smallvec::SmallVec;

use crate::alarm::Alarm;

/// Older clients do not know KAFKA_STORAGE_ERROR, and would give up instead of retrying.
const STORAGE_ERROR_FROM: i16 = 4;

pub(crate) struct PendingProduce {
    version: i16,
    acks: Acks,
    deadline: Monotonic,
    /// Optimistic: a partition in `waits` has its offsets here already.
    topics: Vec<TopicProduceResponse>,
    waits: SmallVec<[Wait; 1]>,
}

/// A batch that may not be acknowledged yet, and its place in the response.
struct Wait {
    topic: usize,
    partition: usize,
    replica: Replica,
    ticket: Ticket,
}

impl PendingProduce {
    pub(super) fn new(version: i16, acks: Acks, deadline: Monotonic) -> PendingProduce {
        let (topics, waits) = (Vec::with_capacity(1), SmallVec::new());
        PendingProduce { version, acks, deadline, topics, waits }
    }

    /// The partitions pushed from now on belong to `topic`.
    pub(super) fn start_topic(&mut self, topic: TopicProduceResponse) {
        self.topics.push(topic);
    }

    pub(super) fn push_refused(&mut self, response: PartitionProduceResponse) {
        self.push(response);
    }

    pub(super) fn push_appended(
        &mut self,
        response: PartitionProduceResponse,
        replica: Replica,
        ticket: Ticket,
    ) {
        let (topic, partition) = self.push(response);
        self.waits.push(Wait { topic, partition, replica, ticket });
    }

    fn push(&mut self, response: PartitionProduceResponse) -> (usize, usize) {
        let topic = self.topics.len() - 1;
        let partitions = &mut self.topics[topic].partition_responses;
        partitions.push(response);
        (topic, partitions.len() - 1)
    }

    pub(super) fn first_error(&self) -> Option<ErrorCode> {
        let partitions = self.topics.iter().flat_map(|topic| &topic.partition_responses);
        partitions.map(|partition| partition.error_code).find(|code| *code != ErrorCode::NONE)
    }

    /// Ready when every batch has been acknowledged or has failed.
    pub(crate) fn poll(&mut self, alarm: &mut Alarm, cx: &mut Context<'_>) -> Poll<()> {
        while let Some(wait) = self.waits.last() {
            let Ticket { leader_epoch, end, .. } = wait.ticket;
            let mut poll = |acks| wait.replica.poll_acknowledged(leader_epoch, end, acks, cx);
            // As in Kafka, the timeout is on the followers and never on the leader's own disk.
            let outcome = match ready!(poll(Acks::Leader)).map(|()| poll(self.acks)) {
                Ok(Poll::Ready(Ok(()))) => Ok(()),
                Ok(Poll::Ready(Err(error))) | Err(error) => {
                    Err((error.code(), Some(error.to_string())))
                }
                Ok(Poll::Pending) => {
                    ready!(alarm.poll_until(self.deadline, cx));
                    Err((ErrorCode::REQUEST_TIMED_OUT, None))
                }
            };
            if let Err((code, message)) = outcome {
                let response = &mut self.topics[wait.topic].partition_responses[wait.partition];
                *response = failed(response.index, code, message);
            }
            self.waits.pop();
        }
        Poll::Ready(())
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.waits.is_empty()
    }

    pub(crate) fn into_response(mut self) -> ProduceResponse {
        if self.version < STORAGE_ERROR_FROM {
            let partitions =
                self.topics.iter_mut().flat_map(|topic| &mut topic.partition_responses);
            for partition in partitions.filter(|p| p.error_code == ErrorCode::KAFKA_STORAGE_ERROR) {
                partition.error_code = ErrorCode::NOT_LEADER_OR_FOLLOWER;
            }
        }
        ProduceResponse { responses: self.topics, ..Default::default() }
    }
}

/// A failure has offset -1, since a client could take 0 for a real one.
pub(super) fn failed(
    index: i32,
    error_code: ErrorCode,
    message: Option<String>,
) -> PartitionProduceResponse {
    let error_message = message.map(Into::into);
    PartitionProduceResponse {
        index,
        error_code,
        base_offset: -1,
        error_message,
        ..Default::default()
    }
}
