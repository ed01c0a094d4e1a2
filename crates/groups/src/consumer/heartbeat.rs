//! ConsumerGroupHeartbeat, with which a member joins, stays, learns its partitions and leaves.

use std::cmp::Ordering;
use std::sync::Arc;

use klamm_coordinator::Pattern;
use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_heartbeat::{
    Assignment, ConsumerGroupHeartbeatRequest as Request,
    ConsumerGroupHeartbeatResponse as Response, TopicPartitions,
};

use super::assign::Assignor;
use super::member::{Held, Holding, Profile, Progress};
use super::reconcile::Report;
use super::subscriptions::{Sight, Subscription};
use super::target::Arrival;
use super::validate::{UNCHANGED_TIMEOUT, states_subscription};
use super::{AWAY, ConsumerGroup, Context, JOINING, LEAVING, Partitions, by_topic, of_topic};
use crate::membership::{Claim, Membership};
use crate::refusal::quote;
use crate::{Client, GroupCoordinator, Name, Refusal, Step, migration, name, text};

/// One request from a member that is not leaving.
struct Beat<'a> {
    request: &'a Request,
    client: Client<'a>,
    sight: Option<Sight<'a>>,
    /// With the id that the coordinator made, if the member brought none.
    claim: Claim<'a>,
    owned: Option<Partitions>,
}

/// The response that refuses a heartbeat.
pub fn consumer_heartbeat_refusal(Refusal { code, message }: Refusal) -> Response {
    Response { error_code: code, error_message: message.map(Into::into), ..Default::default() }
}

impl GroupCoordinator {
    /// ConsumerGroupHeartbeat, once it has passed [`check_consumer_heartbeat`]. A request that is
    /// refused changes nothing.
    ///
    /// [`check_consumer_heartbeat`]: crate::check_consumer_heartbeat
    pub fn consumer_heartbeat(
        &mut self,
        step: &mut Step,
        client: Client<'_>,
        sight: Option<Sight<'_>>,
        request: &Request,
    ) -> Response {
        let (group_id, epoch) = (&*request.group_id, request.member_epoch);
        let generated = request.member_id.is_empty().then(|| self.member_ids.generate_bare());
        let member = generated.as_deref().unwrap_or(&request.member_id);
        let claim = Claim { member, instance: request.instance_id.as_deref() };
        let owned = request.topic_partitions.as_ref().map(|topics| {
            topics.iter().flat_map(|it| of_topic(it.topic_id, &it.partitions)).collect()
        });
        let beat = Beat { request, client, sight, claim, owned };
        if epoch == JOINING {
            self.group_or_new(&group_id.into());
        }
        let outcome = self.change_membership(step, group_id, |membership, step, context| {
            let mut admitted = None;
            if let (Membership::Classic(classic), JOINING) = (&*membership, epoch) {
                let planned = migration::plan_upgrade(classic, context)?;
                admitted = Some(planned.admit(step, context, &beat)?);
                migration::upgrade(membership, step, context, planned);
            }
            match (membership, epoch) {
                (Membership::Consumer(group), LEAVING | AWAY) => group.leave(step, claim, epoch),
                (Membership::Consumer(group), _) => {
                    let arrival = admitted.map_or_else(|| group.admit(step, context, &beat), Ok)?;
                    Ok(group.heartbeat(step, context, &beat, arrival))
                }
                (_, LEAVING | AWAY) => Err(Refusal::other_type(group_id, "consumer group")),
                _ => Err(Refusal::other_type(group_id, "consumer group.")),
            }
        });
        let no_group = || match epoch {
            LEAVING | AWAY => Refusal::no_group(group_id),
            _ => {
                let message = format!("Consumer group {} not found.", quote(group_id));
                Refusal::new(ErrorCode::GROUP_ID_NOT_FOUND, message)
            }
        };
        outcome.unwrap_or_else(|| Err(no_group())).unwrap_or_else(consumer_heartbeat_refusal)
    }
}

impl ConsumerGroup {
    /// Makes every check of `beat`, and works out who it is from.
    fn admit(
        &self,
        step: &Step,
        context: Context<'_>,
        beat: &Beat<'_>,
    ) -> Result<Arrival, Refusal> {
        let claimed = self.members.find(beat.claim.member);
        let known_as = if beat.request.member_epoch == JOINING {
            self.find_joiner(beat.claim)?
        } else {
            if claimed.is_none() && beat.claim.instance.is_none() {
                self.check_size(context)?;
            }
            let id = self.members.verify(&self.id, beat.claim)?;
            check_epoch(&self.members[&id].holding, beat)?;
            Some(id)
        };
        if known_as.is_none() {
            self.check_size(context)?;
        }
        let id = claimed.cloned().unwrap_or_else(|| beat.claim.member.into());
        let profile = revise(self.profile_of(known_as.as_ref()), beat)?;
        let arrival = Arrival { id, known_as, profile };
        self.check_bytes(step, &arrival)?;
        Ok(arrival)
    }

    /// The member that a joiner is already, or whose place it takes. A static member can be replaced
    /// once it is away, or at any time if it is classic, since that protocol has no way to be away.
    fn find_joiner(&self, claim: Claim<'_>) -> Result<Option<Name>, Refusal> {
        let claimed = self.members.find(claim.member);
        let holder = claim.instance.and_then(|instance| self.members.with_instance(instance));
        let (Some(holder), Some(instance)) = (holder, claim.instance) else {
            return Ok(claimed.cloned());
        };
        let member = &self.members[holder];
        let is_released = member.holding.epoch == AWAY || member.profile.classic.is_some();
        // The holder itself joins again when it has been fenced, or has missed its first response.
        if claimed.map_or(is_released, |claimed| claimed == holder) {
            return Ok(Some(holder.clone()));
        }
        let (member, instance, holder) = (quote(claim.member), quote(instance), quote(holder));
        let message = format!(
            "Static member {member} with instance id {instance} cannot join the group because the \
             instance id is owned by {holder} member."
        );
        Err(Refusal::new(ErrorCode::UNRELEASED_INSTANCE_ID, message))
    }

