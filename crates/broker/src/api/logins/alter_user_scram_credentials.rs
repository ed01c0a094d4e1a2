//! AlterUserScramCredentials. Needs ALTER on the cluster. Users succeed or fail separately.
//!
//! A salted password is enough to log in with, so it goes no further than this node.

use std::collections::BTreeMap;

use klamm_controller::{AlterUsers, Refusal, UserChange};
use klamm_metadata::{Action, Resource, ScramCredential, ScramMechanism};
use klamm_security::login::scram::{ITERATIONS, SaltedPassword};
use klamm_wire::ErrorCode;
use klamm_wire::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsRequest as Request, AlterUserScramCredentialsResponse as Response,
    AlterUserScramCredentialsResult, ScramCredentialUpsertion,
};

use crate::api::cluster::error_fields;
use crate::api::{Api, Caller};
use crate::blocking;
use crate::cluster::{Desk, Terms};

/// The most changes in one request.
const CHANGES_MAX: usize = 10_000;
/// The longest name, and the longest salt.
const FIELD_BYTES_MAX: usize = 1024;

type Plan = BTreeMap<String, Result<UserChange, Refusal>>;

pub(super) struct AlterUserScramCredentials(pub(super) Desk);

impl Api for AlterUserScramCredentials {
    type Request = Request;

    async fn handle(&self, caller: &Caller, _: i16, request: Request) -> Response {
        let admitted = caller.check(Action::Alter, Resource::CLUSTER).and(check_size(&request));
        let mut plan = blocking::run(move || plan(&request, &admitted)).await;

        let sound = plan.iter().filter_map(|(user, it)| Some((user.clone(), it.clone().ok()?)));
        let operation = AlterUsers(sound.collect());
        if let count @ 1.. = operation.0.len() {
            let outcomes = self.0.run(Terms::of(caller), operation).await;
            let outcomes = outcomes.unwrap_or_else(|refusal| vec![Err(refusal); count]);
            for (planned, outcome) in plan.values_mut().filter(|it| it.is_ok()).zip(outcomes) {
                *planned = outcome.map(|()| UserChange::new());
            }
        }
        let results = plan.into_iter().map(|(user, outcome)| {
            let (error_code, error_message) = error_fields(&outcome);
            AlterUserScramCredentialsResult { user: user.into(), error_code, error_message }
        });
        Response { results: results.collect(), ..Response::default() }
    }
}

fn check_size(request: &Request) -> Result<(), Refusal> {
    if request.deletions.len() + request.upsertions.len() <= CHANGES_MAX {
        return Ok(());
    }
    let message = format!("a request may make {CHANGES_MAX} changes: split it");
    Err(Refusal::new(ErrorCode::POLICY_VIOLATION, message))
}

/// Each user's changes, or the first thing that is wrong with them.
fn plan(request: &Request, admitted: &Result<(), Refusal>) -> Plan {
    let deletions = request.deletions.iter().map(|it| (&it.name, it.mechanism, None));
    let upsertions = request.upsertions.iter().map(|it| (&it.name, it.mechanism, Some(it)));
    let mut plan = Plan::new();
    for (user, mechanism, upsertion) in deletions.chain(upsertions) {
        let begin = || admitted.clone().and_then(|()| check_name(user)).map(|()| UserChange::new());
        let planned = plan.entry(user.to_string()).or_insert_with(begin);
        if let Ok(changes) = planned {
            match change(mechanism, upsertion) {
                Ok(change) => changes.push(change),
                Err(refusal) => *planned = Err(refusal),
            }
        }
    }
    plan
}

fn check_name(user: &str) -> Result<(), Refusal> {
    match user.len() {
        1..=FIELD_BYTES_MAX => Ok(()),
        _ => Err(unacceptable(format!("a user's name must have 1 to {FIELD_BYTES_MAX} bytes"))),
    }
}

fn change(
    mechanism: i8,
    upsertion: Option<&ScramCredentialUpsertion>,
) -> Result<(ScramMechanism, Option<ScramCredential>), Refusal> {
    let mechanism = ScramMechanism::from_code(mechanism).ok_or_else(|| {
        let message = "the mechanism must be SCRAM-SHA-256 or SCRAM-SHA-512";
        Refusal::new(ErrorCode::UNSUPPORTED_SASL_MECHANISM, message)
    })?;
    let Some(ScramCredentialUpsertion { iterations, salt, salted_password, .. }) = upsertion else {
        return Ok((mechanism, None));
    };
    let Some(iterations) = u32::try_from(*iterations).ok().filter(|it| ITERATIONS.contains(it))
    else {
        let (least, most) = ITERATIONS.into_inner();
        return Err(unacceptable(format!("iterations must be from {least} to {most}")));
    };
    if salt.len() > FIELD_BYTES_MAX || salted_password.len() > FIELD_BYTES_MAX {
        let limit = format!("a salt or a salted password may have {FIELD_BYTES_MAX} bytes");
        return Err(unacceptable(limit));
    }
    let password = SaltedPassword::given(mechanism, salted_password, salt, iterations);
    Ok((mechanism, Some(password.credential())))
}

fn unacceptable(message: String) -> Refusal {
    Refusal::new(ErrorCode::UNACCEPTABLE_CREDENTIAL, message)
}
