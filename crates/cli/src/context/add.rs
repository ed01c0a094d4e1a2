//! `klamm context add`.

use std::collections::BTreeMap;
use std::io::{self, BufRead, IsTerminal, Read};
use std::path;

use anyhow::{Context as _, Result, anyhow, ensure};

use super::Row;
use super::store::{Context, Contexts};
use crate::output::{self, list};
use crate::parse;
use crate::properties::{self, BOOTSTRAP, Entries, Interpreted, PROTOCOL, Protocol};
use crate::registry::URL_PROPERTY;
use crate::session::{self, Options};

const PASSWORD_BYTES_MAX: u64 = 1 << 16;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  klamm context add staging -b kafka.staging:9092 --use\n  \
    klamm context add prod -b kafka.prod:9093 --ca ca.pem --user alice\n  \
    klamm context add cloud --command-config client.properties --registry https://registry:8081")]
pub(super) struct Args {
    /// What to call the cluster
    #[arg(value_parser = parse::name)]
    name: String,
    /// Connect with TLS, and trust this machine's certificate authorities
    #[arg(long)]
    tls: bool,
    /// Connect with TLS, and trust the authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    ca: Option<String>,
    /// Log in as this user. The password is asked for, or is the first line of standard input
    #[arg(short, long, value_parser = parse::name)]
    user: Option<String>,
    /// How to log in
    #[arg(long, requires = "user", ignore_case = true, default_value = "SCRAM-SHA-256")]
    #[arg(value_parser = ["SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"])]
    mechanism: String,
    /// The URL of the cluster's schema registry
    #[arg(long, value_name = "URL")]
    registry: Option<String>,
    /// Also make it the context that commands use
    #[arg(long = "use")]
    choose: bool,
    /// Replace a context of the same name
    #[arg(long)]
    replace: bool,
}

pub(super) fn run(options: &Options, args: Args) -> Result<()> {
    let name = &args.name;
    let ensure_free = |contexts: &Contexts| {
        let is_free = args.replace || contexts.get(name).is_err();
        ensure!(is_free, "there is a context {name:?} already; --replace overwrites it");
        Ok(())
    };
    // Before a password is asked for, and again under the lock.
    ensure_free(&Contexts::load()?)?;
    let context = describe(options, &args)?;
    let contexts = Contexts::change(|contexts| {
        ensure_free(contexts)?;
        contexts.insert(name, context);
        if args.choose { contexts.choose(Some(name)) } else { Ok(()) }
    })?;
    if args.choose {
        session::warn_if_current_context_is_overridden();
    }
    output::show(options.output, &Row::of(&contexts, name), |row| {
        let current = if row.current { " Commands now use it." } else { "" };
        format!("Saved context {name:?} for {}.{current}", row.bootstrap)
    })
}

/// Works out the context, and checks that a command could use it. The cluster is not contacted.
fn describe(options: &Options, args: &Args) -> Result<Context> {
    let given = args.registry.as_deref().map(registry).transpose();
    let given = given.map_err(|problem| anyhow!("--registry: {problem}"))?;
    let target = options.named_target()?;
    let (bootstrap, mut entries) = (target.bootstrap, target.entries);
    let registry = given.or(entries.parse(&[URL_PROPERTY], registry)?);
    let is_addressed = bootstrap.is_some() || session::has_address(&entries);
    ensure!(is_addressed, "a context needs an address; add -b HOST:PORT");
    add_flags(args, bootstrap.as_ref().and_then(|it| it.1), &mut entries)?;

    let mut unused = entries.clone();
    let Interpreted { config, protocol, .. } = properties::interpret(bootstrap, &mut unused)?;
    session::report_ignored(&unused);
    unused.iter().for_each(|entry| drop(entries.take(&[&entry.name])));
    entries.take(&BOOTSTRAP);
    entries.set(PROTOCOL, &protocol.to_string());

    let mut properties = BTreeMap::new();
    for entry in entries.iter() {
        // The context will be used from other directories. librdkafka's `probe` is no path.
        let is_path = entry.name.ends_with(".location") && !matches!(&*entry.value, "" | "probe");
        let value = match is_path {
            true => path::absolute(&entry.value)?.to_string_lossy().into_owned(),
            false => entry.value.clone(),
        };
        properties.insert(entry.name.clone(), value);
    }
    Ok(Context { bootstrap: list(&config.bootstrap), registry, properties })
}

/// Sets the properties that the flags stand for. They add protection and never take it away.
fn add_flags(args: &Args, prefix: Option<Protocol>, entries: &mut Entries) -> Result<()> {
    let (tls, login) = (args.tls || args.ca.is_some(), args.user.is_some());
    if tls || login {
        let stated = entries.parse(&[PROTOCOL], str::parse)?.or(prefix).unwrap_or_default();
        let protocol = Protocol { tls: tls || stated.tls, login: login || stated.login };
        entries.set(PROTOCOL, &protocol.to_string());
    }
    if let Some(ca) = &args.ca {
        entries.take_all(|name| name.starts_with("ssl.truststore.") || name.starts_with("ssl.ca."));
        entries.set("ssl.ca.location", ca);
    }
    if let Some(user) = &args.user {
        entries.take_all(|name| name.starts_with("sasl."));
        entries.set("sasl.mechanism", &args.mechanism.to_uppercase());
        entries.set("sasl.username", user);
        entries.set("sasl.password", &password(user).context("cannot read the password")?);
    }
    Ok(())
}

/// A flag would leave it in the shell's history and in the list of processes.
fn password(user: &str) -> Result<String> {
    let mut line = String::new();
    if io::stdin().is_terminal() {
        line = rpassword::prompt_password(format!("Password for {user:?}: "))?;
    } else {
        io::stdin().lock().take(PASSWORD_BYTES_MAX).read_line(&mut line)?;
        ensure!((line.len() as u64) < PASSWORD_BYTES_MAX, "it is over 64 KiB");
    }
    let password = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    ensure!(!password.is_empty(), "it is empty");
    ensure!(password.trim() == password, "it begins or ends with a space");
    Ok(password.into())
}

/// The URL is shown in lists, so it may hold no password.
fn registry(urls: &str) -> Result<String, String> {
    Ok(list(crate::registry::urls(urls)?.iter().map(crate::registry::written)))
}
