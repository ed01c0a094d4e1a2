//! The classic protocol.
//!
//! JoinGroup and SyncGroup wait for other members, so a step that starts a rebalance sees it
//! through. Between steps, a group with several members is never preparing one.

use bytes::Bytes;
use klamm_wire::Message;
use klamm_wire::messages::consumer_protocol::*;
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::join_group::*;
use klamm_wire::messages::sync_group::*;

use super::*;
use crate::client::Pending;

pub(in crate::play) const STEPS: &[Step] = &[
    step::<JoinGroupRequest>(7, join),
    step::<SyncGroupRequest>(6, sync),
    step::<HeartbeatRequest>(3, heartbeat),
    step::<LeaveGroupRequest>(3, leave),
];

const PREPARING: &str = "PreparingRebalance";

/// A group and a place in it.
fn place(play: &Play<'_>) -> (usize, usize) {
    let places = play.groups.iter().enumerate();
    let places =
        places.flat_map(|(index, group)| (0..group.classic.len()).map(move |at| (index, at)));
    play.dice.pick(&Vec::from_iter(places))
}

/// A place that is taken, unless few are.
fn taken_place(play: &Play<'_>) -> (usize, usize) {
    let places = [place(play), place(play), place(play)];
    let taken = places.iter().find(|&&(group, at)| !play.groups[group].classic[at].id.is_empty());
    *taken.unwrap_or(&places[0])
}

fn versioned(version: i16, message: &impl Message) -> Bytes {
    [&version.to_be_bytes(), &message.to_bytes(version)[..]].concat().into()
}

fn protocols(play: &Play<'_>) -> Vec<JoinGroupRequestProtocol> {
    let dice = &play.dice;
    // One topic, since the order of several in an assignment that the broker makes is its own.
    let topics = vec![play.catalog.topics[dice.below(2)].name.clone()];
    let subscription = ConsumerProtocolSubscription { topics, ..default() };
    let metadata = versioned(dice.among(0..=3) as i16, &subscription);
    let metadata = if dice.percent(3) { Bytes::from_static(b"?") } else { metadata };
    let usual =
        dice.pick(&[&["first", "second"][..], &["first", "second"], &["first"], &["second"]]);
    let names = dice.mostly(usual, &[&[], &["third"]]).iter();
    names
        .map(|&name| JoinGroupRequestProtocol { name: name.into(), metadata: metadata.clone() })
        .collect()
}

fn join(play: &mut Play<'_>) -> Played {
    let (index, at) = place(play);
    let (dice, group) = (&play.dice, &play.groups[index]);
    let mut member = group.classic[at].clone();
    let is_new = member.id.is_empty();
    if is_new {
        member.instance_id = dice.percent(35).then(|| format!("instance-{at}").into());
    }
    let is_static = member.instance_id.is_some();
    let mut identity = group.identity(dice, &member);
    if is_static && dice.percent(40) {
        // It has restarted.
        (identity.member_id, identity.instance_id) = (Str::new(), member.instance_id.clone());
    } else if identity.member_id.is_empty() && !is_static {
        // Joining afresh would leave behind a member that nobody speaks for.
        identity.member_id = member.id.clone();
    }
    let mut request = JoinGroupRequest {
        group_id: identity.group_id,
        session_timeout_ms: dice.mostly(LONG_MS, &[5_999, 1_800_001, -1]),
        rebalance_timeout_ms: LONG_MS,
        member_id: identity.member_id,
        group_instance_id: identity.instance_id,
        protocol_type: dice.mostly("consumer", &["connect", ""]).into(),
        protocols: if is_new || dice.flip() { protocols(play) } else { member.join.protocols },
        reason: dice.flip().then(|| "a reason".into()),
    };
    let version = play.version_in::<JoinGroupRequest>(if is_static { 5 } else { 0 }..);
    let response = join_once(play, (index, at), version, &request)?;
    if response.error_code == ErrorCode::MEMBER_ID_REQUIRED {
        // An id that is never used would hold up every rebalance.
        request.member_id = response.member_id;
        join_once(play, (index, at), version, &request)?;
    }
    sweep(play, &request.group_id)
}

