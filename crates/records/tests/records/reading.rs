//! Building batches and reading them back.

use std::io::Write;

use fastrand::Rng;
use klamm_records::{
    Batch, BatchBuilder, BatchHeader, Compression, CorruptBatch, HEADER_BYTES, Header, Rules,
    batches,
};
use klamm_wire::{LeaderEpoch, Offset, ProducerEpoch, ProducerId};
use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};

use crate::support::{NOW, Owned, accept, at_times, one_value, read, refuse, with_body};

fn random_run(rng: &mut Rng) -> Option<Vec<u8>> {
    let length = match rng.u8(..100) {
        0..10 => return None,
        10..20 => 0,
        20 => rng.usize(60_000..140_000),
        _ => rng.usize(..2_000),
    };
    Some([rng.u8(..), rng.u8(..), rng.u8(..)].repeat(length / 3))
}

#[test]
fn random_records_survive_every_codec_wherever_its_blocks_end() {
    for (seed, compression) in (0..10).zip(Compression::ALL.into_iter().cycle()) {
        let mut rng = Rng::with_seed(seed);
        let (mut builder, mut sent) = (BatchBuilder::new(compression), Vec::new());
        for offset in 0..100 {
            let (key, value) = (random_run(&mut rng), random_run(&mut rng));
            let headers = (0..rng.u8(..3)).map(|name| (vec![name], random_run(&mut rng)));
            let headers: Vec<_> = headers.collect();
            let after_now_ms = rng.i64(-(1 << 40)..1000);
            let lent: Vec<_> = headers
                .iter()
                .map(|(key, value)| Header { key, value: value.as_deref() })
                .collect();
            builder.push(NOW.plus_millis(after_now_ms), key.as_deref(), value.as_deref(), &lent);
            sent.push(Owned { offset, after_now_ms, key, value, headers });
        }
        let rules = Rules { max_message_bytes: usize::MAX, ..Rules::default() };
        assert!(read(accept(&builder.build().to_bytes(), &rules).view()) == sent, "seed {seed}");
    }
}

#[test]
fn stamping_moves_the_records_and_keeps_the_checksum() {
    let mut batch = at_times(Compression::Lz4, &[0, 1, 2]).build();
    batch.stamp(Offset(40), LeaderEpoch(3));
    let stored = Batch::from_trusted(batch.to_bytes()).unwrap();
    assert_eq!(stored, batch);
    assert_eq!(stored.header().leader_epoch, Some(LeaderEpoch(3)));
    assert_eq!(stored.header().next_offset(), Offset(43));
    assert!(read(stored.view()).iter().map(|record| record.offset).eq(40..43));
}

#[test]
fn a_trusted_batch_still_needs_its_checksum() {
    let mut bytes = one_value(Compression::None, b"value").to_vec();
    *bytes.last_mut().unwrap() ^= 1;
    assert!(matches!(Batch::from_trusted(bytes.into()), Err(CorruptBatch::Checksum { .. })));
}

#[test]
fn sequences_wrap_inside_a_batch() {
    let mut builder = at_times(Compression::None, &[0, 0, 0]);
    assert_eq!(builder.build().header().last_sequence(), -1);
    for (first, last) in [(0, 2), (i32::MAX - 2, i32::MAX), (i32::MAX - 1, 0), (i32::MAX, 1)] {
        let bytes = builder.set_producer(ProducerId(1), ProducerEpoch(0), first).build().to_bytes();
        assert_eq!(BatchHeader::parse(&bytes).unwrap().last_sequence(), last);
    }
}

#[test]
fn iteration_stops_before_a_partial_batch_and_at_a_damaged_one() {
    let batch = one_value(Compression::None, b"value");
    let mut two = batch.repeat(2);
    for cut in 0..=two.len() {
        let mut iterator = batches(&two[..cut]);
        assert_eq!(iterator.by_ref().map(Result::unwrap).count(), cut / batch.len());
        assert_eq!(iterator.remainder().len(), cut % batch.len());
    }
    two[batch.len()..].fill(0);
    let mut iterator = batches(&two);
    let errors: Vec<_> = iterator.by_ref().map(Result::err).collect();
    assert_eq!(errors, [None, Some(CorruptBatch::Length(0))]);
    assert_eq!(iterator.position(), batch.len());
}

#[test]
fn searches_by_time_find_a_record_and_not_its_batch() {
    for compression in Compression::ALL {
        let mut batch = at_times(compression, &[10, 30, 20, 50, 50, 40]).build();
        batch.stamp(Offset(100), LeaderEpoch(0));
        let record = |offset, millis| Ok(Some((Offset(offset), NOW.plus_millis(millis))));
        let find = |ms, from| batch.view().first_at_or_after(NOW.plus_millis(ms), Offset(from));
        assert_eq!(find(0, 0), record(100, 10));
        assert_eq!(find(20, 0), record(101, 30));
        assert_eq!(find(20, 102), record(102, 20));
        assert_eq!(find(51, 0), Ok(None));
        assert_eq!(batch.view().largest_timestamp(), record(103, 50));
    }
}

#[test]
fn lz4_frames_may_have_any_option_but_linked_blocks() {
    let value = b"0123456789".repeat(20_000);
    let plain = one_value(Compression::None, &value).slice(HEADER_BYTES..);
    let framed = |frame| {
        let mut encoder = FrameEncoder::with_frame_info(frame, Vec::new());
        encoder.write_all(&plain).unwrap();
        with_body(Compression::Lz4, 1, &encoder.finish().unwrap())
    };
    for frame in [
        FrameInfo::new().block_size(BlockSize::Max4MB).content_checksum(true),
        FrameInfo::new().block_size(BlockSize::Max64KB).block_checksums(true),
        FrameInfo::new().content_size(Some(plain.len() as u64)),
    ] {
        let records = read(accept(&framed(frame), &Rules::default()).view());
        assert!(records[0].value.as_ref() == Some(&value));
    }
    let linked = framed(FrameInfo::new().block_mode(BlockMode::Linked));
    assert!(refuse(&linked, &Rules::default()).to_string().contains("must be independent"));
}

#[test]
fn a_body_may_be_several_gzip_members_or_zstd_frames() {
    let plain = at_times(Compression::None, &[0, 1]).build();
    let (front, back) = plain.slices()[1].split_at(20);
    let gzip = |bytes| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let zstd = |bytes| zstd::encode_all(bytes, 1).unwrap();
    for bytes in [
        with_body(Compression::Gzip, 2, &[gzip(front), gzip(back)].concat()),
        with_body(Compression::Zstd, 2, &[zstd(front), zstd(back)].concat()),
    ] {
        assert_eq!(read(accept(&bytes, &Rules::default()).view()), read(plain.view()));
    }
}
