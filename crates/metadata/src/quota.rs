//! The quotas that are set on users, client ids and addresses.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use imbl::OrdMap;

/// Whom quotas apply to: a name for each type of entity, such as `user` and `client-id`. `None` is
/// the default for its type.
#[derive(
    Clone,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct QuotaEntity(pub BTreeMap<String, Option<String>>);

/// As in `client-id=<default>,user=alice`.
impl fmt::Display for QuotaEntity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, (kind, name)) in self.0.iter().enumerate() {
            let comma = if position == 0 { "" } else { "," };
            write!(f, "{comma}{kind}={}", name.as_deref().unwrap_or("<default>"))?;
        }
        Ok(())
    }
}

/// An entity's quotas, by Kafka's names for them. Each is a finite number.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct QuotaLimits(pub BTreeMap<String, f64>);

impl Eq for QuotaLimits {}

/// Every quota of a cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Quotas(OrdMap<QuotaEntity, Arc<QuotaLimits>>);

impl Quotas {
    /// What is set on exactly this entity.
    pub fn get(&self, entity: &QuotaEntity) -> Option<&QuotaLimits> {
        self.0.get(entity).map(|limits| &**limits)
    }

    /// Every entity that has a quota, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&QuotaEntity, &QuotaLimits)> {
        self.0.iter().map(|(entity, limits)| (entity, &**limits))
    }

    pub(crate) fn set(&mut self, entity: &QuotaEntity, limits: &QuotaLimits) {
        if limits.0.is_empty() {
            self.0.remove(entity);
        } else {
            self.0.insert(entity.clone(), Arc::new(limits.clone()));
        }
    }
}
