//! `kafka-console-consumer`.

mod commits;
mod deserializer;
mod formatter;
mod printing;
mod wish;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use self::printing::{Printing, Unprintable};
use self::wish::Wish;
use super::console::{self, Renamed};
use super::flags::{Flag, Flags, Syntax};
use super::signals::Signals;
use super::{complain, say};
use crate::consume::{Ended, Ending, print_records};
use crate::output::note;

pub(super) static SYNTAX: Syntax = Syntax {
    name: "kafka-console-consumer",
    about: "Kafka's script without Java: print a topic's records",
    examples: &[
        " --topic orders --from-beginning",
        " --topic orders --group billing --max-messages 10 --formatter-property print.key=true",
    ],
    flags: &[
        Flag::value("topic", "NAME", "The topic to read"),
        Flag::value("include", "PATTERN", "Read every topic whose whole name matches this")
            .formerly("whitelist"),
        Flag::switch("from-beginning", "Start at the oldest record; a group's offsets come first"),
        Flag::value("group", "NAME", "Read as a member of this group, and commit what is printed"),
        Flag::value("partition", "NUMBER", "Read only this partition"),
        Flag::value("offset", "OFFSET", "Where to start in it: a number, earliest or latest"),
        Flag::value("max-messages", "COUNT", "Stop after this many records"),
        Flag::value("timeout-ms", "MILLISECONDS", "Stop when no record has come for this long"),
        Flag::value("isolation-level", "LEVEL", "read_uncommitted (the default) or read_committed"),
        Flag::value(
            "formatter-property",
            "NAME=VALUE",
            "What to print: print.timestamp, print.partition, print.offset, print.headers, \
             print.key, print.value, key.separator, line.separator, headers.separator, null.literal",
        ),
        Flag::value("formatter-config", "FILE", "A file of such properties"),
        Flag::value(
            "formatter",
            "CLASS",
            "Kafka's Default, Logging, NoOp or OffsetsMessageFormatter",
        ),
        Flag::value("key-deserializer", "CLASS", "One of Kafka's own, such as LongDeserializer"),
        Flag::value("value-deserializer", "CLASS", "The same for values"),
        Flag::switch("skip-message-on-error", "Go on after a record that cannot be deserialized"),
        Flag::value("command-property", "NAME=VALUE", "A client property; may be repeated"),
        Flag::switch("enable-systest-events", "End with the line shutdown_complete"),
        Flag::value("property", "NAME=VALUE", "The old name of --formatter-property"),
        Flag::value("consumer-property", "NAME=VALUE", "The old name of --command-property"),
        Flag::value("consumer.config", "FILE", "The old name of --command-config"),
        Flag::switch("new-consumer", ""),
    ],
};

const CLIENT_PAIRS: Renamed = Renamed { old: "consumer-property", new: "command-property" };
const CLIENT_FILE: Renamed = Renamed { old: "consumer.config", new: "command-config" };
const FORMATTER_PAIRS: Renamed = Renamed { old: "property", new: "formatter-property" };

pub(super) async fn run(flags: &Flags) -> Result<ExitCode> {
    flags.exactly_one(&["topic", "include"])?;
    let renamed = [CLIENT_PAIRS, CLIENT_FILE, FORMATTER_PAIRS];
    renamed.iter().try_for_each(|flag| flag.spelling(flags).map(drop))?;
    for warning in renamed.iter().filter_map(|flag| flag.warning(flags)) {
        say(format!("Option {warning}"))?;
    }
    let mut cluster = console::cluster(flags, "console-consumer", CLIENT_FILE, CLIENT_PAIRS)?;
    let (wish, printing) = (Wish::new(flags, &mut cluster.entries)?, Printing::new(flags)?);
    let cluster = cluster.with_patience(wish.idle_timeout().unwrap_or(Duration::MAX));
    cluster.check()?;

    let mut signals = Signals::catch()?;
    let prepared = async {
        let Some(session) = cluster.connect().await? else { return Ok(None) };
        wish.plan(&session).await.map(|plan| Some((session.client, plan)))
    };
    let prepared = tokio::select! {
        status = signals.status() => return conclude(flags, 0, status),
        prepared = prepared => prepared,
    };
    let Ended { printed, outcome } = match prepared {
        Ok(Some((client, plan))) => print_records(&client, plan, printing).await,
        Ok(None) => Ended { printed: 0, outcome: Ok(Ending::Idle) },
        Err(error) => Ended { printed: 0, outcome: Err(error) },
    };
    let status = match outcome {
        Ok(Ending::Interrupted) => signals.status().await,
        Ok(_) => ExitCode::SUCCESS,
        Err(error) => {
            complain(&error);
            // Kafka's tool only logs what its consumer throws.
            if error.is::<Unprintable>() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
        }
    };
    conclude(flags, printed, status)
}

fn conclude(flags: &Flags, printed: u64, status: ExitCode) -> Result<ExitCode> {
    note!("Processed a total of {printed} messages");
    if flags.has("enable-systest-events") {
        say("shutdown_complete")?;
    }
    Ok(status)
}
