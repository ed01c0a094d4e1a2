//! AlterClientQuotas. Its versions differ only in their encoding. Needs ALTER_CONFIGS on the
//! cluster; entities fail separately.

use klamm_controller::QuotaChange;
use klamm_metadata::{Action, QuotaEntity, Resource};
use klamm_wire::messages::alter_client_quotas::{
    AlterClientQuotasRequest, AlterClientQuotasResponse, EntityData, EntryData, EntryResult,
};

use crate::api::cluster::{error_fields, first_time};
use crate::api::{Api, Caller};
use crate::cluster::{Controller, Terms};

pub(super) struct AlterClientQuotas(pub(super) Controller);

impl Api for AlterClientQuotas {
    type Request = AlterClientQuotasRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: AlterClientQuotasRequest,
    ) -> AlterClientQuotasResponse {
        let allowed = caller.check(Action::AlterConfigs, Resource::CLUSTER);
        let entries = if allowed.is_ok() {
            self.alter(caller, request).await
        } else {
            let (error_code, error_message) = error_fields(&allowed);
            let denied = |EntryData { entity, .. }| EntryResult {
                error_code,
                error_message: error_message.clone(),
                entity,
            };
            request.entries.into_iter().map(denied).collect()
        };
        AlterClientQuotasResponse { entries, ..Default::default() }
    }
}

impl AlterClientQuotas {
    async fn alter(&self, caller: &Caller, request: AlterClientQuotasRequest) -> Vec<EntryResult> {
        let changes: Vec<_> = request.entries.iter().map(change_of).collect();
        let terms = Terms::of(caller).validate_only(request.validate_only);
        let alter = klamm_controller::AlterClientQuotas(changes.clone());
        let results = self.0.run_each(terms, changes.len(), alter).await;

        let mut is_new = first_time();
        let results = changes.iter().zip(results).filter(|&(change, _)| is_new(&change.entity));
        let results = results.map(|(change, result)| {
            let entity = change.entity.0.iter().map(|(part, name)| EntityData {
                entity_type: part.as_str().into(),
                entity_name: name.as_deref().map(Into::into),
            });
            let (error_code, error_message) = error_fields(&result);
            EntryResult { error_code, error_message, entity: entity.collect() }
        });
        results.collect()
    }
}

/// As in Kafka, the last name counts if an entity has several of one type.
fn change_of(entry: &EntryData) -> QuotaChange {
    let parts = entry.entity.iter().map(|EntityData { entity_type, entity_name }| {
        (entity_type.to_string(), entity_name.as_deref().map(String::from))
    });
    let limits =
        entry.ops.iter().map(|op| (op.key.to_string(), (!op.remove).then(|| op.value.to_bits())));
    QuotaChange { entity: QuotaEntity(parts.collect()), limits: limits.collect() }
}
