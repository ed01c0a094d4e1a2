//! ConsumerGroupHeartbeat. v1: patterns, and member ids that the client makes.

use std::sync::Arc;
use std::time::Duration;

use klamm_groups::{
    Client, Refusal, Sight, check_consumer_heartbeat, check_consumer_protocol,
    consumer_heartbeat_refusal,
};
use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{Action, Resource};
use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse,
};

use super::{check_group, host_of};
use crate::api::{Api, Caller};
use crate::groups::Groups;

/// librdkafka never joins again if its application unsubscribes and subscribes while it is revoking.
/// So a member that has just changed its subscription, and may be about to again, is told of its
/// new assignment only after a pause.
const RESUBSCRIPTION_PAUSE: Duration = Duration::from_millis(20);

pub(super) struct ConsumerGroupHeartbeat {
    pub(super) groups: Groups,
    pub(super) settings: Arc<BrokerSettings>,
}

impl Api for ConsumerGroupHeartbeat {
    type Request = ConsumerGroupHeartbeatRequest;

    async fn handle(
        &self,
        caller: &Caller,
        version: i16,
        request: ConsumerGroupHeartbeatRequest,
    ) -> ConsumerGroupHeartbeatResponse {
        if let Err(refusal) = self.check(caller, version, &request) {
            return consumer_heartbeat_refusal(refusal);
        }
        let client = Client { id: &caller.client_id, host: &host_of(caller) };
        let beat = self.groups.run(&request.group_id, |groups, step, _| {
            let may_describe = |name: &str| caller.could(Action::Describe, Resource::topic(name));
            let sight = caller.gate.authorizer().map(|_| Sight {
                version: caller.gate.image_version(),
                may_describe: &may_describe,
            });
            groups.consumer_heartbeat(step, client, sight, &request)
        });
        let response = beat.await.unwrap_or_else(|code| consumer_heartbeat_refusal(code.into()));
        let states_subscription =
            request.subscribed_topic_names.is_some() || request.subscribed_topic_regex.is_some();
        if request.member_epoch > 0 && states_subscription && response.assignment.is_some() {
            tokio::time::sleep(RESUBSCRIPTION_PAUSE).await;
        }
        response
    }
}

impl ConsumerGroupHeartbeat {
    fn check(
        &self,
        caller: &Caller,
        version: i16,
        request: &ConsumerGroupHeartbeatRequest,
    ) -> Result<(), Refusal> {
        let image = self.groups.image();
        check_consumer_protocol(&self.settings, &image)?;
        check_group(caller, Action::Read, &request.group_id)?;
        let mut topics = request.subscribed_topic_names.iter().flatten();
        if !topics.all(|name| caller.may(Action::Describe, Resource::topic(name))) {
            return Err(ErrorCode::TOPIC_AUTHORIZATION_FAILED.into());
        }
        check_consumer_heartbeat(&self.settings, &image, version, request)
    }
}
