//! Quotas and guards.
//!
//! A quota here is so low that one request uses it up for minutes, so no test races a clock. How
//! closely a rate is held is for `cargo xtask suites quotas`.

mod admin;
mod connections;
mod guards;
mod mutations;
mod rates;

use klamm_wire::messages::alter_client_quotas::*;

use crate::support::*;

/// The longest wait that a reply asks for.
const HOLD_MAX_MS: i32 = 20_000;

/// Each part's type and name. `None` is the default.
type Entity<'a> = &'a [(&'a str, Option<&'a str>)];

const ANY_USER: Entity<'_> = &[("user", None)];
const THIS_CLIENT: Entity<'_> = &[("client-id", Some(CLIENT_ID))];

/// `None` removes a limit.
fn quota_entry(entity: Entity<'_>, limits: &[(&str, Option<f64>)]) -> EntryData {
    let entity = entity.iter().map(|&(entity_type, name)| EntityData {
        entity_type: entity_type.into(),
        entity_name: name.map(Into::into),
    });
    let ops = limits.iter().map(|&(key, value)| OpData {
        key: key.into(),
        value: value.unwrap_or_default(),
        remove: value.is_none(),
    });
    EntryData { entity: entity.collect(), ops: ops.collect() }
}

fn alter(client: &mut Client, entity: Entity<'_>, limits: &[(&str, Option<f64>)]) -> ErrorCode {
    let request =
        AlterClientQuotasRequest { entries: vec![quota_entry(entity, limits)], ..default() };
    only(client.ask(&request).entries).error_code
}

#[track_caller]
fn set(client: &mut Client, entity: Entity<'_>, key: &str, value: f64) {
    assert_eq!(alter(client, entity, &[(key, Some(value))]), ErrorCode::NONE);
}

/// Makes an exchange under another client id.
fn ask_as<R: klamm_wire::Request>(
    client: &mut Client,
    client_id: &str,
    request: &R,
) -> R::Response {
    use klamm_wire::frame::{decode_response, encode_request};
    client.write(&encode_request(request, latest::<R>(), 0, Some(client_id)).unwrap());
    decode_response::<R>(client.read_frame(), latest::<R>()).unwrap().1
}