fn join_once(
    play: &mut Play<'_>,
    (index, at): (usize, usize),
    version: i16,
    request: &JoinGroupRequest,
) -> io::Result<JoinGroupResponse> {
    let pending = play.client.send(version, request)?;
    let group = &play.groups[index];
    let others: Vec<_> = taken_places(group).filter(|&other| other != at).collect();
    let mut rejoins = Vec::new();
    if !others.is_empty() {
        let description = play.client.probe_until(&description_of(&group.name), |response| {
            response.groups[0].group_state == PREPARING
                || pending.connection.is_answered().unwrap_or(true)
        })?;
        if description.groups[0].group_state == PREPARING {
            rejoins = rejoin(play, index, &others)?;
        }
    }
    let response = collect_join(play, (index, at), pending, request)?;
    collect_rejoins(play, index, rejoins)?;
    Ok(response)
}

/// Has the member of a group that has become classic replace the assignment that the broker left
/// it, in which the brokers differ.
pub(super) fn take_over(play: &mut Play<'_>, index: usize) -> Played {
    let Some(at) = taken_places(&play.groups[index]).next() else { return Ok(()) };
    let request = play.groups[index].classic[at].join.clone();
    join_once(play, (index, at), play.version::<JoinGroupRequest>(), &request)?;
    let request = sync_request(play, (index, at), false);
    play.client.ask(play.version_in::<SyncGroupRequest>(..5), &request).map(drop)
}

fn taken_places(group: &Group) -> impl Iterator<Item = usize> {
    (0..group.classic.len()).filter(|&at| !group.classic[at].id.is_empty())
}

type Rejoins = Vec<(usize, Pending<JoinGroupRequest>)>;

/// Tries some requests on a group that is preparing to rebalance, then has these members join.
fn rejoin(play: &mut Play<'_>, index: usize, places: &[usize]) -> io::Result<Rejoins> {
    for _ in 0..play.dice.below(4) {
        let at = play.dice.pick(places);
        match play.dice.below(5) {
            0 => heartbeat_of(play, (index, at))?,
            1 => play.compare(&sync_request(play, (index, at), true))?,
            2 => play.compare(&description_of(&play.groups[index].name))?,
            _ => offsets::commit_as(play, play.groups[index].anyone(&play.dice))?,
        }
    }
    let mut rejoins = Vec::new();
    for &at in places {
        let (version, member) =
            (play.version::<JoinGroupRequest>(), &play.groups[index].classic[at]);
        rejoins.push((at, play.client.send(version, &member.join)?));
    }
    Ok(rejoins)
}

fn collect_rejoins(play: &mut Play<'_>, index: usize, rejoins: Rejoins) -> Played {
    rejoins.into_iter().try_for_each(|(at, pending)| {
        let request = play.groups[index].classic[at].join.clone();
        collect_join(play, (index, at), pending, &request).map(drop)
    })
}

fn collect_join(
    play: &mut Play<'_>,
    (index, at): (usize, usize),
    pending: Pending<JoinGroupRequest>,
    request: &JoinGroupRequest,
) -> io::Result<JoinGroupResponse> {
    let response = play.client.collect(pending)?.unwrap_or_default();
    if request.member_id.is_empty() && !response.member_id.is_empty() {
        let is_classic = play.groups[index].consumers.is_empty();
        let kind = if is_classic { Invented::NameAndUuid } else { Invented::Member };
        play.client.learn(kind, &response.member_id);
    }
    if response.error_code == ErrorCode::NONE && !response.member_id.is_empty() {
        let group = &mut play.groups[index];
        let member = &mut group.classic[at];
        if member.id != response.member_id {
            let former = std::mem::replace(&mut member.id, response.member_id.clone());
            group.former_ids.extend(Some(former).filter(|id| !id.is_empty()));
            member.instance_id = request.group_instance_id.clone();
        }
        member.epoch = response.generation_id;
        member.join = JoinGroupRequest {
            member_id: member.id.clone(),
            group_instance_id: member.instance_id.clone(),
            ..request.clone()
        };
        // Below version 9, a leader that restarts is told that its former id leads.
        let is_former = group.former_ids.contains(&response.leader);
        group.leader = if is_former { &response.member_id } else { &response.leader }.clone();
    }
    Ok(response)
}

