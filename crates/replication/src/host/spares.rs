//! Logs that no replica is using: which of them to use, and when the others may be erased.

use std::sync::Arc;

use klamm_log::{Log, Offsets};
use klamm_metadata::{LogEnd, Partition};
use klamm_wire::{NodeId, Uuid};

use super::{Directory, Hosted};

/// A log that recovery found, or that a replica or a move has left behind.
pub(super) struct Spare {
    pub(super) directory: Arc<Directory>,
    pub(super) log: Log,
}

/// What to do about a replica that has no log yet.
pub(super) enum Choice {
    Use(Spare),
    /// An operator has put its log in this other directory.
    Elsewhere(Uuid),
    StartEmpty,
}

impl Spare {
    /// Fails the replica's requests, and keeps its log.
    pub(super) fn retire(Hosted { replica, directory }: Hosted) -> Spare {
        replica.resign();
        directory.detach(&replica);
        Spare { directory, log: replica.log().clone() }
    }

    pub(super) fn erase(self) {
        self.directory.data.delete(&self.log);
    }

    /// Whether erasing this loses nothing, now that the replica on `node` has the sound log `live`.
    ///
    /// Being in sync is not proof by itself: a lone replica that was started afresh is in sync,
    /// and this may be the only copy of what came before.
    pub(super) fn is_superseded(&self, live: &Log, partition: &Partition, node: NodeId) -> bool {
        let Offsets { start, end, .. } = self.log.offsets();
        let is_empty = self.log.is_missing() || start == end && !self.log.is_damaged();
        let last_epoch = self.log.epoch_of(end + -1);
        let is_contained = end <= live.offsets().end
            && last_epoch.is_some_and(|epoch| live.epoch_of(end + -1) == Some(epoch));
        is_empty || is_contained || partition.in_sync.len() > 1 && partition.in_sync.contains(&node)
    }
}

/// Picks the log for a replica that the image places in `named`.
///
/// A log in another directory counts only if it was moved there by hand, and reaches as far as the
/// one it would replace. Any other is old, or is a copy that was never finished.
pub(super) fn choose(spares: &mut Vec<Spare>, named: Uuid) -> Choice {
    let rank = |spare: &Spare| (!spare.log.is_damaged(), log_end(&spare.log));
    let here = (0..spares.len()).filter(|&index| spares[index].directory.id == named);
    let here = here.max_by_key(|&index| rank(&spares[index]));
    let own = here.map(|index| &spares[index].log);
    if own.is_none_or(Log::is_damaged) {
        let end = own.map(|log| log.offsets().end).unwrap_or_default();
        let moved = spares.iter().filter(|Spare { log, .. }| {
            log.was_moved_in() && !log.is_damaged() && log.offsets().end >= end
        });
        if let Some(moved) = moved.max_by_key(|spare| rank(spare)) {
            return Choice::Elsewhere(moved.directory.id);
        }
    }
    here.map_or(Choice::StartEmpty, |index| Choice::Use(spares.remove(index)))
}

/// A log whose records have all expired still knows the epoch of the last.
pub(super) fn log_end(log: &Log) -> LogEnd {
    let offset = log.offsets().end;
    LogEnd { epoch: log.epoch_of(offset + -1).or_else(|| log.latest_epoch()), offset }
}
