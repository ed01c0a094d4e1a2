//! `klamm group delete`.

use anyhow::{Context, Result};
use serde_json::json;

use crate::parse;
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  klamm group delete billing --yes")]
pub(super) struct Args {
    /// The group's name
    #[arg(value_name = "GROUP", value_parser = parse::name)]
    name: String,
}

pub(super) async fn run(session: &Session, Args { name }: Args) -> Result<()> {
    super::ensure_stopped(&name, &session.client.describe_group(&name).await?)?;
    let details = "Its consumers will no longer know where they left off.";
    session.confirm(&format!("delete group {name:?}"), details).await?;
    let deleted = session.client.delete_group(&name).await;
    deleted.with_context(|| format!("cannot delete group {name:?}"))?;
    session.show(&json!({ "name": name, "deleted": true }), |_| format!("Deleted group {name:?}."))
}
