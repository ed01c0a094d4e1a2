//! What a fetch found in one partition.

use klamm_wire::messages::fetch::{EpochEndOffset, PartitionData};
use klamm_wire::{Chunk, ErrorCode, Offset, Records};

use crate::replica::Window;

pub(super) enum Answer {
    Found {
        window: Window,
        records: Records,
        /// Whether readable records were left out.
        has_more: bool,
    },
    Failed {
        code: ErrorCode,
        /// Tells a follower that is out of range where to start again.
        log_start: Option<Offset>,
    },
}

impl Answer {
    pub(super) fn chunks(&self) -> &[Chunk] {
        match self {
            Answer::Found { records, .. } => &records.0,
            Answer::Failed { .. } => &[],
        }
    }

    /// The high watermark and log start.
    pub(super) fn marks(&self) -> Option<(Offset, Offset)> {
        match self {
            Answer::Found { window, .. } => Some((window.high_watermark, window.start)),
            Answer::Failed { .. } => None,
        }
    }

    /// Whether the fetcher must act on this before it can read on.
    pub(super) fn is_obstacle(&self) -> bool {
        match self {
            Answer::Found { window, .. } => window.diverged_after.is_some(),
            Answer::Failed { .. } => true,
        }
    }

    pub(super) fn has_more(&self) -> bool {
        matches!(self, Answer::Found { has_more: true, .. })
    }

    pub(super) fn into_wire(self, partition_index: i32, read_committed: bool) -> PartitionData {
        let blank = PartitionData { partition_index, high_watermark: -1, ..Default::default() };
        match self {
            Answer::Found { window, records, .. } => PartitionData {
                high_watermark: window.high_watermark.0,
                // Without transactions every committed record is stable, and none is aborted.
                last_stable_offset: window.high_watermark.0,
                aborted_transactions: read_committed.then(Vec::new),
                log_start_offset: window.start.0,
                diverging_epoch: window.diverged_after.map_or_else(
                    Default::default,
                    |(epoch, end)| EpochEndOffset { epoch: epoch.0, end_offset: end.0 },
                ),
                records: Some(records),
                ..blank
            },
            Answer::Failed { code, log_start } => PartitionData {
                error_code: code,
                log_start_offset: Offset::to_wire(log_start),
                aborted_transactions: None,
                ..blank
            },
        }
    }
}
