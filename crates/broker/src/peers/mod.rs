//! Connections from this node to controllers and other brokers.

mod lookout;
mod pool;

use std::io;
use std::time::Duration;

use bytes::Bytes;
use klamm_client::{Config, ConnectionError};
use klamm_quorum::{Reply, Transport};
use klamm_wire::NodeId;
use klamm_wire::messages::klamm_peer::QuorumMessageRequest;

pub(crate) use lookout::Lookout;
pub(crate) use pool::Peers;

use crate::net::peer_client_id;

/// A lost SYN is sent again after one second, so this allows for one.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// How this node connects to others, by the kind of listener that it reaches them through.
#[derive(Clone)]
pub(crate) struct Peering {
    pub(crate) to_brokers: Config,
    pub(crate) to_controllers: Config,
}

/// What all of `node`'s connections to other nodes have in common.
pub(crate) fn client_config(node: NodeId) -> Config {
    Config {
        client_id: peer_client_id(node),
        connect_timeout: CONNECT_TIMEOUT,
        ..Config::new(Vec::new())
    }
}

impl Transport for Peers {
    fn call(&self, address: &str, payload: Bytes) -> Reply {
        let (peers, address) = (self.clone(), address.to_owned());
        Box::pin(async move {
            let request = QuorumMessageRequest { payload };
            let response = peers.ask(&address, &request).await.map_err(|error| match error {
                ConnectionError::Io(cause) => io::Error::new(cause.kind(), cause),
                ConnectionError::Unsupported(_) => io::Error::other(
                    "that port is not a Klamm controller's: name the listener that is in its \
                     controller.listener.names",
                ),
                other => io::Error::other(other),
            })?;
            match response.error_message {
                None => Ok(response.payload),
                Some(message) => Err(io::Error::other(message.escape_debug().to_string())),
            }
        })
    }
}
