//! Subscriptions, patterns, and topics that come, grow and go.

use klamm_wire::ErrorCode;

use super::readers::Reader;
use crate::node::{Node, settings_with};

#[test]
fn a_group_follows_its_topics_and_no_others() {
    for reader in [Reader::new("ada").reading(&["news"]), Reader::new("ada").matching("n.*s")] {
        let mut node = Node::new();
        let [mut ada] = node.settle([reader]);
        let mut after = |change: fn(&mut Node)| {
            change(&mut node);
            node.publish();
            ada.learn(&node.send_beat(&ada.bare_request()));
            node.beat(&mut ada);
            (ada.epoch(), ada.owned.len())
        };
        assert_eq!(after(|node| _ = node.create_topic("news")), (3, 3));
        assert_eq!(after(|node| _ = node.create_topic("newsroom")), (3, 3));
        assert_eq!(after(|node| node.grow_topic("orders", 1)), (3, 3));
        assert_eq!(after(|node| node.grow_topic("news", 2)), (4, 5));
        assert_eq!(after(|node| node.delete_topic("news")), (5, 0));
        assert_eq!(
            node.history()[1..],
            ["3: a topic was created news", "4: a topic grew news", "5: a topic was deleted news"]
        );
    }
}

#[test]
fn a_new_pattern_beside_a_name_counts_from_the_next_heartbeat() {
    for fails_over in [false, true] {
        let (mut node, mut ada) =
            (Node::new(), Reader::new("ada").matching("ref.*").reading(&["orders"]));
        node.beat(&mut ada);
        assert_eq!((ada.epoch(), ada.owned.len()), (2, 3));
        if fails_over {
            node.restart();
        }
        node.beat(&mut ada);
        assert_eq!((ada.epoch(), ada.owned.len()), (3, 6));
        assert_eq!(node.history().last().unwrap(), "3: a new pattern matched topics ref.*");
    }
}

#[test]
fn a_topic_that_is_made_again_is_another_topic() {
    let mut node = Node::new();
    let readers = node.settle([Reader::new("ada")]);
    node.delete_topic("orders");
    let id = node.create_topic("orders");
    node.publish();
    let [ada] = node.settle(readers);
    assert_eq!(ada.owned.iter().map(|it| it.topic).collect::<Vec<_>>(), [id; 3]);
}

#[test]
fn a_new_coordinator_rebalances_only_for_what_changed_while_there_was_none() {
    let mut node = Node::new();
    let mut readers = node.settle([Reader::new("ada"), Reader::new("bob").matching("ref.*")]);
    let mut after = |change: fn(&mut Node)| {
        change(&mut node);
        node.restart();
        readers = node.settle(readers.clone());
        (readers[0].epoch(), readers.each_ref().map(|it| it.owned.len()))
    };
    assert_eq!(after(|node| _ = node.create_topic("news")), (3, [3, 3]));
    assert_eq!(after(|node| node.grow_topic("orders", 1)), (4, [4, 3]));
    assert_eq!(after(|node| _ = node.create_topic("referrals")), (5, [4, 6]));
    assert_eq!(after(|node| node.delete_topic("refunds")), (6, [4, 3]));
}

#[test]
fn a_group_that_has_missed_thousands_of_changes_still_finds_its_own() {
    let mut node = Node::new();
    let readers = node.settle([Reader::new("ada").matching("topic-0")]);
    (0..2000).for_each(|number| _ = node.create_topic(&format!("topic-{number}")));
    node.publish();
    assert_eq!(node.settle(readers)[0].owned.len(), 3);
}

#[test]
fn a_bad_pattern_is_refused_and_changes_nothing() {
    let mut node = Node::new();
    let refused = ErrorCode::INVALID_REGULAR_EXPRESSION;
    assert_eq!(node.beat(&mut Reader::new("ada").matching("[")), refused);
    assert_eq!((node.state(), node.standing()), ("Dead".into(), "None".into()));
    let [ada] = node.settle([Reader::new("ada")]);
    let before = node.consumer_group();
    assert_eq!(node.beat(&mut ada.matching("(")), refused);
    assert_eq!(node.consumer_group(), before);
}

#[test]
fn a_member_gives_up_a_topic_that_it_leaves_before_the_next_assignment() {
    let settings = settings_with(&[("group.consumer.assignment.interval.ms", "1000")]);
    let mut node = Node::with(settings);
    let [ada] = node.settle([Reader::new("ada").matching("orders|refunds")]);
    assert_eq!(ada.owned.len(), 6);
    let [ada] = node.settle([ada.matching("").reading(&["orders"])]);
    assert_eq!((node.standing(), ada.owned.len()), ("Assigning 1 at 3".into(), 3));
    assert_eq!(node.history()[1], "3: ada changed its subscription");
}
