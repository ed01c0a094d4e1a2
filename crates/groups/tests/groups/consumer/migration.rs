//! Live groups that move between the classic and the consumer protocol.

use bytes::Bytes;
use klamm_groups::GroupSettings;
use klamm_wire::messages::consumer_protocol::ConsumerProtocolAssignment;
use klamm_wire::{ErrorCode, PartitionId};

use super::readers::{Partitions, Reader, assigned, embed, embed_assignment};
use crate::node::{Node, settings, settings_with};
use crate::requests::{Consumer, MOMENT, REBALANCE};

const REBALANCING: Result<(), ErrorCode> = Err(ErrorCode::REBALANCE_IN_PROGRESS);

impl Node {
    fn orders(&self, indexes: &[i32]) -> Partitions {
        let topic = self.image.topic_named("orders").unwrap().id;
        indexes.iter().map(|&index| PartitionId { topic, index }).collect()
    }

    /// Joins while reading the partitions `owned`, and must be answered at once.
    fn join_owning(&mut self, consumer: &mut Consumer, owned: &[i32]) -> ErrorCode {
        consumer.declare(&self.image, &["orders"], &self.orders(owned));
        self.join(consumer).error_code
    }

    /// Joins a consumer group, and gives the partitions that SyncGroup then hands out.
    #[track_caller]
    fn rejoin(&mut self, consumer: &mut Consumer, owned: &[i32]) -> Vec<i32> {
        assert_eq!(self.join_owning(consumer, owned), ErrorCode::NONE);
        let synced = self.sync(consumer);
        assert_eq!(synced.error_code, ErrorCode::NONE);
        assigned(&self.image, &synced.assignment).iter().map(|it| it.index).collect()
    }

    /// Makes `leader` the one member of a stable classic group, with this assignment.
    fn lead(&mut self, leader: &mut Consumer, owned: &[i32], assignment: Bytes) {
        self.join_owning(leader, owned);
        let mut request = leader.sync_request();
        request.assignments[0].assignment = assignment;
        self.send_sync(&request);
        assert_eq!(self.state(), "Stable 1");
    }

    /// A classic group whose one member has all of `orders`.
    pub(super) fn classic(&mut self, mut leader: Consumer) -> Consumer {
        self.lead(&mut leader, &[], embed_assignment(&self.image, &self.orders(&[0, 1, 2])));
        leader
    }

    /// A stable consumer group of a classic member with 0 and 1, and another with 2.
    pub(super) fn mixed(&mut self, classic: Consumer, reader: Reader) -> (Consumer, Reader) {
        let mut classic = self.classic(classic);
        let readers = self.settle([reader]);
        assert_eq!(self.rejoin(&mut classic, &[]), [0, 1]);
        let [reader] = self.settle(readers);
        assert_eq!(self.standing(), "Stable 2 at 2");
        (classic, reader)
    }
}

fn under_policy(policy: &str) -> Node {
    Node::with(settings_with(&[("group.consumer.migration.policy", policy)]))
}

#[test]
fn a_cooperative_member_keeps_reading_while_its_group_is_upgraded_and_downgraded() {
    let mut node = Node::new();
    let mut ada = node.classic(Consumer::named("ada"));
    node.commit(&ada, "orders", 5);
    let [mut bob] = node.settle([Reader::new("bob")]);
    assert_eq!((node.state(), node.standing()), ("Dead".into(), "Reconciling 2 at 2".into()));
    assert_eq!(
        (node.heartbeat(&ada), node.commit(&ada, "orders", 6)),
        (REBALANCING, ErrorCode::NONE)
    );

    assert_eq!(node.rejoin(&mut ada, &[0, 1, 2]), [0, 1]);
    node.beat(&mut bob);
    assert_eq!((bob.indexes(), node.heartbeat(&ada)), (vec![], REBALANCING));
    assert_eq!(node.rejoin(&mut ada, &[0, 1]), [0, 1]);
    node.beat(&mut bob);
    assert_eq!((bob.indexes(), node.heartbeat(&ada)), (vec![2], Ok(())));

    node.quit(&bob, -1);
    assert_eq!((node.state(), node.standing()), ("PreparingRebalance 1".into(), "None".into()));
    assert_eq!(
        (node.heartbeat(&ada), node.commit(&ada, "orders", 7)),
        (REBALANCING, ErrorCode::NONE)
    );
    let back = "3: the group went back to the classic protocol";
    assert_eq!(node.history(), ["1: ada joined", "2: bob joined", "3: bob left", back]);

    node.restart();
    assert_eq!(node.heartbeat(&ada), REBALANCING, "bob's partition still needs an owner");
    node.classic(ada);
    assert_eq!(node.offsets(), ["orders-0=7"]);
}

