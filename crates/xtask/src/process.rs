//! Other programs: those that run to their end, and those that are talked to while they run.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes a signal that would end this program fail its next [`poll`] instead, so that it cleans up.
pub(crate) fn catch_interruptions(runtime: &Runtime) -> Result<()> {
    let _entered = runtime.enter();
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let mut signals = signal(kind)?;
        runtime.spawn(async move {
            signals.recv().await;
            INTERRUPTED.store(true, Ordering::Relaxed);
        });
    }
    Ok(())
}

pub(crate) fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Runs a program to its end, with all that it prints shown as progress on standard error.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = Process::spawn(command.stdout(std::io::stderr()))?.child.wait()?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

/// Runs a program to its end, and returns its standard output. Only a failure shows what it printed.
pub(crate) fn output(command: &mut Command) -> Result<Vec<u8>> {
    let name = command.get_program().display().to_string();
    let Output { status, stdout, stderr } =
        command.output().with_context(|| format!("cannot run {name}: is it installed?"))?;
    let printed = || String::from_utf8_lossy(&[&stdout[..], &stderr].concat()).into_owned();
    ensure!(status.success(), "{}\n{command:?} ended with {status}", printed());
    Ok(stdout)
}

/// Repeats `attempt` until it yields something, and fails with `awaited` once `limit` has passed.
pub(crate) fn poll<T>(
    limit: Duration,
    awaited: &str,
    mut attempt: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let began = Instant::now();
    loop {
        ensure!(!is_interrupted(), "interrupted");
        if let Some(outcome) = attempt()? {
            return Ok(outcome);
        }
        ensure!(began.elapsed() < limit, "waited {limit:?} for {awaited}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// A child that is killed when dropped, so that no failed task leaves one behind.
pub(crate) struct Process {
    pub(crate) child: Child,
    name: String,
}

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Result<Self> {
        let name = command.get_program().display().to_string();
        let child =
            command.spawn().with_context(|| format!("cannot run {name}: is it installed?"))?;
        Ok(Self { child, name })
    }

    /// Waits for the program to end by itself.
    pub(crate) fn wait(&mut self, limit: Duration) -> Result<ExitStatus> {
        poll(limit, &format!("{} to end", self.name), || Ok(self.child.try_wait()?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // These fail only if the child is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A program that takes and gives lines of JSON. Its standard error is ours.
pub(crate) struct Dialogue {
    process: Process,
    lines: Receiver<String>,
}

impl Dialogue {
    pub(crate) fn spawn(command: &mut Command) -> Result<Self> {
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let output = BufReader::new(process.child.stdout.take().expect("it was piped"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        Ok(Self { process, lines })
    }

    pub(crate) fn send(&mut self, message: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(message)? + "\n";
        let input = self.process.child.stdin.as_mut().context("its input is closed")?;
        input.write_all(line.as_bytes()).with_context(|| format!("{} is gone", self.process.name))
    }

    /// The next message, or `None` if there is none within `limit`.
    pub(crate) fn try_receive<T: DeserializeOwned>(
        &mut self,
        limit: Duration,
    ) -> Result<Option<T>> {
        let name = &self.process.name;
        match self.lines.recv_timeout(limit) {
            Ok(line) => serde_json::from_str(&line)
                .map(Some)
                .with_context(|| format!("{name} printed {line:?}")),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                bail!("{name} ended early, with {}", self.process.child.wait()?)
            }
        }
    }

    pub(crate) fn receive<T: DeserializeOwned>(&mut self, limit: Duration) -> Result<T> {
        self.try_receive(limit)?
            .with_context(|| format!("{} said nothing for {limit:?}", self.process.name))
    }

    /// Closes the program's input, which tells it to end, and requires that it ends well.
    pub(crate) fn finish(mut self, limit: Duration) -> Result<()> {
        self.process.child.stdin = None;
        let status = self.process.wait(limit)?;
        ensure!(status.success(), "{} ended with {status}", self.process.name);
        Ok(())
    }
}
