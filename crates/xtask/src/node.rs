//! One node of either broker, as a real process on loopback with a temporary directory.

use std::fmt;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::kafka::{self, Program};
use crate::process::{self, Process};
use crate::toolchain::{self, Binary};

/// How long a node may take to start or to stop.
const PATIENCE: Duration = Duration::from_secs(180);

/// The name of a broker, on the command line.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Kind {
    Klamm,
    Kafka,
}

/// A broker that is built or fetched, and ready to run.
#[derive(Clone)]
pub(crate) enum Broker {
    Klamm(PathBuf),
    Kafka,
}

impl Broker {
    pub(crate) fn prepare(kind: Kind, binary: &Binary) -> Result<Self> {
        match kind {
            Kind::Klamm => binary.build().map(Self::Klamm),
            Kind::Kafka => kafka::home().map(|_| Self::Kafka),
        }
    }
}

impl fmt::Display for Broker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Klamm(_) => "Klamm",
            Self::Kafka => "Kafka",
        })
    }
}

/// A node keeps its address and data across restarts. Dropping it kills it and deletes the data.
pub(crate) struct Node {
    // First, so that the process is gone before its directory goes.
    process: Option<Process>,
    directory: TempDir,
    broker: Broker,
    address: String,
    settings: Vec<String>,
    /// Where the output of the latest process begins in the log.
    log_start: usize,
}

impl Node {
    /// A node that has not run yet. Each of `settings` is `name=value`.
    pub(crate) fn new(broker: &Broker, settings: &[&str]) -> Result<Self> {
        Ok(Self {
            process: None,
            directory: toolchain::scratch_directory()?,
            broker: broker.clone(),
            address: free_address()?,
            settings: settings.iter().map(|&setting| setting.to_owned()).collect(),
            log_start: 0,
        })
    }

    pub(crate) fn address(&self) -> &str {
        &self.address
    }

    pub(crate) fn data_directory(&self) -> PathBuf {
        self.directory.path().join("data")
    }

    pub(crate) fn pid(&self) -> Result<u32> {
        Ok(self.process.as_ref().context("the node is not running")?.child.id())
    }

    /// Starts the process and returns at once. Kafka's directory is formatted the first time.
    pub(crate) fn launch(&mut self) -> Result<()> {
        assert!(self.process.is_none(), "the node is running already");
        let mut command = match &self.broker {
            Broker::Klamm(binary) => {
                let mut command = Command::new(binary);
                command.args(["serve", "--listen", &self.address, "--http", "off", "--data-dir"]);
                command.arg(self.data_directory());
                command.args(self.settings.iter().flat_map(|setting| ["--override", setting]));
                command
            }
            Broker::Kafka => self.kafka_command()?,
        };
        let log = File::options().create(true).append(true).open(self.log_path())?;
        self.log_start = log.metadata()?.len().try_into()?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        self.process = Some(Process::spawn(&mut command)?);
        Ok(())
    }

    fn kafka_command(&self) -> Result<Command> {
        let file = self.directory.path().join("server.properties");
        if !file.exists() {
            let (clients, controller) = (&self.address, free_address()?);
            let properties = format!(
                "node.id=1\n\
                 process.roles=broker,controller\n\
                 listeners=PLAINTEXT://{clients},CONTROLLER://{controller}\n\
                 controller.listener.names=CONTROLLER\n\
                 controller.quorum.voters=1@{controller}\n\
                 offsets.topic.replication.factor=1\n\
                 log.dirs={}\n{}\n",
                self.data_directory().display(),
                self.settings.join("\n"),
            );
            fs::write(&file, properties)?;
            let mut format = Program::Storage.command()?;
            format
                .args(["format", "--cluster-id", "S2xhbW0ncyB5YXJkc3RpYw", "--config"])
                .arg(&file);
            let output = format.output().context("cannot run java: is it installed?")?;
            ensure!(output.status.success(), "cannot format Kafka's directory: {output:?}");
        }
        let mut command = Program::Broker.command()?;
        command.arg(file);
        Ok(command)
    }

    /// Starts the process and waits until it says that it serves.
    pub(crate) fn start(&mut self) -> Result<()> {
        self.launch()?;
        process::poll(PATIENCE, "the node to serve", || {
            self.ensure_running()?;
            Ok(self.has_served()?.then_some(()))
        })
    }

    /// Whether the latest process got as far as saying that it serves.
    pub(crate) fn has_served(&self) -> Result<bool> {
        let announcement = match self.broker {
            Broker::Klamm(_) => &format!("Kafka clients: {}", self.address),
            Broker::Kafka => "Kafka Server started",
        };
        Ok(self.log()?.contains(announcement))
    }

    /// Fails, with the end of its log, if the process has ended by itself.
    pub(crate) fn ensure_running(&mut self) -> Result<()> {
        let process = self.process.as_mut().context("the node is not running")?;
        if let Some(status) = process.child.try_wait()? {
            bail!("{} ended with {status}:\n{}", self.broker, self.log_tail()?);
        }
        Ok(())
    }

    /// Sends SIGKILL, and waits until the process is gone.
    pub(crate) fn kill(&mut self) -> Result<()> {
        self.ensure_running()?;
        self.process = None;
        Ok(())
    }

    /// Sends SIGTERM, and requires a clean end.
    pub(crate) fn stop(&mut self) -> Result<()> {
        self.ensure_running()?;
        let mut process = self.process.take().expect("it is running");
        kill_process(Pid::from_child(&process.child), Signal::TERM)?;
        let status = process.wait(PATIENCE)?;
        let clean = match self.broker {
            Broker::Klamm(_) => 0,
            Broker::Kafka => 128 + Signal::TERM.as_raw(),
        };
        ensure!(status.code() == Some(clean), "SIGTERM gave {status}:\n{}", self.log_tail()?);
        Ok(())
    }

    /// Spares the data and the log, for whoever looks into a failure.
    pub(crate) fn keep_evidence(&mut self) {
        self.directory.disable_cleanup(true);
        eprintln!("The node's data and log are kept in {}", self.directory.path().display());
    }

    fn log_path(&self) -> PathBuf {
        self.directory.path().join("node.log")
    }

    /// What the latest process has printed.
    fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.log_path())?[self.log_start..]).into_owned())
    }

    fn log_tail(&self) -> Result<String> {
        let log = self.log()?;
        let lines: Vec<_> = log.lines().collect();
        Ok(lines[lines.len().saturating_sub(20)..].join("\n"))
    }
}

/// A free port below the range that the kernel gives to outgoing connections, any of which could
/// otherwise take it while the node is down.
fn free_address() -> Result<String> {
    let listener = (0..100)
        .find_map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, fastrand::u16(20_000..32_768))).ok())
        .context("no loopback port is free")?;
    Ok(listener.local_addr()?.to_string())
}
