//! `klamm schema check` and `register`. The registry judges, so that the two always agree.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::value_parser;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Visit, file};
use crate::output::{count, escape, note, optional};
use crate::parse;
use crate::registry::{Content, Refusal, Version, code, encoded};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  klamm schema check orders-value order.avsc\n  \
    klamm schema check orders-value order.proto -r money.proto=money -o json")]
pub(super) struct Check {
    /// The subject, such as orders-value for the values of the topic orders
    #[arg(value_parser = parse::name)]
    subject: String,
    /// The schema; - is standard input
    file: PathBuf,
    #[command(flatten)]
    flags: file::Flags,
    /// Disregard any order in the schema that has no meaning
    #[arg(long)]
    normalize: bool,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  klamm schema register orders-value order.avsc\n  \
    klamm schema register orders-value order.proto -r money.proto=money@2")]
pub(super) struct Register {
    #[command(flatten)]
    schema: Check,
    /// Give it this id, which takes the mode IMPORT
    #[arg(long, value_parser = value_parser!(i32).range(0..))]
    id: Option<i32>,
    /// Make it this version, or fail
    #[arg(short, long, value_name = "NUMBER", value_parser = value_parser!(i32).range(1..))]
    version: Option<i32>,
}

#[derive(Deserialize)]
struct Verdict {
    is_compatible: bool,
    #[serde(default)]
    messages: Vec<String>,
}

impl Check {
    /// Leaving the key out lets the subject's own setting hold.
    fn path(&self, before: &str, after: &str) -> String {
        let normalize = if self.normalize { "&normalize=true" } else { "" };
        format!("{before}/subjects/{}{after}?verbose=true{normalize}", encoded(&self.subject))
    }

    /// The version that has this schema, or else the registry's code for why there is none.
    fn look_up(&self, visit: &Visit, content: &Content) -> Result<Result<Version, u32>> {
        match visit.registry.post(&self.path("", ""), content) {
            Ok(version) => Ok(Ok(version)),
            Err(error) => match Refusal::code_of(&error) {
                Some(code @ (code::NO_SUBJECT | code::NO_SCHEMA | code::INVALID_SCHEMA)) => {
                    Ok(Err(code))
                }
                _ => Err(error),
            },
        }
    }

    /// What speaks against the schema. That includes its being invalid.
    fn reasons(&self, visit: &Visit, content: &Content) -> Result<Vec<String>> {
        let verdict = visit.registry.post(&self.path("/compatibility", "/versions"), content)?;
        Ok(match verdict {
            Verdict { is_compatible: true, .. } => Vec::new(),
            Verdict { messages, .. } if messages.is_empty() => vec!["No reason is given".into()],
            Verdict { messages, .. } => messages,
        })
    }
}

fn listed(reasons: &[String]) -> String {
    Vec::from_iter(reasons.iter().map(|reason| format!("- {}", escape(reason)))).join("\n")
}

#[derive(Serialize)]
struct Checked<'a> {
    subject: &'a str,
    compatible: bool,
    /// The version that has the schema already.
    version: Option<i32>,
    /// Whether the subject has no version yet.
    first: bool,
    reasons: Vec<String>,
}

pub(super) fn check(visit: &Visit, args: &Check) -> Result<()> {
    let Check { subject, file, flags, .. } = args;
    let content = flags.read(file, &visit.registry)?;
    let checked = || {
        let found = args.look_up(visit, &content)?;
        let reasons = if found.is_ok() { Vec::new() } else { args.reasons(visit, &content)? };
        let (compatible, first) = (reasons.is_empty(), matches!(found, Err(code::NO_SUBJECT)));
        let version = found.ok().map(|it| it.version);
        anyhow::Ok(Checked { subject, compatible, version, first, reasons })
    };
    let checked = checked().with_context(|| format!("cannot check {file:?}"))?;
    if checked.first {
        note!(
            "There is no subject {subject:?} yet{}",
            visit.registry.nearest(subject).unwrap_or(".".into())
        );
    }
    let shown = visit.show(&checked, |checked| match checked {
        Checked { version: Some(it), .. } => {
            format!("{file:?} is version {it} of subject {subject:?}.")
        }
        Checked { compatible: true, .. } => {
            format!("{file:?} can be registered under subject {subject:?}.")
        }
        Checked { reasons, .. } => listed(reasons),
    });
    // Before `shown`, since a closed pipe ends a command with success.
    let reasons = count(checked.reasons.len(), "reason");
    ensure!(checked.compatible, "subject {subject:?} would refuse {file:?}, for {reasons}");
    shown
}

pub(super) fn register(visit: &Visit, args: &Register) -> Result<()> {
    /// Older registries answer with the id alone.
    #[derive(Deserialize)]
    struct Registered {
        id: i32,
        version: Option<i32>,
    }

    let Register { schema: schema @ Check { subject, file, .. }, id, version } = args;
    let content = schema.flags.read(file, &visit.registry)?;
    let cannot = || format!("cannot register {file:?} under subject {subject:?}");
    // Some registries let a producer register what it may not look up.
    let find = || match schema.look_up(visit, &content) {
        Err(error) if Refusal::within(&error).is_none() => Err(error),
        found => Ok(found.ok().and_then(Result::ok).map(|it| it.version)),
    };
    let before = find().with_context(cannot)?;
    let mut body = json!(content);
    for (name, number) in [("id", id), ("version", version)] {
        if let Some(number) = number {
            body[name] = json!(number);
        }
    }
    let registered: Registered = match visit.registry.post(&schema.path("", "/versions"), &body) {
        Err(error) if Refusal::within(&error).is_some_and(|it| it.status == 409) => {
            match schema.reasons(visit, &content) {
                Ok(reasons) if !reasons.is_empty() => {
                    bail!("{}, since it is not compatible:\n{}", cannot(), listed(&reasons))
                }
                _ => return Err(error.context(cannot())),
            }
        }
        other => other.with_context(cannot)?,
    };
    let (id, version) = (registered.id, registered.version.or_else(|| find().ok().flatten()));
    let created = before.is_none() || before != version;
    let result = json!({ "subject": subject, "version": version, "id": id, "created": created });
    visit.show(&result, |_| {
        let version = optional(version.map(|number| format!("version {number} of ")));
        let start = if created { "Registered".into() } else { format!("{file:?} is already") };
        format!("{start} {version}subject {subject:?}, with id {id}.")
    })
}
