//! Dropping some of a batch's records.

use klamm_records::{Batch, BatchHeader, Compression, HEADER_BYTES, Retained};
use klamm_wire::{LeaderEpoch, Offset, ProducerEpoch, ProducerId, Timestamp};

use crate::support::{NOW, at_times, read};

const HORIZON: Timestamp = Timestamp(NOW.0 + 86_400_000);

/// Offsets 100 to 104. The value at 103 is empty, and 104 is a tombstone.
fn stored(compression: Compression) -> Batch {
    let mut builder = at_times(compression, &[1, 9, 3]);
    builder.push(NOW, Some(b"empty"), Some(b""), &[]).push(NOW, Some(b"gone"), None, &[]);
    let mut batch = builder.set_producer(ProducerId(5), ProducerEpoch(1), 20).build();
    batch.stamp(Offset(100), LeaderEpoch(4));
    batch
}

fn keep(batch: &Batch, offsets: &[i64], horizon: Option<Timestamp>) -> Retained {
    batch.view().retain(horizon, |record| offsets.contains(&record.offset.0)).unwrap()
}

fn assert_same_place_and_producer(after: &Batch, before: &Batch) {
    let identity = |header: &BatchHeader| {
        let producer = (header.producer_id, header.producer_epoch, header.last_sequence());
        (header.base_offset, header.last_offset(), header.leader_epoch, producer)
    };
    assert_eq!(identity(after.header()), identity(before.header()));
}

#[test]
fn kept_records_keep_their_offsets_and_the_batch_its_ends() {
    for compression in Compression::ALL {
        let batch = stored(compression);
        let Retained::Rebuilt(rest) = keep(&batch, &[102, 103], Some(HORIZON)) else { panic!() };
        assert_eq!(read(rest.view()), read(batch.view())[2..4]);
        assert_same_place_and_producer(&rest, &batch);
        assert_eq!(rest.header().attributes, batch.header().attributes);
        assert_eq!(rest.header().max_timestamp, NOW.plus_millis(3));
        assert_eq!(rest.header().delete_horizon(), None, "an empty value is no tombstone");
    }
}

#[test]
fn a_tombstone_gets_its_horizon_once_and_timestamps_survive() {
    let (batch, all) = (stored(Compression::Zstd), [100, 101, 102, 103, 104]);
    assert_eq!(keep(&batch, &all, None), Retained::Unchanged);

    let Retained::Rebuilt(marked) = keep(&batch, &all, Some(HORIZON)) else { panic!() };
    assert_eq!(marked.header().delete_horizon(), Some(HORIZON));
    assert_eq!(read(marked.view()), read(batch.view()));

    let later = Some(HORIZON.plus_millis(1));
    assert_eq!(keep(&marked, &all, later), Retained::Unchanged);
    let Retained::Rebuilt(rest) = keep(&marked, &[104], later) else { panic!() };
    assert_eq!(rest.header().delete_horizon(), Some(HORIZON));
}

#[test]
fn an_emptied_batch_is_a_bare_uncompressed_header() {
    let batch = stored(Compression::Gzip);
    let Retained::Empty(empty) = keep(&batch, &[], Some(HORIZON)) else { panic!() };
    assert_same_place_and_producer(&empty, &batch);
    assert_eq!(empty.size(), HEADER_BYTES);
    assert_eq!(empty.header().attributes.compression(), Compression::None);
    assert_eq!(empty.header().max_timestamp, batch.header().max_timestamp);
    assert_eq!(read(empty.view()), []);
    assert_eq!(empty.view().largest_timestamp(), Ok(None));
}

#[test]
fn a_batch_that_leaves_its_transaction_keeps_all_else() {
    let mut builder = at_times(Compression::Lz4, &[1, 9, 3]);
    builder.set_producer(ProducerId(5), ProducerEpoch(1), 20);
    let (plain, transactional) = (builder.build(), builder.set_transactional().build());
    assert_eq!(transactional.view().outside_transaction(), plain);
}
