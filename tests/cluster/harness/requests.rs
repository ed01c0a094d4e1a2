//! What a client does with a whole cluster: it finds the right node, and tries again.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use klamm_wire::messages::create_topics::*;
use klamm_wire::messages::describe_topic_partitions::*;

use super::*;

/// A partition's leader, epoch and replica sets. With no leader, `leader_id` is -1.
pub(crate) type Partition = DescribeTopicPartitionsResponsePartition;

/// Repeats `attempt` until it succeeds. Giving up shows its last failure.
#[track_caller]
pub(crate) fn retry<T, E: Debug>(what: &str, mut attempt: impl FnMut() -> Result<T, E>) -> T {
    let began = Instant::now();
    loop {
        match attempt() {
            Ok(outcome) => return outcome,
            Err(last) => {
                assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}: {last:?}")
            }
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// For [`retry`]: fails with an error that a client would retry, and panics at any other.
#[track_caller]
pub(crate) fn settled(code: ErrorCode) -> Result<(), ErrorCode> {
    assert!(code == ErrorCode::NONE || code.is_retriable(), "a client would give up at {code}");
    code.into_result()
}

impl Node {
    /// The topic's partitions as this node sees them, in order.
    pub(crate) fn partitions(&self, topic: &str) -> Result<Vec<Partition>, ErrorCode> {
        let topics = vec![TopicRequest { name: topic.into() }];
        let topic = only(self.ask(&DescribeTopicPartitionsRequest { topics, ..default() }).topics);
        topic.error_code.into_result().map(|()| topic.partitions)
    }

    /// Sends a CreateTopics that must succeed.
    #[track_caller]
    pub(crate) fn create(&self, request: &CreateTopicsRequest) -> Topic {
        let created = only(self.ask(request).topics);
        assert_eq!(created.error_code, ErrorCode::NONE, "{:?}", created.error_message);
        Topic { name: created.name, id: created.topic_id }
    }
}

impl Cluster {
    /// A topic that the controller places. -1 replicas is the default number.
    #[track_caller]
    pub(crate) fn create(
        &self,
        name: &str,
        partitions: i32,
        replicas: i16,
        settings: &[(&str, &str)],
    ) -> Topic {
        let mut request = create_request(name, partitions, settings);
        request.topics[0].replication_factor = replicas;
        self.any().create(&request)
    }

    /// A topic with a partition on each of these lists of brokers, led by its first.
    #[track_caller]
    pub(crate) fn create_on(
        &self,
        name: &str,
        replicas: &[&[i32]],
        settings: &[(&str, &str)],
    ) -> Topic {
        let assignment = |(partition_index, brokers): (i32, &&[i32])| CreatableReplicaAssignment {
            partition_index,
            broker_ids: brokers.to_vec(),
        };
        let mut request = create_request(name, -1, settings);
        request.topics[0].assignments = (0..).zip(replicas).map(assignment).collect();
        self.any().create(&request)
    }

    /// The topic's partitions as one serving broker sees them now.
    #[track_caller]
    pub(crate) fn partitions(&self, topic: &Topic) -> Vec<Partition> {
        self.any().partitions(&topic.name).unwrap()
    }

    /// Waits until every serving broker shows partitions of which `holds` is true.
    #[track_caller]
    pub(crate) fn await_partitions(
        &self,
        topic: &str,
        what: &str,
        holds: impl Fn(&[Partition]) -> bool,
    ) -> Vec<Partition> {
        retry(&format!("{what} in {topic}"), || {
            let views = self.brokers().map(|node| match node.partitions(topic) {
                Ok(partitions) if holds(&partitions) => Ok(partitions),
                other => Err((node.id, other)),
            });
            views.collect::<Result<Vec<_>, _>>().map(|mut views| views.swap_remove(0))
        })
    }

    /// The same for one partition.
    #[track_caller]
    pub(crate) fn await_partition(
        &self,
        topic: &Topic,
        index: i32,
        what: &str,
        holds: impl Fn(&Partition) -> bool,
    ) -> Partition {
        let index = index as usize;
        self.await_partitions(&topic.name, what, |all| holds(&all[index])).swap_remove(index)
    }

    /// Waits until exactly these replicas of a partition are in sync.
    #[track_caller]
    pub(crate) fn await_isr(&self, topic: &Topic, index: i32, ids: &[i32]) -> Partition {
        let what = format!("the in-sync set {ids:?}");
        self.await_partition(topic, index, &what, |it| sorted(&it.isr_nodes) == sorted(ids))
    }

    /// Waits until every replica of every partition is in sync.
    #[track_caller]
    pub(crate) fn await_in_sync(&self, topic: &Topic) -> Vec<Partition> {
        self.await_partitions(&topic.name, "every replica to be in sync", |all| {
            all.iter().all(|it| sorted(&it.isr_nodes) == sorted(&it.replica_nodes))
        })
    }

    /// Waits until a node that is serving leads the partition.
    #[track_caller]
    pub(crate) fn leader(&self, topic: &Topic, index: i32) -> i32 {
        let is_led = |it: &Partition| it.leader_id > 0 && self[it.leader_id].is_serving();
        self.await_partition(topic, index, "a serving leader", is_led).leader_id
    }

    /// Writes one batch with acks=all, exactly once. Returns its offset.
    #[track_caller]
    pub(crate) fn produce(&self, topic: &Topic, index: i32, values: &[&str]) -> i64 {
        self.produce_batch(topic, index, &self.any().connect().producer().batch(0, values))
    }

    /// Sends a batch with acks=all until a leader takes it. Returns its offset.
    #[track_caller]
    pub(crate) fn produce_batch(&self, topic: &Topic, index: i32, batch: &Bytes) -> i64 {
        let request = produce_request(topic, &[(index, batch.clone())]);
        retry("a write to be acknowledged", || {
            let response = produced(self[self.leader(topic, index)].ask(&request));
            settled(response.error_code).map(|()| response.base_offset)
        })
    }

    /// The values of every committed record of a partition, read from its leader.
    #[track_caller]
    pub(crate) fn values(&self, topic: &Topic, index: i32) -> Vec<String> {
        let offset_at = |client: &mut Client, time| {
            let mut request = list_offsets_request(topic, time);
            request.topics[0].partitions[0].partition_index = index;
            let response = listed(client.ask(&request));
            settled(response.error_code).map(|()| response.offset)
        };
        retry("a leader to serve its log", || {
            let mut client = self[self.leader(topic, index)].connect();
            // A new leader withholds the end until its high watermark is no lower than the last's.
            let end = offset_at(&mut client, LATEST)?;
            let (mut position, mut values) = (offset_at(&mut client, EARLIEST)?, Vec::new());
            while position < end {
                let data = fetched(client.ask(&fetch_request(topic, &[(index, position)])));
                settled(data.error_code)?;
                let unread = records_of(&data).into_iter().filter(|it| it.offset >= position);
                values.extend(unread.map(|record| record.value.unwrap()));
                position =
                    headers_of(&data).last().expect("a consumer would stall").next_offset().0;
            }
            Ok::<_, ErrorCode>(values)
        })
    }
}
