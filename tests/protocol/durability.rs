//! What survives a kill, and who may use a data directory.

use std::fs;

use klamm_wire::messages::describe_log_dirs::DescribeLogDirsRequest;
use klamm_wire::messages::metadata::MetadataRequest;
use klamm_wire::messages::produce::ProduceRequest;

use crate::support::*;

#[test]
fn acknowledged_records_survive_kills_and_a_clean_stop() {
    let mut node = Node::start(&[]);
    let mut client = node.connect();
    let cluster = client.ask(&MetadataRequest::default()).cluster_id;
    let topics = [&[][..], &[("flush.messages", "1")], &[("flush.ms", "0")]]
        .map(|settings| client.topic(&[settings, &[("segment.bytes", "1048576")]].concat()));
    let mut sent = Vec::new();
    for round in 0..4 {
        for (size, acks) in [(10, 1), (400_000, -1), (20, -1), (5_000, 1), (30, -1)] {
            let value = round.to_string().repeat(size);
            for topic in &topics {
                let request = produce_request(topic, &[(0, batch(&[&value]))]);
                let response = produced(client.ask(&ProduceRequest { acks, ..request }));
                assert_eq!(response.base_offset, sent.len() as i64);
            }
            sent.push(value);
        }
        if round == 2 {
            node.stop();
            node.resume();
            client = node.connect();
        } else {
            client = node.crash_and_resume();
        }
        for topic in &topics {
            assert!(client.values(topic) == sent, "round {round} lost or changed a record");
        }
    }
    assert_eq!(client.ask(&MetadataRequest::default()).cluster_id, cluster);
}

#[test]
fn many_producers_that_each_wait_for_a_flush_all_get_their_own_offsets() {
    let broker = Broker::any();
    let topic = broker.connect().topic(&[("flush.messages", "1")]);
    let mut producers: Vec<_> = (0..20).map(|_| broker.connect()).collect();
    let mut acknowledged = Vec::new();
    for round in 0..5 {
        let send = |(index, client): (usize, &mut Client)| {
            let value = format!("{round}-{index}");
            (client.send(&produce_request(&topic, &[(0, batch(&[&value]))])), value)
        };
        let sent: Vec<_> = producers.iter_mut().enumerate().map(send).collect();
        for (client, (sent, value)) in producers.iter_mut().zip(sent) {
            acknowledged.push((produced(client.receive(sent)).base_offset, value));
        }
    }
    acknowledged.sort();
    let stored = broker.connect().consume(&topic).into_iter().map(|r| (r.offset, r.value.unwrap()));
    assert_eq!(stored.collect::<Vec<_>>(), acknowledged);
}

#[test]
fn deleted_records_and_topics_stay_deleted_after_a_kill() {
    let mut node = Node::start(&["klamm.deleted.topic.retention.ms=0"]);
    let mut client = node.connect();
    let [trimmed, deleted, replaced] = [(); 3].map(|()| client.topic(&[]));
    for topic in [&trimmed, &deleted, &replaced] {
        client.append(topic, &batch(&[&"old".repeat(50_000)]));
        client.append(topic, &batch(&["old", "old"]));
    }
    client.delete_topic(&deleted);
    client.delete_topic(&replaced);
    let namesake = client.create_topic(&replaced.name, 1, &[]);
    client.append(&namesake, &batch(&["new"]));
    assert_eq!(client.delete_records(&trimmed, 2), Ok(2));

    let mut client = node.crash_and_resume();
    assert_eq!(client.offset_at(&trimmed, EARLIEST), 2);
    assert_eq!(client.metadata(&deleted.name).error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!(client.values(&namesake), ["new"]);
    wait_until("the deleted topic's files to go", || {
        let mut names = fs::read_dir(node.data()).unwrap().map(|entry| entry.unwrap().file_name());
        !names.any(|name| name.to_string_lossy().starts_with(&*deleted.name))
    });
}

#[test]
fn a_second_node_cannot_use_the_same_directory() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    let topic = client.topic(&[]);
    client.append(&topic, &batch(&["before"]));

    let complaint = node.fail_to_start();
    assert!(complaint.contains(node.data().to_str().unwrap()), "{complaint}");
    client.append(&topic, &batch(&["after"]));
    assert_eq!(client.values(&topic), ["before", "after"]);
}

#[test]
fn a_full_disk_refuses_produce_and_nothing_else() {
    let mut node =
        Node::start(&["log.initial.task.delay.ms=0", "log.retention.check.interval.ms=20"]);
    let mut client = node.connect();
    let [read, expiring, deleted] = [(); 3].map(|()| client.topic(&[]));
    for topic in [&read, &expiring, &deleted] {
        client.append(topic, &batch(&["a", "b"]));
    }

    // Producers stop at the reserve, and the broker's own writes at a quarter of it.
    let free = only(client.ask(&DescribeLogDirsRequest::default()).results).usable_bytes;
    node.settings.push(format!("klamm.disk.reserve.bytes={}", 2 * free));
    let mut client = node.crash_and_resume();
    assert_eq!(client.try_append(&read, &batch(&["c"])), Err(ErrorCode::KAFKA_STORAGE_ERROR));
    assert_eq!(client.values(&read), ["a", "b"]);
    let member = Member::of(&client.group());
    let member = client.join_alone(member);
    assert_eq!(client.commit(&member, &read, 2), ErrorCode::NONE);
    assert_eq!(client.delete_records(&read, 1), Ok(1));
    client.delete_topic(&deleted);
    client.set(&expiring, "retention.ms", "1");
    wait_until("retention", || client.offset_at(&expiring, EARLIEST) == 2);
    assert!(node.log().contains("add space"), "the log names the remedy");

    node.settings.pop();
    assert_eq!(node.crash_and_resume().append(&read, &batch(&["c"])), 2);
}
