//! The consumer protocol of KIP-848, in which the broker assigns.

use klamm_wire::messages::consumer_group_heartbeat::*;
use klamm_wire::messages::incremental_alter_configs as alter;

use klamm_wire::messages::offset_delete::*;

use super::*;
use crate::play::catalog::FENCE;

pub(in crate::play) const STEPS: &[Step] = &[
    step::<ConsumerGroupHeartbeatRequest>(16, heartbeat),
    step::<ConsumerGroupHeartbeatRequest>(1, subscribe_by_pattern),
    step::<ConsumerGroupDescribeRequest>(4, describe),
];

const PATTERNED: &str = "patterned";

const JOIN: i32 = 0;
const LEAVE: i32 = -1;
const LEAVE_FOR_A_WHILE: i32 = -2;

/// Has each assignment made at once, which keeps time out of it.
pub(in crate::play) fn prepare(play: &mut Play<'_>) -> Played {
    let name = "consumer.assignment.interval.ms".into();
    configure(play, &[alter::AlterableConfig { name, value: text("0"), ..default() }])
}

/// A group's settings outlive it.
pub(super) fn tidy(play: &mut Play<'_>) -> Played {
    let names = settings::OF_GROUPS.iter().map(|setting| setting.0.into());
    let delete = |name| alter::AlterableConfig { name, config_operation: 1, value: None };
    configure(play, &Vec::from_iter(names.map(delete)))
}

fn configure(play: &mut Play<'_>, configs: &[alter::AlterableConfig]) -> Played {
    if !play.serves::<ConsumerGroupHeartbeatRequest>() {
        return Ok(());
    }
    let names = play.groups.iter().map(|group| group.name.clone()).chain([play.name(PATTERNED)]);
    let resources = names.map(|resource_name| alter::AlterConfigsResource {
        resource_type: settings::GROUP,
        resource_name,
        configs: configs.into(),
    });
    let request =
        alter::IncrementalAlterConfigsRequest { resources: resources.collect(), ..default() };
    let responses = play.client.probe(&request)?.responses;
    match responses.iter().find(|response| response.error_code != ErrorCode::NONE) {
        Some(refusal) => Err(io::Error::other(format!("cannot configure a group: {refusal:?}"))),
        None => Ok(()),
    }
}

fn subscription(play: &Play<'_>, group: &Group) -> Vec<Str> {
    let Play { dice, catalog, .. } = play;
    if group.classic.is_empty() {
        catalog.several(dice, |topic| topic.name)
    } else {
        vec![catalog.topics[dice.below(2)].name.clone()]
    }
}

fn heartbeat(play: &mut Play<'_>) -> Played {
    let places = play.groups.iter().enumerate();
    let places = places.flat_map(|(index, it)| (0..it.consumers.len()).map(move |at| (index, at)));
    let (index, at) = play.dice.pick(&Vec::from_iter(places));
    let version = play.version::<ConsumerGroupHeartbeatRequest>();
    let is_joining = play.groups[index].consumers[at].id.is_empty() || play.dice.percent(8);
    let mut request =
        if is_joining { joining(play, index, at, version) } else { staying(play, index, at) };
    if play.dice.percent(10) {
        spoil(&play.dice, &mut request);
    }

    let Some(response) = play.client.ask(version, &request)? else { return Ok(()) };
    let member_id = response.member_id.unwrap_or_default();
    if request.member_id.is_empty() && !member_id.is_empty() {
        play.client.learn(Invented::Member, &member_id);
    }
    let group = &mut play.groups[index];
    let member = &mut group.consumers[at];
    match (response.error_code, response.member_epoch) {
        (ErrorCode::NONE, LEAVE) => {
            group.former_ids.push(std::mem::take(member).id);
            classic::take_over(play, index)?;
        }
        (ErrorCode::NONE, epoch) => {
            if request.member_epoch == JOIN && member.id != member_id {
                group.former_ids.push(std::mem::replace(&mut member.id, member_id));
                member.instance_id = request.instance_id;
            }
            member.epoch = epoch;
            if let Some(assignment) = response.assignment {
                member.assigned = assignment.topic_partitions;
            }
        }
        _ => {}
    }
    Ok(())
}

