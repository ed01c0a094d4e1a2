//! JoinGroup: new members, members that join again, and static members that have restarted.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use klamm_coordinator::Ticket;
use klamm_wire::messages::join_group::{
    JoinGroupRequest, JoinGroupResponse, JoinGroupResponseMember,
};
use klamm_wire::{ErrorCode, Str};

use super::members::{Member, Protocol, Terms};
use super::{ClassicGroup, State, text};
use crate::member_ids::PendingId;
use crate::membership::{Claim, Membership};
use crate::{Client, GroupCoordinator, GroupSettings, Name, Reply, Step, migration};

const FIRST_VERSION_WITH_REBALANCE_TIMEOUT: i16 = 1;
const FIRST_VERSION_WITH_MEMBER_ID_REQUIRED: i16 = 4;
const FIRST_VERSION_WITH_SKIP_ASSIGNMENT: i16 = 9;

/// How long a new member's JoinGroup may wait. Its client has given up by then, and each of its
/// retries would otherwise leave one more member behind.
const NEW_MEMBER_TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// A group's members may take this many times the size of the largest batch in memory. The group
/// must fit in one batch to be stored, but with only one protocol for each member.
const MEMBER_BYTES_PER_BATCH_BYTE: usize = 16;

/// One JoinGroup request.
pub(crate) struct Join<'a> {
    pub(crate) request: &'a JoinGroupRequest,
    version: i16,
    pub(crate) client: Client<'a>,
    pub(crate) terms: Terms,
}

impl Join<'_> {
    pub(crate) fn instance(&self) -> Option<&str> {
        self.request.group_instance_id.as_deref()
    }

    /// Whether it is from a dynamic member that must first learn its id.
    pub(crate) fn needs_id(&self) -> bool {
        let is_unnamed = self.request.member_id.is_empty() && self.instance().is_none();
        is_unnamed && self.version >= FIRST_VERSION_WITH_MEMBER_ID_REQUIRED
    }
}

/// Who is joining.
enum Joiner {
    /// A dynamic member that must first learn its id, so that a retry is known for one.
    Unnamed(Name),
    New(Name),
    Known(Name),
    Restarted {
        old: Name,
        new: Name,
    },
}

/// The response that refuses a JoinGroup from `member_id`.
pub fn join_refusal(member_id: &str, error_code: ErrorCode) -> JoinGroupResponse {
    let member_id = member_id.into();
    JoinGroupResponse { error_code, member_id, protocol_name: None, ..Default::default() }
}

impl GroupCoordinator {
    /// JoinGroup. The ticket gets a [`Reply::Join`], at the end of the join phase if there is one.
    pub fn join(
        &mut self,
        step: &mut Step,
        ticket: Ticket,
        client: Client<'_>,
        version: i16,
        request: &JoinGroupRequest,
    ) {
        if let Err(code) = self.check_join(request) {
            return step.answer(ticket, Reply::Join(join_refusal(&request.member_id, code)));
        }
        let join = Join { request, version, client, terms: terms(version, request) };
        let fresh_id = self.member_ids.generate(join.instance().unwrap_or(client.id));
        let group = self.group_or_new(&Name::from(&*request.group_id)).membership.id().clone();
        let pending = self.change_membership(step, &group, |membership, step, context| {
            if matches!(membership, Membership::Consumer(group) if group.is_empty())
                && request.member_id.is_empty()
            {
                migration::vacate(membership, step);
            }
            let joined = match membership {
                Membership::Classic(group) => {
                    return group.join(step, ticket, context.settings, join, fresh_id);
                }
                Membership::Consumer(group) if group.is_empty() => {
                    Ok(join_refusal(&request.member_id, ErrorCode::UNKNOWN_MEMBER_ID))
                }
                Membership::Consumer(group) => group.classic_join(step, context, join, fresh_id),
            };
            step.answer(ticket, Reply::Join(joined.unwrap_or_else(|code| join_refusal("", code))));
            None
        });
        if let Some(member) = pending.flatten() {
            self.member_ids.note_pending(PendingId { group, member });
        }
        while let Some(PendingId { group, member }) = self.member_ids.pop_excess() {
            self.change_classic(step, &group, |group, step| {
                if group.pending.cancel(&member) {
                    group.end_join_phase_if_all_joined(step);
                }
            });
        }
    }

