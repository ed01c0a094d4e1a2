//! Who a client logs in as, be it a command or a node.

use klamm_metadata::ScramMechanism;
use klamm_metadata::settings::BrokerSettings;

use super::listener::enabled_mechanisms;
use super::{Endpoint, JAAS_LINE, Scope, check_classes};
use crate::login::jaas::{self, Module};
use crate::login::{Mechanism, Secret};

const TOKEN_URL: &str = "sasl.oauthbearer.token.endpoint.url";
const CLIENT_ID: &str = "sasl.oauthbearer.client.credentials.client.id";
const CLIENT_SECRET: &str = "sasl.oauthbearer.client.credentials.client.secret";
const SCOPE: &str = "sasl.oauthbearer.scope";

/// The properties that are read besides those that name classes, each by its name in Java and
/// then by its other names in librdkafka.
const PROPERTIES: [&[&str]; 11] = [
    &["sasl.mechanism", "sasl.mechanisms"],
    &[JAAS_LINE],
    &["sasl.username"],
    &["sasl.password"],
    &[TOKEN_URL],
    &[CLIENT_ID, "sasl.oauthbearer.client.id"],
    &[CLIENT_SECRET, "sasl.oauthbearer.client.secret"],
    &[SCOPE],
    &["sasl.oauthbearer.method"],
    &["sasl.oauthbearer.extensions"],
    &["https.ca.location"],
];

/// How a client logs in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientLogin {
    /// The mechanism, which `proof` is of the right kind for.
    pub mechanism: Mechanism,
    /// What it shows.
    pub proof: Proof,
}

/// What a client proves itself with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Proof {
    /// For PLAIN and SCRAM.
    Password {
        /// The name.
        user: String,
        /// The password.
        password: Secret,
    },
    /// For OAUTHBEARER.
    Token(TokenSource),
}

/// Where a client gets its tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TokenSource {
    /// A file that holds one, or a provider that gives one for client credentials (RFC 6749, 4.4).
    pub endpoint: Endpoint,
    /// Who asks the provider.
    pub client_id: String,
    /// Its secret.
    pub client_secret: Secret,
    /// What it asks for.
    pub scope: Option<String>,
    /// Names and values that go to the broker with the token.
    pub extensions: Vec<(String, String)>,
}

