//! One partition under random faults and requests, beside a model of what each replica's log holds.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use klamm_controller::{Duty, Registration, SetReplication, UnregisterBroker};
use klamm_metadata::{Drain, Finding, LogEnd, Partition};
use klamm_wire::{BrokerEpoch, LeaderEpoch, NodeId, Offset, Uuid};

use crate::{Cluster, registration};

const BROKERS: std::ops::RangeInclusive<i32> = 1..=5;

/// Each record's leader epoch and a number that no other has.
type Log = Vec<(LeaderEpoch, u64)>;

#[derive(Default)]
struct Machine {
    is_running: bool,
    clean_epoch: Option<BrokerEpoch>,
    disks: Vec<Uuid>,
    /// Failed, but perhaps back after a restart.
    failed_disks: Vec<Uuid>,
    /// The directory that the controller chose, and what is in it.
    log: Option<(Uuid, Log)>,
    is_damaged: bool,
}

struct World {
    cluster: Cluster,
    random: Rng,
    machines: BTreeMap<i32, Machine>,
    committed: Log,
    /// The copies harmed since the last commit. Nothing may be lost while they are fewer than
    /// `lowest_minimum`.
    harms: usize,
    /// The least that `min_in_sync` has been since the last commit.
    lowest_minimum: usize,
}

impl World {
    fn new(seed: u64) -> World {
        let machine =
            |id| Machine { is_running: true, disks: vec![Uuid(id as u128)], ..Machine::default() };
        let mut world = World {
            cluster: Cluster::with_partition(&[1, 2, 3]),
            random: Rng::with_seed(seed),
            machines: BROKERS.map(|id| (id, machine(id))).collect(),
            committed: Log::new(),
            harms: 0,
            lowest_minimum: 2,
        };
        world.adopt();
        world
    }

    fn machine(&mut self, id: i32) -> &mut Machine {
        self.machines.get_mut(&id).unwrap()
    }

    /// The log of a replica that can be read and written now.
    fn log(&self, node: NodeId) -> Option<&Log> {
        let machine = &self.machines[&node.0];
        let (disk, log) = machine.log.as_ref()?;
        (machine.is_running && !machine.is_damaged && machine.disks.contains(disk)).then_some(log)
    }

    fn step(&mut self) {
        let id = self.random.i32(BROKERS);
        let is_registered = self.cluster.image.broker(NodeId(id)).is_some();
        let is_running = self.machines[&id].is_running;
        match self.random.u8(..40) {
            0..8 => self.write(),
            8..14 => self.copy(id),
            14..20 if is_running => self.report(id),
            14..22 if !is_running => self.start(id),
            22..25 if is_running => self.cluster.unfence(id),
            25..28 if is_registered => self.cluster.fence(id),
            28..31 if is_running => self.stop(id),
            31..34 if self.harms + 1 < self.lowest_minimum => self.harm(id),
            34 if self.cluster.state().leader.is_some_and(|it| self.log(it).is_some()) => {
                self.cluster.propose(&[])
            }
            35 if is_running => _ = self.cluster.report(id, Finding::OutOfSpace),
            36.. => self.operate(id),
            _ => {}
        }
    }

    /// The leader appends, and commits if the in-sync replicas are enough and can all copy.
    fn write(&mut self) {
        let state = self.cluster.state().clone();
        let Some(mut log) = state.leader.and_then(|it| self.log(it)).cloned() else { return };
        log.push((state.leader_epoch, self.random.u64(..)));
        let working: Vec<_> = state.in_sync.iter().filter(|&&it| self.log(it).is_some()).collect();
        for node in &working {
            self.machine(node.0).log.as_mut().unwrap().1 = log.clone();
        }
        if working.len() == state.in_sync.len() && working.len() >= state.min_in_sync {
            (self.committed, self.harms, self.lowest_minimum) = (log, 0, state.min_in_sync);
        }
    }

