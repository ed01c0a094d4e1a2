//! `klamm acl list`.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use klamm_metadata::{AclFilter, EVERYONE, PatternFilter};

use super::selection::Resources;
use super::{rows, table_of, values};
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  klamm acl list\n  klamm acl list alice --topic orders")]
pub(super) struct Args {
    /// Only the ACLs that name this principal, or everyone
    #[arg(value_parser = values::principal)]
    principal: Option<String>,
    #[command(flatten)]
    resources: Resources,
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    let covering = args.resources.patterns(false).into_iter().map(|resource| AclFilter {
        kind: Some(resource.kind),
        name: Some(resource.name),
        pattern: PatternFilter::Covering,
        ..AclFilter::default()
    });
    let mut filters = Vec::from_iter(covering);
    if filters.is_empty() {
        filters.push(AclFilter::default());
    }
    let mut acls = BTreeSet::new();
    for filter in &filters {
        acls.extend(session.client.acls(filter).await.context("cannot list ACLs")?);
    }
    if let Some(principal) = &args.principal {
        acls.retain(|acl| [principal.as_str(), EVERYONE].contains(&&*acl.grant.principal));
    }
    session.show(&rows(&acls), |rows| table_of(rows))
}
