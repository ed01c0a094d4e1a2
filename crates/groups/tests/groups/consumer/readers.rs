//! Consumers that follow their protocols, all in one group.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use klamm_groups::Client;
use klamm_metadata::Image;
use klamm_wire::messages::consumer_group_describe::DescribedGroup;
use klamm_wire::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest as Request, ConsumerGroupHeartbeatResponse as Response,
    TopicPartitions,
};
use klamm_wire::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, TopicPartition,
};
use klamm_wire::messages::offset_commit::OffsetCommitRequest;
use klamm_wire::{ErrorCode, Message, PartitionId, Str, TopicId};

use crate::node::Node;
use crate::requests::{Consumer, GROUP, REBALANCE};

pub(crate) type Partitions = BTreeSet<PartitionId>;

/// A member of the consumer protocol.
#[derive(Clone, Debug)]
pub(crate) struct Reader {
    /// What it says when it states everything, but for its partitions.
    pub(crate) request: Request,
    /// What it was last told to read, and so reports next.
    pub(crate) owned: Partitions,
}

impl Reader {
    /// Reads `orders`.
    pub(crate) fn new(id: &str) -> Reader {
        let request = Request {
            group_id: GROUP.into(),
            member_id: id.into(),
            rebalance_timeout_ms: REBALANCE.as_millis() as i32,
            ..Default::default()
        };
        Reader { request, owned: Partitions::new() }.reading(&["orders"])
    }

    pub(crate) fn reading(mut self, topics: &[&str]) -> Reader {
        self.request.subscribed_topic_names = Some(topics.iter().map(|&it| it.into()).collect());
        self
    }

    pub(crate) fn matching(mut self, pattern: &str) -> Reader {
        self.request.subscribed_topic_regex = Some(pattern.into());
        self.reading(&[])
    }

    pub(crate) fn instance(mut self, instance: &str) -> Reader {
        self.request.instance_id = Some(instance.into());
        self
    }

    pub(crate) fn voting(mut self, assignor: &str) -> Reader {
        self.request.server_assignor = Some(assignor.into());
        self
    }

    pub(crate) fn epoch(&self) -> i32 {
        self.request.member_epoch
    }

    pub(crate) fn full_request(&self) -> Request {
        let owned = self.owned.iter();
        let owned =
            owned.map(|it| TopicPartitions { topic_id: it.topic.0, partitions: vec![it.index] });
        Request { topic_partitions: Some(owned.collect()), ..self.request.clone() }
    }

    /// The request of a member for which nothing has changed.
    pub(crate) fn bare_request(&self) -> Request {
        let Request { group_id, member_id, member_epoch, instance_id, .. } = self.request.clone();
        Request { group_id, member_id, member_epoch, instance_id, ..Default::default() }
    }

    pub(crate) fn learn(&mut self, response: &Response) {
        self.request.member_epoch = response.member_epoch;
        if response.error_code != ErrorCode::NONE {
            self.owned.clear();
        } else if let Some(assignment) = &response.assignment {
            let partitions = assignment.topic_partitions.iter().flat_map(|listed| {
                let topic = TopicId(listed.topic_id);
                listed.partitions.iter().map(move |&index| PartitionId { topic, index })
            });
            self.owned = partitions.collect();
        }
    }

    pub(crate) fn indexes(&self) -> Vec<i32> {
        self.owned.iter().map(|partition| partition.index).collect()
    }

    pub(crate) fn commit_request(&self, partition: i32) -> OffsetCommitRequest {
        let mut request = Consumer::new().commit_request("orders", 7);
        request.member_id = self.request.member_id.clone();
        request.generation_id_or_member_epoch = self.epoch();
        request.topics[0].partitions[0].partition_index = partition;
        request
    }
}

impl Node {
    pub(crate) fn send_beat(&mut self, request: &Request) -> Response {
        let client = Client { id: "app", host: "/10.0.0.2" };
        self.run(|groups, step, _| groups.consumer_heartbeat(step, client, None, request))
    }

