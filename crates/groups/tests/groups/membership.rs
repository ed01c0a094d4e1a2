//! Joining, syncing, timing out and leaving.

use klamm_coordinator::Unavailable;
use klamm_groups::GroupSettings;
use klamm_wire::ErrorCode;

use crate::node::{MemoryLog, Node, seconds, settings};
use crate::requests::{Consumer, MOMENT, REBALANCE, SESSION, subscription};

fn two() -> [Consumer; 2] {
    [Consumer::new(), Consumer::new()]
}

#[test]
fn a_new_client_learns_its_id_before_it_joins() {
    let (mut node, mut ada) = (Node::new(), Consumer::new().version(4));
    assert_eq!(node.join(&mut ada).error_code, ErrorCode::MEMBER_ID_REQUIRED);
    assert!(ada.id().starts_with("app-") && ada.id().len() == "app-".len() + 36);
    assert_eq!(node.state(), "Empty 0");

    let joined = node.join(&mut ada);
    assert_eq!((joined.generation_id, joined.leader), (1, ada.id()));
    assert_eq!(joined.members[0].metadata, subscription("orders"));
}

#[test]
fn bad_joins_are_refused_and_leave_no_group_behind() {
    let mut node = Node::new();
    let mut refusal = |spoil: fn(&mut Consumer)| {
        let mut consumer = Consumer::new();
        spoil(&mut consumer);
        (node.join(&mut consumer).error_code, node.state())
    };
    let dead = |code| (code, "Dead".to_owned());
    assert_eq!(refusal(|it| it.join.group_id = "".into()), dead(ErrorCode::INVALID_GROUP_ID));
    let bad_session = dead(ErrorCode::INVALID_SESSION_TIMEOUT);
    assert_eq!(refusal(|it| it.join.session_timeout_ms = 5_999), bad_session);
    assert_eq!(refusal(|it| it.join.member_id = "x".into()), dead(ErrorCode::UNKNOWN_MEMBER_ID));
    let inconsistent = dead(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
    assert_eq!(refusal(|it| it.join.protocols.clear()), inconsistent);
    assert_eq!(refusal(|it| it.join.protocol_type = "".into()), inconsistent);
}

#[test]
fn followers_wait_for_the_leaders_assignment() {
    let mut node = Node::new();
    let [ada, bob] = node.gather(two());
    assert_eq!((ada.members.len(), bob.members.len()), (2, 0));
    let waiting = node.send_sync(&bob.sync_request());
    assert!(node.is_waiting(waiting));
    assert_eq!(node.heartbeat(&ada), Ok(()));

    assert_eq!(node.sync(&ada).assignment, ada.id().as_bytes());
    assert_eq!(node.synced(waiting).assignment, bob.id().as_bytes());
    assert_eq!(node.state(), "Stable 2");
}

#[test]
fn a_sync_must_name_the_generation_and_protocol() {
    let mut node = Node::new();
    let [ada] = node.gather([Consumer::new()]);
    let mut request = ada.sync_request();
    request.protocol_name = Some("sticky".into());
    let call = node.send_sync(&request);
    assert_eq!(node.synced(call).error_code, ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
    request.generation_id += 1;
    let call = node.send_sync(&request);
    assert_eq!(node.synced(call).error_code, ErrorCode::ILLEGAL_GENERATION);
}

#[test]
fn the_protocol_is_the_favourite_among_those_that_all_support() {
    let mut node = Node::new();
    node.form([
        Consumer::new().using(&["range", "sticky", "range"]),
        Consumer::new().using(&["exotic", "sticky", "range"]),
        Consumer::new().using(&["sticky", "range"]),
    ]);
    assert_eq!(node.describe().unwrap().protocol_data, "sticky");

    let refused = node.join(&mut Consumer::new().using(&["exotic"]));
    assert_eq!(refused.error_code, ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
    assert_eq!(node.state(), "Stable 3");
}

#[test]
fn the_first_rebalance_waits_while_members_keep_coming_but_not_for_ever() {
    let delayed = GroupSettings { initial_rebalance_delay: seconds(3), ..settings() };
    let mut node = Node::with(delayed.clone());
    let first = node.send_join(&Consumer::new());
    node.wait(seconds(1));
    node.send_join(&Consumer::new());
    node.wait(seconds(5) - MOMENT);
    assert!(node.is_waiting(first));
    node.wait(MOMENT);
    assert_eq!(node.joined(first, &mut Consumer::new()).members.len(), 2);

    let mut node = Node::with(delayed);
    let first = node.send_join(&Consumer::new());
    for _ in 0..REBALANCE.as_secs() {
        assert!(node.is_waiting(first));
        node.send_join(&Consumer::new());
        node.wait(seconds(1));
    }
    assert!(!node.is_waiting(first));
}

#[test]
fn only_a_leader_or_a_change_makes_a_repeated_join_a_rebalance() {
    let mut node = Node::new();
    let [mut ada, mut bob] = node.form(two());
    assert_eq!(node.join(&mut bob).generation_id, ada.generation);
    assert_eq!(node.state(), "Stable 2");

    // As a cooperative consumer does, once it has given up some partitions.
    let changed = node.send_join(&bob.clone().with_metadata(subscription("refunds")));
    assert_eq!(node.heartbeat(&ada), Err(ErrorCode::REBALANCE_IN_PROGRESS));
    assert_eq!(node.join(&mut ada).generation_id, bob.generation + 1);
    assert!(!node.is_waiting(changed));
    assert_eq!(node.heartbeat(&bob), Err(ErrorCode::ILLEGAL_GENERATION));

    node.sync(&ada);
    node.send_join(&ada);
    assert_eq!(node.state(), "PreparingRebalance 2");
}

#[test]
fn a_request_that_is_sent_again_releases_the_first_copy() {
    let mut node = Node::new();
    let [mut ada, _] = node.form(two());
    let (first, second) = (node.send_join(&ada), node.send_join(&ada));
    assert_eq!(node.joined(first, &mut ada).error_code, ErrorCode::REBALANCE_IN_PROGRESS);
    assert!(node.is_waiting(second));
}

#[test]
fn a_silent_member_is_removed_when_its_session_ends() {
    let mut node = Node::new();
    let [ada, bob] = node.form(two());
    node.wait_alive(SESSION - MOMENT, &[&ada]);
    assert_eq!(node.state(), "Stable 2");
    node.wait(MOMENT);
    assert_eq!(node.state(), "PreparingRebalance 1");
    assert_eq!(node.heartbeat(&bob), Err(ErrorCode::UNKNOWN_MEMBER_ID));
}

#[test]
fn a_member_that_lives_but_does_not_join_is_dropped_at_the_rebalance_timeout() {
    let mut node = Node::new();
    let [ada, mut bob] = node.form(two());
    node.send_join(&Consumer::new());
    let waiting = node.send_join(&bob);
    node.wait_alive(REBALANCE - MOMENT, &[&ada]);
    assert_eq!(node.state(), "PreparingRebalance 3", "waiting members need no heartbeats");
    node.wait(MOMENT);
    assert_ne!(node.joined(waiting, &mut bob).leader, ada.id());
    assert_eq!(node.state(), "CompletingRebalance 2");
}

#[test]
fn a_member_that_never_syncs_is_removed_at_the_rebalance_timeout() {
    let mut node = Node::new();
    let [ada, bob] = node.gather(two());
    let waiting = node.send_sync(&bob.sync_request());
    node.wait_alive(REBALANCE, &[&ada]);
    assert_eq!(node.synced(waiting).error_code, ErrorCode::REBALANCE_IN_PROGRESS);
    assert_eq!(node.heartbeat(&ada), Err(ErrorCode::UNKNOWN_MEMBER_ID));

    let mut node = Node::new();
    let [ada, bob] = node.gather(two());
    node.sync(&ada);
    node.wait_alive(REBALANCE, &[&ada, &bob]);
    assert_eq!(node.heartbeat(&bob), Err(ErrorCode::UNKNOWN_MEMBER_ID));
}

#[test]
fn a_new_member_waits_no_more_than_five_minutes() {
    let (mut node, mut slow) = (Node::new(), Consumer::new());
    slow.join.rebalance_timeout_ms = i32::MAX;
    let [slow] = node.form([slow]);
    let waiting = node.send_join(&Consumer::new());
    node.wait_alive(seconds(300), &[&slow]);
    assert_eq!(node.joined(waiting, &mut Consumer::new()).error_code, ErrorCode::UNKNOWN_MEMBER_ID);
}

#[test]
fn a_pending_member_holds_up_a_rebalance_for_one_session() {
    let mut node = Node::new();
    let [ada] = node.form([Consumer::new()]);
    node.join(&mut Consumer::new().version(4));
    let waiting = node.send_join(&ada);
    node.wait(SESSION - MOMENT);
    assert!(node.is_waiting(waiting));
    node.wait(MOMENT);
    assert!(!node.is_waiting(waiting));
}

#[test]
fn a_flood_of_first_joins_pushes_out_the_oldest_pending_ids() {
    let (mut node, mut oldest, mut newest) =
        (Node::new(), Consumer::new().version(4), Consumer::new().version(4));
    node.join(&mut oldest);
    for number in 0..5_000 {
        let mut stray = Consumer::new().version(4);
        stray.join.group_id = format!("stray-{number}").into();
        node.send_join(&stray);
    }
    assert!(node.list(&[], &[]).len() < 4_500);
    assert_eq!(node.join(&mut oldest).error_code, ErrorCode::UNKNOWN_MEMBER_ID);
    node.join(&mut newest);
    assert_eq!(node.join(&mut newest).error_code, ErrorCode::NONE);

    node.wait(SESSION);
    assert_eq!(node.list(&[], &[]), ["billing"]);
}

#[test]
fn a_full_group_refuses_new_members_and_shrinks_to_a_lowered_limit() {
    let mut node = Node::with(GroupSettings { members_max: 2, ..settings() });
    let [mut ada, mut bob] = node.form(two());
    assert_eq!(node.join(&mut Consumer::new()).error_code, ErrorCode::GROUP_MAX_SIZE_REACHED);
    assert_eq!(node.state(), "Stable 2");

    node.settings.members_max = 1;
    node.restart();
    let first = node.send_join(&ada);
    assert_eq!(node.join(&mut bob).error_code, ErrorCode::GROUP_MAX_SIZE_REACHED);
    assert_eq!(node.joined(first, &mut ada).members.len(), 1);
}

#[test]
fn a_group_too_large_to_store_is_refused_without_harm_to_the_shard() {
    let mut node = Node::new();
    let sized = |batches| {
        Consumer::new().with_metadata(vec![0; batches * MemoryLog::BATCH_BYTES_MAX].into())
    };
    assert_eq!(node.join(&mut sized(17)).error_code, ErrorCode::GROUP_MAX_SIZE_REACHED);

    let [large] = node.gather([sized(1)]);
    assert_eq!(node.sync(&large).error_code, ErrorCode::UNKNOWN_SERVER_ERROR);
    assert_eq!(node.heartbeat(&large), Err(ErrorCode::REBALANCE_IN_PROGRESS));
}

#[test]
fn members_leave_together_and_fail_separately() {
    let mut node = Node::new();
    let [ada, bob] = node.form(two());
    let codes = node.leave(&[ada.identity(), ada.identity(), bob.identity()]);
    assert_eq!(codes, [ErrorCode::NONE, ErrorCode::UNKNOWN_MEMBER_ID, ErrorCode::NONE]);
    node.restart();
    assert_eq!(node.state(), "Empty 0");
    assert_eq!(node.join(&mut Consumer::new()).generation_id, ada.generation + 2);
}

#[test]
fn a_stable_group_carries_on_after_a_failover_in_mid_rebalance() {
    let mut node = Node::new();
    let [ada, bob] = node.form(two());
    let stable = node.describe();
    let waiting = node.send_join(&Consumer::new());
    node.wait(SESSION - MOMENT);
    node.restart();
    assert_eq!(node.answers[&waiting], Err(Unavailable::Unloaded));
    assert_eq!(node.describe(), stable);

    node.wait(SESSION - MOMENT);
    assert_eq!(node.heartbeat(&ada), Ok(()));
    node.wait(MOMENT);
    assert_eq!(node.heartbeat(&bob), Err(ErrorCode::UNKNOWN_MEMBER_ID));
}

#[test]
fn an_assignment_that_cannot_be_stored_reaches_nobody() {
    let mut node = Node::new();
    let [ada, bob] = node.gather(two());
    let follower = node.send_sync(&bob.sync_request());
    node.log.broken = true;
    let leader = node.send_sync(&ada.sync_request());
    assert_eq!(node.answers[&follower], Err(Unavailable::Unloaded));
    assert_eq!(node.answers[&leader], Err(Unavailable::Unloaded));
}
