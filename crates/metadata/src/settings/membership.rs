//! What a node does in its cluster, and how it finds the controllers.

use klamm_wire::NodeId;

use super::kind::{Quoted, items};
use super::listeners::ListenerSettings;
use super::{Address, Listener, SecurityProtocol};

const VOTERS: &str = "controller.quorum.voters";
const INTER_BROKER_PROTOCOL: &str = "security.inter.broker.protocol";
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
    /// That listener's protocol.
    pub inter_broker_protocol: SecurityProtocol,
    /// The name of the listener through which controllers are reached, whether or not this is one.
    pub controller_listener_name: String,
    /// That listener's protocol.
    pub controller_protocol: SecurityProtocol,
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
        listeners: &ListenerSettings<'_>,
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
        let name = controller_listener.as_ref().map(|listener| listener.name.clone());
        let controller_listener_name = name.unwrap_or_else(|| listeners.first_controller_name());
        let has_quorum_traffic = controller_listener.is_some() || !seeds.is_empty();
        let controller_protocol = match listeners.protocol(&controller_listener_name)? {
            Some(protocol) if has_quorum_traffic => protocol,
            None if has_quorum_traffic => unmapped_protocol(&controller_listener_name, clients)?,
            _ => SecurityProtocol::Plaintext,
        };
        let controller_listener = match own_seed {
            // The voters are what every other node believes, so they outrank what is advertised.
            Some(Seed { address, .. }) => Some(Listener {
                name: controller_listener_name.clone(),
                bind: controller_listener.map_or(address.clone(), |listener| listener.bind),
                advertised: address.clone(),
                protocol: controller_protocol,
            }),
            None => controller_listener,
        };
        let inter_broker_listener = inter_broker_listener(&given, is_broker.then_some(clients))?;
        let inter_broker_protocol =
            listeners.protocol(&inter_broker_listener)?.unwrap_or(SecurityProtocol::Plaintext);
        if let Some(asked) = given(INTER_BROKER_PROTOCOL)
            && asked != inter_broker_protocol.name()
        {
            return Err(format!(
                "{INTER_BROKER_PROTOCOL} is {asked}, but listener {inter_broker_listener} is \
                 {inter_broker_protocol}: remove it, and set only inter.broker.listener.name"
            ));
        }
        let membership = Membership {
            is_broker,
            is_controller,
            seeds,
            controller_listener,
            inter_broker_listener,
            inter_broker_protocol,
            controller_listener_name,
            controller_protocol,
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

/// As in Kafka, a controller listener is plaintext unasked only on a node that protects nothing.
fn unmapped_protocol(name: &str, clients: &[Listener]) -> Result<SecurityProtocol, String> {
    match clients.iter().find(|client| client.protocol != SecurityProtocol::Plaintext) {
        Some(Listener { name: client, protocol, .. }) => Err(format!(
            "listener {client} is {protocol}, but the controllers' listener {name} has no \
             protocol: add {name}:{protocol} to listener.security.protocol.map, or \
             {name}:PLAINTEXT if its network is trusted"
        )),
        None => Ok(SecurityProtocol::Plaintext),
    }
}

/// `clients` is `None` on a node that is no broker, and so need not have that listener itself.
fn inter_broker_listener<'a>(
    given: impl Fn(&str) -> Option<&'a str>,
    clients: Option<&[Listener]>,
) -> Result<String, String> {
    let all = clients.unwrap_or_default();
    let named = |name: &str| all.iter().find(|it| it.name.eq_ignore_ascii_case(name));
    let mut settings = ["inter.broker.listener.name", INTER_BROKER_PROTOCOL].into_iter();
    match settings.find_map(|setting| Some((setting, given(setting)?))) {
        Some((setting, name)) if clients.is_some() && named(name).is_none() => Err(format!(
            "{setting} is {}, but listeners has no such listener for clients: add it there",
            Quoted(name)
        )),
        Some((_, name)) => Ok(name.to_ascii_uppercase()),
        None => {
            let listener = named("PLAINTEXT").or(all.first());
            Ok(listener.map_or("PLAINTEXT".into(), |listener| listener.name.clone()))
        }
    }
}
