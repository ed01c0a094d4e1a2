//! What survives the loss of a node, be it the quorum's leader or another.

use crate::harness::*;

const SETTINGS: &[&str] = &["leader.imbalance.check.interval.seconds=1"];

/// Each node is the preferred leader of one partition.
const SPREAD: &[&[i32]] = &[&[1, 2, 3], &[2, 3, 1], &[3, 1, 2]];

#[test]
fn a_killed_node_is_replaced_and_gets_its_partitions_back() {
    lose_each_kind_of_node(|node, _| node.kill(), Node::start);
}

#[test]
fn a_frozen_node_is_replaced_and_acknowledges_nothing_when_it_wakes() {
    let stale_write = std::cell::Cell::new(None);
    let freeze = |node: &mut Node, led: &Topic| {
        let mut client = node.connect();
        client.assert_open();
        node.freeze();
        let sent = client.send(&produce_request(led, &[(0, batch(&["stale"]))]));
        stale_write.set(Some((client, sent)));
    };
    lose_each_kind_of_node(freeze, |node| {
        node.thaw();
        let (mut client, sent) = stale_write.take().unwrap();
        assert_eq!(produced(client.receive(sent)).error_code, ErrorCode::NOT_LEADER_OR_FOLLOWER);
    });
}

/// `lose` is given the node, and a topic that it leads.
fn lose_each_kind_of_node(lose: impl Fn(&mut Node, &Topic), restore: impl Fn(&mut Node)) {
    let mut cluster = Cluster::start(3, SETTINGS);
    let busy = cluster.create_on("busy", SPREAD, &[]);
    let writer = Writer::start(&cluster, &busy);

    for leads_quorum in [true, false] {
        let leader = cluster.quorum_leader();
        let lost = if leads_quorum { leader } else { leader % 3 + 1 };
        let led = cluster.create_on(&unique_name(), &[SPREAD[lost as usize - 1]], &[]);
        let producer = cluster.any().connect().producer();
        let (first, second) = (producer.batch(0, &["a", "b"]), producer.batch(2, &["c"]));
        cluster.produce_batch(&led, 0, &first);
        let member = join_group_on(&cluster, lost);
        cluster.commit(&member, &led, 2);
        let epoch = cluster.partitions(&led)[0].leader_epoch;

        lose(&mut cluster[lost], &led);
        writer.await_progress();
        let others = Vec::from_iter((1..=3).filter(|&id| id != lost));
        assert!(cluster.await_isr(&led, 0, &others).leader_epoch > epoch);

        // The new leader knows what the producer has written, and the new coordinator its member.
        assert_eq!(cluster.produce_batch(&led, 0, &first), 0);
        assert_eq!(cluster.produce_batch(&led, 0, &second), 2);
        assert_eq!(cluster.committed(&member.group, &led), 2);
        retry("a heartbeat in the same generation", || {
            settled(cluster.coordinator(&member.group).connect().heartbeat(&member))
        });
        cluster.commit(&member, &led, 3);
        let missed = cluster.create(&unique_name(), 1, 2, &[]);

        restore(&mut cluster[lost]);
        cluster.await_partitions(&missed.name, "word of a topic that was missed", |_| true);
        for topic in [&led, &busy] {
            cluster.await_partitions(&topic.name, "preferred leaders", |partitions| {
                let is_whole = |it: &Partition| it.isr_nodes.len() == 3;
                partitions.iter().all(|it| is_whole(it) && it.leader_id == it.replica_nodes[0])
            });
        }
        assert_eq!(cluster.produce_batch(&led, 0, &second), 2);
        assert_eq!(cluster.values(&led, 0), ["a", "b", "c"]);
        wait_until("the group to go back", || cluster.coordinator(&member.group).id == lost);
        assert_eq!(cluster.committed(&member.group, &led), 3);
    }
    writer.finish(&cluster);
}

/// The only member of a new group that this node coordinates.
fn join_group_on(cluster: &Cluster, id: i32) -> Member {
    let group = wait_for("a group on that node", || {
        Some(unique_name()).filter(|group| cluster.coordinator(group).id == id)
    });
    let mut client = cluster[id].connect();
    client.describe_group(&group);
    client.join_alone(Member::of(&group))
}

#[test]
fn a_pause_of_the_whole_machine_is_no_nodes_failure() {
    let mut cluster = Cluster::start(3, &[]);
    let topic = cluster.create_on("orders", SPREAD, &[]);
    let writer = Writer::start(&cluster, &topic);
    let (before, leader) = (cluster.partitions(&topic), cluster.quorum_leader());

    (1..=3).for_each(|id| cluster[id].freeze());
    std::thread::sleep(OUTAGE);
    // The controller wakes first, and finds that it has not heard from anyone for too long.
    for id in [leader, leader % 3 + 1, (leader + 1) % 3 + 1] {
        cluster[id].thaw();
        std::thread::sleep(OUTAGE / 20);
    }
    cluster.create("after", 1, 3, &[]);
    writer.await_progress();
    assert_eq!(cluster.partitions(&topic), before);
    assert_eq!(writer.finish(&cluster), []);
}
