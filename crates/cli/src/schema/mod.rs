//! `klamm schema`. It speaks only to the registry, so that a CI job needs no way to the brokers.

mod browse;
mod delete;
mod diff;
mod file;
mod settings;
mod submit;

use anyhow::Result;
use serde::Serialize;

use crate::output::{self, Format};
use crate::registry::{Flag, Registry};
use crate::session::{Consent, Options};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  klamm schema check orders-value order.avsc\n  \
    klamm schema register orders-value order.avsc\n  klamm schema list --registry http://localhost:8081")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    registry: Flag,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List subjects, each with its latest version
    List(browse::List),
    /// Print a schema
    Get(browse::Get),
    /// Make a file's schema the next version of a subject
    Register(submit::Register),
    /// Tell whether a file's schema could be registered; exit with 1 if not
    Check(submit::Check),
    /// Show what changed between two versions, or between a version and a file
    Diff(diff::Args),
    /// Delete a subject, or one of its versions
    Delete(delete::Args),
    /// Show or set which versions a new one must be compatible with
    #[command(alias = "level")]
    Compatibility(settings::Compatibility),
    /// Show or set whether schemas can be registered, or imported with their ids
    Mode(settings::Mode),
}

/// A command's connection to its registry and to its user.
struct Visit {
    registry: Registry,
    format: Format,
    consent: Consent,
}

impl Visit {
    fn show<T: Serialize>(&self, result: &T, describe: impl FnOnce(&T) -> String) -> Result<()> {
        output::show(self.format, result, describe)
    }
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let format = args.options.output;
    let (registry, consent) = args.options.registry(&args.registry)?;
    let visit = Visit { registry, format, consent };
    match args.action {
        Action::List(args) => browse::list(&visit, &args),
        Action::Get(args) => browse::get(&visit, &args),
        Action::Register(args) => submit::register(&visit, &args),
        Action::Check(args) => submit::check(&visit, &args),
        Action::Diff(args) => diff::run(&visit, &args),
        Action::Delete(args) => delete::run(&visit, &args).await,
        Action::Compatibility(args) => settings::compatibility(&visit, &args),
        Action::Mode(args) => settings::mode(&visit, &args),
    }
}
