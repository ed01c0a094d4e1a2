//! Classic members of a consumer group, which it has while it moves between the protocols.
//!
//! JoinGroup does the work of a heartbeat that states everything, and is answered at once with the
//! member's epoch for a generation. No member is told that it leads. SyncGroup collects the
//! partitions, and Heartbeat says to join again whenever that would move the member on.

use std::sync::Arc;

use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_protocol::ConsumerProtocolSubscription;
use klamm_wire::messages::join_group::JoinGroupResponse;
use klamm_wire::messages::leave_group::MemberIdentity;
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};

use super::member::{Profile, Progress};
use super::reconcile::Report;
use super::subscriptions::Subscription;
use super::target::Arrival;
use super::{ConsumerGroup, Context, Partitions};
use crate::classic::{Join, Protocol, Terms};
use crate::embedded::{self, CONSUMER};
use crate::membership::Claim;
use crate::{Name, Step, join_refusal, name, text};

impl Profile {
    /// Takes what a classic member says in its first protocol, and gives the partitions that it
    /// owns. `None` if that is malformed.
    pub(super) fn set_classic(&mut self, context: Context<'_>, terms: Terms) -> Option<Partitions> {
        let stated: ConsumerProtocolSubscription =
            embedded::read(&terms.protocols.first()?.metadata)?;
        let names = stated.topics.iter().map(name).collect();
        self.subscription = Arc::new(Subscription { names, pattern: None });
        self.rack = stated.rack_id.as_ref().map(name).or(self.rack.take());
        self.rebalance_timeout_ms = terms.rebalance_timeout_ms;
        self.classic = Some(terms);
        Some(embedded::partitions(context.image(), &stated.owned_partitions))
    }

    /// The protocol that a classic member is told to follow.
    pub(super) fn protocol(&self) -> Option<&Protocol> {
        self.classic.as_ref()?.protocols.first()
    }
}

impl ConsumerGroup {
    pub(crate) fn classic_join(
        &mut self,
        step: &Step,
        context: Context<'_>,
        join: Join<'_>,
        fresh_id: Name,
    ) -> Result<JoinGroupResponse, ErrorCode> {
        let (request, instance) = (join.request, join.request.group_instance_id.as_deref());
        self.check_classic_join(context, &join)?;
        let (id, known_as) = match (&*request.member_id, instance) {
            ("", None) => (fresh_id, None),
            ("", Some(instance)) => (fresh_id, self.members.with_instance(instance).cloned()),
            (member, None) => (member.into(), self.members.find(member).cloned()),
            (member, instance) => {
                let id = self.members.verify(&self.id, Claim { member, instance })?;
                (id.clone(), Some(id))
            }
        };
        if known_as.is_none() {
            self.check_size(context)?;
        }
        if join.needs_id() {
            return Ok(join_refusal(&id, ErrorCode::MEMBER_ID_REQUIRED));
        }
        let mut profile = self.profile_of(known_as.as_ref());
        profile.instance = instance.map(Name::from).or(profile.instance);
        (profile.client_id, profile.client_host) = (join.client.id.into(), join.client.host.into());
        let owned = profile.set_classic(context, join.terms);
        let owned = owned.ok_or(ErrorCode::INCONSISTENT_GROUP_PROTOCOL)?;
        let arrival = Arrival { id: id.clone(), known_as, profile };
        self.check_bytes(step, &arrival)?;

        let resubscribed = self.receive(step, context, arrival, request.reason.as_deref());
        self.refresh_targets(step, context);
        self.reconcile(step, context, &id, Report { owned: Some(&owned), resubscribed });
        self.renew_session(step, context, &id);
        self.start_rebalance_timeout(step, &id);
        self.may_be_all_classic = true;
        let member = &self.members[&id];
        Ok(JoinGroupResponse {
            generation_id: member.holding.epoch,
            protocol_type: Some(CONSUMER.into()),
            protocol_name: member.profile.protocol().map(|protocol| text(&protocol.name)),
            member_id: text(&id),
            ..Default::default()
        })
    }

