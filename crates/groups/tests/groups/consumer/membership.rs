//! Joining, handing over partitions, leaving and being removed.

use klamm_metadata::Record;
use klamm_wire::ErrorCode;

use super::readers::Reader;
use crate::node::{Node, seconds, settings_with};
use crate::requests::{GROUP, MOMENT, REBALANCE, SESSION};

fn pair(node: &mut Node) -> [Reader; 2] {
    node.settle([Reader::new("ada"), Reader::new("bob")])
}

#[test]
fn a_partition_moves_only_once_its_owner_has_reported_it_gone() {
    let mut node = Node::new();
    let ([mut ada], mut bob) = (node.settle([Reader::new("ada")]), Reader::new("bob"));
    node.beat(&mut bob);
    assert_eq!((bob.epoch(), bob.indexes()), (3, vec![]));

    let reading_all = ada.full_request();
    node.beat(&mut ada);
    assert_eq!((ada.epoch(), ada.indexes()), (2, vec![0, 1]));
    for still_reading in [reading_all, ada.bare_request()] {
        assert_eq!(node.send_beat(&still_reading).member_epoch, 2);
        node.beat(&mut bob);
        assert_eq!((node.standing(), bob.indexes()), ("Reconciling 2 at 3".into(), vec![]));
    }

    node.beat(&mut ada);
    bob.learn(&node.send_beat(&bob.bare_request()));
    assert_eq!((node.standing(), bob.indexes()), ("Stable 2 at 3".into(), vec![2]));
    let written = node.log.batches.len();
    assert_eq!(node.send_beat(&bob.bare_request()).assignment, None);
    assert_eq!(node.log.batches.len(), written, "a heartbeat that changes nothing writes nothing");
}

#[test]
fn a_member_that_missed_a_response_carries_on_and_any_other_stale_one_is_fenced() {
    let mut node = Node::new();
    let [mut ada, bob] = pair(&mut node);
    node.quit(&bob, -1);
    let before = ada.clone();
    assert_eq!(node.send_beat(&ada.full_request()).member_epoch, 4);

    let at = |epoch| {
        let mut reader = before.clone();
        reader.request.member_epoch = epoch;
        reader.full_request()
    };
    for stale in [at(2), at(5), before.bare_request()] {
        assert_eq!(node.send_beat(&stale).error_code, ErrorCode::FENCED_MEMBER_EPOCH);
    }
    assert_eq!(node.beat(&mut ada), ErrorCode::NONE);
    assert_eq!((ada.epoch(), ada.indexes()), (4, vec![0, 1, 2]));
}

#[test]
fn a_silent_member_is_removed_when_its_session_ends() {
    let mut node = Node::new();
    let [mut ada, mut bob] = pair(&mut node);
    node.wait(SESSION - MOMENT);
    node.beat(&mut ada);
    assert_eq!(node.standing(), "Stable 2 at 3");
    node.wait(MOMENT);
    assert_eq!(node.standing(), "Assigning 1 at 4");
    node.beat(&mut ada);
    assert_eq!(ada.indexes(), [0, 1, 2]);
    assert_eq!(node.beat(&mut bob), ErrorCode::UNKNOWN_MEMBER_ID);
    node.quit(&ada, -1);
    let timed_out = "4: bob sent no heartbeat within its session timeout";
    assert_eq!(node.history(), ["2: ada joined", "3: bob joined", timed_out, "5: ada left"]);
}

#[test]
fn a_member_that_clings_to_a_partition_is_removed_at_its_rebalance_timeout() {
    for fails_over in [false, true] {
        let mut node = Node::new();
        let ([ada], mut bob) = (node.settle([Reader::new("ada")]), Reader::new("bob"));
        for round in 0..REBALANCE.as_secs() {
            node.beat(&mut bob);
            assert_eq!(node.send_beat(&ada.full_request()).error_code, ErrorCode::NONE);
            if fails_over && round == 0 {
                node.restart();
            }
            node.wait(seconds(1));
        }
        node.beat(&mut bob);
        assert_eq!((node.standing(), bob.indexes()), ("Stable 1 at 4".into(), vec![0, 1, 2]));
        let clung = "4: ada did not give up partitions within its rebalance timeout";
        assert_eq!(node.history().last().unwrap(), clung);
    }
}

#[test]
fn a_static_member_hands_its_partitions_to_its_successor_with_no_rebalance() {
    let mut node = Node::new();
    let [mut old, _] = node.settle([Reader::new("old").instance("ada"), Reader::new("bob")]);
    let mut new = Reader::new("new").instance("ada");
    assert_eq!(node.beat(&mut new), ErrorCode::UNRELEASED_INSTANCE_ID);
    assert_eq!(node.quit(&old, -2), ErrorCode::NONE);
    node.restart();
    assert_eq!(node.beat(&mut new), ErrorCode::NONE);
    assert_eq!((node.standing(), &new.owned), ("Stable 2 at 3".into(), &old.owned));
    assert_eq!(node.quit(&old, -1), ErrorCode::FENCED_INSTANCE_ID);
    assert_eq!(node.beat(&mut old), ErrorCode::FENCED_INSTANCE_ID);
}

