//! Three hosts that replicate one topic. Its partitions share one state, and most have one.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use klamm_log::{LogConfig, ReadLimits, SimDisk};
use klamm_metadata::{Broker, ConfigScope, Finding, Image, Partition, Record, Report};
use klamm_replication::{Acks, Replica, ReplicaConfig, Ticket};
use klamm_wire::messages::fetch::PartitionData;
use klamm_wire::{BrokerEpoch, ErrorCode, NodeId, Now, Uuid};

use crate::host::{Host, at, request, values};

pub(crate) const A: NodeId = NodeId(0);
pub(crate) const B: NodeId = NodeId(1);
pub(crate) const C: NodeId = NodeId(2);
pub(crate) const LAG_MAX: Duration = Duration::from_secs(30);
const DIRECTORY: Uuid = Uuid(9);

pub(crate) struct Cluster {
    hosts: Vec<Host>,
    config: Arc<ReplicaConfig>,
    image: Image,
    pub(crate) partition: Partition,
    pub(crate) now: Now,
    starts: u64,
}

impl Cluster {
    /// A leads, all three are in sync, and two must be.
    pub(crate) fn new() -> Cluster {
        Cluster::of(1, LogConfig::default())
    }

    pub(crate) fn of(partitions: i32, log: LogConfig) -> Cluster {
        let config = Arc::new(ReplicaConfig { log: Arc::new(log), ..Default::default() });
        let start =
            |node: NodeId| Host::start(node, SimDisk::new(1), partitions, &config, node.0 as u64);
        let (replicas, directories) = (vec![A, B, C], vec![DIRECTORY; 3]);
        let partition = Partition { replicas, directories, min_in_sync: 2, ..Default::default() };
        let (hosts, image, now) = ([A, B, C].map(start).into(), Image::default(), Now::default());
        let mut cluster = Cluster { hosts, config, image, partition, now, starts: 3 };
        for node in [A, B, C] {
            cluster.change_broker(node, |broker| {
                (broker.epoch, broker.directories) = (BrokerEpoch(5), vec![DIRECTORY]);
            });
        }
        cluster.elect(A, &[A, B, C]);
        cluster
    }

    pub(crate) fn host(&self, node: NodeId) -> &Host {
        &self.hosts[node.0 as usize]
    }

    pub(crate) fn replica(&self, node: NodeId) -> &Replica {
        &self.host(node).replicas[0]
    }

    fn leader(&self) -> NodeId {
        self.partition.leader.unwrap()
    }

    pub(crate) fn pass(&mut self, time: Duration) {
        self.now = self.now + time;
    }

    pub(crate) fn change_broker(&mut self, id: NodeId, change: impl FnOnce(&mut Broker)) {
        let known = self.image.broker(id).map(|broker| Broker::clone(broker));
        let mut broker = known.unwrap_or(Broker { id, ..Default::default() });
        change(&mut broker);
        self.apply(&Record::Broker(broker));
    }

    /// Makes this the only setting that is changed on `node`.
    pub(crate) fn set(&mut self, node: NodeId, name: &str, value: &str) {
        let overrides = [(name.into(), value.into())].into();
        self.apply(&Record::Overrides { scope: ConfigScope::Broker(node), overrides });
    }

    fn apply(&mut self, record: &Record) {
        self.image.apply(record).unwrap();
        self.hosts.iter().for_each(|host| host.board.adopt(Arc::new(self.image.clone())));
    }

    pub(crate) fn elect(&mut self, leader: NodeId, in_sync: &[NodeId]) {
        self.partition.leader = Some(leader);
        self.partition.leader_epoch.0 += 1;
        self.commit_in_sync(in_sync.to_vec());
    }

    pub(crate) fn commit_in_sync(&mut self, in_sync: Vec<NodeId>) {
        self.partition.in_sync = in_sync;
        self.partition.partition_epoch.0 += 1;
        for replica in self.hosts.iter().flat_map(|host| &host.replicas) {
            replica.assign(&self.partition, self.now.monotonic);
        }
    }

