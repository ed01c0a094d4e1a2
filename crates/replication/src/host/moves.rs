//! Moves replicas between this node's directories.
//!
//! The log is copied while it is in use, then frozen, copied to its end and synced. Only then is
//! the controller told, and its record is what switches directories. Whichever of the two the
//! image names after a crash has every record.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_log::{Log, LogCopy, StorageError};
use klamm_metadata::settings::{Defaults, Throttles};
use klamm_metadata::{Finding, Partition};
use klamm_wire::{Monotonic, NodeId, Now, PartitionEpoch, PartitionId, Uuid};

use super::spares::Spare;
use super::{Directory, Host, Hosted, State};

const STEP_BYTES_MAX: u64 = 1 << 20;
/// How long to leave a target directory that has fallen behind.
const PAUSE: Duration = Duration::from_millis(50);
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// A copy that is to become a replica's log. Kafka calls it a future replica.
pub struct FutureLog {
    /// Where it is being made.
    pub directory: Uuid,
    /// The copy.
    pub log: Log,
    /// How many offsets it is behind the replica.
    pub lag: i64,
}

pub(super) struct Move {
    source: Log,
    copy: LogCopy,
    target: Arc<Directory>,
    phase: Phase,
    has_warned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Copying {
        due: Monotonic,
    },
    /// The source is frozen and the copy is whole.
    Finished {
        claimed_in: Option<PartitionEpoch>,
    },
}

/// Whose turn it is. All moves share one rate.
#[derive(Default)]
pub(super) struct MoveQueue {
    /// Has the `due` of every move that is copying, and perhaps of some that are not.
    turns: BTreeSet<(Monotonic, PartitionId)>,
    /// When the last step began, and what it copied.
    last_step: (Monotonic, usize),
}

impl MoveQueue {
    pub(super) fn schedule(&mut self, id: PartitionId, moving: &Move) {
        if let Phase::Copying { due } = moving.phase {
            self.turns.insert((due, id));
        }
    }

    fn next_turn(&self, bytes_per_second: Option<u64>) -> Option<(Monotonic, PartitionId)> {
        let (began, bytes) = self.last_step;
        let seconds = bytes_per_second.map_or(0.0, |rate| bytes as f64 / rate as f64);
        let &(due, id) = self.turns.first().filter(|_| bytes_per_second != Some(0))?;
        Some((due.max(began + Duration::from_secs_f64(seconds)), id))
    }
}

impl Move {
    /// Goes on with a copy that an earlier process left among `spares`, if that is safe.
    pub(super) fn begin(
        hosted: &Hosted,
        target: &Arc<Directory>,
        spares: &mut Vec<Spare>,
        now: Monotonic,
    ) -> Move {
        let (source, config) = (hosted.replica.log().clone(), hosted.replica.config().log.clone());
        let mut earlier = spares.extract_if(.., |spare| spare.directory.id == target.id);
        let resumed = earlier.by_ref().find_map(|spare| {
            if config.compact || spare.log.is_damaged() {
                spare.erase();
                return None;
            }
            Some(spare.log)
        });
        earlier.for_each(Spare::erase);
        let log = resumed
            .unwrap_or_else(|| target.data.create_log(source.topic(), source.partition(), config));
        log.settle_in();
        let (copy, phase) = (LogCopy::new(source.clone(), log), Phase::Copying { due: now });
        Move { source, copy, target: target.clone(), phase, has_warned: false }
    }

    /// While the controller may still accept the move, the source must stay frozen whatever fails.
    pub(super) fn goes_on(&self, partition: &Partition, node: NodeId) -> bool {
        let is_wanted = partition.directory_move_on(node) == Some(self.target.id)
            && partition.directory_on(node) != Some(self.target.id);
        let is_sound = self.source.failure().or_else(|| self.copy.target().failure()).is_none();
        self.phase == Phase::Finished { claimed_in: Some(partition.partition_epoch) }
            || is_wanted && is_sound
    }

    pub(super) fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Finished { .. })
    }

    /// The report that ends the move, if it is finished.
    pub(super) fn claim(&mut self, partition: &Partition) -> Option<Finding> {
        let Phase::Finished { claimed_in } = &mut self.phase else { return None };
        *claimed_in = Some(partition.partition_epoch);
        Some(Finding::Moved(self.target.id))
    }

    /// Lets the source go on, and gives the copy.
    pub(super) fn end(self) -> Spare {
        self.copy.release();
        let log = self.copy.target().clone();
        log.note_high_watermark(self.source.high_watermark());
        Spare { directory: self.target, log }
    }

    fn warn_once(&mut self, error: &StorageError) {
        if !std::mem::replace(&mut self.has_warned, true) {
            let (topic, index) = (self.source.topic(), self.source.partition().index);
            let path = self.target.data.path();
            tracing::warn!("moving partition {index} of {topic:?} to {path:?} is held up: {error}");
        }
    }
}