    /// A heartbeat that states everything, whose answer `reader` acts on at once.
    pub(crate) fn beat(&mut self, reader: &mut Reader) -> ErrorCode {
        let response = self.send_beat(&reader.full_request());
        reader.learn(&response);
        response.error_code
    }

    /// Leaves for good with -1, or for a restart with -2.
    pub(crate) fn quit(&mut self, reader: &Reader, member_epoch: i32) -> ErrorCode {
        self.send_beat(&Request { member_epoch, ..reader.bare_request() }).error_code
    }

    /// Has `readers` send heartbeats until nothing more can change.
    #[track_caller]
    pub(crate) fn settle<const N: usize>(&mut self, mut readers: [Reader; N]) -> [Reader; N] {
        for _ in 0..4 {
            for reader in &mut readers {
                assert_eq!(self.beat(reader), ErrorCode::NONE, "{reader:?}");
            }
        }
        readers
    }

    pub(crate) fn consumer_group(&mut self) -> Option<DescribedGroup> {
        self.run(|groups, _, _| groups.describe_consumer_group(GROUP)).ok()
    }

    /// The consumer group's state, size and epoch, such as `Stable 2 at 3`.
    pub(crate) fn standing(&mut self) -> String {
        self.consumer_group().map_or("None".into(), |group| {
            format!("{} {} at {}", group.group_state, group.members.len(), group.group_epoch)
        })
    }

    /// The causes of the group's rebalances, such as `3: bob joined`.
    pub(crate) fn history(&mut self) -> Vec<String> {
        let rebalances = self.run(|groups, _, _| groups.rebalances(GROUP)).unwrap();
        let lines = rebalances.iter().map(|it| {
            let words = [it.instance_id.as_deref().or(it.member_id.as_deref()), Some(&it.event)];
            let words: Vec<_> = words.into_iter().chain([it.reason.as_deref()]).flatten().collect();
            format!("{}: {}", it.generation, words.join(" "))
        });
        lines.collect()
    }
}

/// What classic consumers embed in their requests.
pub(crate) fn embed(message: &impl Message) -> Bytes {
    [&[0, 3][..], &message.to_bytes(3)].concat().into()
}

pub(crate) fn unembed<M: Message>(embedded: &Bytes) -> M {
    if embedded.is_empty() {
        return M::default();
    }
    M::from_bytes(embedded.slice(2..), embedded[1].into()).unwrap()
}

/// Those of deleted topics are left out.
fn by_name(image: &Image, partitions: &Partitions) -> Vec<TopicPartition> {
    let mut topics = BTreeMap::<Str, Vec<i32>>::new();
    for PartitionId { topic, index } in partitions {
        if let Some(topic) = image.topic(*topic) {
            topics.entry((*topic.name).into()).or_default().push(*index);
        }
    }
    topics.into_iter().map(|(topic, partitions)| TopicPartition { topic, partitions }).collect()
}

pub(crate) fn by_id(image: &Image, listed: &[TopicPartition]) -> Partitions {
    let topics = listed.iter().filter_map(|it| Some((image.topic_named(&it.topic)?.id, it)));
    let partitions = topics.flat_map(|(topic, listed)| {
        listed.partitions.iter().map(move |&index| PartitionId { topic, index })
    });
    partitions.collect()
}

pub(crate) fn embed_assignment(image: &Image, partitions: &Partitions) -> Bytes {
    let assigned_partitions = by_name(image, partitions);
    embed(&ConsumerProtocolAssignment { assigned_partitions, user_data: None })
}

pub(crate) fn assigned(image: &Image, embedded: &Bytes) -> Partitions {
    by_id(image, &unembed::<ConsumerProtocolAssignment>(embedded).assigned_partitions)
}

impl Consumer {
    /// Has it say in its next JoinGroup that it reads `topics`, and still has `owned`.
    pub(crate) fn declare(&mut self, image: &Image, topics: &[&str], owned: &Partitions) {
        *self = self.clone().with_metadata(embed(&ConsumerProtocolSubscription {
            topics: topics.iter().map(|&topic| topic.into()).collect(),
            owned_partitions: by_name(image, owned),
            generation_id: self.generation,
            ..Default::default()
        }));
    }
}
