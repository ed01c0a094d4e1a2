//! From Kafka's `sasl.*` settings and JAAS to how a listener checks logins and how a client makes one.

mod client;
mod listener;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use client::{ClientLogin, Proof, TokenSource};
use klamm_metadata::settings::BrokerSettings;
pub use listener::{KeySource, ListenerLogins, PlainUsers, TokenCheck};

use super::jaas::{self, Module};
use super::{Mechanism, Secret, shortened};

const JAAS_LINE: &str = "sasl.jaas.config";
const PACKAGE: &str = "org.apache.kafka.common.security.";
const UNSIGNED_TOKENS: &str =
    "oauthbearer.internals.unsecured.OAuthBearerUnsecuredValidatorCallbackHandler";

/// The settings that name a Java class, each with Kafka's own classes whose work Klamm does.
const CLASSES: [(&str, &[&str]); 6] = [
    (
        "sasl.server.callback.handler.class",
        &[
            "plain.internals.PlainServerCallbackHandler",
            "scram.internals.ScramServerCallbackHandler",
            "oauthbearer.OAuthBearerValidatorCallbackHandler",
            "oauthbearer.secured.OAuthBearerValidatorCallbackHandler",
            UNSIGNED_TOKENS,
        ],
    ),
    (
        "sasl.login.callback.handler.class",
        &[
            "oauthbearer.OAuthBearerLoginCallbackHandler",
            "oauthbearer.secured.OAuthBearerLoginCallbackHandler",
        ],
    ),
    (
        "sasl.client.callback.handler.class",
        &[
            "authenticator.SaslClientCallbackHandler",
            "oauthbearer.internals.OAuthBearerSaslClientCallbackHandler",
        ],
    ),
    (
        "sasl.login.class",
        &[
            "authenticator.DefaultLogin",
            "oauthbearer.internals.expiring.OAuthBearerRefreshingLogin",
        ],
    ),
    (
        "sasl.oauthbearer.jwt.validator.class",
        &[
            "oauthbearer.DefaultJwtValidator",
            "oauthbearer.BrokerJwtValidator",
            "oauthbearer.ClientJwtValidator",
        ],
    ),
    (
        "sasl.oauthbearer.jwt.retriever.class",
        &[
            "oauthbearer.DefaultJwtRetriever",
            "oauthbearer.ClientCredentialsJwtRetriever",
            "oauthbearer.FileJwtRetriever",
        ],
    ),
];

/// Refuses a class that is not Kafka's own. It might turn away someone whom Klamm would let in.
fn check_classes<'a>(get: impl Fn(&str) -> Option<&'a str>) -> Result<(), String> {
    for (setting, known) in CLASSES {
        let is_known =
            |class: &&str| class.strip_prefix(PACKAGE).is_some_and(|it| known.contains(&it));
        if let Some(class) = get(setting).filter(|class| !is_known(class)) {
            return Err(format!(
                "{setting} names {:?}, which Klamm cannot run. Remove the setting to use Kafka's own \
                 rules for the mechanism",
                shortened(class)
            ));
        }
    }
    Ok(())
}

/// A file or an address at which an identity provider publishes something.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Endpoint {
    /// A `file:` URL.
    File(PathBuf),
    /// An `http:` or `https:` URL.
    Web {
        /// The URL.
        url: String,
        /// The `ssl.*` settings that say whose certificates to believe there. With none, the system's.
        trust: BTreeMap<String, Secret>,
    },
}

impl Endpoint {
    /// As in Kafka, the provider's `ssl.*` settings are options of the login module.
    fn read(setting: &str, url: &str, modules: &[Module]) -> Result<Endpoint, String> {
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        match &*scheme.to_ascii_lowercase() {
            "file" => Ok(Endpoint::File(rest.strip_prefix("//").unwrap_or(rest).into())),
            "http" | "https" if rest.starts_with("//") => {
                let options = modules.iter().flat_map(Module::options);
                let trust = options.filter(|(name, _)| name.starts_with("ssl."));
                let trust = trust.map(|(name, value)| (name.into(), value.clone())).collect();
                Ok(Endpoint::Web { url: url.into(), trust })
            }
            _ => Err(format!("{setting} must start with https://, http:// or file:")),
        }
    }
}

/// Leaves out a URL's password and query, either of which may be a secret.
impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Endpoint::File(path) => write!(f, "{path:?}"),
            Endpoint::Web { url, .. } => {
                let url = url.split('?').next().unwrap_or_default();
                let (scheme, rest) = url.split_once("://").unwrap_or_default();
                write!(f, "{scheme}://{}", rest.rsplit('@').next().unwrap_or(rest).escape_debug())
            }
        }
    }
}

/// A node's settings as they apply to one mechanism on one listener.
struct Scope<'a> {
    settings: &'a BrokerSettings,
    listener: &'a str,
    mechanism: Mechanism,
    /// Every module of the JAAS line or section that applies, whichever mechanism it is for.
    modules: Vec<Module>,
}

impl<'a> Scope<'a> {
    fn new(
        settings: &'a BrokerSettings,
        listener: &'a str,
        mechanism: Mechanism,
        file: &jaas::File,
    ) -> Result<Scope<'a>, String> {
        let mut scope = Scope { settings, listener, mechanism, modules: Vec::new() };
        check_classes(|name| scope.get(name))?;
        scope.modules = scope.find_modules(file)?;
        if !scope.modules.iter().all(Module::is_known) && scope.own_modules().next().is_none() {
            return Err(format!(
                "its JAAS names a login module that Klamm cannot run. Use {}",
                Module::class_for(mechanism)
            ));
        }
        // Taken as it stands, a placeholder would be a password that anyone can guess.
        let is_placeholder = |(_, value): (&str, &Secret)| {
            value.expose().starts_with("${") && value.expose().ends_with('}')
        };
        if scope.own_modules().flat_map(Module::options).any(is_placeholder) {
            return Err(
                "its JAAS has a value such as ${...}, and Klamm has no config providers or \
                        system properties to fill it in. Write the value itself"
                    .into(),
            );
        }
        Ok(scope)
    }

    /// Kafka heeds no line that lacks its prefix, so such a one comes after the file.
    fn find_modules(&self, file: &jaas::File) -> Result<Vec<Module>, String> {
        let section = file.section(&format!("{}.KafkaServer", self.listener));
        let section = section.or(file.section("KafkaServer"));
        let shared = self.settings.of_listener(self.listener).get(JAAS_LINE);
        match (self.get(JAAS_LINE), section) {
            (Some(line), _) if Some(line) != shared || section.is_none() => {
                jaas::read_line(line).map_err(|problem| format!("{JAAS_LINE}: {problem}"))
            }
            _ => Ok(section.unwrap_or_default().to_vec()),
        }
    }

    fn own_modules(&self) -> impl Iterator<Item = &Module> {
        self.modules.iter().filter(|module| module.is_for(self.mechanism))
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        let listener = self.settings.of_listener(self.listener);
        listener.of_mechanism(self.mechanism.name(), name).filter(|value| !value.is_empty())
    }

    /// How a message that is about this scope begins.
    fn about(listener: &str, mechanism: Mechanism) -> impl FnOnce(String) -> String {
        move |problem| format!("{mechanism} on listener {listener}: {problem}")
    }
}