fn joining(
    play: &Play<'_>,
    index: usize,
    at: usize,
    version: i16,
) -> ConsumerGroupHeartbeatRequest {
    let (dice, group) = (&play.dice, &play.groups[index]);
    let member = &group.consumers[at];
    let is_alone = group.consumers.len() + group.classic.len() == 1;
    let is_new = member.id.is_empty();
    let fresh_id = match version {
        // The range assignor goes by the order of ids, so only a loner lets the broker choose one.
        0 if is_alone && dice.flip() => Str::new(),
        // The bar sorts after whatever id a broker gives to a classic member.
        _ => format!("|member-{at}-{}", group.former_ids.len()).into(),
    };
    // Only Klamm lets a static member join again under the id that it has.
    let is_restart = member.instance_id.is_some();
    let instance = || dice.percent(35).then(|| format!("consumer-{at}").into());
    ConsumerGroupHeartbeatRequest {
        group_id: group.name.clone(),
        member_id: if is_new || is_restart { fresh_id } else { member.id.clone() },
        member_epoch: JOIN,
        instance_id: if is_new { instance() } else { member.instance_id.clone() },
        rack_id: dice.percent(20).then(|| "rack".into()),
        rebalance_timeout_ms: LONG_MS,
        subscribed_topic_names: Some(subscription(play, group)),
        subscribed_topic_regex: None,
        server_assignor: text(group.assignor).filter(|_| !is_alone || dice.flip()),
        topic_partitions: Some(Vec::new()),
    }
}

fn staying(play: &Play<'_>, index: usize, at: usize) -> ConsumerGroupHeartbeatRequest {
    let (dice, group) = (&play.dice, &play.groups[index]);
    let member = &group.consumers[at];
    if member.epoch == LEAVE_FOR_A_WHILE && dice.percent(80) {
        return joining(play, index, at, 1);
    }
    let identity = group.identity(dice, member);
    let member_epoch = match dice.below(14) {
        0 => LEAVE,
        1 | 2 if member.instance_id.is_some() => LEAVE_FOR_A_WHILE,
        // An epoch of 0 would be a join.
        _ => Some(identity.epoch).filter(|&epoch| epoch != JOIN).unwrap_or(99),
    };
    ConsumerGroupHeartbeatRequest {
        group_id: identity.group_id,
        member_id: identity.member_id,
        member_epoch,
        instance_id: identity.instance_id,
        subscribed_topic_names: dice.percent(15).then(|| subscription(play, group)),
        topic_partitions: dice.percent(75).then(|| member.assigned.clone()),
        ..default()
    }
}

/// Makes one field wrong, at least for a member that joins.
fn spoil(dice: &Dice, request: &mut ConsumerGroupHeartbeatRequest) {
    match dice.below(9) {
        0 => request.group_id = dice.pick(&["", " "]).into(),
        1 => request.member_epoch = -3,
        2 => request.instance_id = text(""),
        3 => request.rack_id = text(""),
        4 => request.rebalance_timeout_ms = -1,
        5 => request.subscribed_topic_names = None,
        6 => request.subscribed_topic_regex = text(dice.pick(&["(", "a{2,1}", "(?=a)"])),
        7 => request.server_assignor = text("unknown"),
        _ => request.topic_partitions = None,
    }
}

/// Kafka matches a pattern in its own time, which shows in the epochs. So a group that lasts one
/// step subscribes, and only what it is then subscribed to is compared.
fn subscribe_by_pattern(play: &mut Play<'_>) -> Played {
    let patterns =
        ["a", "[ab]", ".", "c.d", r"c\.d", r"\w+", "re", "(?i)A", "[[:alpha:]]{2,}", "b$", ".*ed"];
    let (group_id, pattern) = (play.name(PATTERNED), play.dice.pick(&patterns));
    let joining = ConsumerGroupHeartbeatRequest {
        group_id: group_id.clone(),
        member_id: "member".into(),
        rebalance_timeout_ms: LONG_MS,
        subscribed_topic_regex: Some(play.name(&format!("(?:{FENCE}|{pattern})"))),
        topic_partitions: Some(Vec::new()),
        ..default()
    };
    play.client.probe_until(&joining, |response| {
        response.assignment.as_ref().is_some_and(|it| !it.topic_partitions.is_empty())
    })?;
    let topics = play.catalog.topics.iter().map(|topic| OffsetDeleteRequestTopic {
        name: topic.name.clone(),
        partitions: vec![default()],
    });
    play.compare(&OffsetDeleteRequest { group_id: group_id.clone(), topics: topics.collect() })?;
    play.client.probe(&ConsumerGroupHeartbeatRequest {
        group_id: group_id.clone(),
        member_id: joining.member_id,
        member_epoch: LEAVE,
        ..default()
    })?;
    play.client.probe(&DeleteGroupsRequest { groups_names: vec![group_id] }).map(drop)
}

fn describe(play: &mut Play<'_>) -> Played {
    play.compare(&ConsumerGroupDescribeRequest {
        group_ids: several_names(play),
        include_authorized_operations: play.dice.flip(),
    })
}
