//! Runs retention, producer expiry and compaction over all replicas, on Kafka's schedules.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use klamm_metadata::settings::{BrokerSettings, LiveSettings};
use klamm_replication::{Replica, ReplicaError};
use klamm_wire::ErrorCode;
use tokio::time::sleep;

use super::Replicas;
use crate::fatal::AbortOnPanic;
use crate::{blocking, clock};

/// A throttled cleaner sleeps in steps no longer than this, so that it notices a stop.
const PAUSE_STEP: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
struct Cleaner {
    memory_bytes: usize,
    bytes_per_second: f64,
}

/// Dropping this ends work that is under way at its next step.
pub(crate) struct Upkeep(Arc<AtomicBool>);

impl Drop for Upkeep {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

#[derive(Clone)]
struct Work {
    replicas: Replicas,
    stopping: Arc<AtomicBool>,
}

pub(crate) fn start(replicas: Replicas, settings: &BrokerSettings, live: &LiveSettings) -> Upkeep {
    let work = Work { replicas, stopping: Arc::default() };
    let (first, pause) = (settings.log_initial_task_delay, settings.log_retention_check_interval);
    tokio::spawn(repeat(first, pause, work.clone(), Work::apply_retention));
    let pause = settings.producer_id_expiration_check_interval;
    tokio::spawn(repeat(pause, pause, work.clone(), Work::expire_producers));
    if settings.log_cleaner_enable {
        let cleaner = Cleaner {
            memory_bytes: live.log_cleaner_dedupe_buffer_size as usize,
            bytes_per_second: live.log_cleaner_io_max_bytes_per_second,
        };
        let pause = live.log_cleaner_backoff;
        tokio::spawn(repeat(pause, pause, work.clone(), move |work| work.compact(cleaner)));
    }
    Upkeep(work.stopping)
}

async fn repeat(
    first: Duration,
    pause: Duration,
    work: Work,
    round: impl Fn(&Work) + Copy + Send + 'static,
) {
    let _guard = AbortOnPanic;
    sleep(first).await;
    loop {
        let work = work.clone();
        blocking::run(move || round(&work)).await;
        sleep(pause).await;
    }
}

impl Work {
    fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    fn online_replicas(&self) -> impl Iterator<Item = Replica> {
        let replicas = self.replicas.host().all().into_iter().map(|hosted| hosted.replica);
        replicas
            .take_while(|_| !self.is_stopping())
            .filter(|replica| replica.log().failure().is_none())
    }

    fn apply_retention(&self) {
        for replica in self.online_replicas() {
            report("retention", &replica, replica.apply_retention(clock::now()).err());
        }
    }

    fn expire_producers(&self) {
        self.online_replicas().for_each(|replica| replica.log().expire_producers(clock::now()));
    }

    /// Compacts every log that is due, the dirtiest first. One that fails does not stop the rest.
    fn compact(&self, cleaner: Cleaner) {
        let now = clock::now();
        let with_need = |replica: Replica| Some((replica.compaction_need(now)?, replica));
        let mut due: Vec<_> = self.online_replicas().filter_map(with_need).collect();
        due.sort_by(|left, right| right.0.total_cmp(&left.0));

        let (started, mut handled_bytes) = (Instant::now(), 0);
        let mut pace = |bytes| {
            handled_bytes += bytes;
            let earned_seconds = handled_bytes as f64 / cleaner.bytes_per_second;
            loop {
                let ahead_seconds = earned_seconds - started.elapsed().as_secs_f64();
                if self.is_stopping() {
                    return ControlFlow::Break(());
                } else if ahead_seconds <= 0.0 {
                    return ControlFlow::Continue(());
                }
                std::thread::sleep(Duration::from_secs_f64(
                    ahead_seconds.min(PAUSE_STEP.as_secs_f64()),
                ));
            }
        };
        for (_, replica) in due.iter().take_while(|_| !self.is_stopping()) {
            let outcome = replica.compact(clock::now(), cleaner.memory_bytes, &mut pace);
            report("compaction", replica, outcome.err());
        }
    }
}

fn report(task: &str, replica: &Replica, error: Option<ReplicaError>) {
    // A topic that was deleted meanwhile is no failure.
    if let Some(error) = error.filter(|error| error.code() != ErrorCode::NOT_LEADER_OR_FOLLOWER) {
        let (topic, index) = (replica.log().topic(), replica.log().partition().index);
        tracing::error!("{task} of {topic}-{index} failed: {error}");
    }
}
