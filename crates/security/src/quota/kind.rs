//! The kinds of quota, and the entities and values that each takes.

use std::net::IpAddr;

use klamm_metadata::QuotaEntity;

use super::{CLIENT_ID, ENTITY_TYPES, IP, USER};

/// Every node keeps every entity in memory.
const NAME_BYTES_MAX: usize = 1024;
/// Kafka takes a number this close above a whole one for whole.
const FRACTION_MAX: f64 = 1e-6;

/// What a quota limits. Each broker counts for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The bytes of Produce requests in a second.
    Produce,
    /// The bytes of fetched records in a second.
    Fetch,
    /// The time that requests take, in percent of one thread.
    RequestTime,
    /// The partitions that are created or deleted in a second (KIP-599).
    Mutations,
    /// The new connections from an address in a second (KIP-612).
    ConnectionRate,
    /// A user's open connections.
    Connections,
    /// The producer ids, and the transactional ids, that a user has in use.
    ProducerIds,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Kind; 7] = [
        Kind::Produce,
        Kind::Fetch,
        Kind::RequestTime,
        Kind::Mutations,
        Kind::ConnectionRate,
        Kind::Connections,
        Kind::ProducerIds,
    ];

    /// What it is called on the wire. Apache Kafka lacks those that begin with `klamm_`.
    pub fn name(self) -> &'static str {
        match self {
            Kind::Produce => "producer_byte_rate",
            Kind::Fetch => "consumer_byte_rate",
            Kind::RequestTime => "request_percentage",
            Kind::Mutations => "controller_mutation_rate",
            Kind::ConnectionRate => "connection_creation_rate",
            Kind::Connections => "klamm_max_connections",
            Kind::ProducerIds => "klamm_max_producer_ids",
        }
    }

    /// The kind called `name`.
    pub fn named(name: &str) -> Option<Kind> {
        Kind::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// Whether it can be set on `entity`.
    pub fn suits(self, entity: &QuotaEntity) -> bool {
        let has = |part| entity.0.contains_key(part);
        match self {
            Kind::Produce | Kind::Fetch | Kind::RequestTime | Kind::Mutations => !has(IP),
            Kind::ConnectionRate => has(IP),
            // A client could get round a cap by calling itself something else.
            Kind::Connections | Kind::ProducerIds => has(USER) && !has(CLIENT_ID),
        }
    }

    /// Checks that the quota called `name` can be `value` on `entity`, or says why not.
    pub fn check(entity: &QuotaEntity, name: &str, value: f64) -> Result<(), String> {
        let Some(kind) = Kind::named(name).filter(|kind| kind.suits(entity)) else {
            let suitable = Kind::ALL.into_iter().filter(|kind| kind.suits(entity));
            let suitable: Vec<_> = suitable.map(Kind::name).collect();
            return Err(format!("this entity takes {}, but not {name:?}", suitable.join(", ")));
        };
        if !(value > 0.0 && value.is_finite()) {
            return Err(format!("{name} cannot be {value}: give a number above 0, or remove it"));
        }
        let whole_max = match kind {
            Kind::RequestTime | Kind::Mutations => return Ok(()),
            Kind::Produce | Kind::Fetch => i64::MAX,
            Kind::ConnectionRate | Kind::Connections | Kind::ProducerIds => i32::MAX.into(),
        };
        if value < 1.0 || value > whole_max as f64 || value.fract() > FRACTION_MAX {
            return Err(format!("{name} must be a whole number from 1 to {whole_max}"));
        }
        Ok(())
    }
}

/// Checks that quotas can be set on `entity`, or says why not.
pub fn check_entity(entity: &QuotaEntity) -> Result<(), String> {
    const CHOICES: &str = "an entity is a user, a client-id, both, or an ip";
    if entity.0.is_empty() || (entity.0.contains_key(IP) && entity.0.len() > 1) {
        return Err(CHOICES.into());
    }
    for (part, name) in &entity.0 {
        if !ENTITY_TYPES.contains(&part.as_str()) {
            return Err(format!("{CHOICES}, and not {part:?}"));
        }
        let Some(name) = name else { continue };
        if name.is_empty() || name.len() > NAME_BYTES_MAX {
            return Err(format!("the name of a {part} must have 1 to {NAME_BYTES_MAX} bytes"));
        }
        if part == IP && parse_address(name).is_none() {
            return Err(format!("{name:?} is not an IP address; host names are not looked up"));
        }
    }
    Ok(())
}

pub(super) fn parse_address(name: &str) -> Option<IpAddr> {
    let bare = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(name);
    Some(bare.parse::<IpAddr>().ok()?.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entity(parts: &[(&str, &str)]) -> QuotaEntity {
        let part = |&(part, name): &(&str, &str)| (part.into(), (name != "*").then(|| name.into()));
        QuotaEntity(parts.iter().map(part).collect())
    }

    #[test]
    fn an_entity_is_a_user_a_client_both_or_an_address() {
        let long = "x".repeat(NAME_BYTES_MAX + 1);
        for good in [&[(USER, "a"), (CLIENT_ID, "*")][..], &[(IP, "*")], &[(IP, "[::1]")]] {
            assert_eq!(check_entity(&entity(good)), Ok(()));
        }
        for bad in [
            &[][..],
            &[(USER, "a"), (IP, "*")],
            &[("group", "a")],
            &[(USER, "")],
            &[(CLIENT_ID, &long)],
            &[(IP, "localhost")],
        ] {
            assert!(check_entity(&entity(bad)).is_err(), "{bad:?}");
        }
    }

    #[test]
    fn a_value_is_positive_finite_and_for_bytes_and_counts_whole() {
        let accepts = |kind: Kind, value| Kind::check(&entity(&[(USER, "a")]), kind.name(), value);
        assert_eq!(accepts(Kind::Mutations, 0.01), Ok(()));
        assert_eq!(accepts(Kind::Produce, 1e18), Ok(()));
        for value in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            assert!(accepts(Kind::RequestTime, value).is_err(), "{value}");
        }
        for value in [1.5, 1e-9, 1e19] {
            assert!(accepts(Kind::Produce, value).is_err(), "{value}");
        }
        assert!(accepts(Kind::Connections, 3e9).is_err());
    }

    #[test]
    fn a_quota_that_does_not_suit_its_entity_is_answered_with_those_that_do() {
        assert_eq!(
            Kind::check(&entity(&[(IP, "*")]), "producer_byte_rate", 1.0).unwrap_err(),
            "this entity takes connection_creation_rate, but not \"producer_byte_rate\""
        );
        assert!(!Kind::ProducerIds.suits(&entity(&[(USER, "a"), (CLIENT_ID, "b")])));
    }
}
