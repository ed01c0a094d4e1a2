//! A process's dealings with the controller: it registers, adopts images, sends heartbeats and
//! reports, and asks for leave to stop.

use std::sync::Arc;
use std::time::Duration;

use klamm_controller::{Heartbeat, Registration, ReportReplicas};
use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{Delta, Finding, Image, ImageVersion, Report};
use klamm_replication::Host;
use klamm_wire::{BrokerEpoch, Monotonic, NodeId, Uuid};

use super::process::{Exit, Surroundings};
use super::task::Task;
use crate::faults::Moment;
use crate::network::Place;
use crate::quorum::{QuorumEvent, Request};
use crate::stage::{Event, Stage, note};
use crate::{Bug, bug};

/// A process that is not given leave stops anyway after this long.
const HAND_OVER_TIME_MAX: Duration = Duration::from_secs(4);
/// Reports leave this long after they are made, which lets a fault be aimed at them.
const REPORT_DELAY: Duration = Duration::from_micros(100);

pub(super) struct Membership {
    settings: Arc<BrokerSettings>,
    node: NodeId,
    incarnation: Uuid,
    /// Set once it has found its registration in the metadata.
    epoch: Option<BrokerEpoch>,
    /// The last version that it has looked at, and the last that it has heard of.
    adopted: ImageVersion,
    committed: ImageVersion,
    stops_at: Option<Monotonic>,
    unsent: Vec<Report>,
    pulse: Task,
    adopter: Task,
    reporter: Task,
    sender: Task,
}

impl Membership {
    pub(super) fn new(
        settings: Arc<BrokerSettings>,
        version: ImageVersion,
        stage: &mut Stage,
    ) -> Membership {
        Membership {
            node: settings.node_id,
            settings,
            incarnation: Uuid(stage.next_number().into()),
            epoch: None,
            adopted: version,
            committed: version,
            stops_at: None,
            unsent: Vec::new(),
            pulse: Task::new(),
            adopter: Task::new(),
            reporter: Task::new(),
            sender: Task::new(),
        }
    }

    pub(super) fn epoch(&self) -> Option<BrokerEpoch> {
        self.epoch
    }

    pub(super) fn adopted(&self) -> ImageVersion {
        self.adopted
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.stops_at.is_some()
    }

    /// Whether the broker in `image` is this process.
    pub(super) fn is_in(&self, image: &Image) -> bool {
        image.broker(self.node).is_some_and(|broker| broker.incarnation == self.incarnation)
    }

    pub(super) fn handle_committed(&mut self, version: ImageVersion) {
        self.committed = self.committed.max(version);
        self.adopter.wake();
    }

    pub(super) fn begin_to_stop(&mut self, now: Monotonic) {
        self.stops_at.get_or_insert(now + HAND_OVER_TIME_MAX);
        self.pulse.wake();
    }

    pub(super) fn handle_release(&mut self, epoch: BrokerEpoch, now: Monotonic) {
        if self.epoch == Some(epoch) {
            self.stops_at = Some(now);
        }
    }

    pub(super) fn due(&self) -> Option<Monotonic> {
        let tasks = [&self.pulse, &self.adopter, &self.reporter, &self.sender];
        tasks.into_iter().filter_map(Task::due).chain(self.stops_at).min()
    }

    pub(super) fn run(&mut self, host: &Host, at: &mut Surroundings<'_>) -> Option<Exit> {
        let now = at.stage.monotonic();
        if self.stops_at.is_some_and(|stops_at| stops_at <= now) {
            return Some(self.stop(host));
        }
        if self.pulse.take_turn(now) {
            if host.online_directories().is_empty() {
                return Some(Exit::Killed);
            }
            self.pulse.deadline = Some(now + self.settings.broker_heartbeat_interval);
            self.beat(host, at);
        }
        if self.adopter.take_turn(now) && self.adopted < self.committed {
            if let Some(exit) = self.adopt_next(host, at) {
                return Some(exit);
            }
            if self.adopted < self.committed {
                self.adopter.deadline = Some(now + at.stage.millis(0..2));
            }
        }
        if self.reporter.take_turn(now) {
            self.gather_reports(host, at.stage);
        }
        if self.sender.take_turn(now)
            && let Some(epoch) = self.epoch
        {
            let reports = std::mem::take(&mut self.unsent);
            let request = Request::Report(ReportReplicas { broker: self.node, epoch, reports });
            self.send(QuorumEvent::Request(request), at.stage);
        }
        None
    }

