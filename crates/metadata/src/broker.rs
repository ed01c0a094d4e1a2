//! A broker as the cluster knows it.

use klamm_wire::{BrokerEpoch, NodeId, Uuid};
use serde::{Deserialize, Serialize};

/// A broker's latest registration.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Broker {
    /// Its `node.id`.
    pub id: NodeId,
    /// Rises with every registration, so with every restart.
    pub epoch: BrokerEpoch,
    /// Random for each process, so that a registration that is sent twice is known for one.
    pub incarnation: Uuid,
    /// Its `broker.rack`.
    pub rack: Option<String>,
    /// Its `klamm.tags`.
    pub tags: Vec<String>,
    /// Where it is reached, one for each listener. Other brokers use the first, unless it has one
    /// of the name that they use themselves.
    pub endpoints: Vec<Endpoint>,
    /// The ids of its data directories that work. A replica in any other is offline.
    pub directories: Vec<Uuid>,
    /// A fenced broker leads nothing and is hidden from clients.
    pub fenced: bool,
    /// It is about to stop, so it takes on no leadership and joins no in-sync set.
    pub stopping: bool,
    /// What an operator has asked to keep away from it. This outlasts a restart.
    pub drain: Drain,
}

/// What is kept away from a broker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Drain {
    /// Nothing.
    #[default]
    None,
    /// New replicas, and leadership that another replica can take.
    Leaders,
    /// Those, and the replicas that it has.
    Replicas,
}

impl Drain {
    /// The number that stands for it on disk and on the wire.
    pub fn code(self) -> i8 {
        self as i8
    }

    /// Reads what [`Drain::code`] gave.
    pub fn from_code(code: i8) -> Option<Drain> {
        [Drain::None, Drain::Leaders, Drain::Replicas].into_iter().find(|it| it.code() == code)
    }
}

impl Broker {
    /// The address to give a client that came in through `listener`.
    pub fn endpoint(&self, listener: &str) -> Option<&Endpoint> {
        self.endpoints.iter().find(|endpoint| endpoint.listener == listener)
    }

    /// The address for another broker, whose own listener for brokers is `listener`.
    pub fn peer_endpoint(&self, listener: &str) -> Option<&Endpoint> {
        self.endpoint(listener).or(self.endpoints.first())
    }
}

/// The advertised address of one listener.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    /// The listener's name, in upper case.
    pub listener: String,
    /// A host name or an IP address, without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
}
