//! Takes a table's rows through both sets of tools.

use std::fs;

use anyhow::{Context, Result, bail, ensure};

use super::row::{self, Kind, Line, Row};
use super::tools::{Outcome, Tools, latin1};
use crate::suites::{PATIENCE, same};
use crate::{node, process, project_root};

const TOPIC_ID: &str = "TopicId: ";
const TOPIC_ID_LENGTH: usize = 22;

/// What twins differ in: the text before it, and its length.
const VARYING: [(&str, usize); 4] = [
    (TOPIC_ID, TOPIC_ID_LENGTH),
    ("\"topicId\":\"", TOPIC_ID_LENGTH),
    ("Time:", 13),
    ("Timestamp\":", 13),
];

/// A cluster, and the id of the topic that was last described there.
struct Side<'a> {
    address: &'a str,
    topic_id: String,
}

impl Side<'_> {
    fn expand(&self, words: &[String]) -> Result<Vec<String>> {
        let mut expanded = Vec::new();
        for word in words {
            match word.as_str() {
                "@" => expanded.extend(["--bootstrap-server".into(), self.address.into()]),
                "@nowhere" => expanded.extend(["--bootstrap-server".into(), node::free_address()?]),
                // Java's consumer takes as long to close as its last fetch may wait.
                "$QUICK" => expanded.push("--command-property=fetch.max.wait.ms=10".into()),
                _ => {
                    expanded.push(word.replace("$AT", self.address).replace("$ID", &self.topic_id))
                }
            }
        }
        Ok(expanded)
    }

    fn note(&mut self, outcome: &Outcome) {
        if let Some((_, rest)) = outcome.stdout.rsplit_once(TOPIC_ID) {
            self.topic_id = rest.chars().take(TOPIC_ID_LENGTH).collect();
        }
    }
}

/// `text` without what only the cluster at `address` would have in it.
fn masked(text: &str, address: &str) -> String {
    VARYING.iter().fold(text.replace(address, "ADDRESS"), |text, (before, length)| {
        let parts = text.split(before).enumerate();
        let kept = parts.map(|(n, part)| part.chars().skip(if n == 0 { 0 } else { *length }));
        Vec::from_iter(kept.map(String::from_iter)).join(before)
    })
}

pub(super) struct Comparison<'a> {
    tools: &'a mut Tools,
    first: Side<'a>,
    twin: Option<Side<'a>>,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(tools: &'a mut Tools, first: &'a str, twin: Option<&'a str>) -> Self {
        let side = |address| Side { address, topic_id: String::new() };
        Comparison { tools, first: side(first), twin: twin.map(side) }
    }

    /// Fails with every row that differs.
    pub(super) fn run(mut self, table: &str) -> Result<()> {
        let path = format!("suites/kafka-tools/{table}.txt");
        let text = fs::read_to_string(project_root().join(&path))?;
        let (mut rows, mut faults) = (0, Vec::new());
        for (line, number) in text.lines().zip(1..) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let place = format!("{path}:{number}: {line}");
            match row::parse(line).context(place.clone())? {
                Line::File { name, content } => self.tools.write_file(&name, &content)?,
                Line::Row(row) if row.kind == Kind::Prepare => self.prepare(&row).context(place)?,
                Line::Row(row) => {
                    rows += 1;
                    let fault = self.compare(&row).context(place.clone())?.err();
                    faults.extend(fault.map(|fault| format!("{place}\n{fault:#}")));
                }
            }
        }
        ensure!(rows > 0, "{path} compares nothing");
        ensure!(faults.is_empty(), "{} of {rows} rows:\n\n{}", faults.len(), faults.join("\n\n"));
        Ok(())
    }

    fn prepare(&mut self, row: &Row) -> Result<()> {
        let (arguments, mut complaint) = (self.first.expand(&row.theirs)?, String::new());
        let prepared = process::poll(PATIENCE, "the expected output", || {
            let outcome = self.tools.run_kafkas(row, &arguments)?;
            Ok(as_expected(row, &outcome).inspect_err(|it| complaint = it.to_string()).ok())
        });
        prepared.context(complaint)
    }

    /// The outer error is that a tool could not be run, and the inner that they disagree.
    fn compare(&mut self, row: &Row) -> Result<Result<()>> {
        let theirs = self.tools.run_kafkas(row, &self.first.expand(&row.theirs)?)?;
        let mut verdict = as_expected(row, &theirs);
        if row.kind == Kind::Look {
            let ours = self.tools.run_klamms(row, &self.first.expand(&row.ours)?)?;
            verdict = verdict.and(agree(row, &ours, &theirs).context("on the same cluster"));
        }
        self.first.note(&theirs);
        match &mut self.twin {
            // For a row that only looks, this shows that the changes so far had the same effects.
            Some(twin) => {
                let ours = self.tools.run_klamms(row, &twin.expand(&row.ours)?)?;
                twin.note(&ours);
                let ours = Outcome { stdout: masked(&ours.stdout, twin.address), ..ours };
                let stdout = masked(&theirs.stdout, self.first.address);
                let agreed = agree(row, &ours, &Outcome { stdout, ..theirs });
                Ok(verdict.and(agreed.context("each on its own cluster")))
            }
            None if row.kind == Kind::Change => bail!("a change needs twin clusters"),
            None => Ok(verdict),
        }
    }
}

fn as_expected(row: &Row, Outcome { status, stdout, stderr }: &Outcome) -> Result<()> {
    ensure!(
        *status == row.status && stdout.contains(&latin1(row.prints.as_bytes())),
        "Kafka's own tool ended with {status}, having printed {stdout:?} and {:?}",
        stderr.lines().next().unwrap_or_default(),
    );
    Ok(())
}

fn agree(row: &Row, ours: &Outcome, theirs: &Outcome) -> Result<()> {
    let [our_lines, their_lines] = [ours, theirs].map(|outcome| {
        let mut lines = Vec::from_iter(outcome.stdout.split_inclusive('\n'));
        if row.is_unordered {
            lines.sort_unstable();
        }
        lines
    });
    let said = || format!("Klamm's tool said {:?}", ours.stderr);
    same("lines", &our_lines, &their_lines).with_context(said)?;
    ensure!(ours.status == theirs.status, "{} and ended with {}", said(), ours.status);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_of_one_space_or_of_status_is_found() {
        let Ok(Line::Row(row)) = row::parse("0 topics") else { panic!("it is a row") };
        let outcome =
            |status, stdout: &str| Outcome { status, stdout: stdout.into(), stderr: "".into() };
        let theirs = outcome(0, "a \nb\n");
        assert!(agree(&row, &outcome(0, "a \nb\n"), &theirs).is_ok());
        for (status, stdout) in [(1, "a \nb\n"), (0, "a\nb\n"), (0, "a \nb"), (0, "b\na \n")] {
            assert!(agree(&row, &outcome(status, stdout), &theirs).is_err(), "{stdout:?}");
        }
    }

    #[test]
    fn only_what_varies_is_masked() {
        let text = "h:1 TopicId: g8hgtE5iSRmOqaduxi2CcQ\tCount: 1 CreateTime:1798701723419\tx";
        assert_eq!(masked(text, "h:1"), "ADDRESS TopicId: \tCount: 1 CreateTime:\tx");
    }
}
