//! Time remaining, from how fast what is left has shrunk.
//!
//! That is the net rate, so it allows for throttles and for records that are still arriving.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::Progress;
use super::moves::{Kind, Move};

/// The rate is that of the last one to two windows.
const WINDOW: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Pace {
    older: Option<Sample>,
    newer: Option<Sample>,
}

struct Sample {
    at: Instant,
    bytes_left: BTreeMap<Key, Option<u64>>,
}

type Key = (String, i32, Kind);

fn key(it: &Move) -> Key {
    (it.topic.clone(), it.partition, it.kind)
}

impl Pace {
    pub(super) fn estimate(&mut self, now: Instant, mut moves: Vec<Move>) -> Progress {
        let sample = Sample {
            at: now,
            bytes_left: moves.iter().map(|it| (key(it), it.bytes_left)).collect(),
        };
        let bytes_left = moves.iter().filter_map(|it| it.bytes_left).sum();
        let base = self.older.as_ref().or(self.newer.as_ref()).unwrap_or(&sample);
        let time_for = |left: u64, gained: i64| match (left, gained) {
            (0, _) => Some(0),
            (_, ..=0) => None,
            _ => Some(((now - base.at).as_secs_f64() * left as f64 / gained as f64).ceil() as u64),
        };
        // A move that has ended has nothing left, and one that is new has gained nothing.
        let gain = |key: &Key| {
            let left = sample.bytes_left.get(key).copied().unwrap_or(Some(0));
            Some((*base.bytes_left.get(key)?)? as i64 - left? as i64)
        };

        let overall = time_for(bytes_left, base.bytes_left.keys().filter_map(gain).sum());
        for it in moves.iter_mut().filter(|it| it.held_up.is_none()) {
            // Moves share one rate, and the last to end has all of it.
            let own = it.bytes_left.and_then(|left| time_for(left, gain(&key(it)).unwrap_or(0)));
            it.seconds_left = own.into_iter().chain(overall).min();
        }
        let seconds_left = overall.filter(|_| moves.iter().all(|it| it.held_up.is_none()));

        if self.newer.as_ref().is_none_or(|newer| now - newer.at >= WINDOW) {
            self.older = self.newer.replace(sample);
        }
        Progress { bytes_left, seconds_left, moves }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Feeds a pace, for each second given, the bytes left of each partition. Returns its last word
    /// on the whole and on each move.
    fn estimate(samples: &[(u64, &[(i32, u64)])]) -> (Option<u64>, Vec<Option<u64>>) {
        let (start, mut pace) = (Instant::now(), Pace::default());
        let estimates = samples.iter().map(|&(second, left)| {
            let moves = left.iter().map(|&(partition, bytes)| Move {
                topic: "t".into(),
                partition,
                kind: Kind::Reassignment,
                from: Vec::new(),
                to: Vec::new(),
                bytes_left: Some(bytes),
                seconds_left: None,
                held_up: None,
            });
            pace.estimate(start + Duration::from_secs(second), moves.collect())
        });
        let last = Vec::from_iter(estimates).pop().unwrap();
        (last.seconds_left, last.moves.iter().map(|it| it.seconds_left).collect())
    }

    #[test]
    fn there_is_no_estimate_until_ground_is_gained() {
        assert_eq!(estimate(&[(0, &[(0, 100)])]), (None, vec![None]));
        assert_eq!(estimate(&[(0, &[(0, 100)]), (5, &[(0, 120)])]), (None, vec![None]));
    }

    #[test]
    fn a_move_that_waits_its_turn_ends_no_later_than_all() {
        let estimate = estimate(&[(0, &[(0, 100), (1, 200)]), (2, &[(0, 80), (1, 200)])]);
        assert_eq!(estimate, (Some(28), vec![Some(8), Some(28)]));
    }

    #[test]
    fn a_finished_move_adds_to_the_rate_and_a_new_one_takes_nothing_from_it() {
        assert_eq!(estimate(&[(0, &[(0, 100)]), (2, &[(1, 500)])]).0, Some(10));
    }

    #[test]
    fn an_old_rate_is_forgotten() {
        let samples: [(u64, &[(i32, u64)]); 3] =
            [(0, &[(0, 9000)]), (10, &[(0, 120)]), (20, &[(0, 110)])];
        assert_eq!(estimate(&[samples[0], samples[1], samples[2], (25, &[(0, 105)])]).0, Some(105));
    }
}
