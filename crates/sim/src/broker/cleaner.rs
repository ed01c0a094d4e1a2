//! Compacts the logs that are due, some times a second.

use std::ops::ControlFlow;
use std::sync::Arc;

use klamm_metadata::settings::{BrokerSettings, Defaults, LiveSettings};
use klamm_replication::{Host, Replica};
use klamm_wire::Monotonic;

use super::process::Surroundings;
use super::storage::gets_turn;
use super::task::Task;
use crate::Bug;
use crate::stage::note;

pub(super) struct Cleaner {
    settings: Arc<BrokerSettings>,
    task: Task,
}

impl Cleaner {
    pub(super) fn new(settings: Arc<BrokerSettings>) -> Cleaner {
        Cleaner { settings, task: Task::new() }
    }

    pub(super) fn due(&self) -> Option<Monotonic> {
        self.task.due()
    }

    pub(super) fn handle_image(&mut self) {
        self.task.wake();
    }

    pub(super) fn run(&mut self, host: &Host, at: &mut Surroundings<'_>) {
        if !gets_turn(&mut self.task, at.disks, 50..600, at.stage) {
            return;
        }
        let replicas = host.all().into_iter().map(|hosted| hosted.replica);
        for replica in replicas.filter(|replica| replica.config().log.compact) {
            self.compact(&replica, host, at);
            self.task.wake();
        }
    }

    fn compact(&self, replica: &Replica, host: &Host, at: &mut Surroundings<'_>) {
        let (log, stage) = (replica.log(), &mut *at.stage);
        at.checker.observe(replica, stage);
        if stage.bug == Some(Bug::DropTombstonesOnATimer) {
            log.note_all_cleaned_to(log.offsets().end);
        }
        if replica.review_compaction(stage.now()).is_none() {
            return;
        }
        let live = LiveSettings::resolve(Defaults::of(&host.image(), &self.settings));
        let now = stage.now();
        let mut pace = |_| match stage.one_in(20) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        };
        let outcome = replica.compact(now, live.log_cleaner_dedupe_buffer_size as usize, &mut pace);
        note!(stage, "{} compacts {log:?}: {outcome:?}", self.settings.node_id);
        stage.count("rounds of compaction");
    }
}
