//! Where the registry is, and how to be let in. Messages quote no URL until it is known to hold no
//! password.

use std::env;

use anyhow::{Result, anyhow, bail};
use base64::prelude::*;
use klamm_client::{Config, Login, web};
use klamm_tls::Connector;
use ureq::http::Uri;

use super::http::{Registry, Server};
use crate::properties::{self, Entries};

pub(crate) const URL_PROPERTY: &str = "schema.registry.url";
/// Confluent's tools take each of their properties with this in front too.
const PREFIX: &str = "schema.registry.";
const USER_INFO: &str = "basic.auth.user.info";
const SOURCE: &str = "basic.auth.credentials.source";
const TOKEN: &str = "bearer.auth.token";

const URL_VARIABLE: &str = "KLAMM_REGISTRY";
const DEFAULT_PORT: u16 = 8081;

#[derive(Debug, clap::Args)]
pub(crate) struct Flag {
    /// The schema registry, or several of its nodes between commas [default: KLAMM_REGISTRY, the
    /// context's, schema.registry.url, or port 8081 of the bootstrap host]
    #[arg(long, global = true, value_name = "URL", help_heading = "Common options")]
    registry: Option<String>,
}

/// The client properties that concern the registry. Only a command that uses it reads them.
#[derive(Clone)]
pub(crate) struct Settings {
    entries: Entries,
    /// Whether `--context` was given, which comes before the environment.
    is_named: bool,
    /// Whether they are the current context's, which the user may have forgotten about.
    is_implied: bool,
}

impl Settings {
    pub(crate) fn take(entries: &mut Entries) -> Settings {
        let is_ours = |name: &str| match name.strip_prefix(PREFIX) {
            Some(rest) if rest == "url" || klamm_tls::is_client_setting(rest) => true,
            rest => [USER_INFO, SOURCE, TOKEN].contains(&rest.unwrap_or(name)),
        };
        Settings { entries: entries.split_off(is_ours), is_named: false, is_implied: false }
    }

    /// Says whether they come from a context, and whether the command line names it.
    pub(crate) fn chosen(self, has_context: bool, is_named: bool) -> Settings {
        Settings { is_named, is_implied: has_context && !is_named, ..self }
    }

    /// `config` is that of the connections to brokers. Nothing is sent yet.
    pub(crate) fn open(mut self, flag: &Flag, config: &Config) -> Result<Registry> {
        let own = self.entries.parse(&[URL_PROPERTY], urls)?;
        let variable = env::var(URL_VARIABLE).ok();
        let variable = variable.filter(|text| !self.is_named && !text.trim().is_empty());
        let given = match (&flag.registry, variable) {
            (Some(text), _) => Some(urls(text).map_err(|it| anyhow!("--registry: {it}"))?),
            (_, Some(text)) => Some(urls(&text).map_err(|it| anyhow!("{URL_VARIABLE}: {it}"))?),
            _ => None,
        };
        let own = own.unwrap_or_else(|| beside_brokers(config));
        let is_known = |url: &Uri| {
            own.iter().any(|own| own.host() == url.host())
                || config.bootstrap.iter().any(|broker| broker.host == web::host(url))
        };
        let urls = given.unwrap_or_else(|| own.clone());
        let uses_tls = urls.iter().any(|url| url.scheme_str() == Some("https"));
        let tls = uses_tls.then(|| self.tls(config)).transpose()?;
        let stated = self.authorization()?;
        // With tokens of its own: a request blocks the tasks that may hold the brokers' lock.
        let login = config.login.as_ref().map(|login| Login::new(login.settings().clone()));
        let servers = urls.into_iter().map(|url| {
            let is_trusted = !self.is_implied || is_known(&url);
            // What the brokers get only encrypted is not sent in the clear unasked.
            let is_as_safe =
                config.tls.is_none() || url.scheme_str() == Some("https") || web::is_loopback(&url);
            Server {
                authorization: stated.clone().filter(|_| is_trusted),
                login: login.clone().filter(|_| is_trusted && is_as_safe),
                agent: web::agent(&url, tls.clone(), config.request_timeout),
                url: written(&url),
            }
        });
        Ok(Registry::new(servers.collect(), config.retry_timeout))
    }

    /// By `schema.registry.ssl.*`, or else as for the brokers, or else trusting the system's roots.
    fn tls(&mut self, config: &Config) -> Result<Connector> {
        let taken = self.entries.take_all(|name| name.starts_with("schema.registry.ssl."));
        if let Some(same) = config.tls.clone().filter(|_| taken.is_empty()) {
            return Ok(same);
        }
        properties::tls::connector(&taken, PREFIX)
    }