    fn check_join(&self, request: &JoinGroupRequest) -> Result<(), ErrorCode> {
        if request.group_id.is_empty() {
            Err(ErrorCode::INVALID_GROUP_ID)
        } else if !self.settings.session_timeouts_ms.contains(&request.session_timeout_ms) {
            Err(ErrorCode::INVALID_SESSION_TIMEOUT)
        } else if !request.member_id.is_empty() && !self.groups.contains_key(&*request.group_id) {
            Err(ErrorCode::UNKNOWN_MEMBER_ID)
        } else {
            Ok(())
        }
    }
}

fn terms(version: i16, request: &JoinGroupRequest) -> Terms {
    let mut seen = BTreeSet::new();
    let protocols = request.protocols.iter().filter(|protocol| seen.insert(&protocol.name));
    Terms {
        session_timeout_ms: request.session_timeout_ms,
        rebalance_timeout_ms: match version {
            FIRST_VERSION_WITH_REBALANCE_TIMEOUT.. => request.rebalance_timeout_ms.max(0),
            _ => request.session_timeout_ms,
        },
        protocols: protocols
            .map(|protocol| Protocol {
                name: Name::from(&*protocol.name),
                metadata: Bytes::copy_from_slice(&protocol.metadata),
            })
            .collect(),
    }
}

impl ClassicGroup {
    /// Gives the id that has become pending, if one has.
    fn join(
        &mut self,
        step: &mut Step,
        ticket: Ticket,
        settings: &GroupSettings,
        join: Join<'_>,
        fresh_id: Name,
    ) -> Option<Name> {
        let claimed = &join.request.member_id;
        if !self.has_room(step, settings, &join) {
            step.answer(ticket, Reply::Join(join_refusal("", ErrorCode::GROUP_MAX_SIZE_REACHED)));
            if self.members.get(claimed).is_some() {
                self.evict(step, claimed, "does not fit in the group");
            }
            return None;
        }
        match self.identify(&join, fresh_id) {
            Err(code) => step.answer(ticket, Reply::Join(join_refusal(claimed, code))),
            Ok(Joiner::Unnamed(id)) => {
                self.pending.set(id.clone(), step.now().monotonic + join.terms.session_timeout());
                step.answer(ticket, Reply::Join(join_refusal(&id, ErrorCode::MEMBER_ID_REQUIRED)));
                return Some(id);
            }
            Ok(Joiner::New(id)) => self.add_member(step, ticket, settings, join, id),
            Ok(Joiner::Known(id)) => self.rejoin(step, ticket, join, id),
            Ok(Joiner::Restarted { old, new }) => {
                self.replace_member(step, ticket, join, &old, new)
            }
        }
        None
    }

    fn has_room(&self, step: &Step, settings: &GroupSettings, join: &Join<'_>) -> bool {
        let claimed = &*join.request.member_id;
        let member = match join.instance() {
            Some(instance) => self.members.with_instance(instance),
            None => self.members.get(claimed),
        };
        let bytes = self.members.bytes() - member.map_or(0, |member| member.terms.bytes());
        let bytes_max = step.batch_bytes_max().saturating_mul(MEMBER_BYTES_PER_BATCH_BYTE);
        if bytes + join.terms.bytes() > bytes_max {
            tracing::warn!(
                group = ?self.id,
                client = ?join.client.id,
                "refused a member: the group's subscriptions would pass {bytes_max} bytes; \
                 raise max.message.bytes of __consumer_offsets to allow more"
            );
            return false;
        }
        match self.state {
            // Counting only those that have joined lets a group shrink to a lowered limit.
            State::Preparing(_) => {
                member.is_some_and(|member| self.joining.contains_key(&member.id))
                    || self.joining.len() < settings.members_max
            }
            _ => member.is_some() || self.members.len() < settings.members_max,
        }
    }

