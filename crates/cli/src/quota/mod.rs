//! `klamm quota`.

mod entity;
mod limit;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use klamm_client::{Quota, QuotaChange, QuotaEntity};
use klamm_security::quota::{CLIENT_ID, IP, Kind, USER};
use serde::Serialize;

use crate::output::{escape, table};
use crate::session::{Options, Session};
use entity::Entity;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm quota set --user alice producer_byte_rate=10MiB\n  \
                        klamm quota list")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the quotas, or those of the entities that have the given parts
    #[command(after_help = "Example:\n  klamm quota list\n  klamm quota list --user alice -o json")]
    List(Entity),
    /// Set quotas on a user, a client id, both, or an address
    #[command(group = Entity::required(), after_help = SET_HELP)]
    Set {
        #[command(flatten)]
        entity: Entity,
        /// What to limit, and to how much on each broker
        #[arg(required = true, value_name = "QUOTA=LIMIT", value_parser = limit::parse)]
        limits: Vec<(Kind, f64)>,
    },
    /// Remove some of an entity's quotas, or all of them
    #[command(group = Entity::required())]
    #[command(after_help = "Example:\n  klamm quota remove --user alice producer_byte_rate --yes")]
    Remove {
        #[command(flatten)]
        entity: Entity,
        /// Which to remove [default: all]
        #[arg(value_name = "QUOTA", value_parser = limit::kind)]
        kinds: Vec<Kind>,
    },
}

const SET_HELP: &str = "\
Quotas:
  producer_byte_rate        Bytes written in a second, such as 10MiB
  consumer_byte_rate        Bytes read in a second
  request_percentage        Time spent on requests, in percent of one thread
  controller_mutation_rate  Partitions created or deleted in a second
  connection_creation_rate  New connections in a second, from an address
  klamm_max_connections     A user's open connections
  klamm_max_producer_ids    A user's producers of the last day

Example:
  klamm quota set --user alice producer_byte_rate=10MiB consumer_byte_rate=20MiB
  klamm quota set --default-user klamm_max_connections=200
  klamm quota set --ip 10.0.0.7 connection_creation_rate=20";

/// An entity's quotas, as JSON has them.
#[derive(Serialize)]
struct Shown {
    /// Null stands for the default.
    entity: BTreeMap<String, Option<String>>,
    limits: BTreeMap<String, serde_json::Value>,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let session = args.options.connect().await?;
    match args.action {
        Action::List(entity) => list(&session, &entity.into()).await,
        Action::Set { entity, limits } => set(&session, entity.into(), limits).await,
        Action::Remove { entity, kinds } => remove(&session, entity.into(), kinds).await,
    }
}

async fn list(session: &Session, wanted: &QuotaEntity) -> Result<()> {
    let mut quotas = session.client.quotas().await.context("cannot list the quotas")?;
    quotas.retain(|it| wanted.0.iter().all(|(part, name)| it.entity.0.get(part) == Some(name)));
    session.show(&Vec::from_iter(quotas.iter().map(Shown::from)), |_| {
        let rows = quotas.iter().flat_map(|Quota { entity, limits }| {
            let [user, client_id, ip] =
                [USER, CLIENT_ID, IP].map(|part| match entity.0.get(part) {
                    Some(name) => name.as_deref().unwrap_or("<default>"),
                    None => "",
                });
            limits.iter().map(move |(name, &value)| {
                [user, client_id, ip, name, &limit::show(name, value)].map(String::from)
            })
        });
        table(["USER", "CLIENT-ID", "IP", "QUOTA", "LIMIT"], rows)
    })
}

async fn set(session: &Session, entity: QuotaEntity, given: Vec<(Kind, f64)>) -> Result<()> {
    let mut limits = BTreeMap::new();
    for (kind, value) in given {
        let earlier = limits.insert(kind.name().to_owned(), value);
        ensure!(earlier.is_none_or(|it| it == value), "{} is given two limits", kind.name());
    }
    let quota = Quota { entity, limits };
    alter(session, &quota, Some).await.map_err(|error| {
        let is_own = quota.limits.keys().any(|name| name.starts_with("klamm_"));
        let hint = if is_own { ", of which Apache Kafka has none that begin klamm_" } else { "" };
        error.context(format!("cannot set the quotas of {}{hint}", name_of(&quota.entity)))
    })?;
    session.show(&Shown::from(&quota), |_| format!("Set {}.", describe(&quota, "on")))
}

async fn remove(session: &Session, entity: QuotaEntity, kinds: Vec<Kind>) -> Result<()> {
    let quotas = session.client.quotas().await.context("cannot list the quotas")?;
    let current = quotas.into_iter().find(|quota| quota.entity == entity);
    let (name, mut limits) = (name_of(&entity), current.map(|it| it.limits).unwrap_or_default());
    ensure!(!limits.is_empty(), "{name} has no quotas; see `klamm quota list`");
    for kind in kinds.iter().map(|kind| kind.name()) {
        ensure!(limits.contains_key(kind), "{name} has no {kind}; see `klamm quota list`");
    }
    limits.retain(|name, _| kinds.is_empty() || kinds.iter().any(|kind| kind.name() == name));

    let quota = Quota { entity, limits };
    let details = "Its clients will be under the next quota that matches them, or under none.";
    session.confirm(&format!("remove {}", describe(&quota, "from")), details).await?;
    let removed = alter(session, &quota, |_| None).await;
    removed.with_context(|| format!("cannot remove the quotas of {name}"))?;
    session.show(&Shown::from(&quota), |_| format!("Removed {}.", describe(&quota, "from")))
}

/// Gives each of the limits that `quota` names the value that `new` makes of its own.
async fn alter(session: &Session, quota: &Quota, new: fn(f64) -> Option<f64>) -> Result<()> {
    let limits = quota.limits.iter().map(|(name, &value)| (name.clone(), new(value))).collect();
    let change = QuotaChange { entity: quota.entity.clone(), limits };
    let results = session.client.alter_quotas(&[change], false).await?;
    Ok(results.into_iter().collect::<Result<(), _>>().map_err(klamm_client::Error::from)?)
}

fn name_of(entity: &QuotaEntity) -> String {
    escape(&entity.to_string())
}

/// Such as "producer_byte_rate=1MiB/s on user=alice".
fn describe(Quota { entity, limits }: &Quota, preposition: &str) -> String {
    let limits = limits.iter().map(|(name, &value)| format!("{name}={}", limit::show(name, value)));
    format!("{} {preposition} {}", escape(&Vec::from_iter(limits).join(" ")), name_of(entity))
}

impl From<&Quota> for Shown {
    fn from(quota: &Quota) -> Shown {
        let number = |value: f64| match value as i64 {
            whole if whole as f64 == value => whole.into(),
            _ => value.into(),
        };
        let limits = quota.limits.iter().map(|(name, &value)| (name.clone(), number(value)));
        Shown { entity: quota.entity.0.clone(), limits: limits.collect() }
    }
}
