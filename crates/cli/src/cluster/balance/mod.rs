//! `klamm cluster balance`.

mod preview;
mod throttle;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use klamm_client::{Client, Election, TopicPartition};
use klamm_insight::balance::{Balance, Move, Options};
use klamm_insight::plan;
use klamm_insight::survey::{Placed, Survey};
use serde::Serialize;

use self::throttle::{Limit, Throttle};
use crate::output::{Format, count, note};
use crate::plan::Sampling;
use crate::progress::Goal;
use crate::session::Session;
use crate::stop::Interrupts;

const CANCEL: &str = "klamm cluster moves --cancel";
const ELECTION_TIMEOUT: Duration = Duration::from_secs(30);
const ELECTION_PAUSE: Duration = Duration::from_millis(200);

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  klamm cluster balance --dry-run
  klamm cluster balance --throttle 20MB/s
  klamm cluster balance --leaders-only --yes")]
pub(super) struct Args {
    /// Show the moves, and make none
    #[arg(long)]
    dry_run: bool,
    /// How far apart two brokers may be, as a share of the average broker's load [default: 15%]
    #[arg(long, value_name = "PERCENT", value_parser = tolerance)]
    tolerance: Option<f64>,
    /// Change only who leads, and copy nothing
    #[arg(long)]
    leaders_only: bool,
    /// Also move replicas so that each partition spans as many racks as it can
    #[arg(long, conflicts_with = "leaders_only")]
    spread_racks: bool,
    /// How fast each broker may copy, or none [default: klamm.catch.up.bytes.per.second, and
    /// 50MB/s on Apache Kafka]
    #[arg(long, value_name = "RATE", value_parser = throttle::parse)]
    throttle: Option<Limit>,
    #[command(flatten)]
    sampling: Sampling,
}

#[derive(Serialize)]
struct Outcome<'a> {
    /// Whether the moves have been made.
    moved: bool,
    #[serde(flatten)]
    balance: &'a Balance,
}

fn tolerance(text: &str) -> Result<f64, String> {
    let share = plan::share(text)?;
    if share < 0.01 { Err("it must be at least 1%".into()) } else { Ok(share) }
}

pub(super) async fn run(session: &Session, args: Args) -> Result<()> {
    match Interrupts::catch()?.unless_interrupted(balance(session, args)).await {
        Some(outcome) => outcome,
        None => bail!(
            "interrupted. Any moves carry on in the cluster. Run `klamm cluster balance` again to \
             see them through and lift their throttle, or cancel them with `{CANCEL}`"
        ),
    }
}

async fn balance(session: &Session, args: Args) -> Result<()> {
    let client = &session.client;
    let mut survey = look(session).await?;
    if !args.dry_run {
        survey = finish_earlier_moves(session, survey).await?;
    }
    let traffic = args.sampling.measure(client, &survey).await?;
    let defaults = Options::default();
    let options = Options {
        tolerance: args.tolerance.unwrap_or(defaults.tolerance),
        leaders_only: args.leaders_only,
        spread_racks: args.spread_racks,
        ..defaults
    };
    let balance = Balance::plan(client, &survey, &traffic, &options).await?;
    let throttle = Throttle::choose(client, &survey, args.throttle).await;
    let preview = preview::of(&balance, &traffic, &options, &throttle);
    if args.dry_run || balance.moves.is_empty() {
        return session.show(&Outcome { moved: false, balance: &balance }, |_| preview);
    }

    match session.format {
        Format::Text => session.show(&(), |()| preview)?,
        Format::Json => note!("{preview}"),
    }
    let partitions = count(balance.moves.len(), "partition");
    session.confirm(&format!("move {partitions}"), "").await?;
    let survey = look(session).await?;
    ensure_unchanged(&survey, &balance.moves)?;

    let outcome = async {
        throttle.set(client, &survey, &traffic, &balance.moves).await?;
        carry_out(session, &balance.moves).await
    };
    let outcome = outcome.await;
    if throttle.needs_settings(&balance.moves) {
        lift_unless_moving(session).await?;
    }
    outcome?;
    session.show(&Outcome { moved: true, balance: &balance }, |_| format!("Moved {partitions}."))
}

