//! A host on two simulated disks, under images that the tests write by hand.

mod moving;
mod placing;
mod reporting;

use std::io::IoSlice;
use std::path::Path;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use klamm_log::{Claim, DataDir, DataDirConfig, Disk, OpenMode, Origin, ReadLimits, SimDisk};
use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{
    Broker, Change, ConfigScope, Delta, Entry, Finding, Image, Partition, PartitionStates, Record,
};
use klamm_records::{BatchBuilder, Compression};
use klamm_replication::{Acks, Host, Hosted, OpenedDirectory, ReplicaError};
use klamm_wire::{BrokerEpoch, NodeId, Now, PartitionId, TopicId, Uuid};

use crate::host::values;

const ME: NodeId = NodeId(1);
const OTHER: NodeId = NodeId(2);
/// The ids of the two directories, each on a disk of its own.
const FIRST: Uuid = Uuid(1);
const SECOND: Uuid = Uuid(2);
const TOPIC: TopicId = TopicId(Uuid(77));
const PARTITION: PartitionId = PartitionId { topic: TOPIC, index: 0 };
const LOG: &str = "/data/orders-0";
const SEGMENT: &str = "/data/orders-0/00000000000000000000.log";

struct Rig {
    disks: [SimDisk; 2],
    host: Host,
    image: Arc<Image>,
    now: Now,
    starts: u64,
}

impl Rig {
    /// The only replica of `orders-0`, which leads from the first directory.
    fn alone() -> Rig {
        Rig::seeded(1, &[ME])
    }

    /// As [`Rig::alone`], with an in-sync follower.
    fn replicated() -> Rig {
        Rig::seeded(1, &[ME, OTHER])
    }

    fn seeded(seed: u64, replicas: &[NodeId]) -> Rig {
        let disks = [SimDisk::new(seed), SimDisk::new(!seed)];
        let (host, image) = (open(&disks, &[FIRST, SECOND], 0), Arc::default());
        let mut rig = Rig { disks, host, image, now: Now::default(), starts: 0 };
        let broker = |id| {
            let directories = vec![FIRST, SECOND];
            Record::Broker(Broker { id, directories, ..Broker::default() })
        };
        let partition = Partition {
            leader: Some(ME),
            replicas: replicas.into(),
            directories: vec![FIRST; replicas.len()],
            in_sync: replicas.into(),
            min_in_sync: 1,
            ..Partition::default()
        };
        let topic = Record::Topic { id: TOPIC, name: "orders".into() };
        let cluster = Record::ClusterId("test".into());
        rig.commit(vec![cluster, broker(ME), broker(OTHER), topic, state(&partition)]);
        rig
    }

    fn commit(&mut self, records: Vec<Record>) {
        let delta = self.commit_unseen(records);
        self.host.adopt(self.image.clone(), &delta, self.now.monotonic);
    }

    fn commit_unseen(&mut self, records: Vec<Record>) -> Delta {
        let changes = vec![Change { origin: Default::default(), records }];
        let entry = Entry { decided_on: self.image.version(), changes };
        let (image, delta) = self.image.replay(&entry).unwrap().unwrap();
        self.image = Arc::new(image);
        delta
    }

    /// The record for a change of state, which raises the partition epoch.
    fn revised(&self, change: impl FnOnce(&mut Partition)) -> Vec<Record> {
        let mut partition = Partition::clone(self.image.partition(PARTITION).unwrap());
        partition.partition_epoch.0 += 1;
        change(&mut partition);
        vec![state(&partition)]
    }

    fn revise(&mut self, change: impl FnOnce(&mut Partition)) {
        self.commit(self.revised(change));
    }

    fn configure(&mut self, scope: ConfigScope, settings: &[(&str, &str)]) {
        let overrides = settings.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        self.commit(vec![Record::Overrides { scope, overrides }]);
    }

    fn stop(&self, epoch: Option<BrokerEpoch>) {
        for directory in self.host.directories() {
            directory.data.close_in_epoch(epoch).unwrap();
        }
    }

    fn restart(&mut self) {
        self.restart_with(&[FIRST, SECOND]);
    }

    /// Kills the process and starts another, in a new leader epoch as after any registration.
    fn restart_with(&mut self, directories: &[Uuid]) {
        self.disks.iter().for_each(SimDisk::kill);
        self.starts += 1;
        self.host = open(&self.disks, directories, self.starts);
        if self.image.partition(PARTITION).is_some() {
            self.commit_unseen(self.revised(|partition| partition.leader_epoch.0 += 1));
        }
        self.host.adopt(self.image.clone(), &Delta::everything(&self.image), self.now.monotonic);
    }

