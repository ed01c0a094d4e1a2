//! Membership under the consumer protocol (KIP-848), in which the broker assigns partitions.
//!
//! A task sends heartbeats from joining until the member leaves or is fenced. It publishes each
//! [`Grant`], and reports the [`Claim`] that the member last made. The broker hands a partition on
//! only once a claim lacks it, and the member makes a new claim only after it has committed.

mod heartbeat;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_wire::messages::consumer_group_describe::{Assignment, ConsumerGroupDescribeRequest};
use klamm_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use klamm_wire::{ErrorCode, Uuid};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use self::heartbeat::Heartbeats;
use super::MemberConfig;
use crate::{Client, Error, Offsets, Route, TopicPartition};

const EPOCH_JOIN: i32 = 0;
const EPOCH_LEAVE: i32 = -1;
/// Keeps a coordinator that fences every join from being asked without rest.
const REJOIN_PAUSE: Duration = Duration::from_millis(50);

/// Partitions, each with its topic's id, which is the only name that this protocol has for it.
type Share = BTreeMap<TopicPartition, Uuid>;

/// What the member tells the coordinator.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Claim {
    topics: Vec<String>,
    owned: Share,
}

/// What the coordinator last told the member.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Grant {
    epoch: i32,
    share: Share,
}

#[derive(Debug)]
pub(super) struct IncrementalMember {
    client: Client,
    pub(super) config: MemberConfig,
    id: String,
    claim: watch::Sender<Claim>,
    grant: watch::Receiver<Grant>,
    /// Empty while the member is not in the group.
    heartbeats: JoinSet<Result<(), Error>>,
}

impl IncrementalMember {
    pub(super) fn new(client: &Client, config: MemberConfig) -> IncrementalMember {
        IncrementalMember {
            client: client.with_own_connections(),
            config,
            id: Uuid(fastrand::u128(..)).to_string(),
            claim: watch::Sender::default(),
            grant: watch::channel(Grant::default()).1,
            heartbeats: JoinSet::new(),
        }
    }

    pub(super) async fn join(&mut self) -> Result<Vec<TopicPartition>, Error> {
        loop {
            if self.heartbeats.is_empty() {
                self.start_heartbeats();
            }
            let granted = self.grant.wait_for(|grant| grant.epoch != EPOCH_JOIN).await;
            let share = granted.ok().map(|grant| grant.share.clone());
            // The last grant of a task that has ended is void.
            if let Some(owned) = share.filter(|_| self.grant.has_changed().is_ok()) {
                let share = owned.keys().cloned().collect();
                self.claim.send_replace(Claim { topics: self.config.topics.clone(), owned });
                return Ok(share);
            }
            self.heartbeats_ended().await?;
            sleep(REJOIN_PAUSE).await;
        }
    }

    fn start_heartbeats(&mut self) {
        self.claim.send_replace(Claim { topics: self.config.topics.clone(), owned: Share::new() });
        let grant = watch::Sender::default();
        self.grant = grant.subscribe();
        let heartbeats = Heartbeats {
            client: self.client.clone(),
            config: self.config.clone(),
            member_id: self.id.clone(),
            claim: self.claim.subscribe(),
            grant,
        };
        self.heartbeats.spawn(heartbeats.run());
    }

    async fn heartbeats_ended(&mut self) -> Result<(), Error> {
        match self.heartbeats.join_next().await {
            Some(ended) => ended.expect("the heartbeat task neither panics nor is aborted"),
            None => Ok(()),
        }
    }

    pub(super) async fn rebalancing(&mut self) -> Result<(), Error> {
        let claim = &self.claim;
        let changed = self.grant.wait_for(|grant| grant.share != claim.borrow().owned);
        if changed.await.is_ok() { Ok(()) } else { self.heartbeats_ended().await }
    }

    pub(super) async fn is_settled(&self) -> Result<bool, Error> {
        let request = ConsumerGroupDescribeRequest {
            group_ids: vec![self.config.group.as_str().into()],
            include_authorized_operations: false,
        };
        let group = self.client.call(Route::Coordinator(&self.config.group), &request, |mut it| {
            let group = it.groups.pop().ok_or(Error::Incomplete("group"))?;
            group.error_code.into_result()?;
            Ok(group)
        });
        let group = group.await?;
        let listed = |assignment: &Assignment| -> BTreeSet<_> {
            let topics = assignment.topic_partitions.iter();
            topics.flat_map(|it| it.partitions.iter().map(|index| (it.topic_id, *index))).collect()
        };
        let owned = self.claim.borrow().owned.iter().map(|(it, id)| (*id, it.index)).collect();
        let this = group.members.iter().find(|member| *member.member_id == *self.id);
        Ok(group.assignment_epoch == group.group_epoch
            && this.is_some_and(|member| listed(&member.target_assignment) == owned))
    }

    pub(super) async fn commit(&self, offsets: &Offsets) -> Result<bool, Error> {
        let mut grant = self.grant.clone();
        loop {
            let epoch = grant.borrow_and_update().epoch;
            match self.client.commit(&self.config.group, epoch, &self.id, offsets).await {
                Ok(()) => return Ok(true),
                // A heartbeat has raised the epoch, and its reply may still be on its way.
                Err(error) if error.code() == Some(ErrorCode::STALE_MEMBER_EPOCH) => {
                    let raised = grant.wait_for(|grant| grant.epoch != epoch);
                    if !matches!(timeout(self.config.session_timeout, raised).await, Ok(Ok(_))) {
                        return Ok(false);
                    }
                }
                Err(error) if is_fenced(&error) => return Ok(false),
                Err(error) => return Err(error),
            }
        }
    }

    pub(super) async fn leave(self) -> Result<(), Error> {
        if self.heartbeats.is_empty() {
            return Ok(());
        }
        drop(self.heartbeats);
        let request = ConsumerGroupHeartbeatRequest {
            group_id: self.config.group.as_str().into(),
            member_id: self.id.into(),
            member_epoch: EPOCH_LEAVE,
            ..Default::default()
        };
        let route = Route::Coordinator(&self.config.group);
        let left = self.client.try_call(route, &request, Duration::ZERO, |response| {
            Ok(response.error_code.into_result()?)
        });
        left.await.or_else(|error| if is_fenced(&error) { Ok(()) } else { Err(error) })
    }
}

/// Whether `error` says that the member is out of the group, and has lost its partitions.
fn is_fenced(error: &Error) -> bool {
    matches!(error.code(), Some(ErrorCode::FENCED_MEMBER_EPOCH | ErrorCode::UNKNOWN_MEMBER_ID))
}
