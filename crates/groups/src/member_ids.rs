//! Making member ids, and bounding the memory of those that nobody has come back with.

use std::collections::VecDeque;

use klamm_wire::Uuid;

use crate::Name;

/// How much memory a shard spends on pending ids: a few thousand of them. A client comes back with
/// its id after one round trip, so only those that never will are old enough to be forgotten.
const PENDING_BYTES_MAX: usize = 4 << 20;
/// Roughly what a pending id costs besides its text, if a group exists only for its sake.
const PENDING_OVERHEAD_BYTES: usize = 1024;

/// Leaves room for the suffix in the longest string that the protocol allows.
const PREFIX_BYTES_MAX: usize = i16::MAX as usize - "-00000000-0000-0000-0000-000000000000".len();

/// An id that was given out with MEMBER_ID_REQUIRED.
#[derive(Debug)]
pub(crate) struct PendingId {
    pub(crate) group: Name,
    pub(crate) member: Name,
}

impl PendingId {
    fn bytes(&self) -> usize {
        PENDING_OVERHEAD_BYTES + self.group.len() + self.member.len()
    }
}

#[derive(Debug)]
pub(crate) struct MemberIds {
    random: fastrand::Rng,
    /// The latest ids to have been pending, oldest first. Every id that still is, is among them.
    recent: VecDeque<PendingId>,
    recent_bytes: usize,
}

impl MemberIds {
    pub(crate) fn new(seed: u64) -> MemberIds {
        MemberIds {
            random: fastrand::Rng::with_seed(seed),
            recent: VecDeque::new(),
            recent_bytes: 0,
        }
    }

    /// `<prefix>-<uuid>`, as in Kafka. Clients look for their instance id in the leader's id.
    pub(crate) fn generate(&mut self, prefix: &str) -> Name {
        let prefix = &prefix[..prefix.floor_char_boundary(PREFIX_BYTES_MAX)];
        let hex = format!("{:032x}", self.random.u128(..));
        let uuid = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-");
        format!("{prefix}-{uuid}").into()
    }

    /// An id for a member of a consumer group that brings none, in the form that clients make.
    pub(crate) fn generate_bare(&mut self) -> Name {
        Uuid::from_random(self.random.u128(..)).to_string().into()
    }

    pub(crate) fn note_pending(&mut self, id: PendingId) {
        self.recent_bytes += id.bytes();
        self.recent.push_back(id);
    }

    /// While over the budget, the oldest id, which must not stay pending.
    pub(crate) fn pop_excess(&mut self) -> Option<PendingId> {
        let oldest = self.recent.pop_front_if(|_| self.recent_bytes > PENDING_BYTES_MAX)?;
        self.recent_bytes -= oldest.bytes();
        Some(oldest)
    }
}