    fn stop(&self, host: &Host) -> Exit {
        let closed = host.directories().iter().map(|it| it.data.close_in_epoch(self.epoch));
        if closed.filter(Result::is_err).count() == 0 { Exit::Stopped } else { Exit::Killed }
    }

    fn beat(&self, host: &Host, at: &mut Surroundings<'_>) {
        let Some(epoch) = self.epoch else {
            let registration = Registration {
                id: self.node,
                incarnation: self.incarnation,
                rack: self.settings.broker_rack.clone(),
                directories: host.online_directories(),
                clean_epoch: host.clean_epoch(),
                ..Registration::default()
            };
            return self.send(QuorumEvent::Request(Request::Register(registration)), at.stage);
        };
        let (now, patience) = (at.stage.time(), self.settings.klamm_stall_timeout);
        let offline = host.directories().iter().filter(|directory| !directory.is_online());
        let heartbeat = Heartbeat {
            broker: self.node,
            epoch,
            adopted: self.adopted,
            is_stuck: at.disks.iter().any(|disk| disk.stalled_for(now) >= patience),
            is_stopping: self.is_stopping(),
            offline_directories: offline.map(|directory| directory.id).collect(),
        };
        self.send(QuorumEvent::Heartbeat(heartbeat), at.stage);
    }

    /// Takes the next entry, or now and then a snapshot of the last.
    fn adopt_next(&mut self, host: &Host, at: &mut Surroundings<'_>) -> Option<Exit> {
        let next = ImageVersion(self.adopted.0 + 1);
        let skips = next < self.committed && at.stage.one_in(4);
        self.adopted = if skips { self.committed } else { next };
        let (image, delta) = at.quorum.entry(self.adopted);
        if !self.is_in(image) {
            // A late registration of an earlier process has taken its place.
            return self.epoch.map(|_| Exit::Killed);
        }
        let everything = (skips || self.epoch.is_none()).then(|| Delta::everything(image));
        self.epoch = image.broker(self.node).map(|broker| broker.epoch);
        note!(at.stage, "{} adopts version {}", self.node, self.adopted);

        let (before, now) = (host.image(), at.stage.monotonic());
        let image = match at.stage.bug {
            Some(Bug::CommitBelowMinimum) => bug::hide_minimums(image),
            _ => image.clone(),
        };
        host.adopt(image, everything.as_ref().unwrap_or(delta), now);
        match at.stage.bug {
            Some(Bug::TruncateToHighWatermark) => {
                bug::truncate_to_high_watermarks(host, self.node, &before, at.stage);
            }
            Some(Bug::ForgetProducers) => bug::forget_producers(host, at.stage.now()),
            _ => {}
        }
        if self.is_stopping() {
            self.pulse.wake();
        }
        None
    }

    fn gather_reports(&mut self, host: &Host, stage: &mut Stage) {
        for report in host.poll_reports(stage.monotonic(), &self.reporter.waker) {
            note!(
                stage,
                "{} reports on partition {}: {:?}",
                self.node,
                report.partition.index,
                report.finding
            );
            match &report.finding {
                Finding::InSync(followers) => {
                    let image = host.image();
                    let state = image.partition(report.partition).expect("it is reported on");
                    let newcomers = followers.iter().filter(|(it, _)| !state.in_sync.contains(it));
                    let proposing = |&(node, _)| Moment::Proposing(report.partition, node);
                    stage.moments.extend(newcomers.map(proposing));
                }
                Finding::OutOfSpace => stage.count("reports of a full disk"),
                Finding::Damaged => stage.count("reports of a damaged log"),
                Finding::LogEnd(_) | Finding::Moved(_) => {}
            }
            self.unsent.push(report);
            self.sender.deadline.get_or_insert(stage.monotonic() + REPORT_DELAY);
        }
        self.reporter.deadline = host.poll_deadline();
    }

    fn send(&self, message: QuorumEvent, stage: &mut Stage) {
        stage.send(Place::Broker(self.node), Place::Controller, Event::Quorum(message));
    }
}
