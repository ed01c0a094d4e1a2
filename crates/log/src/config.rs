//! What the owner of a directory or a log can tune.

use std::time::Duration;

const MIB: u64 = 1 << 20;
const DAY_MS: i64 = 24 * 60 * 60 * 1000;

/// The budgets of one data directory.
#[derive(Clone, Debug)]
pub struct DataDirConfig {
    /// Segment files kept open. Replies in flight may hold half as many again.
    pub open_files_max: usize,
    /// Memory for all tails. Flushing starts at three quarters of it, and producers pause at it.
    pub tail_bytes_max: u64,
    /// Size of the journal. A checkpoint starts at half of it, and producers pause at it.
    pub journal_bytes_max: u64,
    /// Segment bytes that no checkpoint covers, which is what recovery has to check. A checkpoint
    /// starts at half of it, and producers pause at it.
    pub unsynced_bytes_max: u64,
    /// Free space that clients may not use. Coordinators may use three quarters of it.
    pub reserve_bytes: u64,
    /// The source of log ids and jitter. Give a fresh random number at each open.
    pub seed: u64,
    /// Whether its owner answers [`crate::DataDir::set_alarm`] with [`crate::Log::mend`]. If not,
    /// nobody would fill a hole, so damage in a segment takes its log offline.
    pub mends: bool,
    /// How many logs are read at once as it opens. A run repeats exactly only with 1.
    pub opening_threads: usize,
}

impl Default for DataDirConfig {
    fn default() -> DataDirConfig {
        DataDirConfig {
            open_files_max: 256,
            tail_bytes_max: 16 * MIB,
            journal_bytes_max: 256 * MIB,
            unsynced_bytes_max: 1024 * MIB,
            reserve_bytes: 256 * MIB,
            seed: 0,
            mends: false,
            opening_threads: 1,
        }
    }
}

/// The settings of one log. The defaults are Kafka's.
#[derive(Clone, Debug, PartialEq)]
pub struct LogConfig {
    /// `segment.bytes`.
    pub segment_bytes: u32,
    /// `segment.ms`.
    pub segment_ms: i64,
    /// `segment.jitter.ms`.
    pub segment_jitter_ms: i64,
    /// `segment.index.bytes`.
    pub segment_index_bytes: u32,
    /// `index.interval.bytes`.
    pub index_interval_bytes: u32,
    /// `flush.messages`, or `None` for never.
    pub flush_messages: Option<u64>,
    /// `flush.ms`, or `None` for never.
    pub flush_ms: Option<u64>,
    /// Whether this is the partition's only replica, which is then synced within about a second,
    /// and at once for whatever belongs to a transaction.
    pub unreplicated: bool,
    /// Whether `cleanup.policy` has `delete`.
    pub delete: bool,
    /// `retention.ms`, or `None` for no limit.
    pub retention_ms: Option<i64>,
    /// `retention.bytes`, or `None` for no limit.
    pub retention_bytes: Option<u64>,
    /// Whether `cleanup.policy` has `compact`.
    pub compact: bool,
    /// `min.compaction.lag.ms`.
    pub min_compaction_lag_ms: i64,
    /// `max.compaction.lag.ms`.
    pub max_compaction_lag_ms: i64,
    /// `min.cleanable.dirty.ratio`.
    pub min_cleanable_dirty_ratio: f64,
    /// `delete.retention.ms`.
    pub delete_retention_ms: i64,
    /// `producer.id.expiration.ms`.
    pub producer_id_expiration_ms: i64,
}

impl Default for LogConfig {
    fn default() -> LogConfig {
        LogConfig {
            segment_bytes: 1 << 30,
            segment_ms: 7 * DAY_MS,
            segment_jitter_ms: 0,
            segment_index_bytes: 10 << 20,
            index_interval_bytes: 4096,
            flush_messages: None,
            flush_ms: None,
            unreplicated: false,
            delete: true,
            retention_ms: Some(7 * DAY_MS),
            retention_bytes: None,
            compact: false,
            min_compaction_lag_ms: 0,
            max_compaction_lag_ms: i64::MAX,
            min_cleanable_dirty_ratio: 0.5,
            delete_retention_ms: DAY_MS,
            producer_id_expiration_ms: DAY_MS,
        }
    }
}

impl LogConfig {
    /// How long a record may stay unsynced, if there is a limit.
    pub(crate) fn sync_interval(&self) -> Option<Duration> {
        let unreplicated = self.unreplicated.then_some(1000);
        self.flush_ms.into_iter().chain(unreplicated).min().map(Duration::from_millis)
    }

    /// The span of timestamps that one segment may cover. Only sealed segments are compacted, so
    /// the maximum lag shortens it.
    pub(crate) fn segment_span_ms(&self) -> i64 {
        if self.compact { self.segment_ms.min(self.max_compaction_lag_ms) } else { self.segment_ms }
    }

    /// Kafka's indexes hold positions as signed 32-bit numbers.
    pub(crate) fn segment_bytes_max(&self) -> u64 {
        u64::from(self.segment_bytes).min(i32::MAX as u64)
    }
}