    fn heartbeat(
        &mut self,
        step: &Step,
        context: Context<'_>,
        beat: &Beat<'_>,
        arrival: Arrival,
    ) -> Response {
        let (id, request) = (arrival.id.clone(), beat.request);
        let resubscribed = self.receive(step, context, arrival, None);
        if let Some(sight) = beat.sight {
            self.review_pattern(step, context, &id, sight);
        }
        self.refresh_targets(step, context);
        let report = Report { owned: beat.owned.as_ref(), resubscribed };
        let reassigned = self.reconcile(step, context, &id, report);
        self.renew_session(step, context, &id);

        // A client states everything when it joins, and when it may have missed a response.
        let states_all = request.rebalance_timeout_ms != UNCHANGED_TIMEOUT
            && states_subscription(request)
            && beat.owned.is_some();
        let holding = &self.members[&id].holding;
        Response {
            member_id: Some(text(&id)),
            member_epoch: holding.epoch,
            heartbeat_interval_ms: context.timing(&self.id).heartbeat_interval.as_millis() as i32,
            assignment: (reassigned || states_all).then(|| assignment(&holding.assigned)),
            ..Default::default()
        }
    }

    fn leave(&mut self, step: &Step, claim: Claim<'_>, epoch: i32) -> Result<Response, Refusal> {
        let id = self.members.verify(&self.id, claim)?;
        if epoch == LEAVING {
            self.remove_member(step, &id, "left", None);
        } else {
            // It keeps what it is assigned until its session ends, and has given up the rest.
            let holding = Holding {
                epoch: AWAY,
                progress: Progress::Stable,
                revoking: Held::new(),
                ..self.members[&id].holding.clone()
            };
            self.members.set_holding(&id, holding);
            self.rebalance_deadlines.cancel(&id);
        }
        Ok(Response { member_id: Some(text(&id)), member_epoch: epoch, ..Default::default() })
    }
}

/// A member that missed the last response has the epoch before, and nothing that it should not.
fn check_epoch(holding: &Holding, beat: &Beat<'_>) -> Result<(), Refusal> {
    let (stated, known) = (beat.request.member_epoch, holding.epoch);
    let is_assigned = |owned: &Partitions| owned.iter().all(|it| holding.assigned.contains_key(it));
    let missed_one =
        || stated == holding.previous_epoch && beat.owned.as_ref().is_some_and(is_assigned);
    let relation = match stated.cmp(&known) {
        Ordering::Equal => return Ok(()),
        Ordering::Less if missed_one() => return Ok(()),
        Ordering::Less => "smaller",
        Ordering::Greater => "greater",
    };
    let message = format!(
        "The consumer group member has a {relation} member epoch ({stated}) than the one known by \
         the group coordinator ({known}). The member must abandon all its partitions and rejoin."
    );
    Err(Refusal::new(ErrorCode::FENCED_MEMBER_EPOCH, message))
}

/// A request leaves out whatever has not changed.
fn revise(mut profile: Profile, beat: &Beat<'_>) -> Result<Profile, Refusal> {
    let Beat { request, client, .. } = beat;
    let set = |kept: &mut Name, stated: &str| {
        if **kept != *stated {
            *kept = stated.into();
        }
    };
    set(&mut profile.client_id, client.id);
    set(&mut profile.client_host, client.host);
    profile.instance = request.instance_id.as_ref().map(name).or(profile.instance);
    profile.rack = request.rack_id.as_ref().map(name).or(profile.rack);
    let vote = request.server_assignor.as_deref().and_then(Assignor::named);
    profile.assignor = vote.or(profile.assignor);
    profile.classic = None;
    if request.rebalance_timeout_ms != UNCHANGED_TIMEOUT {
        profile.rebalance_timeout_ms = request.rebalance_timeout_ms;
    }
    if states_subscription(request) {
        profile.subscription = Arc::new(resubscribe(&profile.subscription, request)?);
    }
    Ok(profile)
}

fn resubscribe(old: &Subscription, request: &Request) -> Result<Subscription, Refusal> {
    let pattern = match &request.subscribed_topic_regex {
        Some(stated) => (!stated.is_empty()).then(|| name(stated)),
        None => old.pattern.clone(),
    };
    if let Some(new) = pattern.as_ref().filter(|_| pattern != old.pattern)
        && let Err(error) = Pattern::new(new)
    {
        let new = quote(new);
        let message =
            format!("SubscribedTopicRegex `{new}` is not a valid regular expression: {error}.");
        return Err(Refusal::new(ErrorCode::INVALID_REGULAR_EXPRESSION, message));
    }
    let names = match &request.subscribed_topic_names {
        Some(stated) => stated.iter().map(name).collect(),
        None => old.names.clone(),
    };
    Ok(Subscription { names, pattern })
}

fn assignment(assigned: &Held) -> Assignment {
    let topics = by_topic(assigned.keys()).into_iter();
    let topics =
        topics.map(|(topic, partitions)| TopicPartitions { topic_id: topic.0, partitions });
    Assignment { topic_partitions: topics.collect() }
}
