//! ListConfigResources. v0: lists client metrics subscriptions. v1: any types, or all of them.

use klamm_wire::messages::list_config_resources::{
    ConfigResource, ListConfigResourcesRequest, ListConfigResourcesResponse,
};
use klamm_wire::{ErrorCode, Str};

use super::resource::{BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP, TOPIC};
use crate::api::{Api, Caller};
use crate::cluster::Images;

pub(super) struct ListConfigResources {
    pub(super) images: Images,
}

impl Api for ListConfigResources {
    type Request = ListConfigResourcesRequest;

    async fn handle(
        &self,
        _: &Caller,
        version: i16,
        request: ListConfigResourcesRequest,
    ) -> ListConfigResourcesResponse {
        let kinds = &request.resource_types;
        let is_known =
            |&kind| matches!(kind, TOPIC | BROKER | BROKER_LOGGER | CLIENT_METRICS | GROUP);
        if !kinds.iter().all(is_known) {
            return ListConfigResourcesResponse {
                error_code: ErrorCode::UNSUPPORTED_VERSION,
                ..Default::default()
            };
        }

        let image = self.images.load();
        let mut config_resources = Vec::new();
        for resource_type in [BROKER_LOGGER, BROKER, TOPIC] {
            if version == 0 || !(kinds.is_empty() || kinds.contains(&resource_type)) {
                continue;
            }
            let named = |resource_name: Str| ConfigResource { resource_name, resource_type };
            if resource_type == TOPIC {
                config_resources.extend(image.topics().map(|topic| named((&*topic.name).into())));
            } else {
                config_resources
                    .extend(image.brokers().map(|broker| named(broker.id.to_string().into())));
            }
        }
        ListConfigResourcesResponse { config_resources, ..Default::default() }
    }
}
