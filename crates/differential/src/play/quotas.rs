//! Quotas.
//!
//! Only an entity that has one of this play's names is really changed, and no client has such a
//! name, so nobody is held back. Changes to the others are only validated.

use klamm_wire::messages::alter_client_quotas::*;
use klamm_wire::messages::describe_client_quotas::{ComponentData, DescribeClientQuotasRequest};

use super::topics::settle_if;
use super::*;
use crate::dice::without_repeats;

pub(super) const STEPS: &[Step] =
    &[step::<AlterClientQuotasRequest>(3, alter), step::<DescribeClientQuotasRequest>(2, describe)];

const USER: &str = "user";
const CLIENT_ID: &str = "client-id";
const IP: &str = "ip";

const OF_CLIENTS: &[&str] =
    &["producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate"];
const OF_ADDRESSES: &[&str] = &["connection_creation_rate"];

/// A name for an entity of this type, or the default. No name needs looking up.
fn name_for(play: &Play<'_>, entity_type: &str) -> Option<Str> {
    let dice = &play.dice;
    let name = match entity_type {
        IP => dice.pick(&["10.1.2.3", "::1", "0:0:0:0:0:0:0:1"]).into(),
        _ => play.name(dice.pick(&["ann", "bob", "CN=é, O=x/y"])),
    };
    dice.percent(75).then(|| dice.mostly(name, &[Str::new()]))
}

fn entity_types(dice: &Dice) -> &'static [&'static str] {
    let usual: &[&[&str]] = &[&[USER], &[CLIENT_ID], &[USER, CLIENT_ID], &[CLIENT_ID, USER], &[IP]];
    dice.mostly(dice.pick(usual), &[&[], &[USER, IP], &[USER, USER], &["group"], &[""]])
}

fn is_own<'a>(play: &Play<'_>, mut names: impl Iterator<Item = &'a Option<Str>>) -> bool {
    names.any(|name| name.as_ref().is_some_and(|it| it.starts_with(&*play.name(""))))
}

fn entry(play: &Play<'_>) -> EntryData {
    let (dice, types) = (&play.dice, entity_types(&play.dice));
    let entity = types.iter().map(|&entity_type| EntityData {
        entity_type: entity_type.into(),
        entity_name: name_for(play, entity_type),
    });
    let op = || {
        let usual = dice.pick(if types == [IP] { OF_ADDRESSES } else { OF_CLIENTS });
        OpData {
            key: dice.mostly(usual, &[OF_CLIENTS[0], OF_ADDRESSES[0], "no_such_rate", ""]).into(),
            value: dice.mostly(dice.pick(&[1.0, 1e6, 2.5]), &[0.0, -1.0, 0.5, 3e9, 1e19]),
            remove: dice.percent(25),
        }
    };
    EntryData { entity: entity.collect(), ops: dice.several_by(op, |op| op.key.clone()) }
}

fn alter(play: &mut Play<'_>) -> Played {
    let entity_of = |entry: &EntryData| {
        let parts = entry.entity.iter().map(|it| (it.entity_type.clone(), it.entity_name.clone()));
        std::collections::BTreeMap::from_iter(parts)
    };
    let entries = play.dice.several_by(|| entry(play), entity_of);
    // Kafka refuses an entity that is named twice, but makes the first change all the same.
    let has_repeats = without_repeats(entries.clone(), entity_of).len() < entries.len();
    let are_own = entries.iter().all(|entry| is_own(play, entity_of(entry).values()));
    let validate_only = has_repeats || !are_own || play.dice.rarely();
    let results = play.ask(&AlterClientQuotasRequest { entries, validate_only })?;
    let results = results.unwrap_or_default().entries;
    settle_if(play, !validate_only && results.iter().any(|it| it.error_code == ErrorCode::NONE))
}

fn describe(play: &mut Play<'_>) -> Played {
    let dice = &play.dice;
    let types = if dice.percent(15) { &[] } else { entity_types(dice) };
    let components = types.iter().map(|&entity_type| {
        let name = name_for(play, entity_type).filter(|_| dice.flip());
        let usual = if name.is_some() { 0 } else { dice.pick(&[1, 2, 2]) };
        let match_type = dice.mostly(usual, &[0, 1, 2, 3]);
        ComponentData { entity_type: entity_type.into(), match_type, r#match: name }
    });
    play.compare(&DescribeClientQuotasRequest {
        components: components.collect(),
        strict: dice.flip(),
    })
}

/// Removes the quotas that this play has set.
pub(super) fn tidy(play: &mut Play<'_>) -> Played {
    if !play.serves::<DescribeClientQuotasRequest>() {
        return Ok(());
    }
    let all = play.client.probe(&DescribeClientQuotasRequest::default())?.entries;
    let own = all.into_iter().flatten();
    let own = own.filter(|entry| is_own(play, entry.entity.iter().map(|it| &it.entity_name)));
    let entries = Vec::from_iter(own.map(|entry| {
        let entity = entry.entity.into_iter().map(|part| EntityData {
            entity_type: part.entity_type,
            entity_name: part.entity_name,
        });
        let ops =
            entry.values.into_iter().map(|it| OpData { key: it.key, value: 0.0, remove: true });
        EntryData { entity: entity.collect(), ops: ops.collect() }
    }));
    if !entries.is_empty() {
        play.client.probe(&AlterClientQuotasRequest { entries, validate_only: false })?;
    }
    Ok(())
}
