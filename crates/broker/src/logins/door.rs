//! What each SASL listener takes, and what this node shows at other nodes' listeners.

use std::sync::Arc;
use std::time::Duration;

use klamm_client::{Login, Provider};
use klamm_metadata::settings::{BrokerSettings, Listener};
use klamm_security::login::{
    ClientLogin, Endpoint, ListenerLogins, Mechanism, PlainUsers, Proof, jaas,
};

use super::passwords::NodePassword;
use super::tokens::Tokens;

/// The logins of one listener.
pub(crate) struct Door {
    name: String,
    offers: ListenerLogins,
    pub(super) tokens: Option<Arc<Tokens>>,
    /// Present on a listener at which nodes log in to each other with a password.
    pub(super) node_password: Option<NodePassword>,
    /// The largest frame that is read from a client that has not logged in.
    pub(crate) frame_bytes_max: usize,
    /// How long a client has to log in.
    pub(crate) timeout: Duration,
}

impl Door {
    pub(crate) fn mechanisms(&self) -> &[Mechanism] {
        &self.offers.mechanisms
    }

    /// How long a login by `mechanism` lasts, if it has a limit.
    pub(crate) fn lifetime(&self, mechanism: Mechanism) -> Option<Duration> {
        self.offers.lifetime(mechanism)
    }

    pub(super) fn plain_users(&self) -> Option<&PlainUsers> {
        self.offers.plain.as_ref()
    }
}

/// All that a node's settings say about logins.
#[derive(Clone)]
pub(crate) struct Doors {
    all: Vec<Arc<Door>>,
    for_clients: Vec<Arc<Door>>,
    pub(crate) to_brokers: Option<Login>,
    pub(crate) to_controllers: Option<Login>,
}

impl Doors {
    /// Reads the files that the settings name. An error says what to change.
    pub(crate) fn open(settings: &BrokerSettings) -> Result<Doors, String> {
        let membership = &settings.membership;
        let listeners = settings.listeners.iter().chain(&membership.controller_listener);
        let listeners = Vec::from_iter(listeners.filter(|listener| listener.protocol.has_sasl()));
        let file = match &settings.jaas_file {
            Some(path) if !listeners.is_empty() || membership.controller_protocol.has_sasl() => {
                let bytes = Provider(&Endpoint::File(path.clone())).read();
                let file = bytes.and_then(|bytes| jaas::File::read(&bytes));
                file.map_err(|problem| format!("cannot use the JAAS file {path:?}: {problem}"))?
            }
            _ => jaas::File::default(),
        };

        let (brokers, controllers) =
            (&membership.inter_broker_listener, &membership.controller_listener_name);
        let to_brokers = (membership.is_broker && membership.inter_broker_protocol.has_sasl())
            .then(|| node_login(settings, brokers, "sasl.mechanism.inter.broker.protocol", &file));
        let to_controllers = (membership.controller_protocol.has_sasl()).then(|| {
            node_login(settings, controllers, "sasl.mechanism.controller.protocol", &file)
        });
        let to_brokers = to_brokers.transpose()?.flatten();
        let to_controllers = to_controllers.transpose()?.flatten();

        let door = |listener: &Listener| {
            let own = [(brokers, &to_brokers), (controllers, &to_controllers)];
            let own = own.into_iter().find(|(name, _)| **name == listener.name);
            open_door(settings, &listener.name, own.and_then(|it| it.1.as_ref()), &file)
                .map(Arc::new)
        };
        let all: Vec<_> = listeners.into_iter().map(door).collect::<Result<_, _>>()?;
        let mut for_clients = all.clone();
        for_clients.retain(|door| door.name != *controllers);
        if for_clients.len() > 1 {
            for_clients.retain(|door| {
                door.name != *brokers || !settings.is_given("inter.broker.listener.name")
            });
        }
        let (to_brokers, to_controllers) =
            (to_brokers.map(Login::new), to_controllers.map(Login::new));
        Ok(Doors { all, for_clients, to_brokers, to_controllers })
    }

    /// That of the SASL listener called `name`.
    pub(crate) fn of(&self, name: &str) -> Arc<Door> {
        self.all.iter().find(|door| door.name == name).expect("each has a door").clone()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Door> {
        self.all.iter().map(|door| &**door)
    }

    /// Leaves out the controllers' listener, and one that is set aside for brokers.
    pub(super) fn for_clients(&self) -> impl Iterator<Item = &Door> {
        self.for_clients.iter().map(|door| &**door)
    }
}

/// A node that is the only controller may do without, since it may never meet another node.
fn node_login(
    settings: &BrokerSettings,
    listener: &str,
    mechanism_setting: &str,
    file: &jaas::File,
) -> Result<Option<ClientLogin>, String> {
    let may_be_alone = settings.membership.is_controller && settings.membership.seeds.len() <= 1;
    match ClientLogin::of_node(settings, listener, mechanism_setting, file)? {
        Ok(login) => Ok(Some(login)),
        Err(_) if may_be_alone => Ok(None),
        Err(lack) => Err(format!("this node must log in at other nodes' {listener}, but {lack}")),
    }
}

fn open_door(
    settings: &BrokerSettings,
    name: &str,
    own: Option<&ClientLogin>,
    file: &jaas::File,
) -> Result<Door, String> {
    let offers = ListenerLogins::read(settings, name, file)?;
    let node_password = match own {
        Some(ClientLogin { mechanism, .. }) if !offers.mechanisms.contains(mechanism) => {
            return Err(format!(
                "nodes log in at listener {name} by {mechanism}, which it does not offer. Add that \
                 to its sasl.enabled.mechanisms"
            ));
        }
        Some(ClientLogin { mechanism, proof: Proof::Password { user, password } }) => {
            Some(NodePassword::new(*mechanism, user, password))
        }
        _ => None,
    };
    let tokens = offers.tokens.clone().map(|check| Tokens::open(name, check).map(Arc::new));
    let frame_bytes_max = settings.of_listener(name).get("sasl.server.max.receive.size");
    Ok(Door {
        name: name.into(),
        tokens: tokens.transpose()?,
        offers,
        node_password,
        frame_bytes_max: frame_bytes_max.and_then(|it| it.parse().ok()).unwrap_or_default(),
        timeout: settings.klamm_login_timeout,
    })
}
