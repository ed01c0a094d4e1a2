//! Opening the HTTP port.

use std::io;

use anyhow::{Result, bail};
use klamm_console::Readiness;
use klamm_metadata::settings::{Address, BrokerSettings};
use tokio::net::TcpListener;
use tracing::warn;

/// Starts serving HTTP, unless it is off or its default port is taken. Returns the address.
pub(super) async fn start(
    settings: &BrokerSettings,
    readiness: &Readiness,
) -> Result<Option<Address>> {
    const REMEDY: &str = "Choose another address with --http HOST:PORT, or none with --http off";
    let Some(address) = &settings.http_listener else { return Ok(None) };
    match bind(address, settings).await {
        Ok(listener) => {
            let port = listener.local_addr()?.port();
            tokio::spawn(klamm_console::serve(listener, readiness.clone()));
            Ok(Some(Address { port, ..address.clone() }))
        }
        Err(error) if settings.is_given("klamm.http.listener") => {
            bail!("cannot serve HTTP on {address}: {error}. {REMEDY}")
        }
        Err(error) => {
            warn!("serving Kafka without HTTP, which cannot use {address}: {error}. {REMEDY}");
            Ok(None)
        }
    }
}

async fn bind(address: &Address, settings: &BrokerSettings) -> io::Result<TcpListener> {
    // HTTP opens first, and must not take a port from under a Kafka listener.
    let mut listeners = settings.listeners.iter().chain(&settings.membership.controller_listener);
    let is_kafkas = listeners.any(|listener| listener.bind.port == address.port);
    if is_kafkas && address.port != 0 {
        return Err(io::Error::new(io::ErrorKind::AddrInUse, "a Kafka listener has that port"));
    }
    // Binding by name would fall back to ::1 and so share the port with another program.
    let host =
        if address.host.eq_ignore_ascii_case("localhost") { "127.0.0.1" } else { &address.host };
    TcpListener::bind((host, address.port)).await
}
