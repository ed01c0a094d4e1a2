//! What one log does about how far the other replicas have compacted.

use klamm_log::LogCopy;

use super::*;

/// `a` is deleted at offset 1, and the last segment starts at 3.
fn with_tombstone(node: &mut Node) -> Log {
    let log = node.log(0, keeping_tombstones(100));
    for record in [("a", Some("v")), ("a", None), ("b", Some("v")), ("z", Some("v"))] {
        put(node, &log, &[record]);
    }
    log
}

#[test]
fn a_tombstone_waits_for_its_time_and_for_every_replica_across_a_restart() {
    let mut node = Node::new();
    let log = with_tombstone(&mut node);
    compact_alone(&node, &log);
    log.note_all_cleaned_to(Offset(1));
    assert_eq!(log.wants_cleaned_to(node.now.wall), None, "its time has not come");
    node.checkpoint();
    let log = node.cut_power();
    log.set_config(keeping_tombstones(100).into());

    assert_eq!((log.cleaned_to(), log.all_cleaned_to()), (Offset(3), Offset(1)));
    assert_eq!(log.compaction_need(node.now, ALL), None);
    assert_eq!(log.wants_cleaned_to(node.now.wall), Some(Offset(3)));
    compact_alone(&node, &log);
    assert_eq!(offsets(&log), [1, 2, 3]);

    log.note_all_cleaned_to(Offset(2));
    assert_eq!(log.wants_cleaned_to(node.now.wall), None);
    assert_eq!(log.compaction_need(node.now, ALL), Some(0.0));
    compact_alone(&node, &log);
    assert_eq!(offsets(&log), [2, 3]);
}

#[test]
fn a_log_that_has_dropped_a_tombstone_knows_how_far_all_had_compacted_after_a_power_cut() {
    let mut node = Node::new();
    let log = with_tombstone(&mut node);
    compact(&node, &log, ALL, ROOMY);
    node.pass(100);
    compact_alone(&node, &log);
    let log = node.cut_power();
    assert_eq!((offsets(&log), log.all_cleaned_to()), (vec![2, 3], Offset(3)));
}

#[test]
fn what_was_known_of_offsets_that_are_taken_back_is_forgotten() {
    let mut node = Node::new();
    let log = with_tombstone(&mut node);
    compact_alone(&node, &log);
    log.note_all_cleaned_to(Offset(100));
    assert_eq!(log.all_cleaned_to(), Offset(4), "others may yet get the offsets past its end");
    node.checkpoint();
    log.truncate_to(Offset(2), node.now).unwrap();
    put(&mut node, &log, &[("b", None), ("c", None)]);
    assert_eq!((log.cleaned_to(), log.all_cleaned_to()), (Offset(2), Offset(2)));
    let log = node.restart();
    assert_eq!((log.cleaned_to(), log.all_cleaned_to()), (Offset(2), Offset(2)));
}

#[test]
fn a_log_is_left_behind_unless_it_has_reached_the_others_or_began_after_them() {
    let mut node = Node::new();
    let old = with_tombstone(&mut node);
    assert!(!old.was_left_behind(Offset(4)) && old.was_left_behind(Offset(5)));

    let mut node = Node::new();
    let new = node.log(0, compacted());
    assert!(!new.was_left_behind(Offset(5)));
    new.note_all_cleaned_to(Offset(5));
    follow(&node, &new, &old, Offset(2));
    node.checkpoint();
    let new = node.cut_power();
    assert!(!new.was_left_behind(Offset(5)) && new.was_left_behind(Offset(6)));
}

#[test]
fn a_log_that_is_being_moved_vouches_only_for_what_its_copy_lacks_too() {
    let (mut node, other) = (Node::new(), Node::new());
    let log = with_tombstone(&mut node);
    compact(&node, &log, Offset(1), ROOMY);
    let copy = LogCopy::new(log.clone(), other.log(0, compacted()));
    while !copy.advance(ROOMY, other.now).unwrap().caught_up {}
    compact(&node, &log, ALL, ROOMY);
    assert_eq!((offsets(&log), offsets(copy.target())), (run(1..4), run(0..4)));
    assert_eq!(log.cleaned_to(), Offset(1));

    copy.freeze();
    copy.finish(other.now).unwrap();
    assert_eq!(copy.target().all_cleaned_to(), Offset(1));
    copy.release();
    assert_eq!(log.cleaned_to(), Offset(3));
}
