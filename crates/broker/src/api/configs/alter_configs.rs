//! AlterConfigs. It replaces all of a resource's overrides: what it leaves out goes back to its
//! default. v2: flexible encoding.

use klamm_controller::{ConfigChange, Refusal};
use klamm_wire::messages::alter_configs::{
    AlterConfigsRequest, AlterConfigsResource, AlterConfigsResourceResponse, AlterConfigsResponse,
};

use super::alterer::{Alterer, Wish, check_distinct, required};
use crate::api::{Api, Caller};

pub(super) struct AlterConfigs(pub(super) Alterer);

impl Api for AlterConfigs {
    type Request = AlterConfigsRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: AlterConfigsRequest,
    ) -> AlterConfigsResponse {
        let wishes = request.resources.into_iter().map(|resource| Wish {
            kind: resource.resource_type,
            name: resource.resource_name.to_string(),
            change: replacement(&resource),
        });
        let answers = self.0.alter(caller, request.validate_only, wishes.collect()).await;
        let responses = answers.into_iter().map(|answer| AlterConfigsResourceResponse {
            error_code: answer.error_code,
            error_message: answer.error_message,
            resource_type: answer.kind,
            resource_name: answer.name,
        });
        AlterConfigsResponse { responses: responses.collect(), ..AlterConfigsResponse::default() }
    }
}

fn replacement(resource: &AlterConfigsResource) -> Result<ConfigChange, Refusal> {
    check_distinct(resource.configs.iter().map(|config| &config.name))?;
    let overrides = resource.configs.iter().map(|config| {
        Ok((config.name.to_string(), required(&config.name, config.value.as_deref())?))
    });
    overrides.collect::<Result<_, _>>().map(ConfigChange::Replace)
}
