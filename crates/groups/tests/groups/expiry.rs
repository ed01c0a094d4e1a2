//! When offsets and groups expire.

use crate::node::{CHECK_INTERVAL, Node, RETENTION};
use crate::requests::{Consumer, MOMENT};

#[test]
fn offsets_without_members_expire_one_by_one_and_then_the_group() {
    let mut node = Node::new();
    node.commit(&Consumer::new(), "orders", 1);
    node.wait(CHECK_INTERVAL);
    node.commit(&Consumer::new(), "refunds", 2);
    node.wait(RETENTION - CHECK_INTERVAL - MOMENT);
    assert_eq!(node.offsets().len(), 2);
    node.wait(MOMENT);
    assert_eq!(node.offsets(), ["refunds-0=2"]);
    node.wait(CHECK_INTERVAL);
    assert_eq!(node.state(), "Dead");
    assert_eq!(node.successor().state(), "Dead");
}

#[test]
fn a_live_group_keeps_the_offsets_of_the_topics_it_reads() {
    let mut node = Node::new();
    let [ada] = node.form([Consumer::new()]);
    node.commit(&ada, "orders", 1);
    node.commit(&ada, "refunds", 2);
    node.wait_alive(RETENTION * 2, &[&ada]);
    assert_eq!(node.offsets(), ["orders-0=1"]);
}

#[test]
fn retention_runs_from_when_the_last_member_left_and_a_failover_does_not_restart_it() {
    let mut node = Node::new();
    let [ada] = node.form([Consumer::new()]);
    node.commit(&ada, "orders", 1);
    node.wait_alive(RETENTION, &[&ada]);
    node.leave(&[ada.identity()]);
    node.wait(CHECK_INTERVAL);
    node.restart();
    node.wait(RETENTION - CHECK_INTERVAL - MOMENT);
    assert_eq!(node.offsets(), ["orders-0=1"]);
    node.wait(MOMENT);
    assert_eq!(node.state(), "Dead");
}

#[test]
fn nothing_expires_during_a_rebalance_or_under_an_unknown_protocol() {
    let (mut node, mut slow) = (Node::new(), Consumer::new());
    slow.join.rebalance_timeout_ms = i32::MAX;
    let [slow, other] = node.form([slow, Consumer::new()]);
    node.commit(&slow, "refunds", 1);
    node.leave(&[other.identity()]);
    node.wait_alive(RETENTION * 2, &[&slow]);
    assert_eq!(node.offsets(), ["refunds-0=1"]);

    let (mut node, mut worker) = (Node::new(), Consumer::new());
    worker.join.protocol_type = "connect".into();
    let [worker] = node.form([worker]);
    node.commit(&worker, "refunds", 1);
    node.wait_alive(RETENTION * 2, &[&worker]);
    assert_eq!(node.offsets(), ["refunds-0=1"]);
}

#[test]
fn an_old_client_chooses_its_own_retention() {
    let mut node = Node::new();
    for (topic, retention) in [("orders", CHECK_INTERVAL), ("refunds", RETENTION * 3)] {
        let mut request = Consumer::new().commit_request(topic, 1);
        request.retention_time_ms = retention.as_millis() as i64;
        node.send_commit(2, &request);
    }
    node.restart();
    node.wait(CHECK_INTERVAL);
    assert_eq!(node.offsets(), ["refunds-0=1"]);
    node.wait(RETENTION * 2);
    assert_eq!(node.offsets(), ["refunds-0=1"]);
    node.wait(RETENTION);
    assert_eq!(node.state(), "Dead");
}

#[test]
fn an_empty_group_without_offsets_goes_at_the_next_check_and_then_nothing_wakes() {
    let mut node = Node::new();
    assert_eq!(node.shard.poll_deadline(), None);
    let [ada] = node.form([Consumer::new()]);
    node.leave(&[ada.identity()]);
    assert_eq!(node.shard.poll_deadline(), Some(node.now.monotonic + CHECK_INTERVAL));
    node.wait(CHECK_INTERVAL);
    assert_eq!(node.state(), "Dead");
    assert_eq!(node.shard.poll_deadline(), None);
}
