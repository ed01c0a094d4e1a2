//! Runs one of Kafka's command-line tools, and matches what it prints.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::PATIENCE;
use crate::kafka::Program;
use crate::node::Node;
use crate::process::Process;
use crate::toolchain;

/// What a tool printed. Several of them exit with 0 after a failure, so the text is what counts.
#[derive(Debug)]
pub(super) struct Output {
    pub(super) succeeded: bool,
    pub(super) stdout: String,
    pub(super) stderr: String,
}

pub(super) fn capture(command: &mut Command, input: &str) -> Result<Output> {
    let directory = toolchain::scratch_directory()?;
    let [stdin, stdout, stderr] = ["in", "out", "err"].map(|name| directory.path().join(name));
    fs::write(&stdin, input)?;
    command.stdin(File::open(stdin)?).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
    let status = Process::spawn(command)?.wait(PATIENCE);
    let (stdout, stderr) = (fs::read_to_string(stdout)?, fs::read_to_string(stderr)?);
    let succeeded = status.with_context(|| format!("{stdout}{stderr}"))?.success();
    Ok(Output { succeeded, stdout, stderr })
}

/// One tool, pointed at one node. Arguments are given as on a command line, without quoting.
pub(super) struct Tool<'a>(pub(super) Program, pub(super) &'a Node);

impl Tool<'_> {
    pub(super) fn command(&self, arguments: &str) -> Result<Command> {
        let mut command = self.0.command()?;
        command.args(["--bootstrap-server", self.1.address()]).args(arguments.split_whitespace());
        Ok(command)
    }

    pub(super) fn attempt(&self, arguments: &str, input: &str) -> Result<Output> {
        capture(&mut self.command(arguments)?, input)
            .with_context(|| format!("{:?} {arguments}", self.0))
    }

    /// Requires success, and no exception reported in passing.
    pub(super) fn feed(&self, arguments: &str, input: &str) -> Result<Output> {
        self.require_success(arguments, self.attempt(arguments, input)?)
    }

    /// Like [`Tool::run`], with a last argument that may hold spaces.
    pub(super) fn run_on(&self, arguments: &str, file: &Path) -> Result<Output> {
        self.require_success(arguments, capture(self.command(arguments)?.arg(file), "")?)
    }

    fn require_success(&self, arguments: &str, output: Output) -> Result<Output> {
        ensure!(
            output.succeeded && !output.mentions("Exception"),
            "{:?} {arguments} failed:\n{}{}",
            self.0,
            output.stdout,
            output.stderr,
        );
        Ok(output)
    }

    pub(super) fn run(&self, arguments: &str) -> Result<Output> {
        self.feed(arguments, "")
    }
}

impl Output {
    fn mentions(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    /// Requires that the tool reported this exception, which stands for one error code.
    pub(super) fn expect_exception(&self, name: &str) -> Result<()> {
        ensure!(self.mentions(name), "expected {name} in:\n{}{}", self.stdout, self.stderr);
        Ok(())
    }

    /// Whether some line starts with these words, however they are spaced. A `*` in a word stands
    /// for any part of it.
    pub(super) fn has_line(&self, pattern: &str) -> bool {
        let word_matches = |pattern: &str, word: &str| match pattern.split_once('*') {
            Some((start, end)) => word.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
            None => pattern == word,
        };
        self.stdout.lines().any(|line| {
            let mut words = line.split_whitespace();
            pattern
                .split_whitespace()
                .all(|p| words.next().is_some_and(|word| word_matches(p, word)))
        })
    }

    pub(super) fn expect(&self, patterns: &[&str]) -> Result<&Self> {
        for pattern in patterns {
            ensure!(
                self.has_line(pattern),
                "no line {pattern:?} in:\n{}{}",
                self.stdout,
                self.stderr
            );
        }
        Ok(self)
    }

    pub(super) fn expect_no(&self, pattern: &str) -> Result<()> {
        ensure!(!self.has_line(pattern), "a line {pattern:?} in:\n{}", self.stdout);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Output;

    #[test]
    fn a_pattern_matches_whole_words_from_the_start_of_one_line() {
        let stdout = "GROUP  LAG\n\tg   10  member-7\n".to_owned();
        let output = Output { succeeded: true, stdout, stderr: "h 10".to_owned() };
        for pattern in ["g", "g 10", "* 10 member-*", "g * *-7"] {
            assert!(output.has_line(pattern), "{pattern}");
        }
        for pattern in ["g 1", "10", "h 10", "LAG g", "g 10 member-7 *", "g 10 other-*"] {
            assert!(!output.has_line(pattern), "{pattern}");
        }
    }
}
