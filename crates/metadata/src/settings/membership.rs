//! What a node does in its cluster, and how it finds the controllers.

use klamm_wire::NodeId;

use super::kind::{Quoted, items};
use super::{Address, Listener};

const VOTERS: &str = "controller.quorum.voters";
const BOOTSTRAP_SERVERS: &str = "controller.quorum.bootstrap.servers";

/// A node's place in its cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Membership {
    /// Whether it holds data and serves clients.
    pub is_broker: bool,
    /// Whether it may vote in the metadata quorum.
    pub is_controller: bool,
    /// The controllers that found the cluster and through which it is joined. With none, the node
    /// founds a cluster of its own.
    pub seeds: Vec<Seed>,
    /// Where a controller hears from other nodes. With none, no other node can reach it.
    pub controller_listener: Option<Listener>,
    /// The name of the listener through which brokers copy from each other.
    pub inter_broker_listener: String,
}

/// A controller that the settings name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seed {
    /// Its `node.id`, which the bootstrap servers do not give.
    pub id: Option<NodeId>,
    /// Its controller listener.
    pub address: Address,
}

impl Membership {
    /// Works it out for `node`. `given` looks up a setting that was not left to its default.
    pub(super) fn resolve<'a>(
        node: NodeId,
        given: impl Fn(&str) -> Option<&'a str>,
        clients: &[Listener],
        controller_listener: Option<Listener>,
    ) -> Result<Membership, String> {
        let seeds = match given(VOTERS) {
            Some(list) => voters(list)?,
            None => bootstrap_servers(given(BOOTSTRAP_SERVERS).unwrap_or_default())?,
        };
        let own_seed = seeds.iter().find(|seed| seed.id == Some(node));
        let (is_broker, is_controller) = match given("process.roles") {
            Some(roles) => {
                let has = |role| items(roles).any(|item| item == role);
                (has("broker"), has("controller"))
            }
            None => (true, seeds.is_empty() || own_seed.is_some() || controller_listener.is_some()),
        };
        if own_seed.is_some() && !is_controller {
            return Err(format!(
                "{VOTERS} lists node {node}, but its process.roles lacks controller: add that role, \
                 or give this broker a node.id of its own"
            ));
        }
        let controller_listener = match own_seed {
            // The voters are what every other node believes, so they outrank what is advertised.
            Some(Seed { address, .. }) => {
                let (name, bind) = match controller_listener {
                    Some(listener) => (listener.name, listener.bind),
                    None => ("CONTROLLER".into(), address.clone()),
                };
                Some(Listener { name, bind, advertised: address.clone() })
            }
            None => controller_listener,
        };
        let named = given("inter.broker.listener.name").filter(|_| is_broker);
        let inter_broker_listener = inter_broker_listener(named, clients)?;
        let membership = Membership {
            is_broker,
            is_controller,
            seeds,
            controller_listener,
            inter_broker_listener,
        };
        membership.check(clients, given("listeners").is_some())?;
        Ok(membership)
    }

    fn check(&self, clients: &[Listener], are_listeners_given: bool) -> Result<(), String> {
        let needs_listener = !self.seeds.is_empty() || !self.is_broker;
        Err(match (&self.controller_listener, clients.first()) {
            (_, None) if self.is_broker => {
                "listeners has none for clients: add PLAINTEXT://HOST:PORT".into()
            }
            (_, Some(client)) if !self.is_broker && are_listeners_given => format!(
                "process.roles lacks broker, so listener {} would serve nobody: remove it, or add \
                 it to controller.listener.names",
                client.name
            ),
            (None, _) if self.is_controller && needs_listener => {
                "this node is a controller, but other nodes could not reach it: add \
                 CONTROLLER://HOST:PORT to listeners"
                    .into()
            }
            (Some(listener), _) if !self.is_controller => format!(
                "listener {} is for controllers, but process.roles lacks controller: remove it \
                 from listeners",
                listener.name
            ),
            _ if !self.is_controller && self.seeds.is_empty() => format!(
                "process.roles lacks controller, so this node must join others: name them with \
                 {VOTERS}=ID@HOST:PORT,... or {BOOTSTRAP_SERVERS}=HOST:PORT,..."
            ),
            _ => return Ok(()),
        })
    }
}

fn voters(list: &str) -> Result<Vec<Seed>, String> {
    let voter = |item: &str| {
        let (id, address) = item.split_once('@')?;
        let id = Some(NodeId::from_wire(id.trim().parse().ok()?)?);
        Some(Seed { id, address: address.parse().ok()? })
    };
    let refuse = |item| format!("{VOTERS}: {} is not ID@HOST:PORT", Quoted(item));
    let seeds = items(list).map(|item| voter(item).ok_or_else(|| refuse(item)));
    check_seeds(VOTERS, seeds.collect::<Result<_, _>>()?)
}

fn bootstrap_servers(list: &str) -> Result<Vec<Seed>, String> {
    let seeds = items(list).map(|item| Ok(Seed { id: None, address: item.parse()? }));
    let seeds: Result<_, String> = seeds.collect();
    check_seeds(BOOTSTRAP_SERVERS, seeds.map_err(|error| format!("{BOOTSTRAP_SERVERS}: {error}"))?)
}

fn check_seeds(setting: &str, seeds: Vec<Seed>) -> Result<Vec<Seed>, String> {
    for (position, Seed { id, address }) in seeds.iter().enumerate() {
        let earlier = &seeds[..position];
        if address.is_wildcard() && seeds.len() > 1 {
            return Err(format!(
                "{setting} lists {address}, which is no machine's address: name the one that \
                 other nodes reach that controller at"
            ));
        }
        if let Some(id) = id.filter(|_| earlier.iter().any(|seed| seed.id == *id)) {
            return Err(format!("{setting} lists node {id} twice: give each its own node.id"));
        }
        if earlier.iter().any(|seed| seed.address == *address) {
            return Err(format!("{setting} lists {address} twice: give each its own address"));
        }
    }
    Ok(seeds)
}

fn inter_broker_listener(given: Option<&str>, clients: &[Listener]) -> Result<String, String> {
    let named = |name: &str| clients.iter().find(|it| it.name.eq_ignore_ascii_case(name));
    match given {
        Some(name) if named(name).is_none() => Err(format!(
            "inter.broker.listener.name is {}, but listeners has no such listener for clients: \
             add it there",
            Quoted(name)
        )),
        _ => {
            let listener = given.and_then(named).or(named("PLAINTEXT")).or(clients.first());
            Ok(listener.map_or("PLAINTEXT".into(), |listener| listener.name.clone()))
        }
    }
}
