//! The threads that wait on the disk. Each runs a little after it is woken, or once a stall is over.

use std::ops::Range;

use klamm_log::Worker;
use klamm_replication::{Chore, Host};
use klamm_wire::{Monotonic, NodeId};

use super::disk::Disk;
use super::process::Surroundings;
use super::task::Task;
use crate::faults::Moment;
use crate::stage::{Stage, note};

pub(super) struct Storage {
    node: NodeId,
    /// In the order of the host's directories.
    workers: Vec<Workers>,
    chores: Vec<Chore>,
    /// Stands for another thread whose write is under way, and that takes what is staged meanwhile.
    writer: Task,
    pool: Task,
    copier: Task,
}

struct Workers {
    disk: usize,
    sync: Task,
    maintenance: Task,
    was_online: bool,
}

impl Storage {
    pub(super) fn new(node: NodeId, host: &Host, disk_numbers: Vec<usize>) -> Storage {
        let workers = host.directories().iter().zip(disk_numbers).map(|(directory, disk)| {
            let (sync, maintenance) = (Task::new(), Task::new());
            let wakers = (sync.waker.clone(), maintenance.waker.clone());
            directory.data.set_waker(move |worker| match worker {
                Worker::Sync => wakers.0.wake_by_ref(),
                Worker::Maintenance => wakers.1.wake_by_ref(),
            });
            Workers { disk, sync, maintenance, was_online: true }
        });
        let (workers, chores) = (workers.collect(), Vec::new());
        Storage {
            node,
            workers,
            chores,
            writer: Task::new(),
            pool: Task::new(),
            copier: Task::new(),
        }
    }

    /// To be called after appending.
    pub(super) fn write_staged(&mut self, stage: &mut Stage) {
        if stage.one_in(8) {
            self.writer.deadline.get_or_insert(stage.monotonic() + stage.millis(0..4));
        } else {
            self.writer.wake();
        }
    }

    pub(super) fn add_chore(&mut self, chore: Chore) {
        self.chores.push(chore);
        self.pool.wake();
    }

    pub(super) fn handle_image(&mut self, host: &Host) {
        if host.is_copying() {
            self.copier.wake();
        }
    }

    pub(super) fn due(&self) -> Option<Monotonic> {
        let workers = self.workers.iter().flat_map(|it| [&it.sync, &it.maintenance]);
        workers.chain([&self.writer, &self.pool, &self.copier]).filter_map(Task::due).min()
    }

    pub(super) fn run(&mut self, host: &Host, at: &mut Surroundings<'_>) {
        let stage = &mut *at.stage;
        if self.writer.take_turn(stage.monotonic()) {
            host.directories().iter().for_each(|directory| directory.write_staged());
        }
        for (workers, directory) in self.workers.iter_mut().zip(host.directories()) {
            let disk = std::slice::from_ref(&at.disks[workers.disk]);
            if gets_turn(&mut workers.sync, disk, 0..6, stage) {
                directory.sync_journal();
            }
            if gets_turn(&mut workers.maintenance, disk, 0..40, stage) {
                workers.maintenance.deadline = later(directory.maintain(stage.now()), stage);
                if workers.was_online
                    && let Some(failure) = directory.data.failure()
                {
                    note!(stage, "{}: {failure}", self.node);
                    stage.count("directories that went offline");
                    workers.was_online = false;
                }
            }
        }
        if gets_turn(&mut self.pool, at.disks, 0..10, stage) {
            stage.random.shuffle(&mut self.chores);
            std::mem::take(&mut self.chores)
                .into_iter()
                .for_each(|it| self.do_chore(it, host, stage));
        }
        if gets_turn(&mut self.copier, at.disks, 0..100, stage) {
            self.copier.deadline = later(host.copy_step(stage.now()), stage);
        }
    }

    fn do_chore(&mut self, chore: Chore, host: &Host, stage: &mut Stage) {
        note!(stage, "{} does {chore:?}", self.node);
        let logs = host.all().into_iter().map(|hosted| hosted.replica.log().clone());
        let logs: Vec<_> = logs.map(|log| (log.offsets(), log)).collect();
        chore.run(stage.now());
        self.write_staged(stage);
        for (before, log) in logs {
            let after = log.offsets();
            if after.end < before.end {
                stage.count("truncations");
                stage.moments.push(Moment::Truncated(log.partition(), self.node));
            } else if after.start > before.end {
                stage.count("followers that started again at the leader's log start");
            }
        }
    }
}

/// Whether a thread that needs `disks`, and takes `millis` to get going, runs now.
pub(super) fn gets_turn(
    task: &mut Task,
    disks: &[Disk],
    millis: Range<u64>,
    stage: &mut Stage,
) -> bool {
    let now = stage.monotonic();
    if !task.take_late_turn(now, || now + stage.millis(millis)) {
        return false;
    }
    let stalled_until = disks.iter().map(|disk| Monotonic(disk.stalled_until())).max();
    task.deadline = stalled_until.filter(|until| *until > now);
    task.deadline.is_none()
}

/// Even a step that asks for the next at once lets other things happen in between.
fn later(deadline: Option<Monotonic>, stage: &mut Stage) -> Option<Monotonic> {
    deadline.map(|deadline| deadline.max(stage.monotonic() + stage.millis(1..20)))
}
