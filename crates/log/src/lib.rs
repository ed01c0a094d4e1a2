//! Partition logs on disk: segments, journal, recovery, retention and compaction.
