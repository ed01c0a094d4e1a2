//! `klamm acl`.

mod add;
mod check;
mod list;
mod remove;
mod selection;
mod values;

use anyhow::Result;
use klamm_metadata::{Acl, Grant, PatternType};
use serde::Serialize;

use crate::output::table;
use crate::session::Options;
use crate::words::word;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm acl add alice --producer --topic orders")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List the ACLs: all, a principal's, or those that bear on a resource
    List(list::Args),
    /// Allow or deny actions to a principal
    Add(add::Args),
    /// Remove some or all of a principal's ACLs
    Remove(remove::Args),
    /// Say whether an action is allowed, and by which rule
    Check(check::Args),
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let session = args.options.connect().await?;
    match args.command {
        Command::List(args) => list::run(&session, args).await,
        Command::Add(args) => add::run(&session, args).await,
        Command::Remove(args) => remove::run(&session, args).await,
        Command::Check(args) => check::run(&session, args).await,
    }
}

/// An ACL in a result.
#[derive(Serialize)]
struct Row {
    principal: String,
    permission: String,
    action: String,
    resource_type: String,
    name: String,
    prefixed: bool,
    host: String,
}

fn rows<'a>(acls: impl IntoIterator<Item = &'a Acl>) -> Vec<Row> {
    let mut acls = Vec::from_iter(acls);
    acls.sort_by_key(|acl| (&acl.grant.principal, *acl));
    let row = |Acl { resources, grant: Grant { principal, host, action, permission } }: &Acl| Row {
        principal: principal.to_string(),
        permission: word(*permission),
        action: word(*action),
        resource_type: word(resources.kind),
        name: resources.name.to_string(),
        prefixed: resources.pattern == PatternType::Prefixed,
        host: host.to_string(),
    };
    acls.into_iter().map(row).collect()
}

fn table_of(rows: &[Row]) -> String {
    let cells = rows.iter().map(|row| {
        let Row { principal, permission, action, resource_type, name, prefixed, host } = row;
        let pattern = if *prefixed { "prefixed" } else { "literal" };
        [principal, permission, action, resource_type, name, pattern, host].map(String::from)
    });
    table(["PRINCIPAL", "PERMISSION", "ACTION", "RESOURCE", "NAME", "PATTERN", "HOST"], cells)
}
