//! `klamm consume`.

mod layout;
mod printer;
mod reader;

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use klamm_client::{Edge, Member, MemberConfig};

use self::layout::{Layout, Text};
use self::printer::Printer;
use self::reader::{Plan, Reader};
use crate::output::{Format, note};
use crate::parse;
use crate::session::{Options, Session};
use crate::stop::{Interrupts, reader_gone};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  klamm consume orders --from-beginning --until-end --keys\n  \
                        klamm consume orders --group billing -n 100 -o json")]
pub struct Args {
    /// The topic to read
    #[arg(value_parser = parse::name)]
    topic: String,
    /// Start at the oldest record instead of waiting for new ones; a group's offsets come first
    #[arg(long)]
    from_beginning: bool,
    /// Stop at what is now the end of the topic
    #[arg(short = 'e', long)]
    until_end: bool,
    /// Stop after this many records
    #[arg(short = 'n', long, value_parser = value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// Share the topic with this group's other members, and commit what is printed
    #[arg(short, long, value_parser = parse::name)]
    group: Option<String>,
    /// Print each record's key and a tab before its value
    #[arg(long)]
    keys: bool,
    /// Print keys, with this instead of the tab
    #[arg(short = 'K', long, value_name = "SEPARATOR", value_parser = parse::separator)]
    key_separator: Option<String>,
    /// Start each line with the record's headers and a tab
    #[arg(long)]
    headers: bool,
    #[command(flatten)]
    options: Options,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let session = args.options.connect().await?;
    ensure!(
        !session.properties.read_committed,
        "isolation.level=read_committed is not supported yet: aborted records would be printed"
    );
    let client = &session.client;
    let partitions = Vec::from_iter(client.topic(&args.topic).await?.partition_names());
    let ends =
        if args.until_end { Some(client.offsets_at(Edge::End, &partitions).await?) } else { None };
    if args.until_end && !args.from_beginning && args.group.is_none() {
        note!("Starting at the end leaves nothing to print; add --from-beginning.");
    }

    let layout = match session.format {
        Format::Json => Layout::Json,
        Format::Text => Layout::Text(Text {
            headers: args.headers,
            key_separator: args.key_separator.or(args.keys.then(|| "\t".into())),
            escape: io::stdout().is_terminal(),
        }),
    };
    let printer = Printer::new(layout, args.count.unwrap_or(u64::MAX));
    let member = args.group.map(|group| member(&session, group, &args.topic)).transpose()?;
    let start = if args.from_beginning { Edge::Start } else { Edge::End };
    let plan = Plan { topic: args.topic, start, ends };
    let mut reader = Reader::new(session.client, plan, member, printer);

    let mut interrupts = Interrupts::catch()?;
    let read = interrupts.unless_interrupted(async {
        tokio::select! {
            biased;
            () = reader_gone() => Ok(()),
            outcome = reader.run() => outcome,
        }
    });
    let read = read.await.unwrap_or(Ok(()));
    let finished = interrupts.unless_interrupted(reader.finish()).await;
    finished.context("interrupted again, before the last commit")?.and(read)
}

fn member(session: &Session, group: String, topic: &str) -> Result<Member> {
    let defaults = MemberConfig::new(group, vec![topic.into()]);
    let properties = &session.properties;
    let config = MemberConfig {
        session_timeout: properties.session_timeout.unwrap_or(defaults.session_timeout),
        heartbeat_interval: properties.heartbeat_interval.unwrap_or(defaults.heartbeat_interval),
        ..defaults
    };
    ensure!(
        config.heartbeat_interval < config.session_timeout,
        "heartbeat.interval.ms must be less than session.timeout.ms"
    );
    Ok(Member::new(&session.client, config))
}
