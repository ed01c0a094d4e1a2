//! Walks the table of APIs on both kinds of listener, and requires each to check its caller.
//!
//! An API that is advertised and has no row in [`samples`] fails the walk.

use klamm_wire::messages::api_versions::ApiVersionsRequest;

use super::samples::{self, Sample, World};
use super::*;

/// ApiVersions, and the two with which a client logs in.
const OPEN_TO_ALL: [i16; 3] = [17, 18, 36];

/// What is wrong with the APIs at `address`, as `ann` finds them.
fn walk(
    guarded: &mut Guarded,
    address: &str,
    samples: &[Sample],
    listener: Listener,
) -> Vec<String> {
    let mut ann = logged_in(address, "ann");
    let advertised = ann.ask_at(0, &ApiVersionsRequest::default()).api_keys;
    let mut faults = Vec::new();
    for key in advertised.iter().map(|api| api.api_key).filter(|key| !OPEN_TO_ALL.contains(key)) {
        let own = Vec::from_iter(samples.iter().filter(|sample| sample.key == key));
        if own.is_empty() {
            faults.push(format!(
                "API {key} has no sample: have it check its caller, and add a request with the \
                 rights that it needs to tests/protocol/acls/samples"
            ));
        }
        for sample in own.into_iter().filter(|it| it.only_on.is_none_or(|only| only == listener)) {
            let found = try_rights(guarded, &mut ann, sample).err();
            faults.extend(found.map(|fault| format!("{} {fault}", sample.name)));
        }
    }
    faults
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Listener {
    Broker,
    Controller,
}

/// With no rights, with each but one of those that it needs, and with just those.
fn try_rights(guarded: &mut Guarded, ann: &mut Client, sample: &Sample) -> Result<(), String> {
    guarded.remove_all();
    let (world, imaginary) = (World::make(&mut guarded.admin, sample.needs), World::imagine());
    for version in sample.versions.clone() {
        let [real, other] = [&world, &imaginary].map(|it| (sample.ask)(ann, it, version));
        if !sample.is_refusal(&world, &real) {
            return Err(format!("v{version} serves a stranger: {}", real.response));
        }
        if let Some(name) = world.names().find(|it| real.gives_away(it)) {
            return Err(format!("v{version} tells a stranger of {name}: {}", real.response));
        }
        // As in Kafka, an id that is unknown is called so. Nobody can guess one.
        let is_by_id = world.ids().any(|id| real.request.contains(&id));
        if !is_by_id && world.masked(&real.response) != imaginary.masked(&other.response) {
            return Err(format!("v{version} shows what exists: {real:?}, but {other:?}"));
        }
    }

    let latest = *sample.versions.end();
    let needed = Vec::from_iter(
        sample.needs.iter().map(|&(action, thing)| allow("ann", action, world.resource(thing))),
    );
    for lacking in needed.iter().filter(|_| needed.len() > 1) {
        guarded.add(&Vec::from_iter(needed.iter().filter(|&acl| acl != lacking).cloned()));
        let exchange = (sample.ask)(ann, &world, latest);
        if !sample.is_refusal(&world, &exchange) {
            return Err(format!("does without {lacking}: {}", exchange.response));
        }
        guarded.remove_all();
    }
    guarded.add(&needed);
    let exchange = (sample.ask)(ann, &world, latest);
    match sample.is_refusal(&world, &exchange) {
        true => Err(format!("wants more than {:?}: {}", sample.needs, exchange.response)),
        false => Ok(()),
    }
}

#[test]
fn every_api_of_a_broker_needs_exactly_its_rights() {
    let mut guarded = Guarded::start(&[]);
    let address = guarded.node.address().to_owned();
    let faults = walk(&mut guarded, &address, &samples::all(), Listener::Broker);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_api_of_a_controller_needs_exactly_its_rights() {
    let mut guarded = Guarded::start(&[]);
    let address = guarded.controller_address();
    let faults = walk(&mut guarded, &address, &samples::all(), Listener::Controller);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// To a super user, every handler is one whose check has been left out.
#[test]
fn the_walk_reports_each_api_that_checks_nothing_or_has_no_sample() {
    let mut guarded = Guarded::start(&["super.users=User:admin;User:ann"]);
    let (address, mut samples) = (guarded.controller_address(), samples::all());
    samples.retain(|sample| sample.name != "DescribeQuorum");
    let faults = walk(&mut guarded, &address, &samples, Listener::Controller);
    let (unchecked, others): (Vec<_>, Vec<_>) =
        faults.iter().partition(|it| it.contains("serves a stranger"));
    assert!(only(others).starts_with("API 55 has no sample"));
    for api in ["CreateAcls ", "Decide ", "QuorumMessage ", "UpdateFeatures "] {
        assert!(unchecked.iter().any(|fault| fault.starts_with(api)), "{api} in {faults:?}");
    }
}
