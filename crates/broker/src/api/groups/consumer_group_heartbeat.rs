//! ConsumerGroupHeartbeat. v1: patterns, and member ids that the client makes.

use std::sync::Arc;

use klamm_groups::{Client, check_consumer_heartbeat, consumer_heartbeat_refusal};
use klamm_metadata::settings::BrokerSettings;
use klamm_wire::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse,
};

use super::host_of;
use crate::api::{Api, Caller};
use crate::groups::Groups;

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
        let image = self.groups.image();
        if let Err(refusal) = check_consumer_heartbeat(&self.settings, &image, version, &request) {
            return consumer_heartbeat_refusal(refusal);
        }
        let client = Client { id: &caller.client_id, host: &host_of(caller) };
        let beat = self.groups.run(&request.group_id, |groups, step, _| {
            groups.consumer_heartbeat(step, client, &request)
        });
        beat.await.unwrap_or_else(|code| consumer_heartbeat_refusal(code.into()))
    }
}
