//! Decides who a client is. The Kafka listeners and the HTTP port both ask here, so every failure is
//! slowed, logged and audited in one way.

mod door;
mod first_user;
mod hashing;
mod passwords;
mod roll;
mod tokens;

use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{AuditOutcome, DecoyKey};
use klamm_security::login::{Denial, Mechanism, Penalties, Secret, shortened};
use klamm_wire::Timestamp;
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::sleep;

pub(crate) use door::{Door, Doors};
pub(crate) use first_user::create_first_user;
use hashing::Hashing;
pub(crate) use roll::Revocation;
use roll::Roll;

use crate::api::Caller;
use crate::clock;
use crate::cluster::Seat;
use crate::log_limit::LogLimit;

/// A node's judge of logins. Clones share it.
#[derive(Clone)]
pub(crate) struct Logins(Arc<Shared>);

struct Shared {
    doors: Doors,
    /// Its image is the newest that this node has, and it has one before it has joined.
    seat: Seat,
    roll: Arc<Roll>,
    hashing: Hashing,
    penalties: Mutex<Penalties>,
    refusal_delay: Duration,
    /// Stands in for the cluster's key while there has never been a user.
    own_key: DecoyKey,
    log_limit: LogLimit,
    _tasks: JoinSet<()>,
}

/// A client that has proved who it is.
pub(crate) struct Admitted {
    /// In Kafka's form, such as `User:alice`.
    pub(crate) principal: Arc<str>,
    /// When its token runs out.
    pub(crate) expires_at: Option<Timestamp>,
    /// Present if it used a credential that can be deleted.
    pub(crate) revocation: Option<Revocation>,
}

impl Admitted {
    fn user(name: &str) -> Admitted {
        Admitted { principal: format!("User:{name}").into(), expires_at: None, revocation: None }
    }
}

/// What a client that was not let in may be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoginRefused {
    /// It was judged.
    #[error("the user, the password or the token is wrong")]
    Wrong,
    /// It was not judged, so the client should not give up.
    #[error("the login cannot be checked just now; try again shortly")]
    NotNow,
}

/// Why a login did not succeed, for the operator.
enum Failure {
    Denied(Denial),
    Unjudged(&'static str),
}

impl Failure {
    fn refused(&self) -> LoginRefused {
        match self {
            Failure::Denied(_) => LoginRefused::Wrong,
            Failure::Unjudged(_) => LoginRefused::NotNow,
        }
    }
}

impl From<Denial> for Failure {
    fn from(denial: Denial) -> Failure {
        Failure::Denied(denial)
    }
}

/// Who tries to log in, and how.
#[derive(Clone, Copy)]
pub(crate) struct Attempt<'a> {
    pub(crate) caller: &'a Caller,
    pub(crate) mechanism: Mechanism,
    /// As the client gives it, or empty if it has not got that far.
    pub(crate) user: &'a str,
}

/// A password that is being judged. Dropping it counts its `failure`, if it still has one.
///
/// A password that is remembered is let in without hashing, so any other outcome tells a guesser
/// that it was wrong: also finding no room to wait, or leaving rather than wait.
struct Guess<'a> {
    logins: &'a Logins,
    attempt: Attempt<'a>,
    failure: Option<Failure>,
}

impl Drop for Guess<'_> {
    fn drop(&mut self) {
        if let Some(failure) = &self.failure {
            let Attempt { caller, user, .. } = self.attempt;
            self.logins.0.penalties.lock().fail(caller.address.ip(), user, clock::monotonic());
            self.logins.report(self.attempt, failure);
        }
    }
}

impl Logins {
    /// Call this on the request threads, where it starts to follow the users and the providers' keys.
    pub(crate) fn start(doors: Doors, settings: &BrokerSettings, seat: &Seat) -> Logins {
        let (roll, mut tasks) = (Arc::<Roll>::default(), JoinSet::new());
        if doors.all().next().is_some() {
            tasks.spawn(roll.clone().follow(seat.quorum().subscribe()));
        }
        for tokens in doors.all().filter_map(|door| door.tokens.clone()) {
            tasks.spawn(tokens.keep_keys_fresh());
        }
        let refusal_delay = settings.connection_failed_authentication_delay;
        Logins(Arc::new(Shared {
            doors,
            seat: seat.clone(),
            roll,
            hashing: Hashing::new(),
            penalties: Mutex::new(Penalties::new(refusal_delay)),
            refusal_delay,
            own_key: DecoyKey(klamm_client::entropy().into()),
            log_limit: LogLimit::default(),
            _tasks: tasks,
        }))
    }

