//! `klamm produce`.

mod encoder;
mod feed;
mod json;
mod lines;
mod rejects;
mod shaper;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{ValueEnum, value_parser};
use klamm_client::{Error, OnRefusal, Producer, ProducerConfig, Topic};
use klamm_records::Compression;
use klamm_wire::Timestamp;
use serde::Serialize;

use self::feed::Feed;
pub(crate) use self::lines::Lines;
use self::rejects::{Policy, Rejects, Source};
use self::shaper::Shaper;
use crate::output::{count, note};
use crate::session::{Options, Session};
use crate::stop::Interrupts;
use crate::topic::select_partitions;
use crate::{parse, when};

const AFTER_HELP: &str = "Examples:
  echo hello | klamm produce greetings
  klamm produce orders -K : -H source=import -z zstd < orders.txt
  klamm produce orders --input json --dead-letter orders-failed < orders.jsonl
  klamm produce orders --schema --key-schema -K '\\t' < orders.tsv
  klamm produce images -k logo --whole-file logo.png";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The topic to write to
    #[arg(value_parser = parse::name)]
    topic: String,
    #[command(flatten)]
    records: Records,
    /// Compress with gzip, snappy, lz4 or zstd [default: none]
    #[arg(short = 'z', long, value_name = "CODEC", value_parser = parse::compression)]
    compression: Option<Compression>,
    /// What to do with a line that makes no record, or a record that is refused
    #[arg(long, value_name = "ACTION", value_enum, ignore_case = true, default_value_t)]
    on_error: OnError,
    /// Send those to this topic instead, with the reason in headers, and go on
    #[arg(long, value_name = "TOPIC", value_parser = parse::name, conflicts_with = "on_error")]
    dead_letter: Option<String>,
    #[command(flatten)]
    schemas: encoder::Flags,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, clap::Args)]
