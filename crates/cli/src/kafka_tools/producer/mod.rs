//! `kafka-console-producer`.

mod reader;
mod writer;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use klamm_client::{NewRecord, OnRefusal, ProducerConfig};

use self::reader::Reader;
use self::writer::{Destination, Undelivered, Writer};
use super::cluster::Cluster;
use super::console::{self, Dialect, Renamed};
use super::flags::{Flag, Flags, Syntax};
use super::signals::Signals;
use super::{complain, java, say};
use crate::output::{self, note};
use crate::produce::Lines;
use crate::when;

pub(super) static SYNTAX: Syntax = Syntax {
    name: "kafka-console-producer",
    about: "Kafka's script without Java: write each line of standard input to a topic",
    examples: &[
        " --topic orders",
        " --topic orders --reader-property parse.key=true --reader-property key.separator=:",
    ],
    flags: &[
        Flag::value("topic", "NAME", "The topic to write to"),
        Flag::value(
            "reader-property",
            "NAME=VALUE",
            "How lines are cut: parse.key, parse.headers, key.separator, headers.delimiter, \
             headers.separator, headers.key.separator, null.marker, ignore.error",
        ),
        Flag::value("reader-config", "FILE", "A file of such properties"),
        Flag::value("command-property", "NAME=VALUE", "A client property; may be repeated"),
        Flag::switch("sync", "Wait for each record, and fail at the first that is not written"),
        Flag::value_if_any(
            "compression-codec",
            "CODEC",
            "none, gzip (if left out), snappy, lz4, zstd",
        ),
        Flag::value("batch-size", "BYTES", "The size of a full batch"),
        Flag::value("max-memory-bytes", "BYTES", "How much may await acknowledgement"),
        Flag::value(
            "max-block-ms",
            "MILLISECONDS",
            "How long to wait for the topic [default: 60000]",
        ),
        Flag::value("request-timeout-ms", "MILLISECONDS", "How long to wait for a reply"),
        Flag::value("request-required-acks", "ACKS", "0, 1 or all; each is treated as all"),
        Flag::value("line-reader", "CLASS", "Only LineMessageReader, which is the default"),
        Flag::value("property", "NAME=VALUE", "The old name of --reader-property"),
        Flag::value("producer-property", "NAME=VALUE", "The old name of --command-property"),
        Flag::value("producer.config", "FILE", "The old name of --command-config"),
        Flag::value("max-partition-memory-bytes", "BYTES", "The old name of --batch-size"),
        Flag::value("timeout", "MILLISECONDS", TUNES_JAVA),
        Flag::value("message-send-max-retries", "COUNT", TUNES_JAVA),
        Flag::value("retry-backoff-ms", "MILLISECONDS", TUNES_JAVA),
        Flag::value("metadata-expiry-ms", "MILLISECONDS", TUNES_JAVA),
        Flag::value("socket-buffer-size", "BYTES", TUNES_JAVA),
        Flag::switch("new-producer", ""),
    ],
};

const TUNES_JAVA: &str = "Tunes Java's producer, and has no effect";

const CLIENT_PAIRS: Renamed = Renamed { old: "producer-property", new: "command-property" };
const CLIENT_FILE: Renamed = Renamed { old: "producer.config", new: "command-config" };
const READER_PAIRS: Renamed = Renamed { old: "property", new: "reader-property" };

const MAX_BLOCK_MS_DEFAULT: i64 = 60_000;

pub(super) async fn run(flags: &Flags) -> Result<ExitCode> {
    flags.exactly_one(&["topic"])?;
    warn(flags)?;
    let cluster = console::cluster(flags, "console-producer", CLIENT_FILE, CLIENT_PAIRS)?;
    if let Some(class) = flags.one("line-reader")?
        && java::simple_name(class) != "LineMessageReader"
    {
        return Err(console::needs_java(class, &["LineMessageReader"]).into());
    }
    let mut dialect = Dialect::default();
    dialect.set("topic", flags.one("topic")?.unwrap_or_default());
    dialect.load(flags, "reader-config", READER_PAIRS)?;
    let reader = Reader::new(&dialect)?;
    let mut writer = Writer::new(destination(flags, cluster, dialect.text_or("topic", ""))?);

    let mut signals = Signals::catch()?;
    let fed = tokio::select! {
        status = signals.status() => Ok(status),
        fed = feed(&reader, &mut writer) => fed.map(|()| ExitCode::SUCCESS),
    };
    // Whatever ended the input, the lines before it are due.
    let flushed = tokio::select! {
        status = signals.status() => return Ok(status),
        flushed = writer.flush() => flushed,
    };
    match fed.and_then(|status| flushed.map(|()| status)) {
        // Kafka's tool only logs a record that fails, unless it waits for each.
        Err(error) if error.is::<Undelivered>() && !flags.has("sync") => {
            complain(&error);
            note!("The exit status is 0 all the same, as Kafka's is; --sync would make it 1.");
            Ok(ExitCode::SUCCESS)
        }
        outcome => outcome,
    }
}

