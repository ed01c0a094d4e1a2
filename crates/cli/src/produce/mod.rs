//! `klamm produce`.

mod lines;

use std::io::{self, IsTerminal};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail};
use klamm_client::{Error, NewRecord, ProduceError, Producer, ProducerConfig, Topic};
use klamm_records::{Compression, Header};
use klamm_wire::Timestamp;
use memchr::memmem::Finder;
use serde_json::json;
use tokio::io::Stdin;

use self::lines::Lines;
use crate::output::{count, note};
use crate::parse;
use crate::session::{Options, Session};
use crate::stop::Interrupts;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  echo hello | klamm produce greetings\n  \
                        klamm produce orders -K : -H source=import -z zstd < orders.txt")]
pub struct Args {
    #[command(flatten)]
    records: Records,
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, clap::Args)]
struct Records {
    /// The topic to write to
    #[arg(value_parser = parse::name)]
    topic: String,
    /// Give every record this key
    #[arg(short, long, conflicts_with = "key_separator")]
    key: Option<String>,
    /// Take each line's key from before the first SEPARATOR in it; \t is a tab
    #[arg(short = 'K', long, value_name = "SEPARATOR", value_parser = parse::separator)]
    key_separator: Option<String>,
    /// Give every record this header; may be repeated
    #[arg(short = 'H', long, value_name = "NAME=VALUE", value_parser = parse::header)]
    header: Vec<(String, String)>,
    /// Compress with gzip, snappy, lz4 or zstd [default: none]
    #[arg(short = 'z', long, value_name = "CODEC", value_parser = parse::compression)]
    compression: Option<Compression>,
    /// Keep blank lines, carriage returns and a byte-order mark
    #[arg(long)]
    verbatim: bool,
}

pub(crate) async fn run(Args { records: args, options }: Args) -> Result<()> {
    let session = options.connect().await?;
    let topic = find_topic(&session, &args.topic).await?;
    let defaults = ProducerConfig::default();
    let properties = &session.properties;
    let config = ProducerConfig {
        compression: args.compression.or(properties.compression).unwrap_or_default(),
        delivery_timeout: properties.delivery_timeout.unwrap_or(defaults.delivery_timeout),
        ..defaults
    };
    let mut producer = Producer::start(&session.client, &topic, &config).await?;

    let mut interrupts = Interrupts::catch()?;
    let typed = io::stdin().is_terminal();
    if typed {
        note!("Type a record on each line. Ctrl-D ends.");
    }
    let mut lines = Lines::new(tokio::io::stdin(), args.verbatim);
    let fed = interrupts.unless_interrupted(feed(&args, &mut lines, &mut producer)).await;
    // Whatever stopped the input, the lines before that point are still due.
    let flushed = interrupts.unless_interrupted(producer.flush()).await;

    if lines.blank > 0 {
        note!("Skipped {} (--verbatim keeps them).", count(lines.blank, "blank line"));
    }
    let produced = producer.acknowledged();
    let result = json!({ "topic": topic.name, "produced": produced });
    let summary = format!("Produced {} to topic {:?}.", count(produced, "record"), topic.name);
    let outcome = match (fed, flushed) {
        (_, Some(Err(error))) => Err(explain(error)),
        (_, None) => Err(anyhow!("interrupted while records were unacknowledged")),
        (None, _) if !typed => Err(anyhow!("interrupted before the end of the input")),
        (fed, _) => fed.unwrap_or(Ok(())),
    };
    if let Err(error) = outcome {
        bail!("{error:#}; {} acknowledged", count(produced, "record"));
    }
    session.show(&result, |_| summary)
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

/// Sends each line until the input ends or the producer stops, which its flush then reports.
async fn feed(args: &Records, lines: &mut Lines<Stdin>, producer: &mut Producer) -> Result<()> {
    let headers = args.header.iter();
    let headers =
        headers.map(|(key, value)| Header { key: key.as_ref(), value: Some(value.as_ref()) });
    let headers = Vec::from_iter(headers);
    let separator = args.key_separator.as_ref().map(|text| (text, Finder::new(text)));
    loop {
        tokio::select! {
            more = lines.fill() => if !more? { return Ok(()) },
            _ = producer.stopped() => return Ok(()),
        }
        let timestamp = Timestamp(SystemTime::UNIX_EPOCH.elapsed()?.as_millis().try_into()?);
        while let Some((number, line)) = lines.next()? {
            let (key, value) = match &separator {
                Some((text, finder)) => {
                    let missing = || format!("line {number} has no {text:?} to end its key");
                    let at = finder.find(line).with_context(missing)?;
                    (Some(&line[..at]), Some(&line[at + text.len()..]))
                }
                None => (args.key.as_ref().map(String::as_bytes), Some(line)),
            };
            let record = NewRecord { tag: number, timestamp, key, value, headers: &headers };
            if producer.send(&record).await.is_err() {
                return Ok(());
            }
        }
    }
}

fn explain(ProduceError { tag, cause }: ProduceError) -> anyhow::Error {
    let fate = match cause {
        Error::Refused(_) if !cause.is_retriable() => "was refused",
        _ => "was not acknowledged, and may or may not be in the topic",
    };
    anyhow::Error::new(cause).context(format!("line {tag} {fate}"))
}