fn sync_request(
    play: &Play<'_>,
    (index, at): (usize, usize),
    may_be_odd: bool,
) -> SyncGroupRequest {
    let (dice, group) = (&play.dice, &play.groups[index]);
    let member = &group.classic[at];
    let assignments = taken_places(group).filter(|_| dice.percent(90)).map(|at| {
        let topic = play.catalog.topics[0].name.clone();
        let assigned_partitions = vec![TopicPartition { topic, partitions: vec![at as i32] }];
        let assignment = ConsumerProtocolAssignment { assigned_partitions, user_data: None };
        let member_id = group.classic[at].id.clone();
        SyncGroupRequestAssignment { member_id, assignment: versioned(0, &assignment) }
    });
    let mut request = SyncGroupRequest {
        group_id: group.name.clone(),
        generation_id: member.epoch,
        member_id: member.id.clone(),
        assignments: assignments.collect(),
        ..default()
    };
    if may_be_odd {
        let identity = group.identity(dice, member);
        request.group_id = identity.group_id;
        request.generation_id = identity.epoch;
        request.member_id = identity.member_id;
        request.group_instance_id = identity.instance_id;
        request.protocol_type = dice.mostly(text("consumer"), &[None, text("connect")]);
        let name = member.join.protocols.first().map(|protocol| protocol.name.clone());
        request.protocol_name = dice.mostly(name, &[None, text("third")]);
    }
    request
}

fn sync(play: &mut Play<'_>) -> Played {
    let (index, at) = taken_place(play);
    let is_completing = look_at(play, index)?.group_state == "CompletingRebalance";
    let group = &play.groups[index];
    let leader = taken_places(group).find(|&at| group.classic[at].id == group.leader);
    let (version, request) =
        (play.version::<SyncGroupRequest>(), sync_request(play, (index, at), true));
    let pending = play.client.send(version, &request)?;
    // A follower waits for the leader, and gets the same answer whichever of them arrives first.
    if let Some(leader) = leader.filter(|&leader| is_completing && leader != at) {
        let request = sync_request(play, (index, leader), false);
        play.client.ask(play.version_in::<SyncGroupRequest>(..5), &request)?;
    }
    play.client.collect(pending).map(drop)
}

fn heartbeat(play: &mut Play<'_>) -> Played {
    heartbeat_of(play, taken_place(play))
}

fn heartbeat_of(play: &mut Play<'_>, (index, at): (usize, usize)) -> Played {
    let group = &play.groups[index];
    let identity = group.identity(&play.dice, &group.classic[at]);
    play.compare(&HeartbeatRequest {
        group_id: identity.group_id,
        generation_id: identity.epoch,
        member_id: identity.member_id,
        group_instance_id: identity.instance_id,
    })
}

fn leave(play: &mut Play<'_>) -> Played {
    let (index, at) = taken_place(play);
    let (dice, group) = (&play.dice, &play.groups[index]);
    let mut places = dice.several(|| dice.pick(&[at, at, dice.below(group.classic.len())]));
    places.retain(|&at| group.classic[at].id != group.leader || taken_places(group).count() < 3);
    let identities = places.iter().map(|&at| {
        let identity = group.identity(dice, &group.classic[at]);
        // An administrator removes a static member by its instance alone.
        let is_by_instance =
            identity.instance_id == group.classic[at].instance_id && dice.percent(20);
        MemberIdentity {
            member_id: if is_by_instance { Str::new() } else { identity.member_id },
            group_instance_id: identity.instance_id,
            reason: None,
        }
    });
    let members: Vec<_> = identities.collect();
    let member_id = members.first().map(|member| member.member_id.clone()).unwrap_or_default();
    let group_id = dice.mostly(group.name.clone(), &[Str::new(), play.name("unknown")]);
    play.compare(&LeaveGroupRequest { group_id, member_id, members })?;

    let (description, present) = (look_at(play, index)?, member_ids(play, index)?);
    let group = &mut play.groups[index];
    for member in &mut group.classic {
        if !member.id.is_empty() && !present.contains(&member.id) {
            group.former_ids.push(std::mem::take(member).id);
        }
    }
    if description.group_state == PREPARING {
        let places: Vec<_> = taken_places(group).collect();
        let rejoins = rejoin(play, index, &places)?;
        collect_rejoins(play, index, rejoins)?;
    }
    Ok(())
}