    /// A follower matches its log to the leader's, which then proposes it.
    fn copy(&mut self, id: i32) {
        let state = self.cluster.state().clone();
        let leaders = state.leader.and_then(|it| self.log(it)).cloned();
        if let Some(log) = leaders.filter(|_| self.log(NodeId(id)).is_some()) {
            self.machine(id).log.as_mut().unwrap().1 = log;
            self.cluster
                .propose(&state.in_sync.iter().map(|it| it.0).chain([id]).collect::<Vec<_>>());
        }
    }

    /// A running broker says what it has to say.
    fn report(&mut self, id: i32) {
        for disk in self.machines[&id].failed_disks.clone() {
            self.cluster.fail_directory(id, disk.0);
        }
        self.adopt();
        if self.machines[&id].is_damaged {
            self.cluster.report(id, Finding::Damaged);
            if self.cluster.state().leader.is_some() {
                self.machine(id).log = None;
            }
        } else if self.cluster.state().awaits_log_end_of(NodeId(id))
            && let Some(log) = self.log(NodeId(id))
        {
            let end = LogEnd { epoch: log.last().map(|it| it.0), offset: Offset(log.len() as i64) };
            self.cluster.report(id, Finding::LogEnd(end));
        }
    }

    fn start(&mut self, id: i32) {
        let (is_repaired, spare) = (self.random.bool(), Uuid(self.random.u128(..)));
        let machine = self.machine(id);
        let failed = std::mem::take(&mut machine.failed_disks);
        machine.disks.extend(failed.into_iter().filter(|_| is_repaired));
        machine.disks.extend((machine.disks.len() < 2).then_some(spare));
        machine.is_running = true;
        let (directories, clean_epoch) = (machine.disks.clone(), machine.clean_epoch.take());
        self.cluster.register(Registration { directories, clean_epoch, ..registration(id) });
    }

    fn stop(&mut self, id: i32) {
        if self.random.bool() {
            self.cluster.hand_over(id);
            self.machine(id).clean_epoch = Some(self.cluster.epoch(id));
        }
        self.machine(id).is_running = false;
    }

    fn harm(&mut self, id: i32) {
        let (kind, kept) = (self.random.u8(..4), self.random.usize(..=self.committed.len()));
        let machine = self.machines.get_mut(&id).unwrap();
        let Some((disk, log)) = machine.log.as_mut().filter(|_| machine.is_running) else { return };
        self.harms += 1;
        match kind {
            0 => machine.disks.clear(),
            1 => log.truncate(kept),
            2 => machine.failed_disks.extend(machine.disks.extract_if(.., |it| it == disk)),
            _ => machine.is_damaged = true,
        }
        machine.is_running = kind >= 2;
    }

    fn operate(&mut self, id: i32) {
        let mut target: Vec<_> = BROKERS.collect();
        self.random.shuffle(&mut target);
        target.truncate(self.random.usize(1..=4));
        let (cluster, count) = (&mut self.cluster, target.len());
        let before = cluster.image.clone();
        match self.random.u8(..10) {
            0 | 1 => _ = cluster.reassign(Some(&target)),
            2 => _ = cluster.reassign(None),
            3 => _ = cluster.set("min.insync.replicas", &count.to_string()),
            4 => _ = cluster.drain(id, [Drain::Leaders, Drain::Replicas][count % 2]),
            5 => _ = cluster.drain(id, Drain::None),
            6 => {
                _ = cluster
                    .ask(SetReplication { topic: "t".into(), replication_factor: count as i16 })
            }
            7 => _ = cluster.perform(Duty::MoveReplicas),
            8 => _ = cluster.elect(false),
            // To unregister a broker is to give up its copy.
            _ if !self.machines[&id].is_running && self.harms + 1 < self.lowest_minimum => {
                self.harms += usize::from(cluster.ask(UnregisterBroker(NodeId(id))).is_ok());
            }
            _ => {}
        }
        if cluster.state().min_in_sync <= self.harms {
            // To lower the minimum so far would end the promise, and with it the run.
            cluster.image = before;
        }
    }