async fn look(session: &Session) -> Result<Survey> {
    let survey = Survey::take_whole(&session.brisk_client(), None).await?;
    if let Some(Err(error)) = survey.disks.values().next()
        && survey.disks.values().all(Result::is_err)
    {
        return Err(error.clone()).context("cannot get the sizes of the replicas");
    }
    Ok(survey)
}

/// What a run that was interrupted has left: moves, and a throttle for them.
async fn finish_earlier_moves(session: &Session, mut survey: Survey) -> Result<Survey> {
    if !survey.reassignments.is_empty() {
        note!("Waiting for {} under way.", count(survey.reassignments.len(), "move"));
        let goal = goal(&|_, it| it.reassignment.is_some());
        survey = goal.watch(session).await?;
    }
    throttle::lift(&session.client, &survey).await?;
    Ok(survey)
}

async fn lift_unless_moving(session: &Session) -> Result<()> {
    let survey = look(session).await?;
    if !survey.reassignments.is_empty() {
        note!("The throttle stays for the moves. Run `klamm cluster balance` again to lift it.");
        return Ok(());
    }
    throttle::lift(&session.client, &survey).await
}

fn goal<'a>(is_unfinished: &'a dyn Fn(&Survey, &Placed) -> bool) -> Goal<'a> {
    Goal { topic: None, is_unfinished, cancel: CANCEL.into() }
}

fn by_name(moves: &[Move]) -> BTreeMap<TopicPartition, &Move> {
    moves.iter().map(|it| (it.name(), it)).collect()
}

/// The question may have waited long, and a move must not undo what someone else has done since.
fn ensure_unchanged(survey: &Survey, moves: &[Move]) -> Result<()> {
    let moves = by_name(moves);
    for Placed { name, state, .. } in survey.partitions() {
        let is_as_planned =
            |it: &&Move| state.replicas == it.from && it.to.iter().all(|node| survey.is_up(*node));
        ensure!(
            moves.get(&name).is_none_or(is_as_planned),
            "{name} or its brokers have changed since the preview, so nothing was moved; run this again"
        );
    }
    Ok(())
}

async fn carry_out(session: &Session, moves: &[Move]) -> Result<()> {
    let client = &session.client;
    let reordered = moves.iter().filter(|it| it.to != it.from);
    let targets = Vec::from_iter(reordered.map(|it| (it.name(), it.to.clone())));
    let mut moves = by_name(moves);
    let refused = client.reassign(&targets).await.context("cannot start the moves")?;
    for (name, _) in &refused {
        moves.remove(name);
    }

    let is_unfinished = |_: &Survey, it: &Placed| {
        moves.get(&it.name).is_some_and(|planned| it.state.replicas != planned.to)
    };
    goal(&is_unfinished).watch(session).await?;
    elect(client, &moves).await?;
    match refused.first() {
        Some((name, refusal)) => {
            bail!("{} refused, such as that of {name}: {refusal}", count(refused.len(), "move"))
        }
        None => Ok(()),
    }
}

/// Returns once each partition is led by its first replica.
async fn elect(client: &Client, moves: &BTreeMap<TopicPartition, &Move>) -> Result<()> {
    let (began, mut reason) = (Instant::now(), String::from("the election had no effect"));
    loop {
        let topics = client.topics().await?;
        let partitions = topics.iter().flat_map(|it| it.partition_names().zip(&it.partitions));
        let waiting = partitions.filter(|(name, state)| {
            moves.get(name).is_some_and(|it| state.leader != Some(it.to[0]))
        });
        let waiting = Vec::from_iter(waiting.map(|(name, _)| name));
        let Some(first) = waiting.first() else { return Ok(()) };
        ensure!(
            began.elapsed() < ELECTION_TIMEOUT,
            "the replicas are in place, but {first} has not got its new leader: {reason}"
        );
        let refused = client.elect_leaders(Election::Preferred, &waiting).await;
        if let Some((_, refusal)) = refused.context("cannot elect the new leaders")?.first() {
            reason = refusal.to_string();
        }
        tokio::time::sleep(ELECTION_PAUSE).await;
    }
}
