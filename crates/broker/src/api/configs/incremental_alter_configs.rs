//! IncrementalAlterConfigs. It changes only the settings that it names. v1: flexible encoding.

use klamm_controller::{ConfigChange, Refusal};
use klamm_metadata::settings::{Edit, Operation};
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResourceResponse, AlterableConfig, IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResponse,
};

use super::alterer::{Alterer, Wish, check_distinct, required};
use super::resource::invalid_request;
use crate::api::{Api, Caller};

pub(super) struct IncrementalAlterConfigs(pub(super) Alterer);

impl Api for IncrementalAlterConfigs {
    type Request = IncrementalAlterConfigsRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: IncrementalAlterConfigsRequest,
    ) -> IncrementalAlterConfigsResponse {
        let wishes = request.resources.into_iter().map(|resource| Wish {
            kind: resource.resource_type,
            name: resource.resource_name.to_string(),
            change: edits(&resource.configs),
        });
        let answers = self.0.alter(caller, request.validate_only, wishes.collect()).await;
        let responses = answers.into_iter().map(|answer| AlterConfigsResourceResponse {
            error_code: answer.error_code,
            error_message: answer.error_message,
            resource_type: answer.kind,
            resource_name: answer.name,
        });
        IncrementalAlterConfigsResponse { responses: responses.collect(), ..Default::default() }
    }
}

fn edits(configs: &[AlterableConfig]) -> Result<ConfigChange, Refusal> {
    check_distinct(configs.iter().map(|config| &config.name))?;
    configs.iter().map(edit).collect::<Result<_, _>>().map(ConfigChange::Edit)
}

fn edit(config: &AlterableConfig) -> Result<Edit, Refusal> {
    let value = || required(&config.name, config.value.as_deref());
    let operation = match config.config_operation {
        0 => Operation::Set(value()?),
        1 => Operation::Delete,
        2 => Operation::Append(value()?),
        3 => Operation::Subtract(value()?),
        other => return Err(invalid_request(format!("there is no operation {other}"))),
    };
    Ok(Edit { name: config.name.to_string(), operation })
}
