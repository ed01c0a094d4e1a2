//! A network that can be cut, made of a TCP relay in front of each listener. It takes no privilege.

mod relay;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::Result;
use tokio::runtime::Handle;
use tokio::sync::watch;

use self::relay::Relay;
use crate::cluster::{Addresses, IDS};

/// One end of a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Party {
    Node(i32),
    Client,
}

/// What is cut is held, with no error at either end, and arrives late once the cut is mended. That
/// is what TCP makes of dropped packets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cut {
    /// All that one party sends to the other, whichever of them made the connection.
    Bytes { from: Party, to: Party },
    /// Both ways on the connections that one party makes to the other.
    Calls { from: Party, to: Party },
}

/// The cuts in force, under the node that they were aimed at.
type Cuts = BTreeMap<i32, Vec<Cut>>;

pub(super) struct Network {
    cuts: watch::Sender<Cuts>,
}

impl Network {
    /// Relays from each node's `advertised` addresses to its `bound` ones, while `runtime` runs.
    pub(super) fn start(
        runtime: &Handle,
        bound: &[Addresses],
        advertised: &[Addresses],
    ) -> Result<Self> {
        let cuts = watch::Sender::default();
        for ((node, back), front) in IDS.into_iter().zip(bound).zip(advertised) {
            for (front, back) in
                [(&front.clients, &back.clients), (&front.controller, &back.controller)]
            {
                runtime
                    .spawn(Relay::new(node, front.parse()?, back.parse()?, cuts.subscribe()).run());
            }
        }
        Ok(Self { cuts })
    }

    pub(super) fn cut(&self, victim: i32, cuts: Vec<Cut>) {
        self.cuts.send_modify(|all| drop(all.insert(victim, cuts)));
    }

    pub(super) fn mend(&self, victim: i32) {
        self.cuts.send_modify(|all| drop(all.remove(&victim)));
    }
}
