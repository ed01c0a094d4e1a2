//! What is wrong with a ConsumerGroupHeartbeat whatever the state of its group.

use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{Feature, Image};
use klamm_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use klamm_wire::{ErrorCode, Str};

use super::{AWAY, JOINING, LEAVING};
use crate::Refusal;
use crate::refusal::quote;

const FIRST_VERSION_WITH_OWN_MEMBER_ID: i16 = 1;

/// The rebalance timeout of a request that leaves it as it is.
pub(super) const UNCHANGED_TIMEOUT: i32 = -1;

/// Checks that the cluster's `group.version` and the node's settings allow the consumer protocol.
pub fn check_consumer_protocol(settings: &BrokerSettings, image: &Image) -> Result<(), Refusal> {
    let message = if image.feature(Feature::Group) == 0 {
        "The consumer protocol is turned off: raise the feature group.version to 1, or use \
         group.protocol=classic."
    } else if !settings.group_coordinator_rebalance_protocols.iter().any(|it| it == "consumer") {
        "The consumer protocol is turned off: add it to group.coordinator.rebalance.protocols, or \
         use group.protocol=classic."
    } else {
        return Ok(());
    };
    Err(Refusal::new(ErrorCode::UNSUPPORTED_VERSION, message))
}

/// The checks that any node makes of a heartbeat, before it looks for the group's coordinator.
pub fn check_consumer_heartbeat(
    settings: &BrokerSettings,
    image: &Image,
    version: i16,
    request: &ConsumerGroupHeartbeatRequest,
) -> Result<(), Refusal> {
    check_consumer_protocol(settings, image)?;
    if let Some(message) = find_mistake(version, request) {
        return Err(Refusal::new(ErrorCode::INVALID_REQUEST, message));
    }
    let offered = &settings.group_consumer_assignors;
    match request.server_assignor.as_deref() {
        Some(asked) if !offered.iter().any(|name| name == asked) => {
            let (asked, offered) = (quote(asked), offered.join(", "));
            let message =
                format!("ServerAssignor {asked} is not supported. Supported assignors: {offered}.");
            Err(Refusal::new(ErrorCode::UNSUPPORTED_ASSIGNOR, message))
        }
        _ => Ok(()),
    }
}

fn find_mistake(version: i16, request: &ConsumerGroupHeartbeatRequest) -> Option<&'static str> {
    let is_blank = |text: &Str| text.bytes().all(|byte| byte <= b' ');
    let epoch = request.member_epoch;
    let needs_id = version >= FIRST_VERSION_WITH_OWN_MEMBER_ID || epoch > 0 || epoch == LEAVING;
    let joins = epoch == JOINING;
    let mistakes = [
        (needs_id && is_blank(&request.member_id), "MemberId can't be empty."),
        (is_blank(&request.group_id), "GroupId can't be empty."),
        (request.instance_id.as_ref().is_some_and(is_blank), "InstanceId can't be empty."),
        (request.rack_id.as_ref().is_some_and(is_blank), "RackId can't be empty."),
        (
            joins && request.rebalance_timeout_ms == UNCHANGED_TIMEOUT,
            "RebalanceTimeoutMs must be provided in first request.",
        ),
        (
            joins && !request.topic_partitions.as_ref().is_some_and(Vec::is_empty),
            "TopicPartitions must be empty when (re-)joining.",
        ),
        (
            joins && !states_subscription(request),
            "Either SubscribedTopicNames or SubscribedTopicRegex must be non-null when \
             (re-)joining.",
        ),
        (epoch == AWAY && request.instance_id.is_none(), "InstanceId can't be null."),
        (epoch < AWAY, "MemberEpoch is invalid."),
    ];
    mistakes.into_iter().find_map(|(is_made, message)| is_made.then_some(message))
}

pub(super) fn states_subscription(request: &ConsumerGroupHeartbeatRequest) -> bool {
    request.subscribed_topic_names.is_some() || request.subscribed_topic_regex.is_some()
}
