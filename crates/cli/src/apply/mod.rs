//! `klamm apply`.

mod plan;
mod review;
mod steps;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::{Instant, sleep};

use crate::manifest::{Live, Scope, Source};
use crate::output::{SHORT_LIST_MAX, count, escape, left_out, note};
use crate::session::{Options, Session};
use plan::{Change, Plan};
use steps::Steps;

/// Apache Kafka's brokers learn of a change some time after it is made.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(10);
const SETTLE_PAUSE: Duration = Duration::from_millis(100);
const UNCHANGED: &str = "nothing was changed";

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  klamm apply cluster.yaml
  klamm apply cluster.yaml --prune
  klamm apply cluster.yaml --dry-run --exit-code")]
pub struct Args {
    /// A YAML file as `klamm export` writes it, or - for standard input
    file: PathBuf,
    /// Show the difference and check it with the cluster, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Exit with status 1 if there is a difference
    #[arg(long, requires = "dry_run")]
    exit_code: bool,
    /// Also delete what the file's sections do not list
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    options: Options,
}

pub(crate) async fn run(Args { file, dry_run, exit_code, prune, options }: Args) -> Result<()> {
    let source = Source::load(&file)?;
    let session = options.connect().await?;
    check_cluster(&session, &source)?;
    let (live, plan) = compare(&session, &source, prune).await?;
    session.show(&plan.json(), |_| plan.text())?;
    explain(&source, &live, &plan, prune);

    let steps = Steps::new(&plan, &live.manifest, &source.manifest);
    let mut problems = review::problems(&source, &live, &plan);
    if problems.is_empty() {
        problems = steps.rehearse(&session.client, &source.lines).await.context(UNCHANGED)?;
    }
    if !problems.is_empty() {
        return Err(source.failure(problems, UNCHANGED));
    }
    let harms = steps.harms(&session).await.context(UNCHANGED)?;
    harms.iter().for_each(|(topic, harm)| note!("warning: topic {topic}: {harm}"));
    if dry_run || plan.changes.is_empty() {
        ensure!(plan.changes.is_empty() || !exit_code, "the cluster differs from {}", source.name);
        return Ok(());
    }

    let losses = Vec::from_iter(plan.changes.iter().flat_map(Change::losses));
    if !losses.is_empty() || !harms.is_empty() {
        session.confirm(&format!("apply {}", source.name), &describe_losses(&losses)).await?;
    }
    let partly = "only some changes were made; apply the file again to see what is left";
    let problems = steps.take(&session.client, &source.lines).await.context(partly)?;
    if !problems.is_empty() {
        return Err(source.failure(problems, partly));
    }
    await_match(&session, &source, prune).await;
    note!("Applied {}.", count(plan.changes.len(), "change"));
    if steps.moves_replicas() {
        note!("Replicas are being copied or deleted; `klamm cluster moves` shows the progress.");
    }
    Ok(())
}

fn check_cluster(session: &Session, source: &Source) -> Result<()> {
    let Some(pinned) = &source.manifest.cluster else { return Ok(()) };
    let found = session.client.cluster_id().unwrap_or_default();
    if found == *pinned {
        return Ok(());
    }
    let message = format!(
        "the file is for cluster {pinned:?}, but this is cluster {found:?}; check the address, or \
         change or remove this line"
    );
    Err(source.failure(vec![source.lines.of_section("cluster", message)], UNCHANGED))
}

async fn compare(session: &Session, source: &Source, prunes: bool) -> Result<(Live, Plan)> {
    let live = Live::read(&session.client, Scope::AgainstFile(&source.manifest)).await?;
    let plan = Plan::between(&live.manifest, &source.manifest, prunes);
    Ok((live, plan))
}

/// Says what the difference does not show.
fn explain(source: &Source, live: &Live, plan: &Plan, prunes: bool) {
    let warnings = review::violations(source, live, plan).into_iter();
    for (item, violation) in warnings.filter(|(_, it)| it.rule.only_warns).take(SHORT_LIST_MAX) {
        note!("warning: {}", escape(&format!("{item} breaks {violation}")));
    }
    if let Some(first) = plan.unlisted.first() {
        let (unlisted, first) = (count(plan.unlisted.len(), "item"), escape(&first.to_string()));
        note!(
            "Keeping {unlisted} that the file lacks, such as {first}; --prune deletes such items."
        );
    }
    if let Some(first) = plan.spared.first().filter(|_| prunes) {
        let (spared, first) = (count(plan.spared.len(), "topic"), escape(&first.name()));
        note!("Keeping {spared} that programs made for themselves, such as {first}.");
    }
}

fn describe_losses(losses: &[String]) -> String {
    if losses.is_empty() {
        return String::new();
    }
    let shown = losses.iter().take(SHORT_LIST_MAX).map(|loss| format!("\n  {loss}"));
    format!("This takes something away:{}{}", String::from_iter(shown), left_out(losses.len()))
}

/// Waits until a broker shows the changes, so that the next command finds no difference.
async fn await_match(session: &Session, source: &Source, prunes: bool) {
    let deadline = Instant::now() + SETTLE_TIMEOUT;
    // The file's own ACLs may have taken away the right to look.
    while let Ok((_, plan)) = compare(session, source, prunes).await
        && let Some(change) = plan.changes.first()
    {
        if Instant::now() >= deadline {
            let item = escape(&change.item.to_string());
            return note!("The cluster took every change, but still differs in {item}.");
        }
        sleep(SETTLE_PAUSE).await;
    }
}
