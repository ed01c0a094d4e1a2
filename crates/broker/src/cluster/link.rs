//! Reaching the active controller, wherever it is and through elections.

use std::sync::Arc;
use std::time::Duration;

use klamm_controller::{Operation, Refusal};
use klamm_metadata::{ImageVersion, Origin};
use klamm_quorum::{Leader, Quorum};
use klamm_wire::messages::klamm_peer::DecideRequest;
use klamm_wire::{ErrorCode, Request};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Seat;
use crate::peers::Peers;

/// How long to wait before asking again, unless a new leader is known sooner.
const RETRY_AFTER: Duration = Duration::from_millis(50);

/// A request that only the active controller can answer.
pub(crate) trait ForController: Request {
    /// Answers on this node, which may turn out not to be the active controller.
    fn answer(self, seat: &Seat) -> impl Future<Output = Self::Response> + Send;

    /// Whether `response` only says that its sender is not the active controller.
    fn is_misdirected(response: &Self::Response) -> bool;
}

/// The way to the active controller.
#[derive(Clone)]
pub(crate) struct Link {
    pub(super) quorum: Arc<Quorum>,
    pub(super) seat: Seat,
    pub(super) peers: Peers,
}

impl Link {
    /// This node's own controller, active or not.
    pub(crate) fn seat(&self) -> &Seat {
        &self.seat
    }

    /// Whether this node knows of an active controller.
    pub(super) fn has_leader(&self) -> bool {
        self.quorum.leader().borrow().is_some()
    }

    /// Sends `request` until the active controller answers it, so it may arrive more than once.
    /// Dropping the future ends that. Gives `None` if this node is stopping.
    pub(crate) async fn ask<R: ForController>(&self, request: R) -> Option<R::Response> {
        let (link, mut task) = (self.clone(), JoinSet::new());
        task.spawn_on(async move { link.ask_here(request).await }, &self.quorum.runtime());
        task.join_next().await?.ok()?
    }

    async fn ask_here<R: ForController>(&self, request: R) -> Option<R::Response> {
        let mut leaders = self.quorum.leader();
        loop {
            let leader = leaders.wait_for(Option::is_some).await.ok()?.clone()?;
            let attempt = async {
                let response = self.ask_leader(&leader, &request).await;
                let response = response.filter(|response| !R::is_misdirected(response));
                if response.is_none() {
                    sleep(RETRY_AFTER).await;
                }
                response
            };
            // A leader that is frozen or cut off never answers.
            let is_replaced = |now: &Option<Leader>| now.as_ref().is_some_and(|it| *it != leader);
            tokio::select! {
                biased;
                response = attempt => if response.is_some() {
                    return response;
                },
                replaced = leaders.wait_for(is_replaced) => drop(replaced.ok()?),
            }
        }
    }

    async fn ask_leader<R: ForController>(
        &self,
        leader: &Leader,
        request: &R,
    ) -> Option<R::Response> {
        if leader.is_self {
            return Some(request.clone().answer(&self.seat).await);
        }
        let answer = self.peers.ask(leader.address.as_ref()?, request).await;
        let node = leader.node;
        answer.inspect_err(|error| tracing::debug!("{} to node {node}: {error}", R::NAME)).ok()
    }

    /// Has `operation` decided and committed. Gives the version from which its outcome is true.
    pub(crate) async fn decide<O: Operation>(
        &self,
        origin: Origin,
        validate_only: bool,
        operation: &O,
    ) -> Result<(O::Outcome, ImageVersion), Refusal> {
        let request = DecideRequest {
            operation: O::NAME.into(),
            arguments: operation.encode().into(),
            principal: origin.principal.into(),
            address: origin.address.into(),
            client_id: origin.client_id.into(),
            asked_at: origin.at.0,
            validate_only,
            ..DecideRequest::default()
        };
        let (outcome, version) = self.exchange(request).await?;
        Ok((O::decode_outcome(&outcome)?, version))
    }

    /// Waits for a change for no longer than `limit`.
    pub(crate) async fn within<T>(
        &self,
        limit: Duration,
        change: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        timeout(limit, change).await.unwrap_or_else(|_| {
            let cause = match self.has_leader() {
                true => "",
                false => ", since most of the controllers are down or out of reach",
            };
            let message = format!(
                "the change was not done within {limit:?}{cause}; it may still take effect"
            );
            Err(Refusal::new(ErrorCode::REQUEST_TIMED_OUT, message))
        })
    }

    /// The version of the controller's image. With `await_brokers`, every live broker shows it.
    pub(super) async fn latest_version(
        &self,
        await_brokers: bool,
    ) -> Result<ImageVersion, Refusal> {
        Ok(self.exchange(DecideRequest { await_brokers, ..DecideRequest::default() }).await?.1)
    }

    async fn exchange(
        &self,
        request: DecideRequest,
    ) -> Result<(bytes::Bytes, ImageVersion), Refusal> {
        let cluster_id = self.quorum.image().cluster_id().into();
        let response = self.ask(DecideRequest { cluster_id, ..request }).await;
        let response = response.ok_or_else(stopping)?;
        match response.error_code {
            ErrorCode::NONE => Ok((response.outcome, ImageVersion(response.image_version as u64))),
            code => Err(Refusal::new(code, response.error_message.unwrap_or_default())),
        }
    }
}

/// The answer to a request that the node's stop cut short.
pub(super) fn stopping() -> Refusal {
    let message = "the node is stopping; the change may still take effect";
    Refusal::new(ErrorCode::REQUEST_TIMED_OUT, message)
}
