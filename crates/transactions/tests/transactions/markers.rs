//! Where markers go, and what is done when they do not arrive.

use std::time::Duration;

use klamm_transactions::Errand;

use crate::node::*;

const LONG: Duration = Duration::from_secs(3600);

/// A coordinator that has just decided to commit a classic transaction on these partitions.
fn committing(partitions: &[(&str, i32)]) -> Node {
    let mut node = Node::new();
    let producer = node.begin(partitions);
    node.end(producer, Commit, Classic).unwrap();
    node
}

fn only(errands: Vec<Errand>) -> Errand {
    let [errand] = errands.try_into().unwrap();
    errand
}

#[test]
fn markers_wait_for_the_verdict_to_be_committed() {
    let mut node = committing(&[("debits", 0)]);
    assert_eq!(node.held_errands().unwrap().until().end, node.log.end());
    node.fail_over();
    let held = node.held_errands().unwrap();
    assert_eq!((held.until().epoch, held.until().end), (node.epoch, node.log.end()));
    assert_eq!(only(release(held)).request().markers[0].coordinator_epoch, node.epoch.0);
}

#[test]
fn each_broker_gets_one_errand_and_a_silent_one_is_not_sent_another() {
    let mut node = committing(&[("debits", 0), ("debits", 1), ("credits", 1)]);
    let [first, second] = node.errands().try_into().unwrap();
    assert_eq!((first.to.0, second.to.0), (0, 1));
    assert_eq!(second.request().markers[0].topics.len(), 2);
    node.answer(&second, ErrorCode::NONE);
    node.wait(LONG);
    assert_eq!((node.errands().len(), &*node.state()), (0, "PrepareCommit debits-0"));
    node.answer(&first, ErrorCode::NONE);
    assert_eq!(node.state(), "CompleteCommit");
}

#[test]
fn a_failure_of_any_kind_is_retried_after_a_pause_that_grows_to_a_second() {
    let mut node = committing(&[("debits", 0)]);
    let mut errand = only(node.errands());
    for (pause, code) in [
        (10, None),
        (20, Some(ErrorCode::NOT_LEADER_OR_FOLLOWER)),
        (40, Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)),
        (80, Some(ErrorCode::TRANSACTION_COORDINATOR_FENCED)),
        (160, Some(ErrorCode::UNKNOWN_SERVER_ERROR)),
    ]
    .into_iter()
    .chain([320, 640].into_iter().chain([1000; 40]).map(|pause| (pause, None)))
    {
        match code {
            Some(code) => node.answer(&errand, code),
            None => node.run(|it, step| it.handle_errand(step, &errand, None)),
        }
        node.wait(Duration::from_millis(pause - 1));
        assert!(node.errands().is_empty());
        node.wait(Duration::from_millis(1));
        errand = only(node.errands());
    }
    node.answer(&errand, ErrorCode::INVALID_PRODUCER_EPOCH);
    assert_eq!(node.state(), "CompleteCommit", "the partition has moved on");
}

#[test]
fn a_marker_follows_its_partition_at_once_and_only_the_present_leader_can_finish_it() {
    let mut node = committing(&[("debits", 0)]);
    let to_frozen = only(node.errands());
    node.elect("debits", 0, None);
    assert!(node.errands().is_empty());
    node.elect("debits", 0, Some(1));
    let refused = only(node.errands());
    node.answer(&refused, ErrorCode::NOT_LEADER_OR_FOLLOWER);
    node.elect("debits", 0, Some(0));
    let latest = only(node.errands());
    assert_eq!([to_frozen.to.0, refused.to.0, latest.to.0], [0, 1, 0]);

    node.answer(&to_frozen, ErrorCode::NONE);
    node.wait(LONG);
    assert_eq!((node.errands().len(), &*node.state()), (0, "PrepareCommit debits-0"));
    node.answer(&latest, ErrorCode::NONE);
    assert_eq!(node.state(), "CompleteCommit");
}

#[test]
fn an_answer_for_one_classic_transaction_does_not_finish_the_next() {
    let mut node = Node::new();
    let producer = node.begin(&[("debits", 0)]);
    node.end(producer, Commit, Classic).unwrap();
    let stale = only(node.errands());
    node.reload();
    node.write_markers();
    node.add(producer).unwrap();
    node.end(producer, Commit, Classic).unwrap();
    assert_eq!(only(node.errands()).request(), stale.request());
    node.answer(&stale, ErrorCode::NONE);
    assert_eq!(node.state(), "PrepareCommit debits-0");
}

#[test]
fn a_deleted_topic_needs_no_marker_and_one_made_again_does() {
    let mut node = Node::new();
    let producer = node.begin(&[("debits", 0), ("credits", 0)]);
    node.delete_topic("debits");
    node.delete_topic("credits");
    node.create_topic("credits");
    node.end(producer, Commit, Classic).unwrap();
    assert_eq!((node.errands().len(), &*node.state()), (1, "PrepareCommit credits-0"));
    node.delete_topic("credits");
    assert_eq!(node.state(), "CompleteCommit");
}