impl ClientLogin {
    /// The name of every client property that [`ClientLogin::from_properties`] reads.
    pub fn properties() -> impl Iterator<Item = &'static str> {
        PROPERTIES.into_iter().flatten().copied().chain(super::CLASSES.map(|(name, _)| name))
    }

    /// Reads a Java or librdkafka client's properties. `file` stands in for `sasl.jaas.config`.
    pub fn from_properties<'a>(
        get: impl Fn(&str) -> Option<&'a str>,
        file: &jaas::File,
    ) -> Result<ClientLogin, String> {
        let get = |name: &str| {
            let others = PROPERTIES.iter().filter(|names| names[0] == name).flat_map(|it| *it);
            let value = get(name).or_else(|| others.into_iter().find_map(|other| get(other)));
            value.filter(|value| !value.is_empty())
        };
        check_classes(get)?;
        let modules = match get(JAAS_LINE) {
            Some(line) => jaas::read_line(line).map_err(|it| format!("{JAAS_LINE}: {it}"))?,
            None => file.section("KafkaClient").unwrap_or_default().to_vec(),
        };
        let mechanism = match get("sasl.mechanism") {
            Some(name) => name.parse().map_err(|problem| format!("sasl.mechanism: {problem}"))?,
            None if get(TOKEN_URL).is_some() => Mechanism::Bearer,
            None if modules.iter().any(|it| it.is_for(Mechanism::Plain)) => Mechanism::Plain,
            None => Mechanism::Scram(ScramMechanism::Sha512),
        };
        let proof = match (mechanism, get("sasl.username"), get("sasl.password")) {
            (Mechanism::Bearer, ..) => {
                let mut source = token_source(&modules, get)?.ok_or(format!(
                    "OAUTHBEARER needs {TOKEN_URL}: your identity provider's, or file:PATH for a \
                     token that you have"
                ))?;
                let listed = get("sasl.oauthbearer.extensions").unwrap_or_default().split(',');
                let pairs = listed.filter_map(|pair| pair.split_once('='));
                source.extensions.extend(pairs.map(|it| (it.0.trim().into(), it.1.trim().into())));
                if let Endpoint::Web { trust, .. } = &mut source.endpoint {
                    let location = get("https.ca.location");
                    trust.extend(location.map(|path| ("ssl.ca.location".into(), path.into())));
                }
                Proof::Token(source)
            }
            (_, Some(user), Some(password)) => {
                Proof::Password { user: user.into(), password: password.into() }
            }
            _ => password(&modules, mechanism).ok_or(format!(
                "{mechanism} needs a user and a password: set sasl.username and sasl.password, or \
                 {JAAS_LINE}"
            ))?,
        };
        Ok(ClientLogin { mechanism, proof })
    }

    /// How a node logs in at other nodes' `listener`, by the mechanism in the setting called
    /// `mechanism_setting`. The inner error says what its settings lack for that.
    pub fn of_node(
        settings: &BrokerSettings,
        listener: &str,
        mechanism_setting: &str,
        file: &jaas::File,
    ) -> Result<Result<ClientLogin, String>, String> {
        let mechanism = match settings.of_listener(listener).get(mechanism_setting) {
            Some(name) => name.parse().map_err(|it| format!("{mechanism_setting}: {it}"))?,
            None => match enabled_mechanisms(settings, listener)?.first() {
                Some(&first) => first,
                None => return Ok(Err(format!("{mechanism_setting} is not set"))),
            },
        };
        let read = || {
            let scope = Scope::new(settings, listener, mechanism, file)?;
            Ok(match mechanism {
                Mechanism::Bearer => {
                    token_source(&scope.modules, |it| scope.get(it))?.map(Proof::Token)
                }
                _ => password(&scope.modules, mechanism),
            })
        };
        let proof = read().map_err(Scope::about(listener, mechanism))?;
        Ok(proof.map(|proof| ClientLogin { mechanism, proof }).ok_or_else(|| {
            let prefix = format!("listener.name.{listener}.{mechanism}").to_ascii_lowercase();
            let remedy = match mechanism {
                Mechanism::Bearer => format!("{prefix}.{TOKEN_URL}"),
                _ => format!(
                    "{prefix}.{JAAS_LINE}={} required username=\"NAME\" password=\"PASSWORD\";",
                    Module::class_for(mechanism)
                ),
            };
            format!("it has nothing to log in with by {mechanism}. Set {remedy}")
        }))
    }
}

/// That of the module for `mechanism`, or else, as in Kafka, of any other.
fn password(modules: &[Module], mechanism: Mechanism) -> Option<Proof> {
    let own = modules.iter().filter(|module| module.is_for(mechanism));
    own.chain(modules).find_map(|module| {
        let [user, password] = ["username", "password"]
            .map(|name| module.get(name).filter(|value| !value.expose().is_empty()));
        Some(Proof::Password { user: user?.expose().into(), password: password?.clone() })
    })
}

fn token_source<'a>(
    modules: &[Module],
    get: impl Fn(&str) -> Option<&'a str>,
) -> Result<Option<TokenSource>, String> {
    let Some(url) = get(TOKEN_URL) else { return Ok(None) };
    let either = |setting: &str, option: &str| {
        let option = || modules.iter().find_map(|module| module.get(option)).map(Secret::expose);
        get(setting).map(String::from).or_else(|| option().map(String::from))
    };
    let endpoint = Endpoint::read(TOKEN_URL, url, modules)?;
    let (id, secret) = (either(CLIENT_ID, "clientId"), either(CLIENT_SECRET, "clientSecret"));
    if matches!(endpoint, Endpoint::Web { .. }) && (id.is_none() || secret.is_none()) {
        return Err(format!("{TOKEN_URL} needs {CLIENT_ID} and {CLIENT_SECRET}"));
    }
    let extensions = modules.iter().flat_map(Module::options).filter_map(|(name, value)| {
        Some((name.strip_prefix("extension_")?.into(), value.expose().into()))
    });
    Ok(Some(TokenSource {
        endpoint,
        client_id: id.unwrap_or_default(),
        client_secret: secret.unwrap_or_default().into(),
        scope: either(SCOPE, "scope"),
        extensions: extensions.collect(),
    }))
}
