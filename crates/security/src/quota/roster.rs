//! The ids that each user has in use.
//!
//! A broker remembers a producer for a day after its last write, so an application that makes one
//! for each record takes memory without end (KIP-936).

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_wire::Monotonic;

/// When each of each principal's ids was last used.
#[derive(Debug, Default)]
pub struct Roster(BTreeMap<Arc<str>, BTreeMap<u64, Monotonic>>);

impl Roster {
    /// Notes that `principal` uses `id`, unless that is new and it has `count_max` already. So a
    /// leak stops new producers, and never one that is running.
    pub fn admit(
        &mut self,
        principal: &Arc<str>,
        id: u64,
        count_max: usize,
        now: Monotonic,
    ) -> bool {
        let ids = self.0.entry(principal.clone()).or_default();
        let has_room = ids.len() < count_max || ids.contains_key(&id);
        if has_room {
            ids.insert(id, now);
        }
        has_room
    }

    /// Forgets the ids that have not been used for `lifetime`.
    pub fn expire(&mut self, lifetime: Duration, now: Monotonic) {
        self.0.retain(|_, ids| {
            ids.retain(|_, used_at| now.since(*used_at) < lifetime);
            !ids.is_empty()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> Monotonic {
        Monotonic(Duration::from_secs(seconds))
    }

    #[test]
    fn a_full_user_keeps_its_ids_and_gets_room_as_they_fall_silent() {
        let (mut roster, ann, bob) = (Roster::default(), "User:ann".into(), "User:bob".into());
        assert_eq!([1, 2, 3].map(|id| roster.admit(&ann, id, 2, at(0))), [true, true, false]);
        assert!(roster.admit(&bob, 3, 2, at(0)));
        assert!(roster.admit(&ann, 1, 1, at(5)), "a lowered cap stops no running producer");

        roster.expire(Duration::from_secs(10), at(10));
        assert_eq!([3, 2, 1].map(|id| roster.admit(&ann, id, 2, at(10))), [true, false, true]);
        roster.expire(Duration::from_secs(10), at(20));
        assert!(roster.0.is_empty());
    }
}
