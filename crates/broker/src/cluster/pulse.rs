//! A broker's heartbeats, and the checks on its own health that go into them.

use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{Image, ImageVersion};
use klamm_wire::messages::klamm_peer::PulseRequest;
use klamm_wire::{BrokerEpoch, ErrorCode, Monotonic, Uuid};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::controller::has_other_live_brokers;
use super::{Images, Link};
use crate::clock;
use crate::fatal::AbortOnPanic;

/// How often a broker that is stopping asks whether it may.
const STOPPING_INTERVAL: Duration = Duration::from_millis(20);
/// How often the request threads are asked for a sign of life.
const PROBE_INTERVAL: Duration = Duration::from_secs(2);

/// What a broker can tell about its disks without waiting on them.
pub(crate) trait Disks: Send + Sync + 'static {
    /// The data directories that have failed.
    fn offline(&self) -> Vec<Uuid>;

    /// How long the slowest operation that is under way has taken so far.
    fn stalled_for(&self, now: Monotonic) -> Duration;
}

/// How far a broker is with stopping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Departure {
    Staying,
    Asked,
    /// From this version on, other brokers have all that they can take.
    Granted(ImageVersion),
}

pub(super) struct Pulse {
    pub(super) settings: Arc<BrokerSettings>,
    pub(super) epoch: BrokerEpoch,
    pub(super) link: Link,
    pub(super) images: Images,
    pub(super) disks: Box<dyn Disks>,
    pub(super) request_threads: Handle,
    pub(super) departure: watch::Sender<Departure>,
}

/// What is remembered from one heartbeat to the next.
#[derive(Default)]
struct Health {
    /// The latest task given to the request threads, and when.
    probe: Option<(JoinHandle<()>, Monotonic)>,
    /// Set while this node's metadata is behind the controller's: its version, and since when.
    behind: Option<(ImageVersion, Monotonic)>,
    complaint: Option<&'static str>,
}

impl Pulse {
    pub(super) async fn run(self) {
        let _guard = AbortOnPanic;
        let (mut health, mut departure) = (Health::default(), self.departure.subscribe());
        let mut leaders = self.link.quorum.leader();
        loop {
            let image = self.images.load();
            let is_stopping = *departure.borrow_and_update() != Departure::Staying;
            leaders.mark_unchanged();
            self.beat(&image, is_stopping, &mut health).await;

            let interval = self.settings.broker_heartbeat_interval;
            tokio::select! {
                () = sleep(if is_stopping { STOPPING_INTERVAL } else { interval }) => {}
                // Requests that changed the image are waiting to hear that this broker has it.
                true = self.images.pass(&image) => {}
                Ok(()) = leaders.changed() => {}
                Ok(()) = departure.changed() => {}
            }
        }
    }

    async fn beat(&self, image: &Image, is_stopping: bool, health: &mut Health) {
        let request = PulseRequest {
            cluster_id: image.cluster_id().into(),
            broker_id: self.settings.node_id.0,
            broker_epoch: self.epoch.0,
            image_version: image.version().0 as i64,
            is_stuck: self.is_stuck(image, health),
            is_stopping,
            offline_directories: self.disks.offline(),
        };
        // A connection that has silently died is replaced in time to keep the session.
        let answer =
            timeout(self.settings.broker_session_timeout / 3, self.link.ask(request)).await;
        let Some(reply) = answer.ok().flatten().filter(|it| it.error_code == ErrorCode::NONE)
        else {
            health.behind = None;
            return;
        };
        let (theirs, ours) =
            (ImageVersion(reply.image_version as u64), self.link.quorum.image().version());
        let unmoved = health.behind.filter(|(version, _)| *version == ours);
        health.behind = (ours < theirs).then(|| unmoved.unwrap_or((ours, clock::monotonic())));
        if reply.may_stop {
            self.departure.send_if_modified(|departure| {
                let is_news = *departure == Departure::Asked;
                if is_news {
                    *departure = Departure::Granted(theirs);
                }
                is_news
            });
        }
    }

    /// Whether this broker should be taken for dead although it can still send heartbeats.
    fn is_stuck(&self, image: &Image, health: &mut Health) -> bool {
        // With nobody to take over, a slow broker is better than none.
        let has_relief = has_other_live_brokers(image, self.settings.node_id);
        let complaint = if has_relief { self.complaint(health) } else { None };
        match (std::mem::replace(&mut health.complaint, complaint), complaint) {
            (None, Some(complaint)) => {
                tracing::error!("giving up this broker's partitions, because {complaint}");
            }
            (Some(_), None) => tracing::info!("this broker is ready to take partitions again"),
            _ => {}
        }
        complaint.is_some()
    }

    fn complaint(&self, health: &mut Health) -> Option<&'static str> {
        let (now, limit) = (clock::monotonic(), self.settings.klamm_stall_timeout);
        health.probe.take_if(|(probe, at)| probe.is_finished() && now.since(*at) >= PROBE_INTERVAL);
        let (probe, probed_at) =
            health.probe.get_or_insert_with(|| (self.request_threads.spawn(async {}), now));
        if self.disks.stalled_for(now) > limit {
            Some("a disk has not answered within klamm.stall.timeout.ms")
        } else if !probe.is_finished() && now.since(*probed_at) > limit {
            Some("its request threads have not moved within klamm.stall.timeout.ms")
        } else if health.behind.is_some_and(|(_, since)| now.since(since) > limit) {
            Some("the controller hears it, but the metadata does not reach it or its disk")
        } else {
            None
        }
    }
}