    fn authorization(&mut self) -> Result<Option<String>> {
        let mut take = |name| self.entries.take(&[name, &format!("{PREFIX}{name}")]);
        let (source, user_info, token) = (take(SOURCE), take(USER_INFO), take(TOKEN));
        if source.is_some_and(|source| source.value.eq_ignore_ascii_case("SASL_INHERIT")) {
            return Ok(None);
        }
        match (user_info.filter(|it| !it.value.is_empty()), token) {
            (Some(pair), _) if !pair.value.contains(':') => {
                bail!(pair.invalid("expected USER:PASSWORD"))
            }
            (Some(pair), _) => Ok(Some(format!("Basic {}", BASE64_STANDARD.encode(pair.value)))),
            (None, token) => Ok(token.map(|token| format!("Bearer {}", token.value))),
        }
    }
}

/// Where Klamm's nodes serve the registry unless told otherwise.
fn beside_brokers(config: &Config) -> Vec<Uri> {
    let mut urls = Vec::new();
    for broker in &config.bootstrap {
        let address = klamm_client::Address { port: DEFAULT_PORT, ..broker.clone() };
        let at = |scheme| format!("{scheme}://{address}").parse::<Uri>().ok();
        let secure = at("https").filter(|_| config.tls.is_some());
        // On loopback, a node with TLS for Kafka may have none for HTTP.
        let plain = at("http").filter(|url| config.tls.is_none() || web::is_loopback(url));
        for url in secure.into_iter().chain(plain) {
            if !urls.contains(&url) {
                urls.push(url);
            }
        }
    }
    urls
}

/// `url` as a path can follow it.
pub(crate) fn written(url: &Uri) -> String {
    url.to_string().trim_end_matches('/').to_owned()
}

/// The error does not quote `text`, in case it holds a password.
pub(crate) fn urls(text: &str) -> Result<Vec<Uri>, String> {
    text.trim().trim_end_matches(',').split(',').map(url).collect()
}

fn url(text: &str) -> Result<Uri, String> {
    const EXPECTED: &str = "expected a URL such as http://localhost:8081";
    let (scheme, rest) = text.trim().split_once("://").ok_or(EXPECTED)?;
    if rest.contains('@') {
        return Err(format!("expected a URL with no user or password in it; see {USER_INFO}"));
    }
    let url: Uri = format!("{}://{rest}", scheme.to_lowercase()).parse().map_err(|_| EXPECTED)?;
    let is_web = matches!(url.scheme_str(), Some("http" | "https")) && url.query().is_none();
    if is_web { Ok(url) } else { Err(EXPECTED.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::properties::{Interpreted, interpret};

    /// Each URL, with the kind of credentials that it would get. Nothing is contacted.
    fn servers(properties: &[(&str, &str)], flag: Option<&str>, is_implied: bool) -> Vec<String> {
        let mut entries = Entries::default();
        properties.iter().for_each(|(name, value)| entries.set(name, value));
        let Interpreted { config, registry, .. } = interpret(None, &mut entries).unwrap();
        assert_eq!(entries.ignored(), [""; 0]);
        let settings = Settings { is_named: true, is_implied, ..registry };
        let registry = settings.open(&Flag { registry: flag.map(String::from) }, &config).unwrap();
        let describe = |server: &Server| match (&server.authorization, &server.login) {
            (Some(header), _) => format!("{} {header}", server.url),
            (None, Some(_)) => format!("{} login", server.url),
            (None, None) => server.url.clone(),
        };
        registry.servers.iter().map(describe).collect()
    }

    fn login(protocol: &str) -> Vec<(&str, &str)> {
        vec![
            ("bootstrap.servers", "a.test:9092,a.test:9093,[::1]:9092"),
            ("security.protocol", protocol),
            ("sasl.mechanism", "PLAIN"),
            ("sasl.username", "alice"),
            ("sasl.password", "secret"),
        ]
    }

    #[test]
    fn by_default_the_registry_is_beside_each_broker_and_as_well_protected() {
        assert_eq!(servers(&[], None, false), ["http://localhost:8081"]);
        assert_eq!(
            servers(&login("SASL_PLAINTEXT"), None, false),
            ["http://a.test:8081 login", "http://[::1]:8081 login"]
        );
        assert_eq!(
            servers(&login("SASL_SSL"), None, false),
            ["https://a.test:8081 login", "https://[::1]:8081 login", "http://[::1]:8081 login"]
        );
        assert_eq!(servers(&login("SASL_SSL"), Some("http://a.test"), false), ["http://a.test"]);
    }

    #[test]
    fn the_current_contexts_credentials_go_to_no_other_host() {
        let mut properties = login("SASL_PLAINTEXT");
        properties.extend([(URL_PROPERTY, "HTTP://r.test/sr/"), (USER_INFO, "k:s")]);
        assert_eq!(servers(&properties, None, true), ["http://r.test/sr Basic azpz"]);
        let others = Some("http://a.test:1, http://other.test");
        assert_eq!(
            servers(&properties, others, true),
            ["http://a.test:1 Basic azpz", "http://other.test"]
        );
        assert_eq!(servers(&properties, others, false)[1], "http://other.test Basic azpz");
    }
}