impl Host {
    /// Whether [`Host::copy_step`] may have something to do, now or later.
    pub fn is_copying(&self) -> bool {
        !self.0.state.lock().moves.turns.is_empty()
    }

    /// Copies a little of one replica that is changing directories, and says when to call again.
    /// Call it also after each [`Host::adopt`], and never twice at once. It blocks.
    pub fn copy_step(&self, now: Now) -> Option<Monotonic> {
        let mut state = self.0.state.lock();
        let throttles = Throttles::resolve(Defaults::of(&state.image, &self.0.settings));
        let rate = throttles.between_directories.or(throttles.catch_up);
        let (at, id) = state.moves.next_turn(rate)?;
        if at > now.monotonic {
            return Some(at);
        }
        let turn = state.moves.turns.pop_first().map(|(due, _)| Phase::Copying { due });
        let moving = state.slots.get(&id).and_then(|slot| slot.moving.as_ref());
        if let Some(moving) = moving.filter(|moving| Some(moving.phase) == turn) {
            let (copy, target) = (moving.copy.clone(), moving.target.clone());
            drop(state);
            // Small steps keep a low rate even, and let a change of rate take effect soon.
            let max_bytes = rate.map_or(STEP_BYTES_MAX, |rate| STEP_BYTES_MAX.min(rate / 4));
            let outcome = if target.data.should_pause() {
                Ok(Phase::Copying { due: now.monotonic + PAUSE })
            } else {
                self.copy_some(id, &copy, max_bytes as usize, now)
            };
            state = self.0.state.lock();
            self.conclude_step(&mut state, id, &copy, outcome, now.monotonic);
        }
        state.moves.next_turn(rate).map(|(at, _)| at)
    }

    fn copy_some(
        &self,
        id: PartitionId,
        copy: &LogCopy,
        max_bytes: usize,
        now: Now,
    ) -> Result<Phase, StorageError> {
        let step = copy.advance(max_bytes, now)?;
        self.0.state.lock().moves.last_step = (now.monotonic, step.bytes);
        if !step.caught_up {
            return Ok(Phase::Copying { due: now.monotonic });
        }
        // The long sync comes before the freeze, so that producers wait only for a short one.
        copy.sync()?;
        // Under the lock, so that a move that has been cancelled freezes nothing.
        self.0.state.lock().move_of(id, copy).ok_or(StorageError::Closed)?.copy.freeze();
        copy.finish(now)?;
        Ok(Phase::Finished { claimed_in: None })
    }

    fn conclude_step(
        &self,
        state: &mut State,
        id: PartitionId,
        copy: &LogCopy,
        outcome: Result<Phase, StorageError>,
        now: Monotonic,
    ) {
        let Some(moving) = state.move_of(id, copy) else { return };
        let is_routine = matches!(outcome, Ok(Phase::Copying { .. }));
        moving.phase = outcome.unwrap_or_else(|error| {
            moving.copy.thaw();
            moving.warn_once(&error);
            Phase::Copying { due: now + RETRY_DELAY }
        });
        if let Phase::Copying { due } = moving.phase {
            state.moves.turns.insert((due, id));
        }
        if !is_routine {
            self.place(state, [id], now);
            self.0.troubles.wake();
        }
    }

    /// The copies that are being made, in order of partition.
    pub fn future_logs(&self) -> Vec<FutureLog> {
        let state = self.0.state.lock();
        let moves = state.slots.values().filter_map(|slot| slot.moving.as_deref());
        let describe = |Move { source, copy, target, .. }: &Move| {
            let log = copy.target().clone();
            let lag = (source.offsets().end - log.offsets().end).max(0);
            FutureLog { directory: target.id, log, lag }
        };
        moves.map(describe).collect()
    }
}

impl State {
    /// The partition's move, unless the one that `copy` belongs to has ended.
    fn move_of(&mut self, id: PartitionId, copy: &LogCopy) -> Option<&mut Move> {
        let moving = self.slots.get_mut(&id)?.moving.as_deref_mut();
        moving.filter(|moving| moving.copy == *copy)
    }
}
