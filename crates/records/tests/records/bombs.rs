//! Small batches that stand for huge ones.

use std::io::Write;

use bytes::Bytes;
use klamm_records::{
    Compression, CorruptBatch, HEADER_BYTES, InvalidBatch, Rules, validate_if_cheap,
};

use crate::support::{NOW, accept, one_value, refuse, with_body};

/// A zstd batch of `count` records (at most 64), each with a value of `mebibytes` of zeros.
fn bomb(count: u8, mebibytes: usize, window_log: u32) -> Bytes {
    let varint = |value: usize| {
        let zigzag = value << 1;
        [0, 7, 14, 21, 28].map(|shift| (zigzag >> shift) as u8 & 0x7f | u8::from(shift < 28) << 7)
    };
    let frame = |bytes: &[u8]| {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.window_log(window_log).unwrap();
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let (size, zeros) = (mebibytes << 20, frame(&vec![0; 1 << 20]).repeat(mebibytes));
    let records = (0..count).flat_map(|index| {
        let front = [&varint(size + 10)[..], &[0, 0, index << 1, 1], &varint(size)].concat();
        [frame(&front), zeros.clone(), frame(&[0])].concat()
    });
    with_body(Compression::Zstd, count.into(), &records.collect::<Vec<_>>())
}

fn corruption(bytes: &Bytes) -> CorruptBatch {
    match refuse(bytes, &Rules::default()) {
        InvalidBatch::Corrupt(corrupt) => corrupt,
        other => panic!("{other}"),
    }
}

#[test]
fn a_huge_record_is_refused_by_its_length_alone() {
    let bytes = bomb(1, 1024, 20);
    assert!(matches!(corruption(&bytes), CorruptBatch::RecordTooLarge { index: 0, .. }));
    assert!(matches!(validate_if_cheap(&bytes, &Rules::default(), NOW), Some(Err(_))));
}

#[test]
fn a_huge_batch_is_refused_at_the_limit() {
    accept(&bomb(2, 20, 20), &Rules::default());
    assert_eq!(corruption(&bomb(64, 100, 20)), CorruptBatch::ExpandsTooFar { limit: 256 << 20 });
}

#[test]
fn a_wide_zstd_window_is_allowed_only_while_little_of_it_is_used() {
    accept(&bomb(1, 2, 27), &Rules::default());
    assert!(corruption(&bomb(1, 40, 27)).to_string().contains("window"));
    assert!(matches!(corruption(&bomb(1, 1, 28)), CorruptBatch::Compression { .. }));
}

#[test]
fn snappy_lengths_are_not_believed() {
    let claims_4_gib = [0xff, 0xff, 0xff, 0xff, 0x0f, 0, 0];
    let xerial = one_value(Compression::Snappy, b"").slice(HEADER_BYTES..HEADER_BYTES + 16);
    for body in [
        claims_4_gib.to_vec(),
        [&xerial[..], &[0, 0, 0, 7], &claims_4_gib].concat(),
        [&xerial[..], &[0x7f, 0xff, 0xff, 0xff, 0]].concat(),
    ] {
        let error = corruption(&with_body(Compression::Snappy, 1, &body));
        assert!(matches!(error, CorruptBatch::Compression { .. }));
    }
}

#[test]
fn only_cheap_work_is_done_in_place() {
    let is_cheap = |bytes: &Bytes, compression| {
        let rules = Rules { compression, ..Rules::default() };
        validate_if_cheap(bytes, &rules, NOW).map(Result::unwrap).is_some()
    };
    let megabyte = vec![0; 1_000_000];
    assert!(is_cheap(&one_value(Compression::None, &megabyte), None));
    assert!(is_cheap(&one_value(Compression::Lz4, &megabyte), Some(Compression::Lz4)));
    assert!(!is_cheap(&one_value(Compression::None, &megabyte), Some(Compression::Lz4)));
    assert!(!is_cheap(&one_value(Compression::None, b"small"), Some(Compression::Zstd)));
    assert!(!is_cheap(&bomb(1, 2, 20), None));
}