#[test]
fn a_partition_that_a_classic_leader_took_away_is_held_until_its_owner_joins_again() {
    let (mut node, mut ada) = (Node::new(), Consumer::new());
    node.lead(&mut ada, &[0, 1, 2], embed_assignment(&node.image, &node.orders(&[0, 1])));
    let readers = node.settle([Reader::new("bob")]);
    assert_eq!(readers[0].indexes(), []);
    node.rejoin(&mut ada, &[0, 1]);
    assert_eq!(node.settle(readers)[0].indexes(), [2]);
}

#[test]
fn an_upgrade_sends_back_the_joins_that_are_waiting() {
    let (mut node, mut cyd) = (Node::new(), Consumer::new());
    node.classic(Consumer::new());
    cyd.declare(&node.image, &["orders"], &Partitions::new());
    let join = node.send_join(&cyd);
    node.settle([Reader::new("bob")]);
    assert_eq!(node.joined(join, &mut cyd).error_code, ErrorCode::REBALANCE_IN_PROGRESS);
}

#[test]
fn a_static_member_changes_protocol_both_ways_with_no_rebalance() {
    let mut node = Node::new();
    let old = node.classic(Consumer::named("ada"));
    let [ada] = node.settle([Reader::new("new").instance("ada")]);
    assert_eq!((node.standing(), ada.indexes()), ("Stable 1 at 1".into(), vec![0, 1, 2]));
    assert_eq!(node.heartbeat(&old), Err(ErrorCode::FENCED_INSTANCE_ID));

    node.quit(&ada, -2);
    assert_eq!(node.rejoin(&mut Consumer::named("ada"), &[]), [0, 1, 2]);
    assert_eq!((node.state(), node.history().len()), ("Stable 1".into(), 1));
}

#[test]
fn a_classic_member_that_does_not_join_again_is_removed_at_its_rebalance_timeout() {
    let mut node = under_policy("upgrade");
    let (ada, bob) = node.mixed(Consumer::named("ada"), Reader::new("bob"));
    node.quit(&bob, -1);
    node.wait_alive(REBALANCE - MOMENT, &[&ada]);
    assert_eq!(node.standing(), "Reconciling 1 at 3");
    node.wait(MOMENT);
    assert_eq!(node.history()[3], "4: ada did not join and sync within its rebalance timeout");
}

