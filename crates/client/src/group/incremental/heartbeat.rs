//! The task that keeps a member in its group, and learns its share.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_wire::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, TopicPartitions,
};
use klamm_wire::{TopicId, Uuid};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Claim, EPOCH_JOIN, Grant, MemberConfig, Share, is_fenced};
use crate::config::wire_millis;
use crate::{Client, Error, Refusal, Route, TopicPartition};

/// A new claim often brings a new share soon after, so the pause starts here and then doubles up
/// to the broker's interval.
const PAUSE_MIN: Duration = Duration::from_millis(100);

pub(super) struct Heartbeats {
    pub(super) client: Client,
    pub(super) config: MemberConfig,
    pub(super) member_id: String,
    pub(super) claim: watch::Receiver<Claim>,
    pub(super) grant: watch::Sender<Grant>,
}

impl Heartbeats {
    /// Returns once the member is out of the group, or may be.
    pub(super) async fn run(mut self) -> Result<(), Error> {
        let mut retry = self.client.retry_for(self.client.config().retry_timeout);
        let mut session_ends = Instant::now() + self.config.session_timeout;
        let (mut assigned, mut names, mut pause) = (Vec::new(), BTreeMap::new(), PAUSE_MIN);
        loop {
            let claim = self.claim.borrow_and_update().clone();
            let (sent_at, epoch) = (Instant::now(), self.grant.borrow().epoch);
            let reply = match epoch {
                EPOCH_JOIN => Ok(self.beat(epoch, &claim).await),
                _ => timeout_at(session_ends, self.beat(epoch, &claim)).await,
            };
            let reply = match reply {
                Ok(Ok(reply)) => reply,
                Ok(Err(error)) if is_fenced(&error) => return Ok(()),
                Ok(Err(error)) => {
                    match retry.failed(error) {
                        Ok(pause) => sleep(pause).await,
                        Err(error) if error.is_retriable() && epoch != EPOCH_JOIN => return Ok(()),
                        Err(error) => return Err(error),
                    }
                    continue;
                }
                // After a session's silence, the partitions may be someone else's.
                Err(_) => return Ok(()),
            };
            retry.succeeded();
            let interval = u64::try_from(reply.heartbeat_interval_ms).unwrap_or_default();
            let interval = PAUSE_MIN.max(Duration::from_millis(interval));
            session_ends = sent_at + interval + self.config.session_timeout;

            assigned = reply.assignment.map_or(assigned, |it| it.topic_partitions);
            let share = self.name(&assigned, &claim.topics, &mut names).await;
            self.grant.send_replace(Grant { epoch: reply.member_epoch, share });
            pause = tokio::select! {
                () = sleep(pause.min(interval)) => interval.min(pause * 2),
                Ok(()) = self.claim.changed() => PAUSE_MIN,
            };
        }
    }

    /// Every heartbeat has every field, so that a lost request or reply needs no care.
    async fn beat(
        &self,
        epoch: i32,
        claim: &Claim,
    ) -> Result<ConsumerGroupHeartbeatResponse, Error> {
        let mut owned: BTreeMap<Uuid, Vec<i32>> = BTreeMap::new();
        for (partition, topic_id) in &claim.owned {
            owned.entry(*topic_id).or_default().push(partition.index);
        }
        let owned = owned
            .into_iter()
            .map(|(topic_id, partitions)| TopicPartitions { topic_id, partitions });
        let request = ConsumerGroupHeartbeatRequest {
            group_id: self.config.group.as_str().into(),
            member_id: self.member_id.as_str().into(),
            member_epoch: epoch,
            rebalance_timeout_ms: wire_millis(self.config.rebalance_timeout),
            subscribed_topic_names: Some(
                claim.topics.iter().map(|it| it.as_str().into()).collect(),
            ),
            topic_partitions: Some(owned.collect()),
            ..Default::default()
        };
        let route = Route::Coordinator(&self.config.group);
        let reply = self.client.try_call(route, &request, Duration::ZERO, |reply| {
            Refusal::check(reply.error_code, reply.error_message.as_ref())?;
            Ok(reply)
        });
        reply.await
    }

    /// The partitions of `assigned` whose topics can be named. The rest wait for the next
    /// heartbeat: the broker that is asked may not have heard of a new topic yet.
    async fn name(
        &self,
        assigned: &[TopicPartitions],
        subscribed: &[String],
        names: &mut BTreeMap<TopicId, String>,
    ) -> Share {
        if assigned.iter().any(|topic| !names.contains_key(&TopicId(topic.topic_id))) {
            let subscribed = Vec::from_iter(subscribed.iter().map(String::as_str));
            if let Ok(topics) = self.client.try_topics_among(&subscribed).await {
                *names = topics.into_iter().filter_map(|it| Some((it.id?, it.name))).collect();
            }
        }
        let mut share = Share::new();
        for TopicPartitions { topic_id, partitions } in assigned {
            if let Some(name) = names.get(&TopicId(*topic_id)) {
                share.extend(
                    partitions.iter().map(|it| (TopicPartition::new(name, *it), *topic_id)),
                );
            }
        }
        share
    }
}
