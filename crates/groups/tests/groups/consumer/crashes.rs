//! A coordinator that dies between any two of the records that one request writes.

use super::readers::Reader;
use crate::node::{Node, seconds};
use crate::requests::{Consumer, SESSION};

/// A successor for each part of what `request` writes that a crash can leave.
fn successors(mut node: Node, request: impl FnOnce(&mut Node)) -> Vec<Node> {
    let before = node.log.records().len();
    request(&mut node);
    let records = node.log.records();
    assert!(records.len() > before + 1);
    let successors = (before..=records.len()).map(|kept| {
        let mut successor = node.successor();
        successor.log.rewrite(&records[..kept]);
        successor.restart();
        successor
    });
    successors.collect()
}

/// Requires that `survivor` comes to read all of `orders`, and that nothing outlives the group.
#[track_caller]
fn assert_mends(mut node: Node, survivor: Reader) {
    let mut readers = [survivor];
    for _ in 0..4 {
        readers = node.settle(readers);
        node.wait(SESSION / 2);
    }
    assert_eq!(readers[0].indexes(), [0, 1, 2], "{:?}", node.consumer_group());
    assert_leaves_nothing(node);
}

#[track_caller]
fn assert_leaves_nothing(mut node: Node) {
    node.wait(seconds(1200));
    node.log.compact(usize::MAX, false);
    assert_eq!(node.log.records(), []);
}

#[test]
fn what_a_member_had_finds_a_reader_however_little_of_its_last_request_is_stored() {
    let requests: [fn(&mut Node, Reader); 4] = [
        |node, bob| _ = node.quit(&bob, -1),
        |node, bob| _ = node.beat(&mut bob.matching("ref.*")),
        |node, _| _ = node.beat(&mut Reader::new("cyd")),
        |node, bob| {
            node.quit(&bob, -2);
            node.beat(&mut Reader::new("new").instance("bob"));
        },
    ];
    for request in requests {
        let mut node = Node::new();
        let [ada, bob] = node.settle([Reader::new("ada"), Reader::new("bob").instance("bob")]);
        for successor in successors(node, |node| request(node, bob)) {
            assert_mends(successor, ada.clone());
        }
    }
}

#[test]
fn a_member_that_sends_its_join_again_gets_its_share() {
    let mut node = Node::new();
    let [ada] = node.settle([Reader::new("ada")]);
    let bob = Reader::new("bob").instance("bob");
    for mut successor in successors(node, |node| _ = node.beat(&mut bob.clone())) {
        assert_eq!(successor.settle([ada.clone(), bob.clone()]).map(|it| it.owned.len()), [2, 1]);
    }
}

#[test]
fn a_conversion_that_is_cut_short_leaves_a_whole_group_of_one_kind() {
    let knows = |node: &mut Node, ada: &Consumer| {
        let classic = node.describe().into_iter().flat_map(|it| it.members).map(|it| it.member_id);
        let consumer = node.consumer_group().into_iter().flat_map(|it| it.members);
        classic.chain(consumer.map(|it| it.member_id)).any(|id| id == ada.id())
    };
    let mut node = Node::new();
    let ada = node.classic(Consumer::new());
    let bob = Reader::new("bob");
    for mut successor in successors(node, |node| _ = node.beat(&mut bob.clone())) {
        assert!(knows(&mut successor, &ada));
        let mut bob = bob.clone();
        successor.beat(&mut bob);
        assert_eq!(bob.indexes(), [], "ada still has them all");
        assert_mends(successor, bob);
    }

    let mut node = Node::new();
    let (ada, bob) = node.mixed(Consumer::new(), bob);
    for mut successor in successors(node, |node| _ = node.quit(&bob, -1)) {
        assert!(knows(&mut successor, &ada));
        assert_leaves_nothing(successor);
    }
}
