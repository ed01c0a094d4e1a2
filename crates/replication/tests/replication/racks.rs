//! Consumers that read from a follower (KIP-392).

use klamm_wire::messages::fetch::{FetchRequest, PartitionData};
use klamm_wire::{ErrorCode, NodeId};

use crate::cluster::{A, B, C, Cluster};
use crate::host::{at, request, values};

fn in_racks() -> Cluster {
    let mut cluster = Cluster::new();
    for (node, rack) in [(A, "a"), (B, "b"), (C, "a")] {
        cluster.change_broker(node, |broker| broker.rack = Some(rack.into()));
    }
    cluster.produce("x");
    cluster.replicate(&[B, C]);
    cluster
}

fn read(cluster: &Cluster, node: NodeId, rack: &str, offset: i64) -> PartitionData {
    let request = FetchRequest { rack_id: rack.into(), ..request(vec![at(0, offset)]) };
    cluster.host(node).fetch(&request, cluster.now).responses.remove(0).partitions.remove(0)
}

fn values_of(answer: &PartitionData) -> Vec<String> {
    values(&answer.records.as_ref().unwrap().to_bytes().unwrap())
}

#[test]
fn the_leader_sends_a_consumer_to_a_follower_only_if_that_is_nearer_in_sync_and_has_the_offset() {
    let mut cluster = in_racks();
    let sent = read(&cluster, A, "b", 0);
    assert_eq!((sent.preferred_read_replica, values_of(&sent).len()), (B.0, 0));
    for rack in ["a", "elsewhere", ""] {
        assert_eq!(values_of(&read(&cluster, A, rack, 0)), ["x"], "in rack {rack:?}");
    }

    cluster.produce("y");
    assert_eq!(read(&cluster, A, "b", 2).preferred_read_replica, -1);
    cluster.commit_in_sync(vec![A, C]);
    assert_eq!(values_of(&read(&cluster, A, "b", 0)), ["x"]);
}

#[test]
fn a_follower_serves_what_it_knows_to_be_committed_and_only_while_it_is_in_sync() {
    let mut cluster = in_racks();
    cluster.produce("y");
    cluster.replicate(&[B]);
    assert_eq!(values_of(&read(&cluster, B, "b", 0)), ["x"]);
    assert_eq!(read(&cluster, B, "b", 2).error_code, ErrorCode::NONE);
    assert_eq!(read(&cluster, B, "b", 3).error_code, ErrorCode::OFFSET_OUT_OF_RANGE);

    cluster.replicate(&[C, B]);
    assert_eq!(values_of(&read(&cluster, B, "b", 0)), ["x", "y"]);
    cluster.commit_in_sync(vec![A, C]);
    assert_eq!(read(&cluster, B, "b", 0).error_code, ErrorCode::NOT_LEADER_OR_FOLLOWER);
}
