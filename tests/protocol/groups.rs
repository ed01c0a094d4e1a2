//! Membership of classic groups.

use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use klamm_wire::messages::sync_group::SyncGroupRequest;

use crate::support::*;

fn instance(group: &Str, name: &str) -> Member {
    Member { instance: Some(name.into()), ..Member::of(group) }
}

/// Lets `newcomers` join the stable group of `leader`, each on a connection of its own. Returns
/// the leader's answer, with which the group awaits its assignments.
fn rebalance(broker: &Broker, leader: &mut Member, newcomers: &mut [Member]) -> JoinGroupResponse {
    let mut client = broker.connect();
    let mut joins = Vec::new();
    for member in &mut *newcomers {
        let mut own = broker.connect();
        own.introduce(member);
        joins.push((own.send(&member.join_request()), own));
    }
    wait_until("the joins", || client.describe_group(&leader.group).members.len() > joins.len());
    assert_eq!(client.heartbeat(leader), ErrorCode::REBALANCE_IN_PROGRESS);

    let response = leader.joined(client.ask(&leader.join_request()));
    for (member, (join, mut own)) in newcomers.iter_mut().zip(joins) {
        let theirs = member.joined(own.receive(join));
        assert_eq!((theirs.leader, theirs.generation_id), (leader.id.clone(), leader.generation));
        assert_eq!(theirs.members, [], "only the leader learns the members");
    }
    response
}

#[test]
fn a_newcomer_starts_a_rebalance_and_gets_what_the_leader_assigns() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let group = client.group();
    let (mut leader, mut others) = (client.join_alone(Member::of(&group)), [Member::of(&group)]);
    let stale = leader.clone();
    assert!(leader.id.starts_with(&format!("{CLIENT_ID}-")));
    assert_eq!(rebalance(&broker, &mut leader, &mut others).members.len(), 2);

    let ([follower], mut its_client) = (others, broker.connect());
    let sync = its_client.send(&follower.sync_request(&[]));
    let assigned = client.ask(&leader.sync_request(&[(&leader, "left"), (&follower, "right")]));
    assert_eq!([assigned.assignment, its_client.receive(sync).assignment], ["left", "right"]);
    assert_eq!(client.heartbeat(&follower), ErrorCode::NONE);
    assert_eq!(client.heartbeat(&stale), ErrorCode::ILLEGAL_GENERATION);

    client.leave(&follower);
    assert_eq!(client.heartbeat(&follower), ErrorCode::UNKNOWN_MEMBER_ID);
    assert_eq!(client.heartbeat(&leader), ErrorCode::REBALANCE_IN_PROGRESS);
}

#[test]
fn the_protocol_is_chosen_by_vote_among_those_that_all_support() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let group = client.group();
    let preferring = |protocols: &[_]| Member { protocols: protocols.into(), ..Member::of(&group) };
    let mut leader = client.join_alone(preferring(&["range", "sticky"]));
    let mut others = [(); 2].map(|()| preferring(&["exotic", "sticky", "range"]));
    let response = rebalance(&broker, &mut leader, &mut others);
    assert_eq!(response.protocol_name.as_deref(), Some("sticky"));
}

#[test]
fn each_bad_join_gets_kafkas_code() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let group = client.group();
    let member = client.join_alone(Member::of(&group));
    let sound = || Member::of(&group).join_request();
    let inconsistent = ErrorCode::INCONSISTENT_GROUP_PROTOCOL;
    for (request, code) in [
        (Member { protocols: vec!["exotic"], ..Member::of(&group) }.join_request(), inconsistent),
        (JoinGroupRequest { protocols: vec![], ..sound() }, inconsistent),
        (JoinGroupRequest { protocol_type: "connect".into(), ..sound() }, inconsistent),
        (JoinGroupRequest { session_timeout_ms: 1, ..sound() }, ErrorCode::INVALID_SESSION_TIMEOUT),
        (JoinGroupRequest { member_id: "made-up".into(), ..sound() }, ErrorCode::UNKNOWN_MEMBER_ID),
        (JoinGroupRequest { group_id: default(), ..sound() }, ErrorCode::INVALID_GROUP_ID),
    ] {
        assert_eq!(client.ask(&request).error_code, code, "{request:?}");
    }
    assert_eq!(client.heartbeat(&member), ErrorCode::NONE);
}

