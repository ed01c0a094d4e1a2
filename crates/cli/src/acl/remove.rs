//! `klamm acl remove`.

use anyhow::{Context, Result, ensure};
use klamm_metadata::{Acl, AclFilter, Hosts};
use serde_json::json;

use super::selection::{Resources, Rights};
use super::{rows, table_of, values};
use crate::output::{count, escape};
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "The flags are those of `klamm acl add`, and each that is left out matches anything.

Examples:
  klamm acl remove alice --producer --topic orders
  klamm acl remove bob --yes"
)]
pub(super) struct Args {
    /// The principal that the ACLs name
    #[arg(value_parser = values::principal)]
    principal: String,
    #[command(flatten)]
    rights: Rights,
    #[command(flatten)]
    resources: Resources,
    /// The names are those of prefixed ACLs
    #[arg(long, requires = "resources")]
    prefixed: bool,
    /// The address, or block of addresses, that the ACLs apply from
    #[arg(long, value_name = "ADDRESS")]
    host: Vec<String>,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    let filter = AclFilter { principal: Some((*args.principal).into()), ..AclFilter::default() };
    let mut acls = session.client.acls(&filter).await.context("cannot list ACLs")?;
    let held = acls.len();
    acls.retain(|acl| args.selects(acl));
    let principal = escape(&args.principal);
    ensure!(
        !acls.is_empty(),
        "{principal} has {}, and none that matches; see `klamm acl list`",
        count(held, "ACL")
    );

    // Only what the user has been shown is removed, whatever has been added since.
    let (rows, number) = (rows(&acls), count(acls.len(), "ACL"));
    session.confirm(&format!("remove {number} of {principal}"), &table_of(&rows)).await?;
    session.client.remove_acls(&acls).await.context("cannot remove ACLs")?;
    session.show(&json!({ "removed": rows }), |_| format!("Removed {number}.\n{}", table_of(&rows)))
}

impl Args {
    fn selects(&self, Acl { resources, grant }: &Acl) -> bool {
        let patterns = self.resources.patterns(self.prefixed);
        let is_host = |host: &String| {
            let hosts = Hosts::parse(host.trim());
            **host == *grant.host || (hosts.is_some() && hosts == Hosts::parse(&grant.host))
        };
        (patterns.is_empty() || patterns.contains(resources))
            && (self.rights.is_empty()
                || self.rights.on(resources.kind).contains(&(grant.permission, grant.action)))
            && (self.host.is_empty() || self.host.iter().any(is_host))
    }
}
