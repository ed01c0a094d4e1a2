//! Moves between directories.

use std::io;

use klamm_log::Operation;
use klamm_wire::{ErrorCode, Offset};

use super::*;

const RATE: &str = "replica.alter.log.dirs.io.max.bytes.per.second";

impl Rig {
    fn begin_move(&mut self) {
        self.revise(|partition| partition.directory_moves = vec![(ME, SECOND)]);
    }

    fn limit_rate(&mut self, bytes_per_second: &str) {
        self.configure(ConfigScope::Broker(ME), &[(RATE, bytes_per_second)]);
    }

    /// Takes one step and waits for the next. Says whether there is one.
    fn copy_step(&mut self) -> bool {
        let next = self.host.copy_step(self.now);
        self.maintain();
        self.now.monotonic = self.now.monotonic.max(next.unwrap_or_default());
        next.is_some()
    }

    fn copy_steps(&mut self, count: usize) {
        for _ in 0..count {
            self.copy_step();
        }
    }

    fn copy_all(&mut self) {
        assert!((0..1000).any(|_| !self.copy_step()), "the copy never ends");
    }

    fn finish_move(&mut self) {
        self.copy_all();
        assert_eq!(self.findings(), [Finding::Moved(SECOND)]);
        self.revise(place_in(SECOND));
        assert_eq!(self.hosted().directory.id, SECOND);
    }

    fn fill(&self, count: usize, size: usize) -> Vec<String> {
        let first = self.hosted().replica.log().offsets().end.0 as usize;
        let values: Vec<_> = (first..first + count).map(|n| format!("{n:0size$}")).collect();
        values.iter().for_each(|value| self.try_produce("key", value).unwrap());
        values
    }
}

#[test]
fn a_replica_moves_while_it_takes_writes_and_refuses_them_only_at_the_end() {
    let mut rig = Rig::alone();
    rig.limit_rate("8000");
    let mut produced = rig.fill(20, 1000);
    rig.begin_move();
    rig.copy_step();
    let [future] = &rig.host.future_logs()[..] else { panic!("one replica is moving") };
    assert_eq!((future.directory, future.lag), (SECOND, 19));

    produced.extend(rig.fill(3, 1000));
    rig.hosted().replica.delete_records(Some(Offset(2)), rig.now).unwrap();
    rig.copy_all();
    assert_eq!(rig.try_produce("late", "late").unwrap_err().code(), ErrorCode::KAFKA_STORAGE_ERROR);
    rig.hosted().replica.delete_records(Some(Offset(3)), rig.now).unwrap_err();

    rig.finish_move();
    assert_eq!(rig.hosted().replica.high_watermark(), Offset(23));
    produced.extend(rig.fill(1, 10));
    assert_eq!((rig.values(), rig.host.future_logs().len()), (produced[2..].to_vec(), 0));
    assert_eq!(rig.stored_in(), [SECOND]);
}

#[test]
fn a_move_keeps_to_its_rate_or_else_that_of_catching_up_and_zero_pauses_it() {
    for (setting, scope) in
        [(RATE, ConfigScope::Broker(ME)), ("klamm.catch.up.bytes.per.second", ConfigScope::Cluster)]
    {
        let mut rig = Rig::alone();
        rig.fill(100, 1000);
        let size = rig.hosted().replica.log().size_bytes() as f64;
        rig.limit_rate("0");
        rig.begin_move();
        assert!(!rig.copy_step() && rig.host.future_logs()[0].lag == 100);

        rig.configure(ConfigScope::Broker(ME), &[]);
        rig.configure(scope, &[(setting, "10000")]);
        rig.finish_move();
        let seconds = rig.now.monotonic.0.as_secs_f64();
        assert!((size / 10_000.0 - 0.25..=size / 10_000.0).contains(&seconds), "{seconds} s");
    }
}

