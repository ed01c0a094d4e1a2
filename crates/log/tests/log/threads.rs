//! Every kind of thread at once, on the real file system, driven only by wake-ups and reports. A
//! lost one would leave a producer waiting.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use klamm_log::{
    Claim, DataDir, DataDirConfig, Log, LogConfig, LogToken, Origin, OsDisk, ReadError,
    StorageError, Worker,
};
use klamm_records::{BatchBuilder, Compression, batches};
use klamm_wire::{LeaderEpoch, NodeId, Offset};
use parking_lot::{Condvar, Mutex};

use crate::support::*;

const PRODUCERS: usize = 4;
const APPENDS: usize = 150;

/// The progress of each log, as far as a step has reported it.
struct Reported {
    logs: Vec<Log>,
    progress: Mutex<Vec<Offset>>,
    changed: Condvar,
}

impl Reported {
    fn after(&self, step: impl FnOnce(&mut Vec<LogToken>)) {
        let mut tokens = Vec::new();
        step(&mut tokens);
        let mut progress = self.progress.lock();
        for (log, progress) in self.logs.iter().zip(progress.iter_mut()) {
            if tokens.contains(&log.token()) {
                *progress = log.offsets().progress;
            }
        }
        self.changed.notify_all();
    }

    fn wait_for(&self, index: usize, end: Offset) {
        let is_behind = |progress: &mut Vec<Offset>| progress[index] < end;
        let wait = self.changed.wait_while_for(
            &mut self.progress.lock(),
            is_behind,
            Duration::from_secs(120),
        );
        assert!(!wait.timed_out(), "log {index} was never reported to reach {end}");
    }
}

/// Each record's value starts with its own offset.
fn produce(dir: &DataDir, reported: &Reported, index: usize) {
    let (log, mut random) = (&reported.logs[index], Rng::with_seed(index as u64));
    for _ in 0..APPENDS {
        let mut value = vec![0; random.choice([100, 100, 3000, 6000]).unwrap()];
        value[..8].copy_from_slice(&log.offsets().end.0.to_be_bytes());
        let mut builder = BatchBuilder::new(Compression::None);
        builder.push(START.wall, Some(&[random.u8(..8)]), Some(&value), &[]);
        let end = log.append(builder.build(), LeaderEpoch(0), Origin::Client, START).unwrap().end;
        reported.after(|tokens| dir.write_staged(tokens));
        reported.wait_for(index, end);
        if index == 0 && random.u8(..20) == 0 {
            let end = log.truncate_to(Offset(end.0 - 3).max(Offset(0)), START).unwrap();
            reported.progress.lock()[index] = end;
        }
    }
}

fn read_through(log: &Log) -> Vec<i64> {
    let (mut from, mut offsets) = (log.offsets().start, Vec::new());
    while from < log.offsets().written {
        let fetched = match log.read(from, EVERYTHING) {
            Ok(fetched) => fetched,
            Err(ReadError::OutOfRange { .. }) => break,
            // It met a truncation.
            Err(ReadError::Storage(StorageError::Unavailable(_))) => break,
            Err(other) => panic!("{other}"),
        };
        for bytes in fetched.chunks.into_iter().map_while(|chunk| chunk.into_bytes().ok()) {
            for batch in batches(&bytes).map(Result::unwrap) {
                batch.verify_checksum().unwrap();
                let mut records = batch.records();
                while let Some(record) = records.next_record().unwrap() {
                    assert_eq!(record.value.unwrap()[..8], record.offset.0.to_be_bytes());
                    offsets.push(record.offset.0);
                }
            }
        }
        from = fetched.next;
    }
    offsets
}

#[test]
fn all_the_steps_run_at_once() {
    let temporary = tempfile::tempdir().unwrap();
    let claim = Claim::acquire(Arc::new(OsDisk), temporary.path(), NodeId(1), 1).unwrap();
    let limits = DataDirConfig {
        mends: false,
        opening_threads: 4,
        open_files_max: 2,
        tail_bytes_max: 40_000,
        journal_bytes_max: 400_000,
        unsynced_bytes_max: 400_000,
        reserve_bytes: 0,
        seed: 1,
    };
    let (dir, _) = DataDir::open(&claim, limits.clone(), START).unwrap();
    let base = LogConfig { flush_ms: Some(0), ..segments_of(60_000) };
    let configs: [_; PRODUCERS] = [
        base.clone(),
        LogConfig { flush_messages: Some(1), ..base.clone() },
        LogConfig { flush_messages: Some(7), retention_bytes: Some(70_000), ..base.clone() },
        LogConfig { compact: true, ..base },
    ];
    let logs = (0..)
        .zip(configs)
        .map(|(index, config)| dir.create_log("t", partition(1, index), config.into()));
    let progress = Mutex::new(vec![Offset(0); PRODUCERS]);
    let reported = Reported { logs: logs.collect(), progress, changed: Condvar::new() };

    let ((sync, sync_wakes), (maintain, maintain_wakes)) = (mpsc::channel(), mpsc::channel());
    let workers = [sync.clone(), maintain.clone()];
    dir.set_waker(move |worker| {
        let _ = if worker == Worker::Sync { sync.send(true) } else { maintain.send(true) };
    });
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let (dir, reported) = (&dir, &reported);
        scope.spawn(move || {
            while sync_wakes.recv().unwrap() {
                reported.after(|tokens| dir.sync_journal(tokens));
            }
        });
        scope.spawn(move || {
            let mut deadline = None;
            while deadline.is_some_and(|at| at <= START.monotonic) || maintain_wakes.recv().unwrap()
            {
                reported.after(|tokens| deadline = dir.maintain(START, tokens));
            }
        });
        scope.spawn(|| {
            while !is_done.load(SeqCst) {
                for log in &reported.logs {
                    let progress = log.offsets().progress;
                    log.apply_retention(START, progress).unwrap();
                    if log.compaction_need(START, progress).is_some() {
                        log.compact(START, progress, 1 << 16, &mut |_| ControlFlow::Continue(()))
                            .unwrap();
                    }
                    read_through(log);
                }
            }
        });
        let producers: Vec<_> = (0..PRODUCERS)
            .map(|index| scope.spawn(move || produce(dir, reported, index)))
            .collect();
        let outcomes: Vec<_> = producers.into_iter().map(|producer| producer.join()).collect();
        is_done.store(true, SeqCst);
        workers.iter().for_each(|worker| worker.send(false).unwrap());
        assert!(outcomes.iter().all(Result::is_ok));
    });

    let before: Vec<_> = reported.logs.iter().map(read_through).collect();
    assert_eq!(before[1], run(0..APPENDS as i64));
    drop(dir);
    let (_dir, mut logs) = DataDir::open(&claim, limits, START).unwrap();
    logs.sort_by_key(Log::partition);
    assert_eq!(logs.iter().map(read_through).collect::<Vec<_>>(), before);
}