    /// The classic members must have a protocol in common, for when the group becomes classic.
    fn check_classic_join(&self, context: Context<'_>, join: &Join<'_>) -> Result<(), ErrorCode> {
        let mut protocols = join.terms.protocols.iter();
        let fits = *join.request.protocol_type == *CONSUMER
            && protocols.any(|protocol| self.members.all_classic_support(&protocol.name));
        match fits && context.settings.may_mix() {
            true => Ok(()),
            false => Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL),
        }
    }

    pub(crate) fn classic_sync(
        &mut self,
        step: &Step,
        context: Context<'_>,
        request: &SyncGroupRequest,
    ) -> Result<SyncGroupResponse, ErrorCode> {
        let claim =
            Claim { member: &request.member_id, instance: request.group_instance_id.as_deref() };
        let (id, protocol) = self.verify_classic(claim, request.generation_id)?;
        if request.protocol_type.as_deref().is_some_and(|stated| stated != CONSUMER)
            || request.protocol_name.as_deref().is_some_and(|stated| *stated != *protocol.name)
        {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        // A member that must give up partitions learns which from this very response.
        let holding = &self.members[&id].holding;
        if holding.epoch != self.assignment_epoch && holding.progress != Progress::Revoking {
            return Err(self.demand_join(step, &id));
        }
        let assigned = holding.assigned.keys();
        let assignment = embedded::assignment(context.image(), &protocol.metadata, assigned);
        self.rebalance_deadlines.cancel(&id);
        self.renew_session(step, context, &id);
        Ok(SyncGroupResponse {
            protocol_type: request.protocol_type.clone(),
            protocol_name: request.protocol_name.clone(),
            assignment,
            ..Default::default()
        })
    }

    pub(crate) fn classic_heartbeat(
        &mut self,
        step: &Step,
        context: Context<'_>,
        claim: Claim<'_>,
        generation: i32,
    ) -> Result<(), ErrorCode> {
        let (id, _) = self.verify_classic(claim, generation)?;
        self.renew_session(step, context, &id);
        self.refresh_targets(step, context);
        let member = &self.members[&id];
        let can_move_on = match member.holding.progress {
            _ if member.holding.epoch != self.assignment_epoch => true,
            Progress::Stable => false,
            Progress::Revoking => true,
            // Each join stops an eager member, so it is asked only when it can have everything.
            Progress::Waiting => {
                member.target.iter().all(|it| self.members.is_available(it, &member.holding))
            }
        };
        if can_move_on { Err(self.demand_join(step, &id)) } else { Ok(()) }
    }

    /// LeaveGroup, with which an operator can also remove a member of the consumer protocol.
    pub(crate) fn classic_leave(
        &mut self,
        step: &Step,
        leaving: &[MemberIdentity],
    ) -> Vec<ErrorCode> {
        let find = |identity: &MemberIdentity| match (
            &*identity.member_id,
            identity.group_instance_id.as_deref(),
        ) {
            ("", Some(instance)) => {
                self.members.with_instance(instance).cloned().ok_or(ErrorCode::UNKNOWN_MEMBER_ID)
            }
            (member, instance) => Ok(self.members.verify(&self.id, Claim { member, instance })?),
        };
        let found: Vec<_> = leaving.iter().map(find).collect();
        for (identity, id) in leaving.iter().zip(&found) {
            if let Some(id) = id.as_ref().ok().filter(|id| self.members.find(id).is_some()) {
                self.remove_member(step, id, "left", identity.reason.as_deref());
            }
        }
        found.into_iter().map(|id| id.err().unwrap_or(ErrorCode::NONE)).collect()
    }

    fn verify_classic(
        &self,
        claim: Claim<'_>,
        generation: i32,
    ) -> Result<(Name, Protocol), ErrorCode> {
        let id = self.members.verify(&self.id, claim)?;
        let member = &self.members[&id];
        let protocol = member.profile.protocol().ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        if generation != member.holding.epoch {
            return Err(ErrorCode::ILLEGAL_GENERATION);
        }
        Ok((id, protocol.clone()))
    }

    fn demand_join(&mut self, step: &Step, id: &Name) -> ErrorCode {
        if !self.rebalance_deadlines.contains(id) {
            self.start_rebalance_timeout(step, id);
        }
        ErrorCode::REBALANCE_IN_PROGRESS
    }
}
