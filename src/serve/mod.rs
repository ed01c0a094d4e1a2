//! `klamm serve`: one node, from its settings to a signal.

mod args;
mod http;
mod logging;
mod reception;

use std::fmt::Display;
use std::future::pending;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use klamm_broker::{Node, Schemas};
use klamm_console::Readiness;
use klamm_metadata::settings::{Address, BrokerSettings};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tracing::info;

pub(crate) use args::Args;
use reception::LateReception;

/// Runs a node until it is told to stop or fails.
pub(crate) fn run(args: &Args) -> ExitCode {
    match logging::start().and_then(|()| serve(args.settings()?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // With standard error closed, the status is all that can be said.
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// The node has threads of its own. This one only waits for signals and answers HTTP.
#[tokio::main(flavor = "current_thread")]
async fn serve(settings: BrokerSettings) -> Result<()> {
    // From here on a signal waits its turn, so one that comes during recovery also stops cleanly.
    let mut signals = StopSignals::listen().context("cannot listen for signals")?;
    let (readiness, reception) = (Readiness::default(), Arc::<LateReception>::default());
    let http = http::start(&settings, &readiness, reception.clone()).await?;

    let (version, id) = (env!("CARGO_PKG_VERSION"), settings.node_id);
    info!("starting Klamm {version} as node {id}, with data in {:?}", settings.log_dirs);
    let is_broker = settings.membership.is_broker;
    let (registry, schemas) = klamm::joined_registry();
    let Some(node) = start(settings, schemas, &mut signals).await? else { return Ok(()) };
    reception.open(node.reception(), registry);
    if !is_broker {
        info!("serving as a controller");
    }
    for endpoint in node.endpoints() {
        announce("Kafka clients", Address { host: endpoint.host.clone(), port: endpoint.port });
    }
    if let Some(url) = http {
        announce("HTTP", url);
    }

    let become_ready = async {
        node.in_sync().await;
        readiness.set(true);
        pending().await
    };
    tokio::select! {
        () = become_ready => {}
        name = signals.next() => info!("stopping on {name}"),
        // Stopping a node that has failed gives the cause.
        () = node.failed() => {}
    }
    readiness.set(false);
    Ok(spawn_blocking(|| node.stop()).await??)
}

/// Gives `None` if a signal comes first, as it may while the node waits for its cluster.
async fn start(
    settings: BrokerSettings,
    schemas: Schemas,
    signals: &mut StopSignals,
) -> Result<Option<Node>> {
    let (carry_on, abandoned) = oneshot::channel::<()>();
    let mut starting =
        spawn_blocking(|| Node::start_unless(settings, schemas, async { drop(abandoned.await) }));
    tokio::select! {
        started = &mut starting => return Ok(started??),
        name = signals.next() => info!("stopping on {name}"),
    }
    drop(carry_on);
    if let Some(node) = starting.await?? {
        spawn_blocking(|| node.stop()).await??;
    }
    Ok(None)
}

/// Prints an address for people and scripts. A node keeps serving even if nobody reads it.
fn announce(what: &str, address: impl Display) {
    let _ = writeln!(io::stdout(), "{what}: {address}");
}

struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    fn listen() -> io::Result<StopSignals> {
        Ok(StopSignals {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    async fn next(&mut self) -> &'static str {
        tokio::select! {
            _ = self.terminate.recv() => "SIGTERM",
            _ = self.interrupt.recv() => "SIGINT",
        }
    }
}
