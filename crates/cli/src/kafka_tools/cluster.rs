//! The way to a cluster, as a tool's flags give it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};
use klamm_client::{Client, Config, Error};
use tokio::time::{sleep, timeout};

use super::exception::Exception;
use super::explain;
use super::flags::Flags;
use crate::output::note;
use crate::parse::{self, Bootstrap};
use crate::properties::{self, Entries};
use crate::session::Session;

/// What Java's admin client has for `default.api.timeout.ms`.
const PATIENCE_DEFAULT: Duration = Duration::from_secs(60);
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Cluster {
    bootstrap: Bootstrap,
    /// The client's properties. A tool takes out those that it interprets itself.
    pub(super) entries: Entries,
    /// How long to wait for the cluster, if not as long as the properties say.
    patience: Option<Duration>,
}

impl Cluster {
    /// With the properties of `--command-config`.
    pub(super) fn new(flags: &Flags, client_id: &str) -> Result<Cluster> {
        Cluster::with_file(flags, client_id, "command-config")
    }

    /// With those in the file that `flag` names.
    pub(super) fn with_file(flags: &Flags, client_id: &str, flag: &str) -> Result<Cluster> {
        let addresses = flags.one("bootstrap-server")?.unwrap_or_default();
        let bootstrap = parse::bootstrap(addresses);
        let bootstrap = bootstrap.map_err(|problem| anyhow!("--bootstrap-server: {problem}"))?;
        let mut entries = Entries::default();
        entries.set("client.id", client_id);
        if let Some(path) = flags.one(flag)? {
            entries.extend(Entries::load(Path::new(path))?);
        }
        Ok(Cluster { bootstrap, entries, patience: None })
    }

    pub(super) fn with_patience(self, patience: Duration) -> Cluster {
        Cluster { patience: Some(patience), ..self }
    }

    /// Refuses properties that make no sense, and says how long to wait for the cluster.
    pub(super) fn check(&self) -> Result<Duration> {
        let stated =
            properties::interpret(Some(self.bootstrap.clone()), &mut self.entries.clone())?;
        Ok(self.patience.or(stated.properties.retry_timeout).unwrap_or(PATIENCE_DEFAULT))
    }

    pub(super) async fn try_connect(&self) -> Result<Session> {
        Session::open(Some(self.bootstrap.clone()), self.entries.clone()).await
    }

    /// Waits for a broker to answer, as scripts that run while one starts rely on. Gives `None` if
    /// none has in time.
    pub(super) async fn connect(mut self) -> Result<Option<Session>> {
        let patience = self.check()?;
        let mut last_reason = None;
        let connected = timeout(patience, async {
            loop {
                match self.try_connect().await {
                    Err(error) if error.downcast_ref().is_some_and(Error::is_retriable) => {
                        let reason = explain(&error);
                        if last_reason.as_ref() != Some(&reason) {
                            note!("Still trying: {reason}");
                        }
                        last_reason = Some(reason);
                    }
                    outcome => return outcome,
                }
                self.entries.quiet();
                sleep(RECONNECT_PAUSE).await;
            }
        });
        let Ok(session) = connected.await else {
            let addresses = super::joined(&self.bootstrap.0, ",");
            note!("error: no broker answered at {addresses} within {patience:?}");
            return Ok(None);
        };
        session.map(Some)
    }

    /// Connects, or fails as `call` would if it were an admin client's first.
    pub(super) async fn admin(self, call: &str) -> Result<Client> {
        let retry_timeout = self.check()?;
        let session = self.connect().await.map_err(|error| Exception::of(call, error))?;
        let client = session.ok_or_else(|| Exception::timeout(call))?.client;
        Ok(client.with_config(Config { retry_timeout, ..client.config().clone() }))
    }
}

/// How long a controller is asked to take at most.
pub(super) fn request_timeout_ms(client: &Client) -> i32 {
    client.config().request_timeout.as_millis().try_into().unwrap_or(i32::MAX)
}
