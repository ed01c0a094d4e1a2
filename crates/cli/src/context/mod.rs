//! `klamm context`: clusters by name, each with its address, credentials and registry.

mod add;
mod store;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

pub(crate) use store::Contexts;

use crate::output::{self, optional, table};
use crate::parse;
use crate::properties::PROTOCOL;
use crate::session::{self, Options};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm context add staging -b kafka.staging:9092\n  \
                        klamm context use staging")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Save a cluster's address and credentials under a name
    Add(add::Args),
    /// Choose the cluster that commands use when they are given no other
    #[command(after_help = "Examples:\n  klamm context use staging\n  klamm context use --none")]
    Use {
        /// The context's name
        #[arg(required_unless_present = "none", value_parser = parse::name)]
        name: Option<String>,
        /// Go back to localhost:9092
        #[arg(long, conflicts_with = "name")]
        none: bool,
    },
    /// List the contexts, without their secrets
    #[command(after_help = "Example:\n  klamm context list -o json")]
    List,
    /// Forget a context. Its cluster is not touched
    #[command(alias = "delete", after_help = "Example:\n  klamm context remove staging")]
    Remove {
        /// The context's name
        #[arg(value_parser = parse::name)]
        name: String,
    },
}

/// What may be shown of a context.
#[derive(Serialize)]
struct Row {
    name: String,
    current: bool,
    bootstrap: String,
    protocol: String,
    user: Option<String>,
    registry: Option<String>,
}

pub(crate) fn run(Args { action, options }: Args) -> Result<()> {
    let format = options.output;
    match action {
        Action::Add(args) => add::run(&options, args),
        Action::Use { name, .. } => {
            Contexts::change(|contexts| contexts.choose(name.as_deref()))?;
            session::warn_if_current_context_is_overridden();
            output::show(format, &json!({ "current": name }), |_| match &name {
                Some(name) => format!("Commands now use context {name:?}."),
                None => "Commands now use no context.".into(),
            })
        }
        Action::List => {
            let contexts = Contexts::load()?;
            session::warn_if_current_context_is_overridden();
            let rows = Vec::from_iter(contexts.names().map(|name| Row::of(&contexts, name)));
            output::show(format, &rows, |rows| text(rows))
        }
        Action::Remove { name } => {
            Contexts::change(|contexts| contexts.remove(&name))?;
            let result = json!({ "name": name, "removed": true });
            output::show(format, &result, |_| format!("Removed context {name:?}."))
        }
    }
}

impl Row {
    fn of(contexts: &Contexts, name: &str) -> Row {
        let context = contexts.get(name).expect("the name came from these contexts");
        let property = |name: &str| context.properties.get(name).cloned();
        Row {
            name: name.into(),
            current: contexts.current() == Some(name),
            bootstrap: context.bootstrap.clone(),
            protocol: property(PROTOCOL).unwrap_or_else(|| "PLAINTEXT".into()),
            user: property("sasl.username"),
            registry: context.registry.clone(),
        }
    }
}

fn text(rows: &[Row]) -> String {
    let rows = rows.iter().map(|row| {
        [
            row.name.clone(),
            if row.current { "yes" } else { "" }.into(),
            row.bootstrap.clone(),
            row.protocol.clone(),
            optional(row.user.as_ref()),
            optional(row.registry.as_ref()),
        ]
    });
    table(["NAME", "CURRENT", "BOOTSTRAP", "PROTOCOL", "USER", "REGISTRY"], rows)
}
