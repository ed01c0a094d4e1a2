//! The play's groups, and the members that it acts for.
//!
//! Where Kafka's choice hangs on the order of a hash table, no step leaves it a choice: a leader
//! leaves at most one heir, votes on the protocol do not tie, and the uniform assignor has one
//! member to assign to.

pub(super) mod admin;
pub(super) mod classic;
pub(super) mod consumer;
pub(super) mod offsets;

use klamm_wire::messages::consumer_group_describe::ConsumerGroupDescribeRequest;
use klamm_wire::messages::consumer_group_heartbeat::TopicPartitions;
use klamm_wire::messages::delete_groups::DeleteGroupsRequest;
use klamm_wire::messages::describe_groups::{DescribeGroupsRequest, DescribedGroup};
use klamm_wire::messages::join_group::JoinGroupRequest;
use klamm_wire::messages::leave_group::{LeaveGroupRequest, MemberIdentity};
use klamm_wire::messages::offset_fetch::{OffsetFetchRequest, OffsetFetchRequestGroup};

use super::*;

/// The group whose settings are changed at will. It never has members.
pub(super) const CONFIGURED: &str = "configured";

pub(super) struct Group {
    name: Str,
    /// Places for members of each protocol, which may be vacant.
    classic: Vec<Member>,
    consumers: Vec<Member>,
    /// The ids of members that have left or were replaced.
    former_ids: Vec<Str>,
    leader: Str,
    assignor: &'static str,
}

#[derive(Clone, Default)]
struct Member {
    /// Empty while the place is vacant.
    id: Str,
    instance_id: Option<Str>,
    /// Its generation, or its member epoch.
    epoch: i32,
    /// How a classic member last joined.
    join: JoinGroupRequest,
    /// What the broker last assigned to a member of the consumer protocol.
    assigned: Vec<TopicPartitions>,
}

/// Who a request claims to be from.
pub(super) struct Identity {
    pub(super) group_id: Str,
    pub(super) member_id: Str,
    pub(super) instance_id: Option<Str>,
    pub(super) epoch: i32,
}

pub(super) fn all(prefix: &str) -> Vec<Group> {
    let shapes = [
        ("classic", 3, 0, ""),
        ("range", 0, 3, "range"),
        ("uniform", 0, 1, "uniform"),
        ("mixed", 1, 1, "range"),
        (CONFIGURED, 0, 0, ""),
    ];
    let groups = shapes.map(|(suffix, classic, consumers, assignor)| Group {
        name: format!("{prefix}{suffix}").into(),
        classic: vec![Member::default(); classic],
        consumers: vec![Member::default(); consumers],
        former_ids: Vec::new(),
        leader: Str::new(),
        assignor,
    });
    groups.into()
}

impl Group {
    /// The member as it is, mostly, or else with a wrong id, instance or epoch.
    fn identity(&self, dice: &Dice, member: &Member) -> Identity {
        let wrong_ids = [&self.former_ids[..], &["stranger".into(), Str::new()]].concat();
        let instances = [None, text("unknown"), text("instance-0"), text("instance-1")];
        let mut identity = Identity {
            group_id: if dice.percent(2) { Str::new() } else { self.name.clone() },
            member_id: dice.mostly(member.id.clone(), &wrong_ids),
            instance_id: member.instance_id.clone(),
            epoch: dice.mostly(member.epoch, &[member.epoch - 1, member.epoch + 1, -1]),
        };
        // With no id, another's instance would act for that member.
        if !identity.member_id.is_empty() {
            identity.instance_id = dice.mostly(identity.instance_id, &instances);
        }
        identity
    }

    /// One of its members, or an outsider such as an admin tool.
    fn anyone(&self, dice: &Dice) -> Identity {
        let members = self.classic.iter().chain(&self.consumers);
        let members: Vec<_> = members.filter(|member| !member.id.is_empty()).collect();
        let outsider = Member { epoch: -1, ..default() };
        let is_outsider = members.is_empty() || dice.percent(15);
        let mut identity =
            self.identity(dice, if is_outsider { &outsider } else { dice.pick(&members) });
        // The group with the empty name would be shared with other plays.
        identity.group_id = self.name.clone();
        identity
    }
}

pub(super) fn anyone(play: &Play<'_>) -> Identity {
    play.groups[play.dice.below(play.groups.len())].anyone(&play.dice)
}

fn several_names(play: &Play<'_>) -> Vec<Str> {
    let name = || play.dice.mostly(anyone(play).group_id, &[Str::new(), play.name("unknown")]);
    play.dice.several_by(name, Str::clone)
}

fn description_of(group: &Str) -> DescribeGroupsRequest {
    DescribeGroupsRequest { groups: vec![group.clone()], ..default() }
}

fn look_at(play: &mut Play<'_>, group: usize) -> io::Result<DescribedGroup> {
    Ok(play.client.probe(&description_of(&play.groups[group].name))?.groups.remove(0))
}

/// Deletes a group that has nothing. Kafka makes one for a request that it then refuses.
pub(super) fn sweep(play: &mut Play<'_>, group: &Str) -> Played {
    let described = play.client.probe(&description_of(group))?.groups.remove(0);
    // Kafka shows it as dead until the coordinator next writes.
    let is_bare =
        ["Empty", "Dead"].contains(&&*described.group_state) && described.protocol_type.is_empty();
    if !is_bare || group.is_empty() {
        return Ok(());
    }
    let mut request = stable_offsets_of([group.clone()]);
    request.groups[0].topics = None;
    if play.client.probe(&request)?.groups[0].topics.is_empty() {
        play.client.probe(&DeleteGroupsRequest { groups_names: vec![group.clone()] })?;
    }
    Ok(())
}

/// The group's members, whichever protocol it is of.
fn member_ids(play: &mut Play<'_>, group: usize) -> io::Result<Vec<Str>> {
    let mut ids = Vec::from_iter(look_at(play, group)?.members.into_iter().map(|it| it.member_id));
    if play.serves::<ConsumerGroupDescribeRequest>() {
        let group_ids = vec![play.groups[group].name.clone()];
        let mut response =
            play.client.probe(&ConsumerGroupDescribeRequest { group_ids, ..default() })?;
        ids.extend(response.groups.remove(0).members.into_iter().map(|it| it.member_id));
    }
    Ok(ids)
}

pub(super) fn stable_offsets_of(groups: impl IntoIterator<Item = Str>) -> OffsetFetchRequest {
    let groups =
        groups.into_iter().map(|group_id| OffsetFetchRequestGroup { group_id, ..default() });
    OffsetFetchRequest { groups: groups.collect(), require_stable: true, ..default() }
}

/// Waits for what the coordinators are writing by themselves, as for a topic that was deleted.
/// Kafka answers a request for stable offsets only once all earlier writes are committed.
pub(super) fn settle(play: &mut Play<'_>) -> Played {
    let names = play.groups.iter().map(|group| group.name.clone());
    play.client.probe(&stable_offsets_of(names)).map(drop)
}

pub(super) fn tidy(play: &mut Play<'_>) -> Played {
    consumer::tidy(play)?;
    for group in 0..play.groups.len() {
        let members = member_ids(play, group)?.into_iter();
        let members = members.map(|member_id| MemberIdentity { member_id, ..default() });
        let group_id = play.groups[group].name.clone();
        play.client.probe(&LeaveGroupRequest {
            group_id,
            members: members.collect(),
            ..default()
        })?;
    }
    let groups_names = play.groups.iter().map(|group| group.name.clone()).collect();
    play.client.probe(&DeleteGroupsRequest { groups_names }).map(drop)
}
