//! A node's key and trust stores, by listener, kept in step with their files and with the settings
//! that are changed live.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_metadata::settings::{BrokerSettings, Defaults, SecurityProtocol};
use klamm_metadata::{ConfigScope, Image, ImageVersion, Overrides};
use klamm_quorum::Commit;
use klamm_tls::{ClientAuth, Settings, Stores};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::blocking;

/// Clones share the stores.
#[derive(Clone)]
pub(crate) struct Encryption(Arc<Shared>);

struct Shared {
    settings: Arc<BrokerSettings>,
    /// The listeners with TLS that this node serves, or reaches other nodes through.
    listeners: BTreeMap<String, (SecurityProtocol, Stores)>,
    /// The newest image that has been followed. Held while stores are loaded.
    followed: Mutex<ImageVersion>,
}

impl Encryption {
    /// Reads the stores that the node was started with.
    pub(crate) fn open(settings: &Arc<BrokerSettings>) -> Result<Encryption, String> {
        let (none, membership) = (Overrides::new(), &settings.membership);
        let at_start = Defaults { broker: &none, cluster: &none, node: settings };
        let served = settings.listeners.iter().map(|it| (&it.name, it.protocol));
        let quorum = (&membership.controller_listener_name, membership.controller_protocol);
        let mut listeners = BTreeMap::new();
        for (name, protocol) in served.chain([quorum]).filter(|(_, it)| it.has_tls()) {
            let stores = tls_settings(at_start, name, protocol).and_then(Stores::open);
            let stores = stores.map_err(|error| format!("listener {name}: {error}"))?;
            listeners.insert(name.clone(), (protocol, stores));
        }
        // A node that is only a controller connects to brokers just to see their processes end. It
        // can do without that, and often lacks their files.
        let (name, protocol) =
            (&membership.inter_broker_listener, membership.inter_broker_protocol);
        if protocol.has_tls() && !membership.is_broker {
            let stores = tls_settings(at_start, name, protocol).and_then(Stores::open);
            let stores = stores.or_else(|error| {
                tracing::info!("ignoring the settings of the brokers' listener {name}: {error}");
                Stores::open(Settings::read(|_| None)?)
            });
            listeners.insert(name.clone(), (protocol, stores.map_err(|it| it.to_string())?));
        }
        let (settings, followed) = (settings.clone(), Mutex::default());
        Ok(Encryption(Arc::new(Shared { settings, listeners, followed })))
    }

    /// The stores of the listener of this name, if it has TLS.
    pub(crate) fn stores(&self, listener: &str) -> Option<&Stores> {
        self.0.listeners.get(listener).map(|(_, stores)| stores)
    }

    /// Follows the files, and the live settings from `image` on, until the result is dropped.
    pub(crate) fn keep_current(
        &self,
        (mut image, mut commits): (Arc<Image>, mpsc::UnboundedReceiver<Commit>),
    ) -> JoinSet<()> {
        let mut tasks = JoinSet::new();
        if self.0.listeners.is_empty() {
            return tasks;
        }
        for (name, (_, stores)) in &self.0.listeners {
            tasks.spawn(stores.clone().watch(format!("listener {name}")));
        }
        let (encryption, mut overrides) = (self.clone(), Overrides::new());
        tasks.spawn(async move {
            loop {
                if *encryption.overrides(&image) != overrides {
                    overrides = encryption.overrides(&image).clone();
                    encryption.follow(image).await;
                }
                let Some(commit) = commits.recv().await else { return };
                image = commit.image;
            }
        });
        tasks
    }

    /// Loads the stores whose files have changed, or whose settings have by `image`.
    pub(crate) async fn follow(&self, image: Arc<Image>) {
        if !self.0.listeners.is_empty() {
            let shared = self.0.clone();
            blocking::run(move || shared.follow(&image)).await;
        }
    }

    /// Says why this node's live settings cannot go from those of `image` to `new`, if so.
    pub(crate) async fn check(&self, image: Arc<Image>, new: Overrides) -> Result<(), String> {
        let shared = self.0.clone();
        blocking::run(move || shared.check(&image, &new)).await
    }

    fn overrides<'a>(&self, image: &'a Image) -> &'a Overrides {
        image.overrides(ConfigScope::Broker(self.0.settings.node_id))
    }
}

impl Shared {
    fn follow(&self, image: &Image) {
        let mut followed = self.followed.lock();
        let is_current = image.version() >= *followed;
        *followed = image.version().max(*followed);
        let defaults = Defaults::of(image, &self.settings);
        // They may have been set through another node, which could not check them.
        let allowed = self.settings.check_store_locations(defaults.broker);
        for (name, (protocol, stores)) in &self.listeners {
            let owner = format!("listener {name}");
            let settings = allowed.clone().map_err(Into::into);
            match settings.and_then(|()| tls_settings(defaults, name, *protocol)) {
                Ok(settings) => stores.refresh(&owner, is_current.then_some(settings)),
                Err(error) => tracing::warn!("{owner} keeps its old stores: {error}"),
            }
        }
    }

    fn check(&self, image: &Image, overrides: &Overrides) -> Result<(), String> {
        self.settings.check_store_locations(overrides)?;
        let old = Defaults::of(image, &self.settings);
        let new = Defaults { broker: overrides, ..old };
        let is_for = |name: &str, listener: &str| new.of_listener(listener).owns(name);
        let mut changed = overrides.iter().filter(|(name, value)| {
            name.starts_with("listener.name.") && old.broker.get(*name) != Some(value)
        });
        let has_no_tls = |name: &str| !self.listeners.keys().any(|it| is_for(name, it));
        if let Some((name, _)) = changed.find(|(name, _)| has_no_tls(name)) {
            return Err(format!("{name:?} is for no listener of this node that has TLS"));
        }
        // Setting what is already set is how Kafka is told that a file has changed, so a listener
        // is checked whenever it has live settings, or had them.
        for (name, (protocol, stores)) in &self.listeners {
            if overrides.keys().chain(old.broker.keys()).any(|setting| is_for(setting, name)) {
                let allows = |what| new.of_listener(name).get(what) == Some("true");
                let (subject, hosts) =
                    (allows("ssl.allow.dn.changes"), allows("ssl.allow.san.changes"));
                tls_settings(new, name, *protocol)
                    .and_then(|settings| stores.check(&settings, subject, hosts))
                    .map_err(|error| format!("listener {name} keeps its old stores: {error}"))?;
            }
        }
        Ok(())
    }
}

fn tls_settings(
    defaults: Defaults<'_>,
    name: &str,
    protocol: SecurityProtocol,
) -> Result<Settings, klamm_tls::Error> {
    let (given, membership) = (defaults.of_listener(name), &defaults.node.membership);
    let mut settings = Settings::read(|setting| given.get(setting))?;
    // KIP-684: files that set it for all listeners were written when it meant nothing for these.
    if protocol.has_sasl() && given.own("ssl.client.auth").is_none() {
        settings.client_auth = ClientAuth::None;
    }
    let can_have_peers = membership.controller_listener.is_some() || !membership.is_controller;
    let for_peers = [&membership.inter_broker_listener, &membership.controller_listener_name];
    settings.is_for_peers = can_have_peers && for_peers.iter().any(|it| *it == name);
    Ok(settings)
}
