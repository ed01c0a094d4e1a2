//! `klamm schema compatibility` and `mode`.

use anyhow::{Context, Result};
use klamm_schemas::Level;
use serde_json::{Value, json};

use super::Visit;
use crate::output::{escape, optional};
use crate::parse;
use crate::registry::{Refusal, encoded};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  klamm schema compatibility orders-value\n  \
    klamm schema compatibility orders-value --set FULL_TRANSITIVE")]
pub(super) struct Compatibility {
    #[command(flatten)]
    scope: Scope,
    /// BACKWARD, FORWARD or FULL, each also with _TRANSITIVE, or NONE
    #[arg(long, value_name = "LEVEL", conflicts_with = "unset")]
    set: Option<Level>,
}

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  klamm schema mode\n  klamm schema mode orders-value --set READONLY"
)]
pub(super) struct Mode {
    #[command(flatten)]
    scope: Scope,
    /// The mode to set
    #[arg(long, value_name = "MODE", ignore_case = true, conflicts_with = "unset")]
    #[arg(value_parser = ["READWRITE", "READONLY", "READONLY_OVERRIDE", "IMPORT"])]
    set: Option<String>,
    /// Set IMPORT although there are schemas already
    #[arg(long, requires = "set")]
    force: bool,
}

#[derive(Debug, clap::Args)]
struct Scope {
    /// The subject [default: the registry as a whole]
    #[arg(value_parser = parse::name)]
    subject: Option<String>,
    /// Go back to the default
    #[arg(long)]
    unset: bool,
}

/// What the API calls a setting.
struct Setting {
    route: &'static str,
    name: &'static str,
    name_in_replies: &'static str,
}

pub(super) fn compatibility(visit: &Visit, args: &Compatibility) -> Result<()> {
    let setting =
        Setting { route: "/config", name: "compatibility", name_in_replies: "compatibilityLevel" };
    run(visit, &setting, &args.scope, args.set.map(|level| level.to_string()), false)
}

pub(super) fn mode(visit: &Visit, args: &Mode) -> Result<()> {
    let setting = Setting { route: "/mode", name: "mode", name_in_replies: "mode" };
    run(visit, &setting, &args.scope, args.set.as_deref().map(str::to_uppercase), args.force)
}

fn run(
    visit: &Visit,
    setting: &Setting,
    scope: &Scope,
    value: Option<String>,
    force: bool,
) -> Result<()> {
    let (Setting { route, name, name_in_replies }, registry) = (setting, &visit.registry);
    let subject = scope.subject.as_deref();
    let path = format!("{route}{}", optional(subject.map(|it| format!("/{}", encoded(it)))));
    let owner = subject.map_or("the registry".into(), |subject| format!("subject {subject:?}"));
    let unless_absent = |reply: Result<Value>| match reply {
        Err(error) if Refusal::within(&error).is_some_and(|it| it.status == 404) => Ok(None),
        other => other.map(Some),
    };
    let changed = match value {
        Some(value) => {
            registry.put(&format!("{path}?force={force}"), &json!({ *name: value })).map(Some)
        }
        None if scope.unset => unless_absent(registry.delete(&path)),
        None => Ok(None),
    };
    changed.with_context(|| format!("cannot change the {name} of {owner}"))?;

    let is_inherited = subject.is_some() && unless_absent(registry.get(&path))?.is_none();
    let in_force: Value = registry.get(&format!("{path}?defaultToGlobal=true"))?;
    let value = in_force[name_in_replies]
        .as_str()
        .with_context(|| format!("the registry gives no {name}"))?;
    visit.show(&json!({ "subject": subject, *name: value, "inherited": is_inherited }), |_| {
        let source = if is_inherited { ", by default" } else { "" };
        format!("The {name} of {owner} is {}{source}.", escape(value))
    })
}
