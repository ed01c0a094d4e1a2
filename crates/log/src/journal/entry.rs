//! The entries of the journal: a checksum, a length, a kind and the kind's fields.

use bytes::BufMut;
use klamm_wire::{Offset, PartitionId};

use crate::codec::{Fields, put_partition, put_text};
use crate::names::LogId;

/// The checksum, which covers all that follows it, and the length of what follows the length.
pub(super) const FRAME_BYTES: usize = 8;
pub(super) const MARK_BYTES: usize = FRAME_BYTES + 17;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Entry<'a> {
    /// Opens every file and follows every sync. It gives its own position and how far the journal
    /// was durable, by which recovery tells damage from a torn end.
    Mark {
        position: u64,
        synced: u64,
    },
    /// Introduces a log, which may have no files for a long time, and deletes the one it replaces.
    Declare {
        log: LogId,
        replaces: Option<LogId>,
        partition: PartitionId,
        topic: &'a str,
        start: Offset,
    },
    /// A batch, in two parts, for a log that ends at `end`.
    Batch {
        log: LogId,
        end: Offset,
        bytes: [&'a [u8]; 2],
    },
    /// Cancels the log's earlier entries that reach `from`.
    Void {
        log: LogId,
        from: Offset,
    },
    Start {
        log: LogId,
        start: Offset,
    },
    Delete {
        log: LogId,
    },
    /// Every replica has compacted up to `offset`.
    AllCleaned {
        log: LogId,
        offset: Offset,
    },
}

impl<'a> Entry<'a> {
    /// Appends the entry to `out`, with its checksum left for [`fill_checksums`].
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let frame = out.len();
        out.put_slice(&[0; FRAME_BYTES]);
        let mut begin = |kind: u8, first: u64| {
            out.put_u8(kind);
            out.put_u64(first);
        };
        match *self {
            Entry::Mark { position, synced } => {
                begin(1, position);
                out.put_u64(synced);
            }
            Entry::Declare { log, replaces, partition, topic, start } => {
                begin(2, log.0);
                out.put_u64(replaces.unwrap_or(log).0);
                put_partition(out, partition);
                put_text(out, topic);
                out.put_i64(start.0);
            }
            Entry::Batch { log, end, bytes: [head, body] } => {
                begin(3, log.0);
                out.put_i64(end.0);
                out.put_slice(head);
                out.put_slice(body);
            }
            Entry::Void { log, from } => {
                begin(4, log.0);
                out.put_i64(from.0);
            }
            Entry::Start { log, start } => {
                begin(5, log.0);
                out.put_i64(start.0);
            }
            Entry::Delete { log } => begin(6, log.0),
            Entry::AllCleaned { log, offset } => {
                begin(7, log.0);
                out.put_i64(offset.0);
            }
        }
        let length = (out.len() - frame - FRAME_BYTES) as u32;
        out[frame + 4..][..4].copy_from_slice(&length.to_be_bytes());
    }

    /// Reads one whole entry, if its checksum holds.
    pub(super) fn decode(framed: &'a [u8]) -> Option<Entry<'a>> {
        let mut fields = Fields(framed);
        let (checksum, covered) = (fields.u32()?, fields.0);
        if fields.u32()? as usize != fields.0.len() || checksum != crc32c::crc32c(covered) {
            return None;
        }
        let (kind, first) = (fields.u8()?, fields.u64()?);
        let log = LogId(first);
        Some(match kind {
            1 => Entry::Mark { position: first, synced: fields.u64()? },
            2 => Entry::Declare {
                log,
                replaces: Some(LogId(fields.u64()?)).filter(|&old| old != log),
                partition: fields.partition()?,
                topic: fields.text()?,
                start: fields.offset()?,
            },
            3 => Entry::Batch { log, end: fields.offset()?, bytes: [fields.0, &[]] },
            4 => Entry::Void { log, from: fields.offset()? },
            5 => Entry::Start { log, start: fields.offset()? },
            6 => Entry::Delete { log },
            7 => Entry::AllCleaned { log, offset: fields.offset()? },
            _ => return None,
        })
    }
}

/// The size of the entry that starts with `frame`.
pub(super) fn framed_size(frame: &[u8]) -> usize {
    FRAME_BYTES + u32::from_be_bytes([frame[4], frame[5], frame[6], frame[7]]) as usize
}

/// Completes encoded entries. It is the writer's work, so that it is done outside every lock.
pub(super) fn fill_checksums(mut entries: &mut [u8]) {
    while !entries.is_empty() {
        let (entry, rest) = entries.split_at_mut(framed_size(entries));
        let (checksum, covered) = entry.split_at_mut(4);
        checksum.copy_from_slice(&crc32c::crc32c(covered).to_be_bytes());
        entries = rest;
    }
}