    pub(crate) fn proposal(&self) -> Option<Report> {
        self.host(self.leader()).board.poll_proposals(self.now.monotonic, Waker::noop()).pop()
    }

    /// Grants the change that the leader wants, and gives the new in-sync set.
    pub(crate) fn grant_proposal(&mut self) -> Vec<NodeId> {
        let change = self.proposal().expect("the leader proposes a change");
        assert_eq!(change.partition_epoch, self.partition.partition_epoch);
        let Finding::InSync(followers) = change.finding else { panic!("{change:?}") };
        let mut in_sync: Vec<_> = followers.iter().map(|(node, _)| *node).collect();
        in_sync.push(self.leader());
        in_sync.sort();
        self.commit_in_sync(in_sync.clone());
        in_sync
    }

    /// Restarts `node` after `crash` has done its work on the disk.
    pub(crate) fn restart(&mut self, node: NodeId, crash: fn(&SimDisk)) {
        let disk = self.host(node).disk.clone();
        crash(&disk);
        self.starts += 1;
        self.hosts[node.0 as usize] = Host::start(node, disk, 1, &self.config, self.starts);
        self.change_broker(node, |broker| broker.epoch.0 += 1);
    }

    pub(crate) fn try_produce(
        &self,
        value: &str,
        sequence: Option<i32>,
        acks: Acks,
    ) -> Result<Ticket, ErrorCode> {
        let leader = self.host(self.leader());
        let ticket = leader.stage(0, value, sequence, acks, self.now).map_err(|error| error.code());
        leader.write();
        ticket
    }

    pub(crate) fn produce(&self, value: &str) -> Ticket {
        self.try_produce(value, None, Acks::InSync).unwrap()
    }

    /// What `node` tells a producer that waits on `ticket` with acks=all; `None` while it waits.
    pub(crate) fn reply(&self, node: NodeId, ticket: Ticket) -> Option<ErrorCode> {
        let cx = &mut Context::from_waker(Waker::noop());
        match self.replica(node).poll_acknowledged(
            ticket.leader_epoch,
            ticket.end,
            Acks::InSync,
            cx,
        ) {
            Poll::Ready(outcome) => {
                Some(outcome.map_or_else(|error| error.code(), |()| ErrorCode::NONE))
            }
            Poll::Pending => None,
        }
    }

    /// One fetch on each of `follower`'s links, answered and applied. Gives the last answer.
    pub(crate) fn fetch(&self, follower: NodeId) -> Option<PartitionData> {
        let mut answer = None;
        self.host(follower).follow(self.now, |link, request| {
            let response = self.host(link.leader()).fetch(request, self.now);
            answer = response.responses.first().map(|topic| topic.partitions[0].clone());
            response
        });
        answer
    }

    /// Enough fetches for `followers` to reconcile, copy, report it and learn that it is committed.
    pub(crate) fn replicate(&self, followers: &[NodeId]) {
        for follower in followers.repeat(8) {
            self.fetch(follower);
        }
    }

    pub(crate) fn consume_from(&self, offset: i64) -> PartitionData {
        let mut response = self.host(self.leader()).fetch(&request(vec![at(0, offset)]), self.now);
        response.responses.remove(0).partitions.remove(0)
    }

    /// What a consumer can read.
    pub(crate) fn consume(&self) -> Vec<String> {
        values(&self.consume_from(0).records.unwrap().to_bytes().unwrap())
    }

    /// All that `node` holds, committed or not.
    pub(crate) fn stored(&self, node: NodeId) -> Vec<String> {
        let (log, mut stored) = (self.replica(node).log(), Vec::new());
        let (mut from, upto) = (log.offsets().start, log.offsets().written);
        while from < upto {
            let read = log
                .read(from, ReadLimits { upto, max_bytes: 1 << 20, at_least_one: true })
                .unwrap();
            from = read.next;
            stored.extend(
                read.chunks.into_iter().flat_map(|chunk| values(&chunk.into_bytes().unwrap())),
            );
        }
        stored
    }
}