#[test]
fn a_static_member_that_missed_its_first_response_may_join_again() {
    let (mut node, mut ada) = (Node::new(), Reader::new("ada").instance("ada"));
    node.send_beat(&ada.full_request());
    assert_eq!((node.beat(&mut ada), ada.indexes()), (ErrorCode::NONE, vec![0, 1, 2]));
}

#[test]
fn a_static_member_that_stays_away_loses_its_place() {
    let mut node = Node::new();
    let [ada, mut bob] = node.settle([Reader::new("a").instance("ada"), Reader::new("bob")]);
    node.quit(&ada, -2);
    for partitions in [1, 3] {
        node.wait(SESSION / 2);
        node.beat(&mut bob);
        assert_eq!(bob.owned.len(), partitions);
    }
    assert_eq!(node.history()[2], "4: ada did not come back within its session timeout");
}

#[test]
fn a_full_group_takes_only_a_static_members_successor() {
    let mut node = Node::with(settings_with(&[("group.consumer.max.size", "1")]));
    let [ada] = node.settle([Reader::new("old").instance("ada")]);
    node.quit(&ada, -2);
    assert_eq!(node.beat(&mut Reader::new("bob")), ErrorCode::GROUP_MAX_SIZE_REACHED);
    assert_eq!(node.beat(&mut Reader::new("new").instance("ada")), ErrorCode::NONE);
}

#[test]
fn subscriptions_are_bounded_for_each_member_and_for_the_group() {
    let mut node = Node::new();
    let huge = "t".repeat(10_000);
    let refused = ErrorCode::GROUP_MAX_SIZE_REACHED;
    assert_eq!(node.beat(&mut Reader::new("ada").reading(&[&huge])), refused);
    assert_eq!(node.standing(), "None");

    let mut join = |number: usize, topic: &str| {
        node.beat(&mut Reader::new(&number.to_string()).reading(&[topic]))
    };
    let shared = &huge[..9000];
    assert!((0..100).all(|number| join(number, shared) == ErrorCode::NONE));
    assert!((100..200).any(|number| join(number, &format!("{shared}{number}")) == refused));
}

#[test]
fn members_that_come_within_the_assignment_interval_are_assigned_together() {
    let settings = settings_with(&[("group.consumer.assignment.interval.ms", "1000")]);
    let mut node = Node::with(settings);
    let readers = node.settle([Reader::new("ada"), Reader::new("bob"), Reader::new("cyd")]);
    node.restart();
    node.wait(seconds(1) - MOMENT);
    let readers = node.settle(readers);
    assert_eq!(readers.each_ref().map(|it| (it.epoch(), it.owned.len())), [(2, 3), (2, 0), (2, 0)]);
    node.wait(MOMENT);
    assert_eq!(node.settle(readers).map(|it| (it.epoch(), it.owned.len())), [(4, 1); 3]);
}

#[test]
fn a_groups_own_settings_override_the_brokers() {
    let mut node = Node::new();
    let own = [
        ("consumer.session.timeout.ms", "20000"),
        ("consumer.heartbeat.interval.ms", "7000"),
        ("consumer.assignment.interval.ms", "3000"),
    ];
    let overrides = own.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    node.apply(Record::GroupOverrides { group: GROUP.into(), overrides });
    node.publish();
    let [ada, _] = pair(&mut node);
    assert_eq!(node.send_beat(&ada.bare_request()).heartbeat_interval_ms, 7000);
    node.restart();
    node.wait(seconds(20) - MOMENT);
    assert_eq!(node.standing(), "Assigning 2 at 3");
    node.wait(MOMENT);
    assert_eq!(node.standing(), "Empty 0 at 4");
}

#[test]
fn the_assignor_is_chosen_by_vote_and_a_tie_by_the_brokers_order() {
    for (offered, first, second) in
        [("uniform,range", "uniform", "range"), ("range,uniform", "range", "uniform")]
    {
        let mut node = Node::with(settings_with(&[("group.consumer.assignors", offered)]));
        let assignor = |node: &mut Node| node.consumer_group().unwrap().assignor_name;
        let [ada] = node.settle([Reader::new("ada")]);
        assert_eq!(assignor(&mut node), first);
        node.settle([ada.voting(second)]);
        assert_eq!(assignor(&mut node), second);
        assert_eq!(node.history()[1], "3: ada voted for another assignor");
        node.settle([Reader::new("bob").voting(first)]);
        assert_eq!(assignor(&mut node), first);
    }
}

#[test]
fn the_range_assignor_gives_a_member_the_same_partitions_of_each_topic() {
    let mut node = Node::new();
    let reader = |id| Reader::new(id).reading(&["orders", "refunds"]).voting("range");
    let [ada, bob] = node.settle([reader("ada"), reader("bob")]);
    assert_eq!((ada.indexes(), bob.indexes()), (vec![0, 1, 0, 1], vec![2, 2]));
}
