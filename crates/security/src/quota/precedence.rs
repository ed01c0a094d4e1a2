//! Which quota applies to a client, and with whom it shares that.

use std::collections::BTreeMap;
use std::net::IpAddr;

use klamm_metadata::{QuotaEntity, Quotas};

use super::kind::parse_address;
use super::{CLIENT_ID, IP, Kind, USER};

/// How an entity names one part of a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Part {
    Named,
    Default,
    Absent,
}

/// Kafka's order, the strongest first: how an entity names the user, and how the client id.
const PRECEDENCE: [(Part, Part); 8] = [
    (Part::Named, Part::Named),
    (Part::Named, Part::Default),
    (Part::Named, Part::Absent),
    (Part::Default, Part::Named),
    (Part::Default, Part::Default),
    (Part::Default, Part::Absent),
    (Part::Absent, Part::Named),
    (Part::Absent, Part::Default),
];

/// Who uses a quota together: all the connections that agree in what is named here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Payer<'a> {
    user: Option<&'a str>,
    client_id: Option<&'a str>,
    address: Option<IpAddr>,
}

/// The quota of one kind that a client is under.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Applicable<'a> {
    pub(super) kind: Kind,
    /// Its value.
    pub limit: f64,
    /// A default gives each name its own quota, and not one for them all.
    pub(super) payer: Payer<'a>,
    /// As much of the payer as the entity spells out, which no client can vary at will.
    pub(super) entity: Payer<'a>,
}

impl Applicable<'static> {
    /// A quota that all clients of a broker share.
    pub fn to_all(kind: Kind, limit: f64) -> Applicable<'static> {
        Applicable { kind, limit, payer: Payer::default(), entity: Payer::default() }
    }
}

/// The quota of `kind` for `user` when it calls itself `client_id`. Each kind is found by itself.
pub fn applicable<'a>(
    quotas: &Quotas,
    kind: Kind,
    user: &'a str,
    client_id: &'a str,
) -> Option<Applicable<'a>> {
    quotas.iter().next()?;
    PRECEDENCE.into_iter().find_map(|(of_user, of_client)| {
        let parts = [(USER, of_user, user), (CLIENT_ID, of_client, client_id)].into_iter();
        let parts = parts.filter(|&(_, part, _)| part != Part::Absent).map(|(key, part, name)| {
            (key.to_owned(), (part == Part::Named).then(|| name.to_owned()))
        });
        let limit = *quotas.get(&QuotaEntity(parts.collect()))?.0.get(kind.name())?;
        let naming = |is_wanted: fn(Part) -> bool| Payer {
            user: is_wanted(of_user).then_some(user),
            client_id: is_wanted(of_client).then_some(client_id),
            address: None,
        };
        let (payer, entity) = (naming(|it| it != Part::Absent), naming(|it| it == Part::Named));
        Some(Applicable { kind, limit, payer, entity })
    })
}

/// The rates at which addresses may connect, however each address was spelled.
#[derive(Clone, Debug, Default)]
pub struct AddressRates(BTreeMap<Option<IpAddr>, f64>);

impl AddressRates {
    /// Those among `quotas`.
    pub fn of(quotas: &Quotas) -> AddressRates {
        let rates = quotas.iter().filter_map(|(entity, limits)| {
            let address = match entity.0.get(IP)? {
                Some(name) => Some(parse_address(name)?),
                None => None,
            };
            Some((address, *limits.0.get(Kind::ConnectionRate.name())?))
        });
        AddressRates(rates.collect())
    }

    /// The quota that `address` is under.
    pub fn applicable(&self, address: IpAddr) -> Option<Applicable<'static>> {
        let (&named, &limit) =
            self.0.get_key_value(&Some(address)).or_else(|| self.0.get_key_value(&None))?;
        let [payer, entity] =
            [Some(address), named].map(|address| Payer { address, ..Payer::default() });
        Some(Applicable { kind: Kind::ConnectionRate, limit, payer, entity })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::quota::quotas_of;

    #[test]
    fn the_strongest_entity_decides_the_limit_and_who_shares_it() {
        let levels = [
            ("user=ann client-id=app producer_byte_rate=1", Some("ann"), Some("app")),
            ("user=ann client-id=* producer_byte_rate=2", Some("ann"), Some("app")),
            ("user=ann producer_byte_rate=3", Some("ann"), None),
            ("user=* client-id=app producer_byte_rate=4", Some("ann"), Some("app")),
            ("user=* client-id=* producer_byte_rate=5", Some("ann"), Some("app")),
            ("user=* producer_byte_rate=6", Some("ann"), None),
            ("client-id=app producer_byte_rate=7", None, Some("app")),
            ("client-id=* producer_byte_rate=8", None, Some("app")),
        ];
        for (strongest, &(_, user, client_id)) in levels.iter().enumerate() {
            let quotas = quotas_of(&Vec::from_iter(levels[strongest..].iter().map(|it| it.0)));
            let found = applicable(&quotas, Kind::Produce, "ann", "app").unwrap();
            assert_eq!(found.limit, (strongest + 1) as f64);
            assert_eq!(found.payer, Payer { user, client_id, address: None });
        }
    }

    #[test]
    fn each_kind_is_found_by_itself_and_another_names_quota_is_not_found() {
        let quotas =
            quotas_of(&["user=ann producer_byte_rate=1", "client-id=* consumer_byte_rate=2"]);
        let limit = |kind, user| applicable(&quotas, kind, user, "").map(|found| found.limit);
        assert_eq!([limit(Kind::Produce, "ann"), limit(Kind::Fetch, "ann")], [Some(1.), Some(2.)]);
        assert_eq!([limit(Kind::Produce, "bob"), limit(Kind::RequestTime, "ann")], [None, None]);
    }

    #[test]
    fn an_address_is_found_in_any_spelling_before_the_default() {
        let rates = AddressRates::of(&quotas_of(&[
            "ip=0:0:0:0:0:0:0:1 connection_creation_rate=1",
            "ip=::ffff:10.0.0.1 connection_creation_rate=2",
            "ip=* connection_creation_rate=3",
        ]));
        let limit = |address: &str| rates.applicable(address.parse().unwrap()).unwrap().limit;
        assert_eq!(["::1", "10.0.0.1", "10.0.0.2"].map(limit), [1.0, 2.0, 3.0]);
    }
}
