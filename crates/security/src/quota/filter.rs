//! Choosing entities, as DescribeClientQuotas does.

use std::collections::BTreeMap;

use klamm_metadata::QuotaEntity;
use klamm_wire::ErrorCode;
use klamm_wire::messages::describe_client_quotas::DescribeClientQuotasRequest;

use super::{ENTITY_TYPES, IP};

const MATCH_EXACT: i8 = 0;
const MATCH_DEFAULT: i8 = 1;
const MATCH_ANY: i8 = 2;

/// What a filter asks of one part of an entity.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Wanted {
    /// This name, or with `None` the default.
    Exactly(Option<String>),
    /// Any name, or the default.
    Any,
}

/// The entities that a request asks about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    parts: BTreeMap<String, Wanted>,
    /// Whether an entity may have no other part.
    is_strict: bool,
}

impl Filter {
    /// Reads a request. Its faults are found in Kafka's order, and have Kafka's codes.
    pub fn of(request: &DescribeClientQuotasRequest) -> Result<Filter, (ErrorCode, &'static str)> {
        let invalid = |why| Err((ErrorCode::INVALID_REQUEST, why));
        let mut parts = BTreeMap::new();
        for component in &request.components {
            let part = &*component.entity_type;
            if part.is_empty() || parts.contains_key(part) {
                return invalid("each part of a filter needs an entity type of its own");
            }
            if !ENTITY_TYPES.contains(&part) {
                let why = "the types of entity are user, client-id and ip";
                return Err((ErrorCode::UNSUPPORTED_VERSION, why));
            }
            let wanted = match (component.match_type, &component.r#match) {
                (MATCH_EXACT, Some(name)) => Wanted::Exactly(Some(name.to_string())),
                (MATCH_DEFAULT, None) => Wanted::Exactly(None),
                (MATCH_ANY, None) => Wanted::Any,
                _ => return invalid("match type 0 takes a name, and types 1 and 2 take none"),
            };
            parts.insert(part.to_owned(), wanted);
        }
        if parts.contains_key(IP) && parts.len() > 1 {
            return invalid("no entity has both an ip and a user or a client-id");
        }
        Ok(Filter { parts, is_strict: request.strict })
    }

    /// Whether `entity` is among them.
    pub fn matches(&self, entity: &QuotaEntity) -> bool {
        let has = |(part, wanted): (&String, &Wanted)| match wanted {
            Wanted::Exactly(name) => entity.0.get(part) == Some(name),
            Wanted::Any => entity.0.contains_key(part),
        };
        self.parts.iter().all(has) && !(self.is_strict && entity.0.len() > self.parts.len())
    }
}
