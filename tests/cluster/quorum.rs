//! The metadata quorum: its voters, its snapshots, and life without it.

use std::time::Instant;

use klamm_wire::messages::add_raft_voter::{AddRaftVoterRequest, Listener};
use klamm_wire::messages::describe_quorum::ReplicaState;
use klamm_wire::messages::remove_raft_voter::RemoveRaftVoterRequest;

use crate::harness::Role::{Broker, Controller};
use crate::harness::*;

fn directory_of(members: &[ReplicaState], id: i32) -> Uuid {
    members.iter().find(|member| member.replica_id == id).unwrap().replica_directory_id
}

#[test]
fn partitions_keep_serving_while_the_quorum_is_down() {
    let mut cluster = Cluster::plan(&[Controller, Broker, Broker, Broker], &[]);
    cluster.start_all();
    let topic = cluster.create("orders", 3, 3, &[]);
    let reader = Member::of(&"readers".into());
    cluster.commit(&reader, &topic, 0);
    let writer = Writer::start(&cluster, &topic);
    let before = cluster.partitions(&topic);

    let ways: [[fn(&mut Node); 2]; 2] = [[Node::freeze, Node::thaw], [Node::kill, Node::start]];
    for [lose, restore] in ways {
        lose(&mut cluster[1]);
        let began = Instant::now();
        let mut request = create_request(&unique_name(), 1, &[]);
        request.timeout_ms = 500;
        let refusal = only(cluster.any().ask(&request).topics);
        assert_eq!(refusal.error_code, ErrorCode::REQUEST_TIMED_OUT, "{refusal:?}");
        std::thread::sleep(OUTAGE.saturating_sub(began.elapsed()));
        writer.await_progress();
        for broker in cluster.brokers() {
            broker.connect().producer();
        }
        let end = cluster.values(&topic, 0).len() as i64;
        cluster.commit(&reader, &topic, end);
        assert_eq!(cluster.committed(&reader.group, &topic), end);

        // The controller does not blame the brokers for a silence that was its own.
        restore(&mut cluster[1]);
        cluster.create(&unique_name(), 1, 3, &[]);
        assert_eq!(cluster.partitions(&topic), before);
    }
    assert_eq!(writer.finish(&cluster), []);
}

#[test]
fn a_wiped_voter_and_a_new_broker_join_from_a_snapshot() {
    let mut cluster = Cluster::start(3, &[]);
    let topic = cluster.create_on("orders", &[&[1, 2, 3]], &[]);
    cluster.produce(&topic, 0, &["a", "b"]);
    let wiped = cluster.quorum_leader();
    let old_directory = directory_of(&cluster.await_voters(&[1, 2, 3]).current_voters, wiped);
    cluster[wiped].kill();
    cluster[wiped].wipe();
    outgrow_the_metadata_log(&cluster, &topic);

    let late = cluster.add(Broker);
    for id in [wiped, late] {
        cluster[id].start();
        assert_eq!(cluster[id].connect().metadata("orders").topic_id, topic.id);
    }
    cluster.await_quorum("the new directory to replace the old", |quorum| {
        ids_of(&quorum.current_voters) == [1, 2, 3]
            && directory_of(&quorum.current_voters, wiped) != old_directory
    });
    cluster.await_in_sync(&topic);

    // Its vote counts again, and it has the records.
    let [second, third] = [1, 2].map(|step| (wiped + step - 1) % 3 + 1);
    cluster[second].kill();
    cluster.create_on("returns", &[&[wiped, late]], &[]);
    cluster[third].stop();
    assert_eq!(cluster.values(&topic, 0), ["a", "b"]);
}

/// Changes a setting until far more has been decided than any node's metadata directory holds.
fn outgrow_the_metadata_log(cluster: &Cluster, topic: &Topic) {
    const SETTING: &str = "leader.replication.throttled.replicas";
    let (mut client, mut decided_bytes) = (cluster.any().connect(), 0);
    retry("the metadata log to be cut", || {
        let replicas = (0..2000).map(|partition| format!("{partition}:{decided_bytes}"));
        let value = Vec::from_iter(replicas).join(",");
        client.set(topic, SETTING, &value);
        decided_bytes += value.len();
        let kept = cluster.brokers().map(|node| {
            let files = files_in(&node.disk(0).join("__cluster_metadata"));
            files.values().map(Vec::len).sum::<usize>()
        });
        let kept_bytes = kept.max().unwrap();
        assert_ne!(kept_bytes, 0);
        if kept_bytes < decided_bytes / 2 { Ok(()) } else { Err((kept_bytes, decided_bytes)) }
    });
}

#[test]
fn voters_are_added_and_removed() {
    let mut cluster = Cluster::plan(&[Controller, Broker], &[]);
    cluster.use_bootstrap_servers();
    cluster.start_all();
    let topic = cluster.create("orders", 1, 1, &[]);
    let cluster_id = cluster.any().ask(&metadata_request("orders", false)).cluster_id;

    let mut voters = vec![1];
    for _ in 0..3 {
        let id = cluster.add(Controller);
        cluster[id].start();
        let quorum = cluster.await_quorum("an observer", |it| ids_of(&it.observers).contains(&id));
        let port = cluster[id].controller_port.number();
        let request = AddRaftVoterRequest {
            cluster_id: cluster_id.clone(),
            timeout_ms: FOREVER_MS,
            voter_id: id,
            voter_directory_id: directory_of(&quorum.observers, id),
            listeners: vec![Listener { name: "CONTROLLER".into(), host: "127.0.0.1".into(), port }],
            ack_when_committed: true,
        };
        let stranger =
            AddRaftVoterRequest { cluster_id: Some("another".into()), ..request.clone() };
        assert_eq!(cluster.any().ask(&stranger).error_code, ErrorCode::INCONSISTENT_CLUSTER_ID);
        retry("the voter to be added", || settled(cluster.any().ask(&request).error_code));
        assert_eq!(cluster.any().ask(&request).error_code, ErrorCode::DUPLICATE_VOTER);
        voters.push(id);
        cluster.await_voters(&voters);
    }

    // The founder leaves, though it is the only controller that any node's settings name.
    let voter_directory_id = directory_of(&cluster.await_voters(&voters).current_voters, 1);
    let request = RemoveRaftVoterRequest { cluster_id, voter_id: 1, voter_directory_id };
    let response = cluster.any().ask(&request);
    assert_eq!(response.error_code, ErrorCode::NONE, "{:?}", response.error_message);
    cluster.await_quorum("another leader", |quorum| quorum.leader_id != 1);
    assert_eq!(cluster.any().ask(&request).error_code, ErrorCode::VOTER_NOT_FOUND);
    cluster.create("while-it-runs", 1, 1, &[]);
    cluster.await_voters(&[3, 4, 5]);
    cluster[1].stop();

    // Two of three decide, which two of four could not.
    let lost = cluster.quorum_leader();
    cluster[lost].kill();
    cluster[2].stop();
    cluster[2].start();
    cluster.create("returns", 1, 1, &[]);
    assert_eq!(cluster.produce(&topic, 0, &["a"]), 0);
}

#[test]
fn a_wiped_voter_is_ready_only_once_it_has_its_vote_back() {
    let mut cluster = Cluster::plan(&[Controller, Controller, Controller, Broker], &[]);
    cluster.start_all();
    // As when each machine is replaced in turn. Going on too soon would lose the quorum for good.
    for id in 1..=3 {
        cluster[id].kill();
        cluster[id].wipe();
        cluster[id].spawn();
        cluster[id].await_ready();
    }
    cluster.create("orders", 1, 1, &[]);
}
