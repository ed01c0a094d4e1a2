//! Asking the controller for changes.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use klamm_controller::{
    ConfigChange, ConfigResource, Draft, NewPartitions, NewTopic, Refusal, TopicRef,
};
use klamm_metadata::{DeletedTopic, OFFSETS_TOPIC, Origin, Topic};
use klamm_wire::{BrokerEpoch, ErrorCode, NodeId};
use tokio::sync::{mpsc, oneshot};

use super::proposer::{JOBS_PER_ENTRY_MAX, Job};
use super::{Images, own_origin};
use crate::api::Caller;
use crate::clock;

/// How long to wait for a change when the request does not say.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Who asks for a change, and how.
pub(crate) struct Terms {
    origin: Origin,
    validate_only: bool,
    timeout: Duration,
}

impl Terms {
    /// A change that `caller` asks for now.
    pub(crate) fn of(caller: &Caller) -> Terms {
        Terms::from(Origin {
            principal: caller.principal.to_string(),
            address: caller.address.to_string(),
            client_id: caller.client_id.clone(),
            at: clock::now().wall,
        })
    }

    /// If `validate_only`, answers as usual but changes nothing.
    pub(crate) fn validate_only(self, validate_only: bool) -> Terms {
        Terms { validate_only, ..self }
    }

    /// Takes a request's timeout. Clients send 0 for "do not wait for leaders", and still expect the
    /// change to be made, so that is no limit at all.
    pub(crate) fn timeout_ms(self, timeout_ms: i32) -> Terms {
        match u64::try_from(timeout_ms) {
            Ok(ms @ 1..) => Terms { timeout: Duration::from_millis(ms), ..self },
            _ => self,
        }
    }
}

impl From<Origin> for Terms {
    fn from(origin: Origin) -> Terms {
        Terms { origin, validate_only: false, timeout: DEFAULT_TIMEOUT }
    }
}

/// A handle on the controller.
///
/// By the time that an operation returns, [`Images`] shows its effect. One that takes a list gives a
/// result for each item, in order.
#[derive(Clone)]
pub(crate) struct Controller {
    node: NodeId,
    broker_epoch: BrokerEpoch,
    images: Images,
    jobs: mpsc::Sender<Job>,
}

impl Controller {
    pub(super) fn new(
        node: NodeId,
        broker_epoch: BrokerEpoch,
        images: Images,
    ) -> (Controller, mpsc::Receiver<Job>) {
        let (jobs, queue) = mpsc::channel(JOBS_PER_ENTRY_MAX);
        (Controller { node, broker_epoch, images, jobs }, queue)
    }

    /// Has the controller decide `operation`. After REQUEST_TIMED_OUT it may still take effect.
    #[allow(dead_code)]
    pub(crate) async fn run<O: klamm_controller::Operation>(
        &self,
        terms: Terms,
        operation: O,
    ) -> Result<O::Outcome, Refusal> {
        self.decide(terms, |draft| operation.decide(draft)).await
    }

    /// The terms of a change that this node asks for on its own.
    #[allow(dead_code)]
    pub(crate) fn own_terms(&self) -> Terms {
        own_origin(self.node).into()
    }

    /// This broker's registration.
    #[allow(dead_code)]
    pub(crate) fn broker_epoch(&self) -> BrokerEpoch {
        self.broker_epoch
    }

    pub(crate) async fn create_topics(
        &self,
        terms: Terms,
        topics: Vec<NewTopic>,
    ) -> Vec<Result<Arc<Topic>, Refusal>> {
        self.decide_each(terms, topics, |draft, topics| draft.create_topics(topics)).await
    }

    /// Creates topics that a client has merely mentioned, with the default settings.
    pub(crate) async fn auto_create_topics(
        &self,
        terms: Terms,
        names: Vec<String>,
    ) -> Vec<Result<(), Refusal>> {
        self.decide_each(terms, names, |draft, names| {
            names.iter().map(|name| draft.ensure_topic(name).map(drop)).collect()
        })
        .await
    }

    /// The topic that holds groups, created if this is its first use.
    pub(crate) async fn ensure_offsets_topic(&self) -> Result<Arc<Topic>, Refusal> {
        if let Some(topic) = self.images.peek().topic_named(OFFSETS_TOPIC) {
            return Ok(topic.clone());
        }
        self.decide(own_origin(self.node).into(), |draft| draft.ensure_topic(OFFSETS_TOPIC)).await?
    }

    pub(crate) async fn delete_topics(
        &self,
        terms: Terms,
        topics: Vec<TopicRef>,
    ) -> Vec<Result<DeletedTopic, Refusal>> {
        self.decide_each(terms, topics, |draft, topics| draft.delete_topics(topics)).await
    }

    pub(crate) async fn create_partitions(
        &self,
        terms: Terms,
        wishes: Vec<NewPartitions>,
    ) -> Vec<Result<(), Refusal>> {
        self.decide_each(terms, wishes, |draft, wishes| draft.create_partitions(wishes)).await
    }

    pub(crate) async fn alter_configs(
        &self,
        terms: Terms,
        changes: Vec<(ConfigResource, ConfigChange)>,
    ) -> Vec<Result<(), Refusal>> {
        self.decide_each(terms, changes, |draft, changes| draft.alter_configs(changes)).await
    }

    pub(super) async fn allocate_producer_ids(&self) -> Result<Range<i64>, Refusal> {
        let (node, epoch) = (self.node, self.broker_epoch);
        self.decide(own_origin(node).into(), move |draft| draft.allocate_producer_ids(node, epoch))
            .await?
    }

    async fn decide_each<I: Send + 'static, T: Clone + Send + 'static>(
        &self,
        terms: Terms,
        items: Vec<I>,
        decide: impl FnOnce(&mut Draft, &[I]) -> Vec<Result<T, Refusal>> + Send + 'static,
    ) -> Vec<Result<T, Refusal>> {
        let count = items.len();
        let results = self.decide(terms, move |draft| decide(draft, &items)).await;
        results.unwrap_or_else(|refusal| vec![Err(refusal); count])
    }

    async fn decide<T: Send + 'static>(
        &self,
        Terms { origin, validate_only, timeout }: Terms,
        decide: impl FnOnce(&mut Draft) -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let ((decided, decision), (settled, settlement)) = (oneshot::channel(), oneshot::channel());
        let decide = Box::new(move |draft: &mut Draft| drop(decided.send(decide(draft))));
        let stopping = || {
            Refusal::new(
                ErrorCode::REQUEST_TIMED_OUT,
                "the node is stopping; the change may still take effect",
            )
        };
        let outcome = tokio::time::timeout(timeout, async {
            self.jobs
                .send(Job { origin, validate_only, decide, settled })
                .await
                .map_err(|_| stopping())?;
            let version = settlement.await.map_err(|_| stopping())??;
            let is_shown = self.images.reach(version).await;
            decision.await.ok().filter(|_| is_shown).ok_or_else(stopping)
        });
        outcome.await.unwrap_or_else(|_| {
            let message =
                format!("the change was not done within {timeout:?}; it may still take effect");
            Err(Refusal::new(ErrorCode::REQUEST_TIMED_OUT, message))
        })
    }
}
