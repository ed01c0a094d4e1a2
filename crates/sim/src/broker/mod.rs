//! A broker's machine: its disks, and the processes that start and die on it.

mod asks;
mod cleaner;
mod coordinating;
mod disk;
mod following;
mod membership;
mod process;
mod serving;
mod storage;
mod task;
mod transacting;

use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{Image, ImageVersion, Partition, Report};
use klamm_replication::{Host, Replica};
use klamm_wire::messages::fetch::FetchResponse;
use klamm_wire::messages::write_txn_markers::WriteTxnMarkersResponse;
use klamm_wire::{BrokerEpoch, ErrorCode, NodeId, Offset, PartitionId};

pub(crate) use self::asks::{Ask, Asker, Call};
use self::disk::Disk;
use self::process::{Exit, Process, Surroundings};
pub(crate) use self::serving::{Fetch, Fetcher};
use self::transacting::Markers;
pub(crate) use self::transacting::Transactional;
use crate::Invariant;
use crate::check::Checker;
use crate::clients::Produce;
use crate::network::Place;
use crate::plan::Plan;
use crate::quorum::{Quorum, QuorumEvent};
use crate::stage::{Event, Stage, note};

#[derive(Clone)]
pub(crate) enum BrokerEvent {
    Start,
    /// Something may be due.
    Alarm,
    Produce(Produce),
    Fetch(Fetch),
    /// Answer this exchange's fetch now.
    Hurry(u64),
    /// The response in this exchange, or the news that its connection has closed.
    Fetched(u64, Option<FetchResponse>),
    DeleteRecords(PartitionId, Offset),
    Ask(Ask),
    /// The coordinator's answer in this exchange, about a write that waits for it.
    Enlisted(u64, Result<(), ErrorCode>),
    Markers(Markers),
    /// As `Fetched`, for markers.
    Marked(u64, Option<WriteTxnMarkersResponse>),
    /// The metadata log has reached this version.
    Committed(ImageVersion),
    Verdicts(BrokerEpoch, Vec<(Report, Result<(), ErrorCode>)>),
    MayStop(BrokerEpoch),
}

/// What is known of a copy from outside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Health {
    /// The process that the metadata names is running, and the copy's disk works.
    Sound,
    /// Its disk is failing, or an operator has given up its broker.
    Lost,
    Unknown,
}

pub(crate) struct Broker {
    pub(crate) id: NodeId,
    settings: Arc<BrokerSettings>,
    journal_bytes: u64,
    disks: Vec<Disk>,
    process: Option<Process>,
    /// How the last process ended.
    exit: Exit,
    frozen_until: Duration,
}

impl Broker {
    pub(crate) fn new(
        id: NodeId,
        plan: &Plan,
        shared: &BrokerSettings,
        stage: &mut Stage,
    ) -> Broker {
        stage.within(0..50, Event::Broker(id, BrokerEvent::Start));
        Broker {
            id,
            settings: Arc::new(plan.settings_of(id, shared)),
            journal_bytes: plan.journal_bytes,
            disks: (0..plan.directories).map(|_| Disk::new(stage)).collect(),
            process: None,
            exit: Exit::Stopped,
            frozen_until: Duration::ZERO,
        }
    }

    pub(crate) fn handle(
        &mut self,
        event: BrokerEvent,
        quorum: &Quorum,
        checker: &mut Checker,
        stage: &mut Stage,
    ) {
        let now = stage.time();
        if now < self.frozen_until {
            return stage.after(self.frozen_until - now, Event::Broker(self.id, event));
        }
        self.disks.iter_mut().for_each(|disk| disk.free_space_if_due(now));
        if self.process.is_none() && matches!(event, BrokerEvent::Start) {
            self.start(quorum.image().version(), stage);
        }
        let exit = match &mut self.process {
            Some(process) => {
                let disks = &self.disks;
                process.handle(event, &mut Surroundings { disks, quorum, checker, stage })
            }
            None => return serving::refuse(self.id, event, self.exit, stage),
        };
        if let Some(exit) = self.crash(stage).or(exit) {
            self.end(exit, stage);
        }
    }

    /// How the process has died, if it has in the middle of a disk's work.
    fn crash(&self, stage: &mut Stage) -> Option<Exit> {
        let loses_power = self.disks.iter().find_map(Disk::crash)?;
        stage.count("crashes inside a disk operation");
        Some(if loses_power { Exit::LostPower } else { Exit::Killed })
    }

    /// Recovers the logs. It goes on without a directory that does not open.
    fn start(&mut self, version: ImageVersion, stage: &mut Stage) {
        note!(stage, "{} starts", self.id);
        let (mut opened, mut disk_numbers) = (Vec::new(), Vec::new());
        for (number, disk) in self.disks.iter_mut().enumerate() {
            match disk.open(self.id, self.journal_bytes, stage) {
                Ok(directory) => {
                    opened.push(directory);
                    disk_numbers.push(number);
                }
                Err(error) if disk.is_sound() => {
                    stage.violate(Invariant::DirectoriesReopen, format!("{}: {error}", self.id));
                }
                Err(error) => note!(stage, "{} cannot open a directory: {error}", self.id),
            }
        }
        let exit = self.crash(stage).or(opened.is_empty().then_some(Exit::Killed));
        let host = Host::new(self.settings.clone(), opened);
        self.process =
            Some(Process::new(self.settings.clone(), host, disk_numbers, version, stage));
        if let Some(exit) = exit {
            self.end(exit, stage);
        }
    }

