//! The versions that both brokers advertise.

use std::collections::BTreeMap;
use std::io;
use std::ops::RangeInclusive;

use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::{ApiKey, Request};

use crate::connection::{Answer, Connection};

pub(crate) struct Versions(pub(crate) BTreeMap<ApiKey, RangeInclusive<i16>>);

impl Versions {
    pub(crate) fn shared_by([first, second]: &[String; 2]) -> io::Result<Versions> {
        let (first, second) = (Versions::of(first)?, Versions::of(second)?);
        let shared = first.0.into_iter().filter_map(|(key, ours)| {
            let theirs = second.0.get(&key)?;
            Some((key, *ours.start().max(theirs.start())..=*ours.end().min(theirs.end())))
        });
        Ok(Versions(shared.collect()))
    }

    fn of(address: &str) -> io::Result<Versions> {
        let mut connection = Connection::open(address)?;
        connection.send(0, &ApiVersionsRequest::default())?;
        let Answer::Response(response) = connection.receive::<ApiVersionsRequest>(0)? else {
            return Err(io::Error::other(format!("{address} does not answer ApiVersions")));
        };
        let apis = response.api_keys.iter();
        Ok(Versions(
            apis.map(|api| (ApiKey(api.api_key), api.min_version..=api.max_version)).collect(),
        ))
    }

    pub(crate) fn has(&self, key: ApiKey) -> bool {
        self.0.contains_key(&key)
    }

    /// # Panics
    /// If the brokers do not both serve the API.
    pub(crate) fn range<R: Request>(&self) -> RangeInclusive<i16> {
        self.0.get(&R::KEY).unwrap_or_else(|| panic!("{} is not shared", R::NAME)).clone()
    }
}