    /// Whether [`Logins::check_password`] can let anyone in.
    pub(crate) fn takes_passwords(&self) -> bool {
        self.0.doors.for_clients().flat_map(Door::mechanisms).any(|&it| it != Mechanism::Bearer)
    }

    /// Whether [`Logins::check_token`] can let anyone in.
    pub(crate) fn takes_tokens(&self) -> bool {
        self.0.doors.for_clients().any(|door| door.tokens.is_some())
    }

    /// Gives the principal of `user`, if some listener for clients would take this password.
    pub(crate) async fn check_password(
        &self,
        caller: &Caller,
        user: &str,
        password: &str,
    ) -> Result<Arc<str>, LoginRefused> {
        let (doors, password) =
            (Vec::from_iter(self.0.doors.for_clients()), Secret::from(password));
        let attempt = Attempt { caller, mechanism: Mechanism::Plain, user };
        let verdict = self.judge_password_anywhere(&doors, user, &password);
        Ok(self.in_turn(attempt, verdict).await?.principal)
    }

    /// Gives the principal that `token` names, if some listener for clients would take it.
    pub(crate) async fn check_token(
        &self,
        caller: &Caller,
        token: &str,
    ) -> Result<Arc<str>, LoginRefused> {
        let doors = Vec::from_iter(self.0.doors.for_clients());
        Ok(self.admit_token(caller, &doors, &token.into(), |_| Ok(())).await?.principal)
    }

    /// Refuses a client whose message is not sound.
    pub(crate) async fn deny(&self, attempt: Attempt<'_>, denial: Denial) -> LoginRefused {
        self.refuse(attempt, denial.into()).await
    }

    /// Reaches the `verdict` on a password, once earlier failures allow.
    async fn in_turn<T>(
        &self,
        attempt: Attempt<'_>,
        verdict: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, LoginRefused> {
        let (penalties, address) = (&self.0.penalties, attempt.caller.address.ip());
        let turn = penalties.lock().book(address, attempt.user, clock::monotonic());
        let Some(wait) = turn else {
            let failure = Failure::Unjudged("too many have failed from that address");
            return Err(self.refuse(attempt, failure).await);
        };
        if !wait.is_zero() {
            sleep(wait).await;
        }
        let failure = Some(Failure::Unjudged("the client left before the verdict"));
        let mut guess = Guess { logins: self, attempt, failure };
        let refused = match verdict.await {
            Ok(admitted) => {
                guess.failure = None;
                penalties.lock().forgive(address, attempt.user);
                return Ok(admitted);
            }
            Err(failure) => guess.failure.insert(failure).refused(),
        };
        drop(guess);
        sleep(self.0.refusal_delay).await;
        Err(refused)
    }

    /// Records the failure first, so that a client cannot escape that by leaving.
    async fn refuse(&self, attempt: Attempt<'_>, failure: Failure) -> LoginRefused {
        self.report(attempt, &failure);
        sleep(self.0.refusal_delay).await;
        failure.refused()
    }

    fn report(&self, attempt: Attempt<'_>, failure: &Failure) {
        let (Attempt { caller, mechanism, .. }, user) = (attempt, shortened(attempt.user));
        let reason = match failure {
            Failure::Denied(Denial(reason)) => reason.as_str(),
            Failure::Unjudged(reason) => reason,
        };
        let detail = format!("{mechanism} on {}: {reason}", caller.listener);
        if self.0.log_limit.allows(clock::monotonic()) {
            tracing::warn!("refused the login of {user:?} from {caller} by {detail}");
        }
        caller.note(AuditOutcome::LoginFailed, "Login", format_args!("User:{user}"), detail);
    }
}