    /// Ends the process, if there is one, and has another start later.
    fn end(&mut self, exit: Exit, stage: &mut Stage) {
        self.disks.iter_mut().for_each(|disk| disk.outlive_process(exit == Exit::LostPower));
        self.frozen_until = Duration::ZERO;
        let Some(process) = self.process.take() else { return };
        note!(stage, "{} ends: {exit:?}", self.id);
        stage.count(match exit {
            Exit::Stopped => "processes stopped cleanly",
            Exit::Killed => "processes killed",
            Exit::LostPower => "processes that lost power",
        });
        self.exit = exit;
        // With no power, nothing closes its connections.
        if exit != Exit::LostPower {
            process.serving.close_connections(self.id, stage);
            if let Some(epoch) = process.membership.epoch() {
                let news = Event::Quorum(QuorumEvent::Refused(self.id, epoch));
                stage.send(Place::Broker(self.id), Place::Controller, news);
            }
        }
        let downtime = if stage.random.bool() { 1..200 } else { 200..4000 };
        stage.within(downtime, Event::Broker(self.id, BrokerEvent::Start));
    }

    pub(crate) fn kill(&mut self, stage: &mut Stage) {
        self.end(Exit::Killed, stage);
    }

    pub(crate) fn lose_power(&mut self, stage: &mut Stage) {
        self.end(Exit::LostPower, stage);
    }

    /// Kills it, and puts a new disk in the place of `only` that one, or of all.
    pub(crate) fn wipe(&mut self, only: Option<usize>, stage: &mut Stage) {
        self.kill(stage);
        for (number, disk) in self.disks.iter_mut().enumerate() {
            if only.is_none_or(|only| only == number) {
                note!(stage, "disk {number} of {} is wiped", self.id);
                stage.count("disks wiped");
                *disk = Disk::new(stage);
            }
        }
    }

    /// Kills it, and removes the directory of the log called `name` from any disk that has it.
    pub(crate) fn erase_log(&mut self, name: &str, stage: &mut Stage) {
        self.kill(stage);
        if self.disks.iter().filter(|disk| disk.erase_log(name)).count() > 0 {
            note!(stage, "the files of {name} on {} are erased", self.id);
            stage.count("logs erased");
        }
    }

    pub(crate) fn fail_disk(&mut self, number: usize, stage: &mut Stage) {
        note!(stage, "disk {number} of {} is about to fail", self.id);
        self.disks[number].fail_soon(stage);
    }

    pub(crate) fn freeze(&mut self, stage: &mut Stage) {
        self.frozen_until = stage.time() + stage.millis(100..5000);
        note!(stage, "{} is frozen until {:?}", self.id, self.frozen_until);
    }

    /// As SIGTERM does.
    pub(crate) fn begin_to_stop(&mut self, stage: &mut Stage) {
        if let Some(process) = &mut self.process {
            process.membership.begin_to_stop(stage.monotonic());
            stage.after(Duration::ZERO, Event::Broker(self.id, BrokerEvent::Alarm));
        }
    }

    /// Restarts it if a disk needs that.
    pub(crate) fn mend(&mut self, stage: &mut Stage) {
        if !self.disks.iter().all(Disk::is_sound) {
            self.begin_to_stop(stage);
        }
    }

    pub(crate) fn disk(&self, number: usize) -> &Disk {
        &self.disks[number]
    }

    pub(crate) fn any_disk(&mut self, stage: &mut Stage) -> &mut Disk {
        let number = stage.random.usize(..self.disks.len());
        &mut self.disks[number]
    }

    pub(crate) fn has_stopped_cleanly(&self) -> bool {
        self.process.is_none() && self.exit == Exit::Stopped
    }

    pub(crate) fn replica(&self, id: PartitionId) -> Option<Replica> {
        Some(self.process.as_ref()?.host.get(id)?.replica)
    }

    /// Of its copy of `partition`, which is in `image`.
    pub(crate) fn health(&self, partition: &Partition, image: &Image) -> Health {
        let is_failing = |disk: &Disk| disk.is_failing() && disk.holds(partition, self.id);
        if image.broker(self.id).is_none() || self.disks.iter().any(is_failing) {
            Health::Lost
        } else if self.process.as_ref().is_some_and(|it| it.membership.is_in(image)) {
            Health::Sound
        } else {
            Health::Unknown
        }
    }

    /// Whether it serves, with the metadata in `image` and with every directory.
    pub(crate) fn is_well(&self, image: &Image) -> bool {
        let is_well = |process: &Process| {
            process.membership.is_in(image)
                && !process.membership.is_stopping()
                && process.host.image().version() == image.version()
                && process.host.online_directories().len() == self.disks.len()
        };
        image.is_live(self.id) && self.process.as_ref().is_some_and(is_well)
    }
}
