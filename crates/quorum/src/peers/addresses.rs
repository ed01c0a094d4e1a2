//! Where to reach each member. The seeds come first, then what the member announced while this one
//! has been running, and last what the log records. A seed that fails takes turns with the other
//! address, so a member can move before everyone's settings say so.

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::NodeId;
use parking_lot::Mutex;

use crate::{Member, Seat};

pub(crate) struct Addresses {
    seeds: Vec<(Option<NodeId>, String)>,
    /// The node that last answered at each bootstrap server.
    found: Mutex<BTreeMap<String, NodeId>>,
    /// An empty address says that the member has no listener.
    announced: Mutex<BTreeMap<Member, String>>,
    /// The members whose seed has failed since their other address last did.
    moved: Mutex<BTreeSet<Member>>,
}

impl Addresses {
    pub(super) fn new(seeds: Vec<(Option<NodeId>, String)>) -> Addresses {
        let (found, announced, moved) = Default::default();
        Addresses { seeds, found, announced, moved }
    }

    pub(super) fn of(&self, member: Member, seat: Option<&Seat>) -> Option<String> {
        match self.advertised(member, seat) {
            Some(address) if address.is_empty() => None,
            Some(address) if self.moved.lock().contains(&member) => Some(address),
            known => self.seed_of(member.node).map(Into::into).or(known),
        }
    }

    /// The address that `member` gives for itself.
    pub(crate) fn advertised(&self, member: Member, seat: Option<&Seat>) -> Option<String> {
        let announced = self.announced.lock().get(&member).cloned();
        announced.or_else(|| seat.map(|seat| seat.address.clone()))
    }

    /// Notes whether `member` was at `address`.
    pub(crate) fn tried(&self, member: Member, address: &str, was_there: bool) {
        let is_seed = self.seed_of(member.node) == Some(address);
        let mut moved = self.moved.lock();
        _ = if is_seed == was_there { moved.remove(&member) } else { moved.insert(member) };
    }

    /// The seed at which `node` is configured or was found.
    pub(crate) fn seed_of(&self, node: NodeId) -> Option<&str> {
        let found = self.found.lock();
        let mut seeds = self.seeds.iter();
        let seed = seeds.find(|(id, address)| id.or(found.get(address).copied()) == Some(node));
        seed.map(|(_, address)| address.as_str())
    }

    pub(crate) fn announce(&self, member: Member, address: &str) {
        self.announced.lock().insert(member, address.into());
    }

    /// The seeds whose node ids can be known only by asking. A single bootstrap server is left out,
    /// as it may be a load balancer that stands for all the controllers.
    pub(crate) fn anonymous_seeds(&self) -> impl Iterator<Item = &String> {
        let seeds = self.seeds.iter().filter(|(id, _)| id.is_none() && self.seeds.len() > 1);
        seeds.map(|(_, address)| address)
    }

    /// Notes which node of this cluster answered at `address`, if any did.
    pub(crate) fn found_at(&self, address: &str, node: Option<NodeId>) {
        let mut found = self.found.lock();
        found.remove(address);
        if let Some(node) = node.filter(|_| self.anonymous_seeds().any(|seed| seed == address)) {
            found.insert(address.into(), node);
        }
    }

    pub(super) fn forget(&self, member: Member) {
        self.announced.lock().remove(&member);
        self.moved.lock().remove(&member);
    }
}