    /// Brokers erase the logs that the image does not name, and start those that it does.
    fn adopt(&mut self) {
        let state = self.cluster.state();
        self.lowest_minimum = self.lowest_minimum.min(state.min_in_sync);
        for (&id, machine) in &mut self.machines {
            let named = state.directory_on(NodeId(id));
            if machine.log.as_ref().map(|it| it.0) != named {
                (machine.log, machine.is_damaged) = (named.map(|disk| (disk, Log::new())), false);
            }
        }
    }

    fn check(&self, before: &Partition) -> Result<(), &'static str> {
        let (image, state) = (&self.cluster.image, self.cluster.state());
        let complete = || state.in_sync.iter().chain(&state.eligible).copied();
        let holders: Vec<_> = complete().chain(state.survivors.iter().map(|it| it.node)).collect();
        let has_committed =
            |node| self.log(node).is_none_or(|log| log.starts_with(&self.committed));
        let is_promised = self.harms < self.lowest_minimum;
        let rules = [
            (
                complete().all(has_committed) || !is_promised,
                "a replica that may lead lacks records",
            ),
            (!holders.is_empty(), "there is no way back to a leader"),
            (holders.iter().all(|it| state.replicas.contains(it)), "a holder is no replica"),
            (BTreeSet::from_iter(&holders).len() == holders.len(), "the sets overlap"),
            (state.in_sync.iter().all(|&it| image.is_online(state, it)), "offline yet in sync"),
            (
                state.leader.map_or(state.in_sync.is_empty(), |it| state.in_sync.contains(&it)),
                "the leader and the in-sync set disagree",
            ),
            (
                state.in_sync.len() < state.min_in_sync || holders == state.in_sync,
                "records can commit without an eligible replica",
            ),
            (
                (1..=state.replicas.len()).contains(&state.min_in_sync),
                "the minimum is out of range",
            ),
            (state.directories.len() == state.replicas.len(), "a replica has no directory"),
            (
                state.leader == before.leader || state.leader_epoch > before.leader_epoch,
                "the leader changed within an epoch",
            ),
            (
                state == before || state.partition_epoch > before.partition_epoch,
                "an epoch was reused",
            ),
            (self.cluster.unclean_elections.is_empty(), "an election was unclean"),
        ];
        rules.into_iter().try_for_each(|(holds, fault)| holds.then_some(()).ok_or(fault))
    }

    /// Restarts every broker and lets all catch up.
    fn heal(&mut self) {
        for id in BROKERS {
            self.start(id);
            self.adopt();
        }
        for id in BROKERS.cycle().take(20) {
            self.report(id);
            self.adopt();
            self.copy(id);
            self.adopt();
        }
    }
}

#[test]
fn no_committed_record_is_lost_and_the_partition_recovers() {
    let mut healed = 0;
    for seed in 0..300 {
        let mut world = World::new(seed);
        for step in 0..300 {
            let before = world.cluster.state().clone();
            world.step();
            world.adopt();
            if let Err(fault) = world.check(&before) {
                panic!(
                    "seed {seed}, step {step}: {fault}\n{before:?}\n{:?}",
                    world.cluster.state()
                );
            }
            if world.harms >= world.lowest_minimum {
                break;
            }
        }
        world.heal();
        // A move to fewer replicas that ends while copies are harmed also ends the promise.
        if world.harms < world.lowest_minimum {
            let state = world.cluster.state();
            let is_whole = |&it| world.log(it).is_some_and(|log| log.starts_with(&world.committed));
            assert!(state.replicas.iter().all(is_whole), "seed {seed}: {state:?}");
            assert_eq!(
                (state.in_sync.len(), &state.reassignment),
                (state.replicas.len(), &None),
                "seed {seed}"
            );
            healed += 1;
        }
    }
    assert!(healed > 200, "only {healed} seeds kept the promise to the end");
}
