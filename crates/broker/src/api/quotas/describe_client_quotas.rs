//! DescribeClientQuotas. Its versions differ only in their encoding. Needs DESCRIBE_CONFIGS on the
//! cluster.

use klamm_controller::Refusal;
use klamm_metadata::{Action, QuotaEntity, QuotaLimits, Resource};
use klamm_security::quota::Filter;
use klamm_wire::messages::describe_client_quotas::{
    DescribeClientQuotasRequest, DescribeClientQuotasResponse, EntityData, EntryData, ValueData,
};

use crate::api::cluster::error_fields;
use crate::api::{Api, Caller};
use crate::cluster::Images;

pub(super) struct DescribeClientQuotas(pub(super) Images);

impl Api for DescribeClientQuotas {
    type Request = DescribeClientQuotasRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: DescribeClientQuotasRequest,
    ) -> DescribeClientQuotasResponse {
        let found = self.find(caller, &request);
        let (error_code, error_message) = error_fields(&found);
        let entries = found.ok();
        DescribeClientQuotasResponse { error_code, error_message, entries, ..Default::default() }
    }
}

impl DescribeClientQuotas {
    fn find(
        &self,
        caller: &Caller,
        request: &DescribeClientQuotasRequest,
    ) -> Result<Vec<EntryData>, Refusal> {
        caller.check(Action::DescribeConfigs, Resource::CLUSTER)?;
        let filter = Filter::of(request).map_err(|(code, why)| Refusal::new(code, why))?;
        let image = self.0.load();
        let found = image.quotas().iter().filter(|(entity, _)| filter.matches(entity));
        Ok(found.map(entry).collect())
    }
}

fn entry((entity, limits): (&QuotaEntity, &QuotaLimits)) -> EntryData {
    let entity = entity.0.iter().map(|(part, name)| EntityData {
        entity_type: part.as_str().into(),
        entity_name: name.as_deref().map(Into::into),
    });
    let values = limits.0.iter().map(|(key, &value)| ValueData { key: key.as_str().into(), value });
    EntryData { entity: entity.collect(), values: values.collect() }
}
