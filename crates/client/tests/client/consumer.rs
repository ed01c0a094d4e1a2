//! The consumer, on the logs that compaction, transactions and damage leave.

use std::time::Duration;

use bytes::Bytes;
use klamm_client::{Consumer, Error, TopicPartition};
use klamm_records::{Batch, BatchBuilder, Compression, Retained};
use klamm_wire::messages::fetch::{
    FetchRequest, FetchResponse, FetchableTopicResponse, PartitionData,
};
use klamm_wire::{ErrorCode, LeaderEpoch, Offset, Timestamp};

use crate::scripted::{Asked, Cluster, TOPIC};

fn batch(base_offset: i64, count: usize, control: bool) -> Batch {
    let mut builder = BatchBuilder::new(Compression::Gzip);
    for _ in 0..count {
        builder.push(Timestamp(1), Some(b"k"), Some(b"v"), &[]);
    }
    let mut batch = if control { builder.set_control().build() } else { builder.build() };
    batch.stamp(Offset(base_offset), LeaderEpoch(0));
    batch
}

/// `batch` as compaction leaves it when only the records at `kept` survive.
fn compacted(batch: &Batch, kept: &[i64]) -> Bytes {
    match batch.view().retain(None, |record| kept.contains(&record.offset.0)).unwrap() {
        Retained::Rebuilt(batch) | Retained::Empty(batch) => batch.to_bytes(),
        Retained::Unchanged => batch.to_bytes(),
    }
}

fn reply(asked: &Asked, error_code: ErrorCode, bytes: &[u8]) -> Option<Bytes> {
    let records = Some(Bytes::copy_from_slice(bytes).into());
    let partitions = vec![PartitionData { error_code, records, ..Default::default() }];
    let topic = FetchableTopicResponse { topic: TOPIC.into(), partitions, ..Default::default() };
    Some(
        asked
            .reply::<FetchRequest>(&FetchResponse { responses: vec![topic], ..Default::default() }),
    )
}

fn position(asked: &Asked) -> i64 {
    asked.request::<FetchRequest>().topics[0].partitions[0].fetch_offset
}

async fn consumer_at(cluster: &Cluster, offset: i64) -> Consumer {
    let mut consumer = Consumer::new(&cluster.client(Duration::from_secs(60)).await);
    consumer.seek(TopicPartition::new(TOPIC, 0), Offset(offset));
    consumer
}

/// The offsets of the next records, and the position after them.
async fn poll(consumer: &mut Consumer) -> Result<(Vec<i64>, i64), Error> {
    let [fetched] = &consumer.poll().await?[..] else { panic!("there is one partition") };
    let (mut records, mut offsets) = (fetched.records(), Vec::new());
    while let Some(record) = records.next_record()? {
        offsets.push(record.offset.0);
    }
    Ok((offsets, fetched.next_offset.0))
}

#[tokio::test]
async fn gaps_empty_batches_markers_and_a_cut_tail_are_stepped_over() {
    let cluster = Cluster::start(|_, _, asked| {
        let last = batch(31, 2, false).to_bytes();
        let bytes = match position(asked) {
            2 => compacted(&batch(0, 10, false), &[0, 1, 4, 6]).to_vec(),
            10 => compacted(&batch(15, 5, false), &[]).to_vec(),
            20 => [&batch(30, 1, true).to_bytes(), &last[..last.len() - 1]].concat(),
            31 => last.to_vec(),
            _ => Vec::new(),
        };
        reply(asked, ErrorCode::NONE, &bytes)
    });
    let mut consumer = consumer_at(&*cluster.await, 2).await;
    for expected in [(vec![4, 6], 10), (vec![], 20), (vec![], 31), (vec![31, 32], 33)] {
        assert_eq!(poll(&mut consumer).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn records_before_a_damaged_batch_arrive_and_then_it_is_an_error() {
    let cluster = Cluster::start(|_, _, asked| {
        let mut damaged = batch(2, 2, false).to_bytes().to_vec();
        *damaged.last_mut().unwrap() ^= 1;
        let sound = if position(asked) == 0 { batch(0, 2, false).to_bytes() } else { Bytes::new() };
        reply(asked, ErrorCode::NONE, &[&sound[..], &damaged].concat())
    });
    let mut consumer = consumer_at(&*cluster.await, 0).await;
    assert_eq!(poll(&mut consumer).await.unwrap(), (vec![0, 1], 2));
    let error = poll(&mut consumer).await.unwrap_err();
    assert!(matches!(error, Error::BadBatch { offset: Offset(2), .. }), "{error}");
}

#[tokio::test]
async fn reading_follows_the_leader_and_goes_on_after_a_seek_out_of_range() {
    let cluster = Cluster::start(|cluster, node, asked| match position(asked) {
        _ if !cluster.leads(node) => reply(asked, ErrorCode::NOT_LEADER_OR_FOLLOWER, &[]),
        ..5 => reply(asked, ErrorCode::OFFSET_OUT_OF_RANGE, &[]),
        offset => {
            cluster.elect(1 - node);
            reply(asked, ErrorCode::NONE, &batch(offset, 1, false).to_bytes())
        }
    });
    let mut consumer = consumer_at(&*cluster.await, 0).await;
    let error = poll(&mut consumer).await.unwrap_err();
    assert!(matches!(error, Error::OutOfRange { offset: Offset(0), .. }), "{error}");

    consumer.seek(TopicPartition::new(TOPIC, 0), Offset(5));
    for offset in 5..9 {
        assert_eq!(poll(&mut consumer).await.unwrap(), (vec![offset], offset + 1));
    }
}

#[tokio::test]
async fn nothing_is_fetched_once_the_end_of_a_range_is_reached() {
    let cluster = Cluster::start(|_, _, asked| {
        reply(asked, ErrorCode::NONE, &batch(position(asked), 2, false).to_bytes())
    });
    let mut consumer = consumer_at(&*cluster.await, 0).await;
    consumer.seek_range(TopicPartition::new(TOPIC, 0), Offset(4)..Offset(7));
    for expected in [(vec![4, 5], 6), (vec![6, 7], 8)] {
        assert!(!consumer.is_idle());
        assert_eq!(poll(&mut consumer).await.unwrap(), expected);
    }
    assert!(consumer.is_idle());
}