fn warn(flags: &Flags) -> Result<()> {
    let renamed = [CLIENT_PAIRS, CLIENT_FILE, READER_PAIRS];
    renamed.iter().try_for_each(|flag| flag.spelling(flags).map(drop))?;
    for warning in renamed.iter().filter_map(|flag| flag.warning(flags)) {
        say(format!("Warning: {warning}"))?;
    }
    if flags.has("max-partition-memory-bytes") {
        say("Warning: --max-partition-memory-bytes is deprecated and will be removed in Apache \
             Kafka 5.0. Use --batch-size instead.")?;
    }
    Ok(())
}

fn destination(flags: &Flags, mut cluster: Cluster, topic: String) -> Result<Destination> {
    // A flag has the last word over the property that it stands for.
    let mut setting = |flag: &str, property: &str| -> Result<Option<u64>> {
        let number =
            |text: &str| text.parse().map_err(|_| "expected a number from 0 up".to_owned());
        let stated = cluster.entries.parse(&[property], number)?;
        Ok(flags.number(flag)?.or(stated))
    };
    let batch_bytes = setting("batch-size", "batch.size")?;
    let batch_bytes = flags.number("max-partition-memory-bytes")?.or(batch_bytes);
    let buffer_bytes = setting("max-memory-bytes", "buffer.memory")?;
    let max_block_ms = setting("max-block-ms", "max.block.ms")?;
    setting("timeout", "linger.ms")?;
    setting("message-send-max-retries", "retries")?;
    setting("retry-backoff-ms", "retry.backoff.ms")?;
    setting("metadata-expiry-ms", "metadata.max.age.ms")?;
    flags.number::<i32>("socket-buffer-size")?;

    let entries = &mut cluster.entries;
    let stated_acks = entries.take(&["acks"]).map(|entry| entry.value);
    if let Some(acks) = flags.one("request-required-acks")?.or(stated_acks.as_deref()) {
        ensure!(["all", "-1", "0", "1"].contains(&acks), "acks is 0, 1 or all, not {acks:?}");
    }
    if flags.has("compression-codec") {
        entries.set("compression.type", flags.one("compression-codec")?.unwrap_or("gzip"));
    }
    if let Some(millis) = flags.one("request-timeout-ms")? {
        entries.set("request.timeout.ms", millis);
    }

    let defaults = ProducerConfig::default();
    let bytes = |stated: Option<u64>, default| stated.map_or(Ok(default), usize::try_from);
    let config = ProducerConfig {
        batch_bytes_max: bytes(batch_bytes, defaults.batch_bytes_max)?,
        buffer_bytes_max: bytes(buffer_bytes, defaults.buffer_bytes_max)?,
        on_refusal: if flags.has("sync") { OnRefusal::Stop } else { OnRefusal::SetAside },
        ..defaults
    };
    let max_block_ms = max_block_ms.map_or(Ok(MAX_BLOCK_MS_DEFAULT), i64::try_from)?;
    let cluster = cluster.with_patience(java::millis(max_block_ms));
    cluster.check()?;
    Ok(Destination { cluster, topic, config })
}

/// Sends each line until the input ends.
async fn feed(reader: &Reader, writer: &mut Writer) -> Result<()> {
    let is_typed = io::stdin().is_terminal() && io::stdout().is_terminal();
    let (mut lines, mut number) = (Lines::new(tokio::io::stdin(), true), 0);
    loop {
        if is_typed {
            writer.settle().await?;
            output::print(b">")?;
        }
        if !lines.fill().await? {
            return Ok(());
        }
        let timestamp = when::now();
        while let Some((_, mut text)) = lines.next()? {
            if number == 0 {
                ensure!(
                    !text.starts_with(b"\xff\xfe") && !text.starts_with(b"\xfe\xff"),
                    "the input is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`"
                );
                text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
            }
            // To Java, a carriage return ends a line too.
            for line in text.strip_suffix(b"\r").unwrap_or(text).split(|byte| *byte == b'\r') {
                number += 1;
                let parsed = reader.parse(line).map_err(|problem| anyhow!(problem));
                let (key, value, headers) = parsed.with_context(|| format!("line {number}"))?;
                writer
                    .send(&NewRecord { tag: number, timestamp, key, value, headers: &headers })
                    .await?;
            }
        }
        writer.report_refusals();
    }
}
