//! The options that every command takes, and the connection to a cluster that they describe.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use klamm_client::{Address, Client, Config, Error};
use serde::Serialize;
use tokio::sync::watch;

use crate::output::{self, Format, escape, note};
use crate::parse::{self, Bootstrap};
use crate::properties::Properties;

/// How long [`Session::brisk_client`] waits for a connection, and retries a failure.
const BRISK_TIMEOUT: Duration = Duration::from_secs(2);
/// How long it waits for a reply, which may describe every partition.
const BRISK_REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Options {
    /// A broker to start from, or several between commas [default: localhost:9092]
    #[arg(short, long, global = true, env = "KLAMM_BOOTSTRAP", value_name = "HOST:PORT")]
    #[arg(alias = "bootstrap-server", value_parser = parse::bootstrap)]
    bootstrap: Option<Bootstrap>,
    /// A Java or librdkafka client's properties file
    #[arg(long, global = true, value_name = "FILE")]
    command_config: Option<PathBuf>,
    /// How to print results
    #[arg(short, long, global = true, value_name = "FORMAT", value_enum, default_value_t)]
    #[arg(ignore_case = true)]
    output: Format,
    /// Answer yes to any question
    #[arg(short, long, global = true)]
    yes: bool,
}

/// A command's connection to its cluster and to its user.
pub(crate) struct Session {
    pub(crate) client: Client,
    pub(crate) properties: Properties,
    pub(crate) format: Format,
    yes: bool,
}

impl Options {
    pub(crate) async fn connect(self) -> Result<Session> {
        let properties = self.command_config.as_deref().map(Properties::load).transpose()?;
        let properties = properties.unwrap_or_default();
        if !properties.ignored.is_empty() {
            note!("Ignoring these client properties: {}", escape(&properties.ignored.join(", ")));
        }

        let local = || vec![Address { host: "localhost".into(), port: 9092 }];
        let bootstrap = self.bootstrap.or_else(|| properties.bootstrap.clone());
        let defaults = Config::new(bootstrap.map_or_else(local, |Bootstrap(addresses)| addresses));
        let request_timeout = properties.request_timeout.unwrap_or(defaults.request_timeout);
        let config = Config {
            client_id: properties.client_id.clone().unwrap_or(defaults.client_id),
            connect_timeout: defaults.connect_timeout.min(request_timeout),
            request_timeout,
            retry_timeout: properties.retry_timeout.unwrap_or(defaults.retry_timeout),
            ..defaults
        };
        let client = Client::connect(config).await?;
        tokio::spawn(report_setbacks(client.setbacks()));
        Ok(Session { client, properties, format: self.output, yes: self.yes })
    }
}

/// Says why a command seems to hang, once for each reason.
async fn report_setbacks(mut setbacks: watch::Receiver<Option<Error>>) {
    let mut reported = Vec::new();
    while setbacks.changed().await.is_ok() {
        let reason = setbacks.borrow().as_ref().map(Error::to_string);
        if let Some(reason) = reason.filter(|reason| !reported.contains(reason)) {
            note!("Still trying: {reason}");
            reported.push(reason);
        }
    }
}

impl Session {
    /// A client for looking at a cluster in trouble, where a node's silence is itself the answer.
    /// Timeouts that the user has set still hold.
    pub(crate) fn brisk_client(&self) -> Client {
        let Properties { request_timeout, retry_timeout, .. } = self.properties;
        self.client.with_config(Config {
            connect_timeout: request_timeout.unwrap_or(BRISK_TIMEOUT),
            request_timeout: request_timeout.unwrap_or(BRISK_REQUEST_TIMEOUT),
            retry_timeout: retry_timeout.unwrap_or(BRISK_TIMEOUT),
            ..self.client.config().clone()
        })
    }

    /// Prints a command's result, as JSON or as the text that `describe` makes of it.
    pub(crate) fn show<T: Serialize>(
        &self,
        result: &T,
        describe: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        let mut bytes = Vec::new();
        match self.format {
            Format::Text => bytes.extend(describe(result).into_bytes()),
            Format::Json => output::json(&mut bytes, result),
        }
        bytes.push(b'\n');
        output::print(&bytes)
    }

    /// Gets consent to `action`, such as "delete topic x", or fails. The user sees `details` first.
    pub(crate) async fn confirm(&self, action: &str, details: &str) -> Result<()> {
        let addresses: Vec<_> =
            self.client.config().bootstrap.iter().map(Address::to_string).collect();
        let id = self.client.cluster_id().unwrap_or_else(|| "with no id".into());
        let action = format!("{action} on cluster {} at {}", escape(&id), addresses.join(","));
        if self.yes {
            note!("Going ahead to {action}.");
            return Ok(());
        }
        ensure!(
            io::stdin().is_terminal(),
            "will not {action} without asking, and there is no terminal to ask on; pass --yes"
        );
        write!(io::stderr(), "{details}\nReally {action}? [y/N] ")?;
        // The runtime must go on meanwhile, to notice connections that the broker closes.
        let answer = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await?;
        let answer = answer.transpose()?.unwrap_or_default().trim().to_lowercase();
        ensure!(answer == "y" || answer == "yes", "cancelled; nothing was changed");
        Ok(())
    }
}