    fn identify(&self, join: &Join<'_>, fresh_id: Name) -> Result<Joiner, ErrorCode> {
        let request = join.request;
        let type_fits = match self.state {
            State::Empty(_) => !request.protocol_type.is_empty(),
            _ => self.protocol_type.as_deref() == Some(&request.protocol_type),
        };
        if !type_fits || !join.terms.protocols.iter().any(|it| self.members.all_support(&it.name)) {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        Ok(match (&*request.member_id, join.instance()) {
            _ if join.needs_id() => Joiner::Unnamed(fresh_id),
            ("", instance) => match instance.and_then(|it| self.members.with_instance(it)) {
                Some(old) => Joiner::Restarted { old: old.id.clone(), new: fresh_id },
                None => Joiner::New(fresh_id),
            },
            (member, None) if self.pending.contains(member) => Joiner::New(member.into()),
            (member, instance) => {
                Joiner::Known(self.members.verify(Claim { member, instance })?.id.clone())
            }
        })
    }

    fn add_member(
        &mut self,
        step: &mut Step,
        ticket: Ticket,
        settings: &GroupSettings,
        join: Join<'_>,
        id: Name,
    ) {
        if self.members.is_empty() {
            self.protocol_type = Some(Name::from(&*join.request.protocol_type));
            self.leader = Some(id.clone());
        }
        self.pending.cancel(&id);
        self.members.insert(Member {
            id: id.clone(),
            instance: join.instance().map(Name::from),
            client_id: join.client.id.into(),
            client_host: join.client.host.into(),
            terms: join.terms,
            assignment: Bytes::new(),
            is_new: true,
        });
        self.sessions.set(id.clone(), step.now().monotonic + NEW_MEMBER_TIMEOUT);
        self.joining.insert(id.clone(), ticket);
        let cause = self.blame(&id, "joined", join.request.reason.as_deref());
        match &mut self.state {
            State::Empty(_) => self.start_first_rebalance(step, cause, settings),
            State::Preparing(Some(delay)) => delay.member_added = true,
            _ => self.rebalance(step, cause),
        }
    }

    fn rejoin(&mut self, step: &mut Step, ticket: Ticket, join: Join<'_>, id: Name) {
        let unchanged =
            self.members.get(&id).is_some_and(|it| it.terms.protocols == join.terms.protocols);
        let missed_the_response = match self.state {
            State::Completing => unchanged,
            // This is how a leader asks for a rebalance, when a topic has grown for example.
            State::Stable => unchanged && !self.is_leader(&id),
            State::Empty(_) | State::Preparing(_) => false,
        };
        if missed_the_response {
            return step.answer(ticket, Reply::Join(self.join_response(&id)));
        }
        self.members.update(&id, |member| member.terms = join.terms);
        if let Some(earlier) = self.joining.insert(id.clone(), ticket) {
            step.answer(earlier, Reply::Join(join_refusal(&id, ErrorCode::REBALANCE_IN_PROGRESS)));
        }
        let event = if unchanged { "asked for a rebalance" } else { "joined on new terms" };
        let reason = join.request.reason.as_deref();
        self.rebalance(step, self.blame(&id, event, reason));
    }

    /// A restarted static member takes the place of its earlier self, which is fenced.
    fn replace_member(
        &mut self,
        step: &mut Step,
        ticket: Ticket,
        join: Join<'_>,
        old: &Name,
        new: Name,
    ) {
        self.fail_requests(step, old, ErrorCode::FENCED_INSTANCE_ID);
        self.sessions.cancel(old);
        self.members.update(old, |member| {
            (member.id, member.terms, member.is_new) = (new.clone(), join.terms, false);
        });
        self.renew_session(step, &new);
        if self.unsynced.remove(old) {
            self.unsynced.insert(new.clone());
        }
        let leads = self.is_leader(old);
        if leads {
            self.leader = Some(new.clone());
        }

        // In `Completing` the leader is assigning work to the old id, so that needs a rebalance.
        let carries_on = self.state == State::Stable && self.members.vote() == self.protocol;
        if carries_on && step.write([self.record(step.now().wall)]).is_ok() {
            let mut response = self.join_response(&new);
            // A stable group ignores assignments, so its leader must not compute one. An old
            // client cannot be told that, and is told instead that another member leads.
            if join.version >= FIRST_VERSION_WITH_SKIP_ASSIGNMENT {
                response.skip_assignment = leads;
            } else if leads {
                (response.leader, response.members) = (text(old), Vec::new());
            }
            return step.answer(ticket, Reply::Join(response));
        }
        self.joining.insert(new.clone(), ticket);
        let reason = join.request.reason.as_deref();
        self.rebalance(step, self.blame(&new, "restarted", reason));
    }

    /// Tells `member` of the current generation. Only the leader is told who else is in it.
    pub(super) fn join_response(&self, member: &str) -> JoinGroupResponse {
        let mut members = Vec::new();
        if self.is_leader(member) {
            members.extend(self.members.iter().map(|member| JoinGroupResponseMember {
                member_id: text(&member.id),
                group_instance_id: member.instance.as_ref().map(text),
                metadata: member.metadata(self.protocol.as_deref()),
            }));
        }
        JoinGroupResponse {
            generation_id: self.generation,
            protocol_type: self.protocol_type.as_ref().map(text),
            protocol_name: self.protocol.as_ref().map(text),
            leader: self.leader.as_ref().map(text).unwrap_or_default(),
            member_id: Str::from(member),
            members,
            ..Default::default()
        }
    }
}
