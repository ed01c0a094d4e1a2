//! The lines of a table. `suites/kafka-tools/README.md` gives their syntax.

use anyhow::{Context, Result, bail, ensure};

use crate::kafka::Program;

#[derive(Debug)]
pub(super) enum Line {
    File { name: String, content: Vec<u8> },
    Row(Row),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// It changes nothing.
    Look,
    /// It changes the cluster, so each side needs one of its own.
    Change,
    /// Only Kafka's tool runs it, and again until it gives what is expected.
    Prepare,
}

#[derive(Debug)]
pub(super) struct Row {
    pub(super) kind: Kind,
    /// Whether Kafka's tool always gets a JVM of its own.
    pub(super) is_alone: bool,
    /// Whether lines may come in any order, as Kafka's own do.
    pub(super) is_unordered: bool,
    pub(super) program: Program,
    pub(super) tool: &'static str,
    pub(super) theirs: Vec<String>,
    /// The same, unless the row tries a spelling that Kafka has dropped.
    pub(super) ours: Vec<String>,
    pub(super) stdin: Vec<u8>,
    /// What Kafka's tool must give, which shows that the row tries what it is meant to.
    pub(super) status: i32,
    pub(super) prints: String,
}

pub(super) fn parse(line: &str) -> Result<Line> {
    let (line, prints) = line.split_once(" => ").unwrap_or((line, ""));
    let (line, stdin) = line.split_once(" < ").unwrap_or((line, ""));
    let (line, ours) = line.split_once(" || ").map_or((line, None), |(a, b)| (a, Some(b)));
    let words = split(line)?;
    let [head, tool, theirs @ ..] = &words[..] else { bail!("it names no tool") };
    if head == "file" {
        return Ok(Line::File { name: tool.clone(), content: unescape(stdin)? });
    }
    let (program, tool) = match tool.as_str() {
        "topics" => (Program::Topics, "kafka-topics"),
        "producer" => (Program::ConsoleProducer, "kafka-console-producer"),
        "consumer" => (Program::ConsoleConsumer, "kafka-console-consumer"),
        "groups" => (Program::ConsumerGroups, "kafka-consumer-groups"),
        "versions" => (Program::BrokerApiVersions, "kafka-broker-api-versions"),
        "reassign" => (Program::ReassignPartitions, "kafka-reassign-partitions"),
        _ => bail!("there is no tool {tool:?}"),
    };
    let kind = match (head.contains('!'), head.contains('>')) {
        (true, _) => Kind::Change,
        (_, true) => Kind::Prepare,
        _ => Kind::Look,
    };
    Ok(Line::Row(Row {
        kind,
        is_alone: head.contains('*'),
        is_unordered: head.contains('~'),
        program,
        tool,
        ours: ours.map_or_else(|| Ok(theirs.to_vec()), split)?,
        theirs: theirs.to_vec(),
        stdin: unescape(stdin)?,
        status: head.trim_end_matches(['!', '>', '*', '~']).parse().context("it has no status")?,
        prints: String::from_utf8(unescape(prints)?)?,
    }))
}

/// Words, as a shell that knew only single quotes would cut them.
fn split(text: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), None::<String>, false);
    for c in text.chars() {
        match c {
            '\'' => {
                is_quoted = !is_quoted;
                word.get_or_insert_default();
            }
            ' ' if !is_quoted => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    ensure!(!is_quoted, "a quote is not closed");
    words.extend(word);
    Ok(words)
}

fn unescape(mut text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some((before, escape)) = text.split_once('\\') {
        let (byte, length) = match escape.as_bytes().first() {
            Some(b'n') => (b'\n', 1),
            Some(b'r') => (b'\r', 1),
            Some(b't') => (b'\t', 1),
            Some(b'\\') => (b'\\', 1),
            Some(b'x') => (u8::from_str_radix(escape.get(1..3).unwrap_or_default(), 16)?, 3),
            _ => bail!("there is no escape \\{escape}"),
        };
        bytes.extend(before.bytes().chain([byte]));
        text = &escape[length..];
    }
    bytes.extend(text.bytes());
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_a_row_is_read() {
        let line = r"1!~ producer --topic 'a b' '' || --top x < k\t\x00\n => Warning\n";
        let Line::Row(row) = parse(line).unwrap() else { panic!("it is no file") };
        assert_eq!((row.status, row.kind, row.is_unordered), (1, Kind::Change, true));
        assert_eq!(row.theirs, ["--topic", "a b", ""]);
        assert_eq!(row.ours, ["--top", "x"]);
        assert_eq!((&row.stdin[..], &*row.prints), (&b"k\t\0\n"[..], "Warning\n"));
    }
}