#[test]
fn sync_must_repeat_the_protocols_type_and_name() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let group = client.group();
    let sound = client.join_alone(Member::of(&group)).sync_request(&[]);
    for request in [
        SyncGroupRequest { protocol_name: Some("sticky".into()), ..sound.clone() },
        SyncGroupRequest { protocol_type: Some("connect".into()), ..sound.clone() },
        SyncGroupRequest { protocol_name: None, ..sound.clone() },
    ] {
        assert_eq!(client.ask(&request).error_code, ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
    }
    assert_eq!(client.ask(&sound).assignment, "all");
}

#[test]
fn a_member_that_heartbeats_but_never_syncs_is_evicted() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let mut member = Member { rebalance_timeout_ms: 300, ..instance(&client.group(), "lazy") };
    member.joined(client.ask(&member.join_request()));
    wait_until("the eviction", || client.heartbeat(&member) == ErrorCode::UNKNOWN_MEMBER_ID);
}

#[test]
fn a_member_that_does_not_rejoin_is_left_behind() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let hasty = Member { rebalance_timeout_ms: 3000, ..Member::of(&client.group()) };
    let absent = client.join_alone(hasty.clone());
    assert_eq!(client.join_alone(hasty).generation, absent.generation + 1);
    assert_eq!(client.heartbeat(&absent), ErrorCode::UNKNOWN_MEMBER_ID);
}

#[test]
fn a_silent_member_expires() {
    let node = Node::start(&["group.min.session.timeout.ms=1"]);
    let mut client = node.connect();
    let mut member = Member { session_timeout_ms: 200, ..instance(&client.group(), "silent") };
    member.joined(client.ask(&member.join_request()));
    wait_until("expiry", || client.describe_group(&member.group).group_state == "Empty");
}

#[test]
fn a_restarted_static_member_keeps_its_place_and_fences_its_old_self() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let group = client.group();
    let mut old = client.join_alone(instance(&group, "pod-0"));
    for version in [9, 8] {
        let mut new = instance(&group, "pod-0");
        let response = new.joined(client.ask_at(version, &new.join_request()));
        assert!(new.id.starts_with("pod-0-") && new.id != old.id);
        assert_eq!(new.generation, old.generation);
        // Either way, the returning leader is kept from assigning again.
        let told = (response.skip_assignment, &response.leader);
        assert_eq!(told, if version >= 9 { (true, &new.id) } else { (false, &old.id) });

        assert_eq!(client.ask(&new.sync_request(&[])).assignment, "all");
        assert_eq!(client.heartbeat(&old), ErrorCode::FENCED_INSTANCE_ID);
        old = new;
    }
    client.leave(&instance(&group, "pod-0"));
    assert_eq!(client.describe_group(&group).group_state, "Empty");
}

#[test]
fn a_stable_group_and_a_static_members_new_id_survive_a_crash() {
    let mut node = Node::start(&[]);
    let mut client = node.connect();
    let group = client.group();
    let old = client.join_alone(instance(&group, "pod-0"));
    let new = client.join_alone(instance(&group, "pod-0"));

    let mut client = node.crash_and_resume();
    // Java's consumer has no case for "loading" in either of these.
    assert_eq!(client.heartbeat(&new), ErrorCode::NONE);
    let code = client.ask(&new.sync_request(&[])).error_code;
    assert!([ErrorCode::NONE, ErrorCode::REBALANCE_IN_PROGRESS].contains(&code), "{code}");

    assert_eq!(client.describe_group(&group).group_state, "Stable");
    assert_eq!(client.ask(&new.sync_request(&[])).assignment, "all");
    assert_eq!(client.heartbeat(&old), ErrorCode::FENCED_INSTANCE_ID);
}

#[test]
fn only_an_empty_group_can_be_deleted() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let group = client.group();
    assert_eq!(client.delete_group(&group), ErrorCode::GROUP_ID_NOT_FOUND);
    let member = client.join_alone(Member::of(&group));
    assert_eq!(client.delete_group(&group), ErrorCode::NON_EMPTY_GROUP);
    client.leave(&member);
    assert_eq!(client.delete_group(&group), ErrorCode::NONE);
    assert_eq!(client.describe_group(&group).error_code, ErrorCode::GROUP_ID_NOT_FOUND);
}