struct Records {
    /// What each line holds: a value, or a whole record as `klamm consume -o json` prints it
    #[arg(short, long, value_name = "FORMAT", value_enum, ignore_case = true, default_value_t)]
    #[arg(conflicts_with_all = ["key_separator", "tombstones", "verbatim"])]
    input: Input,
    /// Send each of these files as one record, instead of lines; - is standard input
    #[arg(long, value_name = "FILE", num_args = 1..)]
    #[arg(conflicts_with_all = ["input", "key_separator", "verbatim"])]
    whole_file: Vec<PathBuf>,
    /// Give every record this key
    #[arg(short, long, conflicts_with = "key_separator")]
    key: Option<String>,
    /// Take each line's key from before the first SEPARATOR in it; \t is a tab
    #[arg(short = 'K', long, value_name = "SEPARATOR", value_parser = parse::separator)]
    key_separator: Option<String>,
    /// Give every record this header; may be repeated
    #[arg(short = 'H', long, value_name = "NAME=VALUE", value_parser = parse::header)]
    header: Vec<(String, String)>,
    /// Write to this partition [default: by key, as Java's producer chooses]
    #[arg(short, long, value_name = "NUMBER", value_parser = value_parser!(i32).range(0..))]
    partition: Option<i32>,
    /// Place records by key, whatever partition their JSON names
    #[arg(long, conflicts_with = "partition")]
    repartition: bool,
    /// Give every record this time, such as 2026-03-01T14:00Z or 2h for two hours ago
    #[arg(long, value_name = "TIME", value_parser = when::instant, allow_hyphen_values = true)]
    timestamp: Option<Timestamp>,
    /// Send an empty value as null, which deletes its key from a compacted topic
    #[arg(short = 'Z', long)]
    tombstones: bool,
    /// Keep blank lines, carriage returns and a byte-order mark
    #[arg(long)]
    verbatim: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
enum Input {
    #[default]
    Text,
    #[value(alias = "jsonl")]
    Json,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
enum OnError {
    #[default]
    Stop,
    #[value(alias = "skip")]
    Drop,
}

/// Every count is of what brokers acknowledged, or of what was dropped.
#[derive(Serialize)]
struct Tally<'a> {
    topic: &'a str,
    produced: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dropped: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dead_letters: Option<u64>,
}

pub(crate) async fn run(args: Args) -> Result<()> {
    let Args { topic: name, records, compression, on_error, dead_letter, schemas, options } = args;
    ensure!(dead_letter.as_ref() != Some(&name), "dead letters need a topic of their own");
    for path in &records.whole_file {
        feed::check_file(path).with_context(|| format!("cannot read {path:?}"))?;
    }
    let session = options.connect().await?;
    let encoders = schemas.encoders(&name, &session)?;
    let topic = find_topic(&session, &name).await?;
    select_partitions(&topic, records.partition.as_slice())?;

    let (defaults, properties) = (ProducerConfig::default(), &session.properties);
    let mut config = ProducerConfig {
        compression: compression.or(properties.compression).unwrap_or_default(),
        delivery_timeout: properties.delivery_timeout.unwrap_or(defaults.delivery_timeout),
        ..defaults
    };
    let policy = match (&dead_letter, on_error) {
        (Some(name), _) => {
            let topic = find_topic(&session, name).await?;
            Policy::DeadLetter(Producer::start(&session.client, &topic, &config).await?)
        }
        (None, OnError::Drop) => Policy::Drop,
        (None, OnError::Stop) => Policy::Stop,
    };
    if !matches!(policy, Policy::Stop) {
        config.on_refusal = OnRefusal::SetAside;
    }
    let files = &records.whole_file;
    let source = if files.is_empty() { Source::Lines } else { Source::Files(files) };
    let mut feed = Feed {
        shaper: Shaper::new(&records, encoders, topic.partitions.len()),
        producer: Producer::start(&session.client, &topic, &config).await?,
        rejects: Rejects::new(policy, source, &name),
    };
    let outcome = deliver(&mut feed, &records, source).await;

    let tally = Tally {
        topic: &name,
        produced: feed.producer.acknowledged(),
        dropped: feed.rejects.dropped(),
        dead_letters: feed.rejects.dead_letters(),
    };
    let produced = count(tally.produced, "record");
    let others = match (tally.dropped, tally.dead_letters.zip(dead_letter)) {
        (Some(dropped @ 1..), _) => format!("; {dropped} dropped"),
        (_, Some((sent @ 1.., topic))) => format!("; {sent} sent to dead-letter topic {topic:?}"),
        _ => String::new(),
    };
    if let Err(error) = outcome {
        bail!("{error:#}; {produced} acknowledged{others}");
    }
    session.show(&tally, |_| format!("Produced {produced} to topic {name:?}{others}."))
}

/// Succeeds only if each piece of the input was acknowledged, or dealt with as the policy says.
async fn deliver(feed: &mut Feed<'_>, records: &Records, source: Source<'_>) -> Result<()> {
    let mut interrupts = Interrupts::catch()?;
    let typed = matches!(source, Source::Lines) && io::stdin().is_terminal();
    if typed {
        note!("Type a record on each line. Ctrl-D ends.");
    }
    let mut lines = Lines::new(tokio::io::stdin(), records.verbatim);
    let fed = interrupts.unless_interrupted(async {
        match source {
            Source::Lines => feed.lines(&mut lines, records.input == Input::Text).await,
            Source::Files(paths) => feed.files(paths).await,
        }
    });
    let fed = fed.await;
    // Whatever stopped the input, the lines before that point are still due.
    let flushed = interrupts.unless_interrupted(async {
        let flushed = feed.producer.flush().await.map_err(|error| source.explain(error));
        let collected = feed.rejects.collect(&mut feed.producer).await;
        flushed.and(collected).and(feed.rejects.flush().await)
    });
    let flushed = flushed.await;

    if lines.blank > 0 && records.input == Input::Text {
        note!("Skipped {} (--verbatim keeps them).", count(lines.blank, "blank line"));
    }
    flushed.context("interrupted while records were unacknowledged")??;
    match fed {
        None if !typed => Err(anyhow!("interrupted before the end of the input")),
        fed => fed.unwrap_or(Ok(())),
    }
}

async fn find_topic(session: &Session, name: &str) -> Result<Topic> {
    match session.client.topic(name).await {
        Err(Error::NoSuchTopic(_)) if session.properties.auto_create != Some(false) => {
            let topic = session.client.topic_or_create(name).await?;
            note!("Created topic {name:?}, since the cluster creates topics on first use.");
            Ok(topic)
        }
        found => Ok(found?),
    }
}