#[test]
fn a_cancelled_move_leaves_the_replica_as_it_was() {
    for steps in [0, 1, 100] {
        let mut rig = Rig::alone();
        rig.limit_rate("8000");
        let mut produced = rig.fill(5, 1000);
        rig.begin_move();
        rig.copy_steps(steps);
        rig.revise(|partition| partition.directory_moves.clear());
        produced.extend(rig.fill(1, 10));
        rig.copy_all();
        assert_eq!((rig.values(), rig.findings()), (produced, vec![]));
        assert_eq!(rig.stored_in(), [FIRST]);
    }
}

#[test]
fn a_source_stays_frozen_while_the_controller_may_still_accept_the_move() {
    let mut rig = Rig::alone();
    rig.produce(&["a"]);
    rig.begin_move();
    rig.copy_all();
    assert_eq!(rig.findings(), [Finding::Moved(SECOND)]);
    rig.disk(SECOND).fail_at(Some(Operation::Open), 0, io::Error::other("the disk is gone"));
    rig.host.directories()[1].data.probe();
    rig.configure(ConfigScope::Topic(TOPIC), &[("retention.ms", "1000000")]);
    rig.try_produce("b", "b").unwrap_err();

    rig.revise(|_| ());
    rig.produce(&["b"]);
    assert_eq!(rig.findings(), []);
}

#[test]
fn a_full_target_holds_up_the_move_and_not_the_replica() {
    let mut rig = Rig::alone();
    rig.produce(&["a"]);
    rig.disk(SECOND).set_free_bytes(1 << 20);
    rig.begin_move();
    assert!((0..5).all(|_| rig.copy_step()));
    rig.produce(&["b"]);
    rig.disk(SECOND).set_free_bytes(1 << 30);
    rig.finish_move();
    assert_eq!(rig.values(), ["a", "b"]);
}

#[test]
fn a_move_goes_on_from_where_it_was_after_a_restart() {
    let mut rig = Rig::alone();
    rig.limit_rate("8000");
    let produced = rig.fill(10, 1000);
    rig.begin_move();
    assert!((0..4).all(|_| rig.copy_step()));
    rig.restart();
    assert_eq!(rig.host.future_logs()[0].lag, 6);
    rig.finish_move();
    assert_eq!(rig.values(), produced);
}

#[test]
fn a_power_cut_at_any_step_of_a_move_loses_nothing() {
    for crashing in [FIRST, SECOND] {
        for step in 0.. {
            let mut rig = Rig::seeded(step, &[ME]);
            rig.configure(ConfigScope::Topic(TOPIC), &[("flush.messages", "1")]);
            rig.limit_rate("40000");
            let mut produced = rig.fill(3, 5000);
            rig.stop(None);
            rig.restart();
            produced.extend(rig.fill(3, 100));
            rig.begin_move();
            rig.disk(crashing).crash_at(None, step);
            rig.copy_steps(10);
            // The report may have been sent, even though the process then died.
            if rig.findings() == [Finding::Moved(SECOND)] {
                rig.revise(place_in(SECOND));
                rig.maintain();
            }
            if rig.disk(crashing).crashed_in().is_none() {
                assert!(step > 15 && rig.hosted().directory.id == SECOND);
                break;
            }

            rig.disks.iter().for_each(SimDisk::lose_power);
            rig.restart();
            produced.extend(rig.fill(1, 100));
            if rig.hosted().directory.id == FIRST {
                rig.finish_move();
            }
            assert_eq!(rig.values(), produced, "disk {crashing}, step {step}");
            assert_eq!(rig.stored_in(), [SECOND], "disk {crashing}, step {step}");
        }
    }
}

#[test]
fn half_a_copy_never_stands_in_for_a_lost_directory() {
    let mut rig = Rig::alone();
    rig.limit_rate("8000");
    rig.fill(5, 5000);
    rig.begin_move();
    rig.copy_step();
    rig.commit_unseen(rig.revised(|partition| partition.directory_moves.clear()));
    rig.restart_with(&[SECOND]);
    assert!(rig.host.get(PARTITION).is_none() && rig.findings().is_empty());
}
