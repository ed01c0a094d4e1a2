//! Copying a log to another directory while it changes.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use fastrand::Rng;
use klamm_log::{Log, LogConfig, LogCopy, Origin};
use klamm_records::{BatchBuilder, Compression};
use klamm_wire::{LeaderEpoch, Offset};

use crate::support::*;

/// Each key's last record, as a consumer of a compacted log ends up with it.
fn table(log: &Log) -> Vec<SeenRecord> {
    let records = try_read_all(log).unwrap().into_iter().flat_map(|batch| batch.records);
    let last: BTreeMap<_, _> = records.map(|it| (it.key.clone(), it)).collect();
    last.into_values().filter(|record| record.value.is_some()).collect()
}

#[test]
fn a_copy_ends_equal_to_its_source_whatever_happens_to_that_meanwhile() {
    for seed in 0..200 {
        let (mut random, mut from, to) = (Rng::with_seed(seed), Node::new(), Node::new());
        let compact = seed % 2 == 0;
        let config = LogConfig { compact, delete_retention_ms: 0, ..segments_of(400) };
        let source = from.log(0, config);
        let copy = LogCopy::new(source.clone(), to.log(0, LogConfig::default()));
        let mut epoch = LeaderEpoch(0);
        for _ in 0..150 {
            let offsets = source.offsets();
            let near = Offset(random.i64((offsets.start.0 - 1).max(0)..=offsets.end.0));
            match random.u8(..100) {
                0..55 => {
                    let mut builder = BatchBuilder::new(Compression::None);
                    for _ in 0..random.usize(1..4) {
                        let value = random.u32(..).to_be_bytes();
                        let value = random.bool().then_some(&value[..]);
                        builder.push(from.now.wall, Some(&[random.u8(..30)]), value, &[]);
                    }
                    source.append(builder.build(), epoch, Origin::Client, from.now).unwrap();
                    from.dir.write_staged(&mut Vec::new());
                }
                // A log is compacted only as far as it is committed, and never truncated there.
                55..60 if !compact => {
                    source.truncate_to(near, from.now).unwrap();
                    epoch.0 += 1;
                }
                60..62 if !compact => drop(source.advance_start(near).unwrap()),
                55..75 => {
                    from.pass(1);
                    let pace = &mut |_| ControlFlow::Continue(());
                    source.compact(from.now, offsets.end, 1 << 16, pace).unwrap();
                    source.note_all_cleaned_to(source.cleaned_to());
                }
                _ => drop(copy.advance(random.usize(..200), to.now).unwrap()),
            }
        }
        copy.freeze();
        copy.finish(to.now).unwrap();

        let target = copy.target();
        assert_eq!(target.offsets(), source.offsets(), "seed {seed}");
        assert_eq!(table(target), table(&source), "seed {seed}");
        if !compact {
            assert_eq!(try_read_all(target), try_read_all(&source), "seed {seed}");
        }
    }
}

#[test]
fn a_copy_knows_the_producers_of_its_source() {
    let (from, to) = (Node::new(), Node::new());
    let source = from.log(0, LogConfig::default());
    from.append(&source, idempotent(7, 0, 0, 2));
    let copy = LogCopy::new(source, to.log(0, LogConfig::default()));
    copy.freeze();
    copy.finish(to.now).unwrap();
    assert!(to.append(copy.target(), idempotent(7, 0, 0, 2)).duplicate);
}

#[test]
fn a_bad_checksum_takes_the_source_offline_instead_of_being_copied() {
    let (from, to) = (Node::new(), Node::new());
    let source = from.log(0, LogConfig::default());
    from.fill(&source, 3, 5000);
    from.edit_file(&part(0, "log"), |bytes| bytes[7000] ^= 1);
    let copy = LogCopy::new(source.clone(), to.log(0, LogConfig::default()));
    let error = copy.advance(1 << 20, to.now).unwrap_err().to_string();
    assert!(error.contains("at or after offset 1 is damaged"), "{error}");
    assert!(source.is_damaged() && offsets(copy.target()) == [0]);
}
