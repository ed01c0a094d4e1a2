//! What a request's resource type and name stand for.

use klamm_controller::Refusal;
use klamm_metadata::{Action, check_topic_name};
use klamm_wire::{ErrorCode, NodeId};

use crate::api::Caller;

pub(super) const TOPIC: i8 = 2;
pub(super) const BROKER: i8 = 4;
pub(super) const BROKER_LOGGER: i8 = 8;
pub(super) const CLIENT_METRICS: i8 = 16;
pub(super) const GROUP: i8 = 32;

/// Whether Kafka has this type of resource.
pub(super) fn is_known(kind: i8) -> bool {
    matches!(kind, TOPIC | BROKER | BROKER_LOGGER | CLIENT_METRICS | GROUP)
}

pub(super) fn unknown_kind(kind: i8) -> Refusal {
    invalid_request(format!("there is no resource type {kind}"))
}

/// Checks `action` on whatever ACLs know this resource as. A type that is unknown is refused later.
pub(super) fn authorize(
    caller: &Caller,
    action: Action,
    kind: i8,
    name: &str,
) -> Result<(), Refusal> {
    if is_known(kind) { caller.check(action, protected(kind, name)) } else { Ok(()) }
}

pub(super) fn protected(kind: i8, name: &str) -> klamm_metadata::Resource<'_> {
    match kind {
        TOPIC => klamm_metadata::Resource::topic(name),
        GROUP => klamm_metadata::Resource::group(name),
        _ => klamm_metadata::Resource::CLUSTER,
    }
}

/// Something that Kafka has settings for.
pub(super) enum Resource<'a> {
    /// A topic with a valid name, which may not exist.
    Topic(&'a str),
    /// The broker that was asked.
    ThisBroker,
    /// The defaults of every broker.
    Cluster,
    /// The loggers of the node that was asked.
    Loggers,
    /// A group, which may not exist.
    Group(&'a str),
    /// A subscription to clients' metrics. There are none here.
    ClientMetrics,
}

impl Resource<'_> {
    /// A broker answers only for itself, because it alone knows what it was started with.
    pub(super) fn parse(kind: i8, name: &str, node: NodeId) -> Result<Resource<'_>, Refusal> {
        match kind {
            TOPIC => match check_topic_name(name) {
                Ok(()) => Ok(Resource::Topic(name)),
                Err(error) => Err(Refusal::new(ErrorCode::INVALID_TOPIC_EXCEPTION, error)),
            },
            BROKER if name.is_empty() => Ok(Resource::Cluster),
            BROKER | BROKER_LOGGER if name.parse() != Ok(node.0) => Err(invalid_request(format!(
                "this is broker {node}: ask {name:?} for its own settings"
            ))),
            BROKER => Ok(Resource::ThisBroker),
            CLIENT_METRICS | GROUP if name.is_empty() => {
                Err(invalid_request("the resource has no name"))
            }
            BROKER_LOGGER => Ok(Resource::Loggers),
            CLIENT_METRICS => Ok(Resource::ClientMetrics),
            GROUP => Ok(Resource::Group(name)),
            _ => Err(unknown_kind(kind)),
        }
    }
}

pub(super) fn invalid_request(message: impl ToString) -> Refusal {
    Refusal::new(ErrorCode::INVALID_REQUEST, message)
}
