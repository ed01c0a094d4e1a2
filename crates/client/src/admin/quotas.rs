//! Reading and changing quotas.

use std::collections::BTreeMap;
use std::fmt;

use klamm_wire::Str;
use klamm_wire::messages::alter_client_quotas::{
    AlterClientQuotasRequest, EntityData, EntryData, OpData,
};
use klamm_wire::messages::describe_client_quotas::DescribeClientQuotasRequest;

use crate::{Client, Error, Refusal, Route};

/// Whom quotas apply to: a name for `user`, `client-id` or both, or for `ip`. `None` is the default
/// for its type.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QuotaEntity(pub BTreeMap<String, Option<String>>);

/// What is set on one entity.
#[derive(Clone, Debug, PartialEq)]
pub struct Quota {
    /// Whom it applies to.
    pub entity: QuotaEntity,
    /// The limits, by Kafka's names for them, such as `producer_byte_rate`.
    pub limits: BTreeMap<String, f64>,
}

/// A change to some of an entity's limits.
#[derive(Clone, Debug, PartialEq)]
pub struct QuotaChange {
    /// Whom it applies to.
    pub entity: QuotaEntity,
    /// The new value of each limit that changes, or `None` to remove it.
    pub limits: BTreeMap<String, Option<f64>>,
}

impl Client {
    /// Every quota that is set, in order of entity.
    pub async fn quotas(&self) -> Result<Vec<Quota>, Error> {
        self.call(Route::Any, &DescribeClientQuotasRequest::default(), |response| {
            Refusal::check(response.error_code, response.error_message.as_ref())?;
            let quotas = response.entries.into_iter().flatten().map(|entry| Quota {
                entity: entity_of(entry.entity.iter().map(|it| (&it.entity_type, &it.entity_name))),
                limits: entry.values.iter().map(|it| (it.key.to_string(), it.value)).collect(),
            });
            let mut quotas: Vec<_> = quotas.collect();
            quotas.sort_by(|a, b| a.entity.cmp(&b.entity));
            Ok(quotas)
        })
        .await
    }

    /// Makes each change wholly or not at all. The results are in the order of `changes`, which
    /// may name an entity only once.
    pub async fn alter_quotas(
        &self,
        changes: &[QuotaChange],
        validate_only: bool,
    ) -> Result<Vec<Result<(), Refusal>>, Error> {
        let entries = changes.iter().map(entry_of).collect();
        let request = AlterClientQuotasRequest { entries, validate_only };
        self.call(Route::Controller, &request, |response| {
            let mut results = BTreeMap::new();
            for entry in &response.entries {
                let parts = entry.entity.iter().map(|it| (&it.entity_type, &it.entity_name));
                match Refusal::check(entry.error_code, entry.error_message.as_ref()) {
                    Err(refusal) if refusal.code.is_retriable() => return Err(refusal.into()),
                    result => results.insert(entity_of(parts), result),
                };
            }
            let result_of = |change: &QuotaChange| results.get(&change.entity).cloned();
            changes.iter().map(|it| result_of(it).ok_or(Error::Incomplete("result"))).collect()
        })
        .await
    }
}

fn entity_of<'a>(parts: impl Iterator<Item = (&'a Str, &'a Option<Str>)>) -> QuotaEntity {
    let parts = parts.map(|(kind, name)| (kind.to_string(), name.as_ref().map(Str::to_string)));
    QuotaEntity(parts.collect())
}

fn entry_of(change: &QuotaChange) -> EntryData {
    let entity = change.entity.0.iter().map(|(kind, name)| EntityData {
        entity_type: kind.as_str().into(),
        entity_name: name.as_deref().map(Into::into),
    });
    let ops = change.limits.iter().map(|(key, value)| OpData {
        key: key.as_str().into(),
        value: value.unwrap_or_default(),
        remove: value.is_none(),
    });
    EntryData { entity: entity.collect(), ops: ops.collect() }
}

/// As in `user=alice,client-id=<default>`. The names are not escaped.
impl fmt::Display for QuotaEntity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, (kind, name)) in self.0.iter().rev().enumerate() {
            let comma = if position == 0 { "" } else { "," };
            write!(f, "{comma}{kind}={}", name.as_deref().unwrap_or("<default>"))?;
        }
        Ok(())
    }
}
