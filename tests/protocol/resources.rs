//! Memory and open files stay bounded, whatever clients do.

use std::io::Write;
use std::time::Duration;

use klamm_records::HEADER_BYTES;
use klamm_wire::messages::produce::ProduceRequest;

use crate::support::*;

/// Each test offers the node several times this much to hold.
const MEMORY_BYTES_MAX: usize = 400 << 20;

fn assert_bounded_memory(node: &Node) {
    if let Some(peak) = node.peak_memory_bytes() {
        assert!(peak < MEMORY_BYTES_MAX, "the node used {} MiB", peak >> 20);
    }
}

/// Small and large batches are written and read, and a group commits.
fn assert_serving(node: &Node) {
    let mut client = node.connect();
    let (topic, group) = (client.topic(&[]), client.group());
    let values = ["small", &"large".repeat(200_000)];
    for value in values {
        client.append(&topic, &batch(&[value]));
    }
    assert!(client.values(&topic) == values);
    assert_eq!(client.commit(&Member::of(&group), &topic, 2), ErrorCode::NONE);
}

/// The start of a Produce frame of the largest size allowed.
fn huge_frame_start() -> Vec<u8> {
    [&(100_i32 << 20).to_be_bytes()[..], &unsized_frame(7, &ProduceRequest::default())].concat()
}

#[test]
fn sizes_that_lie_reserve_nothing() {
    let node = Node::start(&[]);
    let mut liars: Vec<_> = (0..100).map(|_| node.connect()).collect();
    for liar in &mut liars {
        liar.write(&huge_frame_start());
    }
    assert_serving(&node);
    assert_bounded_memory(&node);
}

#[test]
fn producers_that_stall_in_huge_frames_cannot_block_others() {
    let node = Node::start(&[]);
    let most_of_a_frame = [huge_frame_start(), vec![0; 90 << 20]].concat();
    let stall = || {
        let mut client = node.connect();
        // The node may stop reading, or close the connection.
        client.socket.set_write_timeout(Some(Duration::from_millis(500))).unwrap();
        let _ = client.socket.write_all(&most_of_a_frame);
        client
    };
    let _stalled: Vec<_> = std::thread::scope(|scope| {
        [(); 12].map(|()| scope.spawn(stall)).map(|thread| thread.join().unwrap()).into()
    });
    assert_serving(&node);
    assert_bounded_memory(&node);
}

#[test]
fn consumers_that_never_read_cannot_block_others() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    let topic = client.create_topic("backlog", 200, &[]);
    // Small batches are served from memory, and large ones from their files.
    let small: Vec<_> = (0..200).map(|index| (index, batch(&[&"x".repeat(3000)]))).collect();
    for _ in 0..16 {
        client.append_to(&topic, 0, &batch(&[&"x".repeat(500_000)]));
        client.ask(&produce_request(&topic, &small));
    }
    let everything = fetch_request(&topic, &(0..200).map(|index| (index, 0)).collect::<Vec<_>>());
    let mut deaf: Vec<_> = (0..100).map(|_| node.connect()).collect();
    for consumer in &mut deaf {
        consumer.send(&everything);
    }
    assert_serving(&node);
    assert_bounded_memory(&node);
}

/// A zstd batch of a few kibibytes that holds `count` records of `mebibytes` each.
fn bomb(count: u8, mebibytes: usize) -> Bytes {
    const BLOCK_BYTES: usize = 128 << 10;
    // A block's header is its size, its type (0 for plain, 1 for a repeated byte) and an end mark.
    let block = |size: usize, kind: usize, content: &[u8]| {
        [&(size << 3 | kind << 1).to_le_bytes()[..3], content].concat()
    };
    let varint = |value: usize| {
        [0, 7, 14, 21, 28]
            .map(|shift| (value << 1 >> shift) as u8 & 0x7f | u8::from(shift < 28) << 7)
    };
    let size = mebibytes << 20;
    let mut body = vec![0x28, 0xb5, 0x2f, 0xfd, 0, 0x50];
    for index in 0..count {
        let front = [&varint(size + 10)[..], &[0, 0, index << 1, 1], &varint(size)].concat();
        body.extend(block(front.len(), 0, &front));
        body.extend(block(BLOCK_BYTES, 1, &[0]).repeat(size / BLOCK_BYTES));
        body.extend(block(1, 0, &[0]));
    }
    body.extend([1, 0, 0]);
    let header = batch_at(Compression::Zstd, &vec![now().0; count.into()]).slice(..HEADER_BYTES);
    forged(&header, HEADER_BYTES, &body)
}

#[test]
fn decompression_bombs_cost_little_memory() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    let (topic, plain) = (client.topic(&[]), client.topic(&[("compression.type", "uncompressed")]));
    let mut sent = Vec::new();
    for _ in 0..4 {
        for (topic, bomb, code) in [
            (&topic, bomb(1, 1024), ErrorCode::INVALID_RECORD),
            (&topic, bomb(50, 100), ErrorCode::INVALID_RECORD),
            (&plain, bomb(2, 100), ErrorCode::MESSAGE_TOO_LARGE),
            (&topic, bomb(2, 100), ErrorCode::NONE),
        ] {
            let mut producer = node.connect();
            sent.push((producer.send(&produce_request(topic, &[(0, bomb)])), producer, code));
        }
    }
    assert_serving(&node);
    for (request, mut producer, code) in sent {
        assert_eq!(produced(producer.receive(request)).error_code, code);
    }
    assert_bounded_memory(&node);
}

#[test]
fn ten_thousand_partitions_need_few_open_files() {
    const PARTITIONS: i32 = 10_000;
    let mut node = Node::new(&[]);
    node.open_files = Some(1024);
    node.resume();
    let mut client = node.connect();
    let created = only(client.ask(&create_request("wide", PARTITIONS, &[])).topics);
    assert_eq!(created.error_code, ErrorCode::NONE);
    let topic = Topic { name: created.name, id: created.topic_id };

    // The large batches need their segment files at once; the small ones can wait.
    let values = |partition: i32| [format!("{partition:5000}"), partition.to_string()];
    for round in 0..2 {
        let batches: Vec<_> = (0..PARTITIONS).map(|p| (p, batch(&[&values(p)[round]]))).collect();
        for some in batches.chunks(500) {
            let response = only(client.ask(&produce_request(&topic, some)).responses);
            assert!(response.partition_responses.iter().all(|p| p.base_offset == round as i64));
        }
    }
    let assert_all_read = |mut client: Client| {
        // A response may leave some partitions, or a partition's second batch, for the next.
        let mut unread: Vec<_> = (0..PARTITIONS).map(|partition| (partition, 0)).collect();
        while !unread.is_empty() {
            let asked = unread.split_off(unread.len().saturating_sub(2000));
            let partitions = only(client.ask(&fetch_request(&topic, &asked)).responses).partitions;
            assert!(!bytes_of(&partitions[0]).is_empty(), "{}", partitions[0].error_code);
            for (partition, (index, offset)) in partitions.iter().zip(asked) {
                let read = values_of(partition);
                assert_eq!(read, values(index)[offset as usize..][..read.len()]);
                unread.extend(Some((index, offset + read.len() as i64)).filter(|next| next.1 < 2));
            }
        }
    };
    assert_all_read(client);
    assert!(!node.log().contains("Too many open files"));
    assert_all_read(node.crash_and_resume());
    assert!(!node.log().contains("Too many open files"));
}
