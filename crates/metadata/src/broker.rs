//! A broker as the cluster knows it.

use klamm_wire::{BrokerEpoch, NodeId, Uuid};

/// A broker's latest registration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Broker {
    /// Its `node.id`.
    pub id: NodeId,
    /// Rises with every registration, so with every restart.
    pub epoch: BrokerEpoch,
    /// Its `broker.rack`.
    pub rack: Option<String>,
    /// Where clients reach it, one for each listener.
    pub endpoints: Vec<Endpoint>,
    /// The ids of its data directories.
    pub directories: Vec<Uuid>,
    /// A fenced broker leads nothing and is hidden from clients.
    pub fenced: bool,
}

impl Broker {
    /// The address to give a client that came in through `listener`.
    pub fn endpoint(&self, listener: &str) -> Option<&Endpoint> {
        self.endpoints.iter().find(|endpoint| endpoint.listener == listener)
    }
}

/// The advertised address of one listener.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// The listener's name, in upper case.
    pub listener: String,
    /// A host name or an IP address, without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
}
