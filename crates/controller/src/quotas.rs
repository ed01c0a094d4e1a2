//! Setting and removing quotas.

use klamm_metadata::{QuotaEntity, Record};
use klamm_security::quota::{Kind, check_entity};
use klamm_wire::ErrorCode;
use serde::{Deserialize, Serialize};

use crate::draft::repeated;
use crate::refusal::refuse;
use crate::{Draft, Operation, Refusal};

/// How many entities may have quotas. Every node keeps them all in memory.
const ENTITIES_MAX: usize = 50_000;

/// A change to some of an entity's quotas.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QuotaChange {
    /// Whose they are.
    pub entity: QuotaEntity,
    /// The new value of each, or `None` to remove it. A value is the bits of an `f64`, since JSON
    /// has no NaN and may not keep a last digit.
    pub limits: Vec<(String, Option<u64>)>,
}

/// Makes each change wholly or not at all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AlterClientQuotas(pub Vec<QuotaChange>);

impl Operation for AlterClientQuotas {
    const NAME: &'static str = "AlterClientQuotas";
    type Outcome = Vec<Result<(), Refusal>>;

    fn decide(self, draft: &mut Draft<'_>) -> Self::Outcome {
        let repeated = repeated(self.0.iter().map(|change| &change.entity));
        let results = self.0.iter().map(|change| {
            if repeated.contains(&change.entity) {
                refuse!(INVALID_REQUEST, "the request names this entity more than once");
            }
            draft.alter_quotas(change)
        });
        results.collect()
    }
}

impl Draft<'_> {
    fn alter_quotas(&mut self, change: &QuotaChange) -> Result<(), Refusal> {
        let invalid = |why| Refusal::new(ErrorCode::INVALID_REQUEST, why);
        let entity = &change.entity;
        check_entity(entity).map_err(invalid)?;
        if let Some(name) = repeated(change.limits.iter().map(|(name, _)| name)).first() {
            refuse!(INVALID_REQUEST, "the request names {name:?} more than once for this entity");
        }
        let current = self.image.quotas().get(entity).cloned().unwrap_or_default();
        let mut limits = current.clone();
        for (name, bits) in &change.limits {
            match bits.map(f64::from_bits) {
                Some(value) => {
                    Kind::check(entity, name, value).map_err(invalid)?;
                    limits.0.insert(name.clone(), value)
                }
                None => limits.0.remove(name),
            };
        }
        if limits == current {
            return Ok(());
        }
        if current.0.is_empty() && self.image.quotas().iter().len() >= ENTITIES_MAX {
            refuse!(
                POLICY_VIOLATION,
                "{ENTITIES_MAX} entities have quotas, which is the limit: set a default instead"
            );
        }
        self.record(Record::Quota { entity: entity.clone(), limits });
        Ok(())
    }
}