#[test]
fn classic_requests_are_checked_in_a_consumer_group() {
    let mut node = Node::new();
    let (ada, bob) = node.mixed(Consumer::new(), Reader::new("bob"));
    let mut connect = Consumer::new();
    connect.join.protocol_type = "connect".into();
    let malformed = Consumer::new().with_metadata(Bytes::from_static(b"?"));
    for mut misfit in [connect, Consumer::new().using(&["sticky"]), malformed] {
        assert_eq!(node.join(&mut misfit).error_code, ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
    }
    let ahead = Consumer { generation: 3, ..ada.clone() };
    assert_eq!(node.heartbeat(&ahead), Err(ErrorCode::ILLEGAL_GENERATION));
    assert_eq!(node.sync(&ahead).error_code, ErrorCode::ILLEGAL_GENERATION);
    assert_eq!(node.commit(&ahead, "orders", 1), ErrorCode::ILLEGAL_GENERATION);
    let mut impostor = ada.clone();
    impostor.join.member_id = bob.request.member_id;
    assert_eq!(node.heartbeat(&impostor), Err(ErrorCode::UNKNOWN_MEMBER_ID));

    assert_eq!(
        node.leave(&[ada.identity(), impostor.identity(), ada.identity()]),
        [ErrorCode::NONE; 3]
    );
    assert_eq!(node.join(&mut ada.clone()).error_code, ErrorCode::UNKNOWN_MEMBER_ID);
    assert_eq!(node.standing(), "Empty 0 at 3");
}

#[test]
fn a_classic_group_that_cannot_be_upgraded_is_left_as_it_was() {
    let with_user_data =
        ConsumerProtocolAssignment { user_data: Some("tasks".into()), ..Default::default() };
    let mut connect = Consumer::new();
    connect.join.protocol_type = "connect".into();
    for (mut node, mut leader, assignment, reason) in [
        (Node::new(), Consumer::new(), embed(&with_user_data), "custom assignor"),
        (Node::new(), Consumer::new(), "?".into(), "malformed"),
        (Node::new(), connect, Bytes::new(), "does not use the consumer embedded protocol"),
        (under_policy("downgrade"), Consumer::new(), Bytes::new(), "upgrade is disabled"),
        (under_policy("disabled"), Consumer::new(), Bytes::new(), "upgrade is disabled"),
    ] {
        node.lead(&mut leader, &[], assignment);
        let response = node.send_beat(&Reader::new("bob").full_request());
        assert_eq!(response.error_code, ErrorCode::GROUP_ID_NOT_FOUND);
        assert!(response.error_message.unwrap().contains(reason), "{reason}");
        assert_eq!((node.state(), node.heartbeat(&leader)), ("Stable 1".into(), Ok(())));
    }

    let mut node = Node::with(settings_with(&[("group.consumer.max.size", "1")]));
    node.classic(Consumer::new());
    assert_eq!(node.beat(&mut Reader::new("bob")), ErrorCode::GROUP_MAX_SIZE_REACHED);
    assert_eq!(node.state(), "Stable 1");
}

#[test]
fn the_data_that_librdkafkas_cooperative_leader_echoes_is_no_obstacle() {
    let (mut node, mut ada) = (Node::new(), Consumer::new().using(&["cooperative-sticky"]));
    let echo = ConsumerProtocolAssignment { user_data: Some("owned".into()), ..Default::default() };
    node.lead(&mut ada, &[], embed(&echo));
    assert_eq!(node.beat(&mut Reader::new("bob")), ErrorCode::NONE);
}

#[test]
fn a_consumer_group_stays_one_if_the_policy_or_its_size_forbid_a_downgrade() {
    let small = Node::with(GroupSettings { members_max: 1, ..settings() });
    for mut node in [under_policy("upgrade"), small] {
        let (mut ada, bob) = node.mixed(Consumer::new(), Reader::new("bob"));
        node.rejoin(&mut Consumer::new(), &[]);
        node.quit(&bob, -1);
        assert_eq!(node.heartbeat(&ada), REBALANCING);
        node.rejoin(&mut ada, &[]);
        assert!(node.standing().ends_with("2 at 4"), "{}", node.standing());
    }
}

#[test]
fn with_migration_disabled_only_an_empty_group_changes_kind_and_keeps_its_offsets() {
    let mut node = under_policy("disabled");
    let ada = node.classic(Consumer::new());
    node.commit(&ada, "orders", 5);
    node.leave(&[ada.identity()]);
    let [bob] = node.settle([Reader::new("bob")]);
    assert_eq!(node.join_owning(&mut Consumer::new(), &[]), ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
    node.restart();
    assert_eq!((node.standing(), node.offsets().len()), ("Stable 1 at 2".into(), 1));

    node.quit(&bob, -1);
    node.classic(Consumer::new());
    node.restart();
    assert_eq!((node.state(), node.offsets()), ("Stable 1".into(), vec!["orders-0=5".into()]));
}
