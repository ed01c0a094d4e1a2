//! Java, librdkafka and franz-go at a node whose every listener is protected in another way.
//!
//! Only its super users may write. So a client that is served has been given exactly the name that
//! is listed here, which `--against kafka` shows to be the one that Kafka gives.

mod certificates;
mod logins;
mod probes;
mod provider;
mod stores;

use std::fs;

use anyhow::Result;

use super::tool::{Output, Tool};
use super::{Check, Subject};
use crate::kafka::Program;
use crate::node::{AUTHORIZER, Broker, Node, free_address};
use probes::{Case, Client, Outcome, Probes};
use provider::Provider;
use stores::Store;

pub(super) const CHECKS: &[Check<Secured>] = &[
    ("Java gets in by each mechanism, and by no flawed one", |it, _| it.judge(Client::Java)),
    ("librdkafka does the same", |it, _| it.judge(Client::Librdkafka)),
    ("franz-go does the same", |it, _| it.judge(Client::FranzGo)),
    ("kafka-configs replaces a trust store", |it, _| certificates::replace_trust(it)),
];

const SUPER_USERS: [&str; 6] = [
    "CN=localhost,OU=Nodes,O=Shop",
    "CN=Alice,OU=Sales,O=Shop,C=DE",
    "alice",
    r"1.2.840.113549.1.9.1=#1610626f624073686f702e6578616d706c65,CN=Bob \+ Co\, \#1,OU=a+OU=b,DC=shop",
    "CN=Pinned",
    logins::USER,
];

const SETTINGS: &[&str] = &[
    "node.id=1",
    "process.roles=broker,controller",
    "controller.listener.names=CONTROLLER",
    "inter.broker.listener.name=JKS",
    AUTHORIZER,
    "offsets.topic.replication.factor=1",
    "offsets.topic.num.partitions=1",
    "listener.name.jks.ssl.client.auth=required",
    "listener.name.controller.ssl.client.auth=required",
    "listener.name.pem.ssl.client.auth=required",
    "listener.name.p12.ssl.client.auth=requested",
    "listener.name.p12.ssl.enabled.protocols=TLSv1.2",
    "listener.name.p12.ssl.principal.mapping.rules=RULE:^CN=(.*?),OU=Sales,.*$/$1/L",
    "listener.name.sasl_ssl.ssl.client.auth=requested",
];

/// A listener's name and protocol, and its key store and trust store if it has TLS.
type Listener = (&'static str, &'static str, Option<[Store; 2]>);

const LISTENERS: [Listener; 6] = [
    ("JKS", "SSL", Some([Store("node.jks"), Store("trust.jks")])),
    ("CONTROLLER", "SSL", Some([Store("node.jks"), Store("trust.jks")])),
    ("P12", "SSL", Some([Store("server.p12"), Store("trust.p12")])),
    ("PEM", "SSL", Some([Store("server.pem"), Store("wider.pem")])),
    ("SASL_SSL", "SASL_SSL", Some([Store("server.p12"), Store("trust.jks")])),
    ("SASL_PLAINTEXT", "SASL_PLAINTEXT", None),
];

pub(super) struct Secured {
    node: Node,
    /// In the order of [`LISTENERS`].
    addresses: Vec<String>,
    probes: Probes,
    provider: Provider,
}

impl Subject for Secured {
    fn start(broker: &Broker) -> Result<Self> {
        let probes = Probes::new()?;
        let provider = Provider::start(&probes.stores)?;
        let mut settings: Vec<String> = SETTINGS.iter().map(|&setting| setting.into()).collect();
        let (mut addresses, mut listeners) = (Vec::new(), Vec::new());
        for (name, protocol, stores) in LISTENERS {
            let address = free_address()?.replace("127.0.0.1", "localhost");
            listeners.push(format!("{name}://{address}"));
            addresses.push(address);
            let mut own =
                if protocol.starts_with("SASL") { logins::settings() } else { Vec::new() };
            if let Some([key, trust]) = stores {
                own.extend(probes.stores.holding(Client::Java, key));
                own.extend(probes.stores.trusting(Client::Java, trust));
            }
            let prefix = format!("listener.name.{}", name.to_lowercase());
            settings.extend(own.iter().map(|(name, value)| format!("{prefix}.{name}={value}")));
        }
        let protocols = LISTENERS.map(|(name, protocol, _)| format!("{name}:{protocol}"));
        settings.extend(provider.settings());
        settings.extend([
            format!("listeners={}", listeners.join(",")),
            format!("listener.security.protocol.map={}", protocols.join(",")),
            format!("controller.quorum.voters=1@{}", addresses[1]),
            format!("super.users=User:{}", SUPER_USERS.join(";User:")),
        ]);
        let mut node = Node::configured(broker, addresses[0].clone(), settings, 1)?;
        node.start()?;
        let secured = Self { node, addresses, probes, provider };
        logins::create_user(&secured).map(|()| secured)
    }

    fn address(&mut self) -> &str {
        self.node.address()
    }

    fn ensure_running(&mut self) -> Result<()> {
        self.node.ensure_running()
    }

    fn keep_evidence(&mut self) {
        self.node.keep_evidence();
        self.probes.keep_evidence();
    }
}

impl Secured {
    fn judge(&self, client: Client) -> Result<()> {
        let cases = certificates::cases(self).chain(logins::cases(self)?);
        self.probes.judge(client, &Vec::from_iter(cases))
    }

    /// A client that trusts the listener of this name, and shows nothing of its own yet.
    fn case(&self, name: &str, listener: &str, expected: Outcome) -> Case {
        let index = LISTENERS.iter().position(|it| it.0 == listener).expect("it is listed");
        let (name, address) = (format!("{name}, at {listener}"), self.addresses[index].clone());
        let trust = LISTENERS[index].2.map(|[_, trust]| trust);
        Case { name, address, trust, key: None, login: None, expected }
    }

    /// Runs `kafka-configs` as a super user.
    fn configs(&self, arguments: &str) -> Result<Output> {
        let stores = &self.probes.stores;
        let mut properties = vec![("security.protocol", "SSL".to_owned())];
        properties.extend(stores.trusting(Client::Java, Store("trust.jks")));
        properties.extend(stores.holding(Client::Java, Store("alice.p12")));
        let lines = properties.iter().map(|(name, value)| format!("{name}={value}\n"));
        let file = stores.path(Store("admin.properties"));
        fs::write(&file, String::from_iter(lines))?;
        Tool(Program::Configs, &self.node).run_on(&format!("{arguments} --command-config"), &file)
    }
}
