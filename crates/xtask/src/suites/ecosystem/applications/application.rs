//! One application in three languages, which takes its settings with its job.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::page::{Page, Role};
use super::{ALWAYS, SECTIONS};
use crate::process::{self, Dialogue};
use crate::project_root;
use crate::suites::ecosystem::observer::Settings;
use crate::suites::ecosystem::{Deployment, PATIENCE};
use crate::suites::group::Member;

#[derive(Clone, Copy)]
pub(super) enum Client {
    Java,
    Librdkafka,
    FranzGo,
}

impl Client {
    pub(super) const ALL: [Self; 3] = [Self::Java, Self::Librdkafka, Self::FranzGo];

    /// As the page has it.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Java => "Java",
            Self::Librdkafka => "librdkafka",
            Self::FranzGo => "franz-go",
        }
    }
}

/// Builds the application in Go with the page's options, which it looks up by their text.
pub(super) fn build_go(deployment: &Deployment, page: &Page) -> Result<PathBuf> {
    let [source, overlay, program] =
        ["page.go", "overlay.json", "application"].map(|name| deployment.path(name));
    let options = [Role::Producer, Role::Consumer]
        .into_iter()
        .flat_map(|role| page.settings(&SECTIONS, Client::FranzGo.name(), role))
        .map(|option| format!("options[{option:?}] = {option}\n"));
    let imports = r#"import ("time"; "github.com/twmb/franz-go/pkg/kgo")"#;
    let options = String::from_iter(options);
    fs::write(&source, format!("package main\n{imports}\nfunc init() {{\n{options}}}\n"))?;
    let package = project_root().join("suites/application");
    let added = package.join("page.go").display().to_string();
    fs::write(&overlay, json!({ "Replace": { added: source } }).to_string())?;
    let mut go = Command::new("go");
    go.args(["build", "-overlay"]).arg(overlay).arg("-o").arg(&program).current_dir(package);
    process::run(&mut go).map(|()| program)
}

#[derive(Serialize)]
#[serde(tag = "task", rename_all = "snake_case")]
enum Task<'a> {
    /// Takes [`Order`]s and gives [`Event`]s, until its input closes. Keys count up from 0.
    Write,
    /// Reports as a [`Member`]. The value `poison` cannot be handled, and goes to `TOPIC.dead`.
    Consume { group: &'a str },
    /// Takes 10 ms for each of `count` records, and answers with how many bytes it has received.
    Dawdle { group: &'a str, count: usize },
}

#[derive(Serialize)]
struct Job<'a> {
    bootstrap: &'a str,
    topic: &'a str,
    producer: Vec<&'a str>,
    consumer: Vec<&'a str>,
    #[serde(flatten)]
    task: Task<'a>,
}

/// A client with the settings of the sections that always apply, and of some more.
pub(super) struct Application<'a> {
    pub(super) deployment: &'a Deployment,
    pub(super) page: &'a Page,
    pub(super) go_program: &'a PathBuf,
    pub(super) client: Client,
    pub(super) sections: &'a [&'a str],
}

impl Application<'_> {
    /// A name for a topic or a group that no other client uses.
    pub(super) fn own(&self, name: &str) -> String {
        format!("{name}-{}", self.client.name())
    }

    fn settings(&self, role: Role) -> Vec<&str> {
        self.page.settings(&[&ALWAYS, self.sections].concat(), self.client.name(), role)
    }

    pub(super) fn topic_settings(&self) -> Settings {
        let pairs =
            self.settings(Role::Topic).into_iter().map(|it| it.split_once('=').unwrap_or((it, "")));
        pairs.map(|(name, value)| (name.into(), value.into())).collect()
    }

    fn begin(&self, topic: &str, task: Task) -> Result<Dialogue> {
        let Deployment { bootstrap, python, jvm, .. } = self.deployment;
        let mut command = match self.client {
            Client::Java => jvm.ours("Application", self.client.name())?,
            Client::Librdkafka => Command::new(python),
            Client::FranzGo => Command::new(self.go_program),
        };
        if let Client::Librdkafka = self.client {
            command.arg(project_root().join("suites/python/application.py"));
        }
        let mut dialogue = Dialogue::spawn(command.stderr(jvm.log(self.client.name())?))?;
        let (producer, consumer) = (self.settings(Role::Producer), self.settings(Role::Consumer));
        dialogue.send(&Job { bootstrap, topic, producer, consumer, task })?;
        Ok(dialogue)
    }

    pub(super) fn writer(&self, topic: &str) -> Result<Writer> {
        let dialogue = self.begin(topic, Task::Write)?;
        Ok(Writer { dialogue, ordered: 0, accepted: 0, acknowledged: 0, failures: Vec::new() })
    }

    /// A member of the group that has the topic's name.
    pub(super) fn member(&self, topic: &str) -> Result<Member> {
        self.begin(topic, Task::Consume { group: topic }).map(Member::new)
    }

    pub(super) fn dawdle(&self, topic: &str, count: usize) -> Result<usize> {
        self.begin(topic, Task::Dawdle { group: &self.own(topic), count })?.receive(PATIENCE)
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    Commit,
    Abort,
}

/// Send `value` so many times. With a verdict, do so in a transaction, and flush before its end.
#[derive(Serialize)]
struct Order<'a> {
    value: &'a str,
    times: usize,
    verdict: Option<Verdict>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Event {
    /// The client has taken a record off the application's hands.
    Accepted,
    Acknowledged,
    Failed(String),
}

/// A producer, and how many of its records have got how far.
pub(super) struct Writer {
    dialogue: Dialogue,
    pub(super) ordered: usize,
    pub(super) accepted: usize,
    pub(super) acknowledged: usize,
    failures: Vec<String>,
}

impl Writer {
    /// Does not wait for the records to be accepted.
    pub(super) fn send(&mut self, value: &str, times: usize) -> Result<()> {
        self.order(&Order { value, times, verdict: None })
    }

    pub(super) fn transact(&mut self, value: &str, times: usize, verdict: Verdict) -> Result<()> {
        self.order(&Order { value, times, verdict: Some(verdict) })
    }

    fn order(&mut self, order: &Order) -> Result<()> {
        self.ordered += order.times;
        self.dialogue.send(order)
    }

    /// Takes note of events until there has been none for `quiet`.
    pub(super) fn listen(&mut self, quiet: Duration) -> Result<()> {
        while let Some(event) = self.dialogue.try_receive(quiet)? {
            match event {
                Event::Accepted => self.accepted += 1,
                Event::Acknowledged => self.acknowledged += 1,
                Event::Failed(reason) => self.failures.push(reason),
            }
        }
        Ok(())
    }

    /// Waits for the result of every record, and returns the failures since the last call.
    pub(super) fn results(&mut self) -> Result<Vec<String>> {
        process::poll(PATIENCE, "the result of every record", || {
            self.listen(Duration::ZERO)?;
            Ok((self.acknowledged + self.failures.len() == self.ordered).then_some(()))
        })?;
        self.ordered -= self.failures.len();
        Ok(std::mem::take(&mut self.failures))
    }

    /// Requires that every record is acknowledged.
    pub(super) fn settle(&mut self) -> Result<()> {
        let failures = self.results()?;
        ensure!(failures.is_empty(), "{} records failed, one with {}", failures.len(), failures[0]);
        Ok(())
    }

    pub(super) fn close(mut self) -> Result<()> {
        self.settle()?;
        self.dialogue.finish(PATIENCE)
    }
}
