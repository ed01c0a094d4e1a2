//! `klamm schema delete`.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Visit;
use crate::output::list;
use crate::parse;
use crate::registry::{Refusal, Which, code, encoded};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  klamm schema delete orders-value --version 3\n  \
    klamm schema delete orders-value --permanent --yes")]
pub(super) struct Args {
    /// The subject
    #[arg(value_parser = parse::name)]
    subject: String,
    /// Delete only this version
    #[arg(short, long, value_name = "NUMBER")]
    version: Option<Which>,
    /// Erase the schemas too, so that records written with them can no longer be decoded
    #[arg(long)]
    permanent: bool,
}

pub(super) async fn run(visit: &Visit, args: &Args) -> Result<()> {
    let (Args { subject, permanent, .. }, registry) = (args, &visit.registry);
    let mut versions = registry.numbers(subject, *permanent)?;
    let (mut path, mut what) =
        (format!("/subjects/{}", encoded(subject)), format!("subject {subject:?}"));
    if let Some(which) = args.version {
        // By its number from here on, so that what is deleted is what the user agreed to.
        versions = match which {
            Which::Latest => Vec::from_iter(registry.numbers(subject, false)?.pop()),
            Which::Number(number) => versions.into_iter().filter(|&it| it == number).collect(),
        };
        ensure!(
            !versions.is_empty(),
            "{what} has no version {which}; see `klamm schema list --versions`"
        );
        path = format!("{path}/versions/{}", versions[0]);
        what = format!("version {} of {what}", versions[0]);
    }
    let (manner, effect) = match permanent {
        true => (" permanently", "can no longer be decoded, unless another subject has the schema"),
        false => ("", "can still be decoded"),
    };
    let details = format!("Records that were written with version {} {effect}.", list(&versions));
    let place = format!("in the registry at {}", registry.url());
    visit.consent.ask(&format!("delete {what}{manner} {place}"), &details).await?;

    // Only what is soft-deleted can be deleted permanently.
    let softly = registry.delete::<Value>(&path);
    let code = softly.as_ref().err().and_then(Refusal::code_of);
    if !(*permanent && matches!(code, Some(code::SUBJECT_DELETED | code::VERSION_DELETED))) {
        softly.with_context(|| format!("cannot delete {what}"))?;
    }
    if *permanent {
        (registry.delete::<Value>(&format!("{path}?permanent=true"))).with_context(|| {
            format!("{what} is soft-deleted, but cannot be deleted permanently")
        })?;
    }
    let result = json!({ "subject": subject, "versions": versions, "permanent": permanent });
    visit.show(&result, |_| format!("Deleted {what}{manner}."))
}
