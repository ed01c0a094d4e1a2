//! Requests to controllers.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use klamm_client::{Config, Connection, ConnectionError};
use klamm_wire::Request;
use parking_lot::Mutex;

/// The most connections to one address that are kept for later.
const IDLE_MAX: usize = 8;

/// Connections that are not in use, by address.
///
/// A connection answers in order, so each request has one to itself: a heartbeat never waits behind
/// a commit. A request that is abandoned takes its connection with it, which is how one to a frozen
/// or unreachable peer is replaced.
#[derive(Clone)]
pub(crate) struct Peers(Arc<Shared>);

struct Shared {
    config: Config,
    idle: Mutex<HashMap<String, Vec<Connection>>>,
}

impl Peers {
    pub(crate) fn new(config: Config) -> Peers {
        Peers(Arc::new(Shared { config, idle: Mutex::default() }))
    }

    /// Sends `request` to `HOST:PORT`. Call this on the quorum's thread, which then runs the
    /// connection, so that busy request threads cannot delay whoever uses it next.
    pub(crate) async fn ask<R: Request>(
        &self,
        address: &str,
        request: &R,
    ) -> Result<R::Response, ConnectionError> {
        let connection = match self.take_idle(address) {
            Some(connection) => connection,
            None => {
                let parsed = address.parse().map_err(io::Error::other)?;
                Connection::open(&parsed, &self.0.config).await?
            }
        };
        let version = connection.version::<R>(i16::MAX)?;
        let response = connection.submit(request, version, Default::default()).receive().await?;
        let mut idle = self.0.idle.lock();
        let idle = idle.entry(address.to_owned()).or_default();
        if idle.len() < IDLE_MAX {
            idle.push(connection);
        }
        Ok(response)
    }

    fn take_idle(&self, address: &str) -> Option<Connection> {
        let mut idle = self.0.idle.lock();
        let idle = idle.get_mut(address)?;
        std::iter::from_fn(|| idle.pop()).find(|connection| !connection.is_closed())
    }
}
