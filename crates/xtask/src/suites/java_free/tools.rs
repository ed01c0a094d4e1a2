//! Runs Kafka's tools and Klamm's, all in one directory.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::row::Row;
use crate::kafka::KAFKA;
use crate::process::{self, Dialogue, Process};
use crate::suites::PATIENCE;
use crate::{project_root, toolchain};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Jvms {
    /// `suites/java/ToolRunner.java` calls the main classes, but for the rows that ask otherwise.
    Shared,
    OneForEachRow,
}

/// Streams have a character for each byte, so that any bytes are compared and can be shown.
#[derive(Debug, Deserialize)]
pub(super) struct Outcome {
    pub(super) status: i32,
    pub(super) stdout: String,
    pub(super) stderr: String,
}

#[derive(Serialize)]
struct Call<'a> {
    main: &'a str,
    arguments: &'a [String],
    stdin: String,
}

pub(super) fn latin1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

pub(super) struct Tools {
    jvms: Jvms,
    runner: Option<Dialogue>,
    directory: TempDir,
    binary: PathBuf,
    runs: usize,
}

impl Tools {
    pub(super) fn new(binary: &Path, jvms: Jvms) -> Result<Tools> {
        let directory = toolchain::scratch_directory()?;
        Ok(Tools { jvms, runner: None, directory, binary: binary.to_owned(), runs: 0 })
    }

    pub(super) fn write_file(&self, name: &str, content: &[u8]) -> Result<()> {
        Ok(fs::write(self.directory.path().join(name), content)?)
    }

    pub(super) fn run_kafkas(&mut self, row: &Row, arguments: &[String]) -> Result<Outcome> {
        if row.is_alone || self.jvms == Jvms::OneForEachRow {
            return self.capture(row.program.command()?.args(arguments), &row.stdin);
        }
        // One that hangs is not put back, so that the next check gets another.
        let runner = self.runner.take();
        let mut runner = runner.map_or_else(|| start_runner(self.directory.path()), Ok)?;
        runner.send(&Call { main: row.program.class(), arguments, stdin: latin1(&row.stdin) })?;
        runner.receive(PATIENCE).inspect(|_| self.runner = Some(runner))
    }

    /// Takes turns to run it as a subcommand, through a link, and through a link that ends in `.sh`.
    pub(super) fn run_klamms(&mut self, row: &Row, arguments: &[String]) -> Result<Outcome> {
        self.runs += 1;
        let mut command = match [None, Some(""), Some(".sh")][self.runs % 3] {
            None => {
                let mut command = Command::new(&self.binary);
                command.arg(row.tool);
                command
            }
            Some(suffix) => {
                let link = self.directory.path().join(format!("{}{suffix}", row.tool));
                if !link.exists() {
                    symlink(&self.binary, &link)?;
                }
                Command::new(link)
            }
        };
        self.capture(command.args(arguments), &row.stdin)
    }

    fn capture(&self, command: &mut Command, input: &[u8]) -> Result<Outcome> {
        let directory = self.directory.path();
        let [stdin, stdout, stderr] = ["in", "out", "err"].map(|name| directory.join(name));
        fs::write(&stdin, input)?;
        command.current_dir(directory).stdin(File::open(stdin)?);
        command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
        let status = Process::spawn(command)?.wait(PATIENCE);
        let (stdout, stderr) = (latin1(&fs::read(stdout)?), latin1(&fs::read(stderr)?));
        let status = status.with_context(|| format!("{stdout}{stderr}"))?;
        Ok(Outcome { status: status.code().context("a signal ended it")?, stdout, stderr })
    }
}

fn start_runner(directory: &Path) -> Result<Dialogue> {
    process::run(
        Command::new("javac")
            .args(["-J-XX:TieredStopAtLevel=1", "--release", "17", "-proc:none"])
            // Some of Kafka's jars name others that are not there, which `path` would report.
            .args(["-Xlint:all,-path", "-Werror", "--class-path"])
            .arg(KAFKA.home()?.join("libs/*"))
            .arg("-d")
            .arg(directory)
            .arg(project_root().join("suites/java/ToolRunner.java")),
    )?;
    let mut java = KAFKA.client(Some(directory))?;
    java.arg(format!("-Djava.io.tmpdir={}", directory.display())).arg("ToolRunner");
    Dialogue::spawn(java.current_dir(directory).stderr(File::create(directory.join("jvm.log"))?))
}
