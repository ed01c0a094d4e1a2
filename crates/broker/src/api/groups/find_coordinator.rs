//! FindCoordinator. v1: key types. v4: several keys, which fail separately.

use klamm_metadata::Endpoint;
use klamm_wire::messages::find_coordinator::{
    Coordinator, FindCoordinatorRequest, FindCoordinatorResponse,
};
use klamm_wire::{ErrorCode, NodeId, Str};

use crate::api::{Api, Caller};
use crate::clock;
use crate::groups::Groups;
use crate::log_limit::LogLimit;

const FIRST_VERSION_WITH_SEVERAL_KEYS: i16 = 4;

const GROUP_KEY: i8 = 0;
const TRANSACTION_KEY: i8 = 1;

const NO_TRANSACTIONS: &str = "this release of Klamm has no transactions: unset transactional.id";

pub(super) struct FindCoordinator {
    pub(super) groups: Groups,
    pub(super) log_limit: LogLimit,
}

impl Api for FindCoordinator {
    type Request = FindCoordinatorRequest;

    async fn handle(
        &self,
        caller: &Caller,
        version: i16,
        request: FindCoordinatorRequest,
    ) -> FindCoordinatorResponse {
        if version >= FIRST_VERSION_WITH_SEVERAL_KEYS {
            let coordinators = self.find(caller, request.key_type, request.coordinator_keys).await;
            return FindCoordinatorResponse { coordinators, ..Default::default() };
        }
        let Coordinator { node_id, host, port, error_code, error_message, .. } =
            self.find(caller, request.key_type, vec![request.key]).await.remove(0);
        FindCoordinatorResponse {
            error_code,
            error_message,
            node_id,
            host,
            port,
            ..Default::default()
        }
    }
}

impl FindCoordinator {
    async fn find(&self, caller: &Caller, key_type: i8, keys: Vec<Str>) -> Vec<Coordinator> {
        let (code, message) = match key_type {
            GROUP_KEY => return self.find_groups(caller, keys).await,
            // librdkafka retries after any code but a failure to authorize, until it times out.
            TRANSACTION_KEY => {
                if self.log_limit.allows(clock::monotonic()) {
                    tracing::warn!("refused {caller}: {NO_TRANSACTIONS}");
                }
                (ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED, NO_TRANSACTIONS)
            }
            _ => (ErrorCode::INVALID_REQUEST, "this type of coordinator is not supported"),
        };
        keys.into_iter().map(|key| refusal(key, code, message)).collect()
    }

    async fn find_groups(&self, caller: &Caller, keys: Vec<Str>) -> Vec<Coordinator> {
        let brokers = self.groups.find(&keys).await;
        let coordinators = keys.into_iter().zip(brokers).map(|(key, broker)| {
            let unavailable = ErrorCode::COORDINATOR_NOT_AVAILABLE;
            match broker.as_ref().map(|broker| (broker.id, broker.endpoint(&caller.listener))) {
                Some((node, Some(endpoint))) => found(key, node, endpoint),
                Some((_, None)) => refusal(key, unavailable, "the coordinator lacks this listener"),
                None => refusal(key, unavailable, "the group's partition has no leader"),
            }
        });
        coordinators.collect()
    }
}

fn found(key: Str, node: NodeId, endpoint: &Endpoint) -> Coordinator {
    let (host, port) = (endpoint.host.as_str().into(), endpoint.port.into());
    Coordinator { key, node_id: node.0, host, port, ..Default::default() }
}

fn refusal(key: Str, error_code: ErrorCode, message: &'static str) -> Coordinator {
    let error_message = Some(Str::from_static(message));
    Coordinator { key, node_id: -1, host: Str::new(), port: -1, error_code, error_message }
}
