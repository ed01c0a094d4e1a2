//! FindCoordinator. v1: key types. v4: several keys, which fail separately.

use klamm_metadata::{Action, Endpoint, Resource, ResourceType};
use klamm_wire::messages::find_coordinator::{
    Coordinator, FindCoordinatorRequest, FindCoordinatorResponse,
};
use klamm_wire::{ErrorCode, NodeId, Str};

use crate::api::{Api, Caller};
use crate::groups::Groups;
use crate::transactions::Transactions;

const FIRST_VERSION_WITH_SEVERAL_KEYS: i16 = 4;

const GROUP_KEY: i8 = 0;
const TRANSACTION_KEY: i8 = 1;

pub(super) struct FindCoordinator {
    pub(super) groups: Groups,
    pub(super) transactions: Transactions,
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
        let (kind, denial) = match key_type {
            GROUP_KEY => (ResourceType::Group, ErrorCode::GROUP_AUTHORIZATION_FAILED),
            TRANSACTION_KEY => {
                (ResourceType::TransactionalId, ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED)
            }
            _ => {
                let message = "this type of coordinator is not supported";
                let refuse = |key| refusal(key, ErrorCode::INVALID_REQUEST, message);
                return keys.into_iter().map(refuse).collect();
            }
        };
        let may_find = |name: &Str| caller.may(Action::Describe, Resource { kind, name });
        let allowed: Vec<_> = keys.iter().map(may_find).collect();
        let brokers = match kind {
            // The first search makes the coordinators' topic, which a stranger must not cause.
            _ if !allowed.contains(&true) => vec![None; keys.len()],
            ResourceType::Group => self.groups.find(&keys).await,
            _ => self.transactions.shards().find(&keys).await,
        };
        let coordinators =
            keys.into_iter().zip(brokers).zip(allowed).map(|((key, broker), is_allowed)| {
                if !is_allowed {
                    return refusal(
                        key,
                        denial,
                        "this user may not use the group or transactional id",
                    );
                }
                let unavailable = ErrorCode::COORDINATOR_NOT_AVAILABLE;
                match broker.as_ref().map(|broker| (broker.id, broker.endpoint(&caller.listener))) {
                    Some((node, Some(endpoint))) => found(key, node, endpoint),
                    Some((_, None)) => {
                        refusal(key, unavailable, "the coordinator lacks this listener")
                    }
                    None => refusal(key, unavailable, "the coordinator's partition has no leader"),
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