    fn hosted(&self) -> Hosted {
        self.host.get(PARTITION).expect("the partition has a replica here")
    }

    fn try_produce(&self, key: &str, value: &str) -> Result<(), ReplicaError> {
        let mut builder = BatchBuilder::new(Compression::None);
        builder.push(self.now.wall, Some(key.as_bytes()), Some(value.as_bytes()), &[]);
        let Hosted { replica, directory } = self.hosted();
        replica.append(builder.build(), Acks::Leader, Origin::Client, None, self.now)?;
        directory.write_staged();
        directory.sync_journal();
        Ok(())
    }

    fn produce(&self, values: &[&str]) {
        values.iter().for_each(|value| self.try_produce(value, value).unwrap());
    }

    fn values(&self) -> Vec<String> {
        let log = self.hosted().replica.log().clone();
        let (mut from, upto, mut all) = (log.offsets().start, log.offsets().end, Vec::new());
        while from < upto {
            let limits = ReadLimits { upto, max_bytes: usize::MAX, at_least_one: true };
            let fetched = log.read(from, limits).unwrap();
            all.extend(fetched.chunks.into_iter().flat_map(|it| values(&it.into_bytes().unwrap())));
            from = fetched.next;
        }
        all
    }

    /// Runs the disks' background work until none is due.
    fn maintain(&self) {
        for directory in self.host.directories() {
            while directory.maintain(self.now).is_some_and(|at| at <= self.now.monotonic) {}
        }
    }

    fn pass(&mut self, millis: u64) {
        self.maintain();
        self.now = self.now + Duration::from_millis(millis);
    }

    fn findings(&self) -> Vec<Finding> {
        self.maintain();
        let reports = self.host.poll_reports(self.now.monotonic, Waker::noop());
        reports.into_iter().map(|report| report.finding).collect()
    }

    fn disk(&self, directory: Uuid) -> &SimDisk {
        &self.disks[directory.0 as usize - 1]
    }

    /// The directories that have files of the partition once all is stored. It stops the host.
    fn stored_in(&self) -> Vec<Uuid> {
        self.stop(None);
        let has_log = |id: &Uuid| self.disk(*id).list(LOG.as_ref()).is_ok();
        [FIRST, SECOND].into_iter().filter(has_log).collect()
    }

    /// What an operator's `cp -r` of the partition's directory to the other disk does.
    fn copy_by_hand(&self) {
        let [from, to] = &self.disks;
        to.create_dir(LOG.as_ref()).unwrap();
        for entry in from.list(LOG.as_ref()).unwrap() {
            let path = Path::new(LOG).join(entry.name);
            let file = from.open(&path, OpenMode::Existing).unwrap();
            let mut bytes = vec![0; file.stat().unwrap().len as usize];
            file.read_at(&mut bytes, 0).unwrap();
            let copy = to.open(&path, OpenMode::Create).unwrap();
            copy.write_at(&mut [IoSlice::new(&bytes)], 0).unwrap();
        }
    }

    /// Stops the host, and cuts short what it had synced.
    fn damage(&self) {
        self.stop(Some(BrokerEpoch(5)));
        self.disk(FIRST).open(SEGMENT.as_ref(), OpenMode::Existing).unwrap().set_len(20).unwrap();
    }
}

fn state(partition: &Partition) -> Record {
    let mut states = PartitionStates::default();
    states.insert(0, partition);
    Record::Partitions { topic: TOPIC, states }
}

fn open(disks: &[SimDisk; 2], directories: &[Uuid], seed: u64) -> Host {
    let open = |&id: &Uuid| {
        let disk = Arc::new(disks[id.0 as usize - 1].clone());
        let claim = Claim::acquire(disk, "/data".as_ref(), ME, id.0).unwrap();
        let config = DataDirConfig { seed: seed * 2 + id.0 as u64, ..DataDirConfig::default() };
        let (data, logs) = DataDir::open(&claim, config, Now::default()).unwrap();
        OpenedDirectory { id, data, logs }
    };
    let settings = BrokerSettings::from_pairs([("node.id", "1")]).unwrap();
    Host::new(Arc::new(settings), directories.iter().map(open).collect())
}

/// The other broker takes over, and this one drops out of the in-sync set.
fn hand_over(partition: &mut Partition) {
    (partition.leader, partition.in_sync) = (Some(OTHER), vec![OTHER]);
    partition.leader_epoch.0 += 1;
}

/// What the controller makes of `Finding::Moved`, and of a directory that is lost.
fn place_in(directory: Uuid) -> impl FnOnce(&mut Partition) {
    move |partition| {
        (partition.directories[0], partition.directory_moves) = (directory, Vec::new());
        partition.leader_epoch.0 += 1;
    }
}
