//! Members with a `group.instance.id`.

use klamm_wire::ErrorCode;
use klamm_wire::messages::leave_group::MemberIdentity;

use crate::node::Node;
use crate::requests::{Consumer, REBALANCE, SESSION};

fn two() -> [Consumer; 2] {
    [Consumer::named("ada"), Consumer::named("bob")]
}

#[test]
fn a_restarted_member_keeps_its_assignment_and_fences_its_old_self_for_good() {
    let mut node = Node::new();
    let [ada, old] = node.form(two());
    let mut new = Consumer::named("bob");
    let joined = node.join(&mut new);
    assert_eq!((joined.generation_id, joined.skip_assignment), (old.generation, false));
    assert!(new.id().starts_with("bob-") && new.id() != old.id());

    for _ in ["before a failover", "after it"] {
        assert_eq!(node.heartbeat(&ada), Ok(()));
        assert_eq!(node.sync(&new).assignment, old.id().as_bytes());
        assert_eq!(node.heartbeat(&old), Err(ErrorCode::FENCED_INSTANCE_ID));
        assert_eq!(node.commit(&old, "orders", 1), ErrorCode::FENCED_INSTANCE_ID);
        assert_eq!(node.join(&mut old.clone()).error_code, ErrorCode::FENCED_INSTANCE_ID);
        node.restart();
    }
}

#[test]
fn a_restarted_leader_is_kept_from_assigning() {
    let mut node = Node::new();
    node.form(two());
    let mut second = Consumer::named("ada");
    let joined = node.join(&mut second);
    assert_eq!((joined.skip_assignment, joined.leader), (true, second.id()));
    assert_eq!(joined.members.len(), 2);

    let joined = node.join(&mut Consumer::named("ada").version(8));
    assert_eq!((joined.skip_assignment, joined.leader), (false, second.id()));
    assert_eq!(joined.members, []);
    assert_eq!(node.state(), "Stable 2");
}

#[test]
fn a_restart_that_changes_the_vote_rebalances() {
    let mut node = Node::new();
    node.form([Consumer::named("ada").using(&["range", "sticky"])]);
    let joined = node.join(&mut Consumer::named("ada").using(&["sticky", "range"]));
    assert_eq!((joined.generation_id, joined.protocol_name), (2, Some("sticky".into())));
}

#[test]
fn a_restart_while_the_leader_is_assigning_rebalances() {
    let mut node = Node::new();
    let [ada, old] = node.gather(two());
    let waiting = node.send_sync(&old.sync_request());
    node.send_join(&Consumer::named("bob"));
    assert_eq!(node.synced(waiting).error_code, ErrorCode::FENCED_INSTANCE_ID);
    assert_eq!(node.sync(&ada).error_code, ErrorCode::REBALANCE_IN_PROGRESS);
}

#[test]
fn an_absent_member_keeps_its_place_through_a_rebalance_but_not_the_lead() {
    let mut node = Node::new();
    let [ada] = node.form([Consumer::named("ada")]);
    let mut bob = Consumer::named("bob");
    let waiting = node.send_join(&bob);
    node.wait_alive(REBALANCE, &[&ada]);
    assert_eq!(node.joined(waiting, &mut bob).leader, bob.id());
    assert_eq!(bob.members.len(), 2);

    node.sync(&bob);
    node.wait_alive(SESSION, &[&bob]);
    assert_eq!(node.state(), "PreparingRebalance 1");
}

#[test]
fn a_rebalance_that_nobody_joins_goes_on_when_somebody_does() {
    let mut node = Node::new();
    let [mut ada, bob, cy] = node.form(["ada", "bob", "cy"].map(Consumer::named));
    node.leave(&[cy.identity()]);
    node.wait_alive(REBALANCE * 2, &[&ada, &bob]);
    assert_eq!(node.state(), "PreparingRebalance 2");

    let waiting = node.send_join(&ada);
    node.wait_alive(REBALANCE, &[&bob]);
    assert_eq!(node.joined(waiting, &mut ada).members.len(), 2);
}

#[test]
fn an_operator_removes_a_member_by_its_instance_id() {
    let mut node = Node::new();
    let [ada, _] = node.form(two());
    let identity = |member: &str, instance: &str| MemberIdentity {
        member_id: member.into(),
        group_instance_id: Some(instance.into()),
        reason: None,
    };
    let codes = node.leave(&[identity(&ada.id(), "bob"), identity("", "cy"), identity("", "bob")]);
    assert_eq!(
        codes,
        [ErrorCode::FENCED_INSTANCE_ID, ErrorCode::UNKNOWN_MEMBER_ID, ErrorCode::NONE]
    );
    assert_eq!(node.state(), "PreparingRebalance 1");
}

#[test]
fn the_longest_instance_id_still_gives_an_id_that_fits_in_a_message() {
    let (mut node, mut long) = (Node::new(), Consumer::named(&"é".repeat(16_383)));
    node.join(&mut long);
    assert!((32_000..=32_767).contains(&long.id().len()));
}
