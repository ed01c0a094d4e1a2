//! One node of either broker, as a real process on loopback with a temporary directory.

mod logins;

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::kafka::{self, Program};
use crate::process::{self, Process};
use crate::toolchain::{self, Binary};
pub(crate) use logins::AUTHORIZER;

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
    data_directories: usize,
    /// Where the output of the latest process begins in the log.
    log_start: usize,
}

impl Node {
    /// A node that has not run yet. Each of `settings` is `name=value`.
    pub(crate) fn new(broker: &Broker, settings: &[&str]) -> Result<Self> {
        Self::at(broker, free_address()?, settings)
    }

    /// The same, of a node that listens at `address`.
    pub(crate) fn at(broker: &Broker, address: String, settings: &[&str]) -> Result<Self> {
        let mut all = match broker {
            Broker::Klamm(_) => vec![format!("listeners=PLAINTEXT://{address}")],
            Broker::Kafka => {
                let controller = free_address()?;
                vec![
                    "node.id=1".into(),
                    "process.roles=broker,controller".into(),
                    format!("listeners=PLAINTEXT://{address},CONTROLLER://{controller}"),
                    "controller.listener.names=CONTROLLER".into(),
                    format!("controller.quorum.voters=1@{controller}"),
                    "offsets.topic.replication.factor=1".into(),
                    "transaction.state.log.replication.factor=1".into(),
                    "transaction.state.log.min.isr=1".into(),
                ]
            }
        };
        all.extend(settings.iter().map(|&setting| setting.to_owned()));
        Self::configured(broker, address, all, 1)
    }

    /// A node that is given `settings` and `log.dirs` alone, and that advertises `address`.
    pub(crate) fn configured(
        broker: &Broker,
        address: String,
        settings: Vec<String>,
        data_directories: usize,
    ) -> Result<Self> {
        Ok(Self {
            process: None,
            directory: toolchain::scratch_directory()?,
            broker: broker.clone(),
            address,
            settings,
            data_directories,
            log_start: 0,
        })
    }

    /// Adds a `name=value` to the settings that it is launched with.
    pub(crate) fn set(&mut self, setting: String) {
        self.settings.push(setting);
    }

    /// Has it serve HTTP when it is launched, and gives the URL.
    pub(crate) fn serve_http(&mut self) -> Result<String> {
        let address = free_address()?;
        self.set(format!("klamm.http.listener={address}"));
        Ok(format!("http://{address}"))
    }

    pub(crate) fn address(&self) -> &str {
        &self.address
    }

    /// What `klamm` prints when it is aimed at this node with the words of `arguments`.
    pub(crate) fn klamm(&self, arguments: &str) -> Result<String> {
        let Broker::Klamm(binary) = &self.broker else { bail!("the node is not Klamm") };
        let mut command = Command::new(binary);
        command.args(arguments.split(' ')).args(["--bootstrap", &self.address]);
        Ok(String::from_utf8(process::output(&mut command)?)?)
    }

    /// The first of its `log.dirs`.
    pub(crate) fn data_directory(&self) -> PathBuf {
        self.directory.path().join("data")
    }

    pub(crate) fn data_directories(&self) -> Vec<PathBuf> {
        let rest =
            (2..=self.data_directories).map(|n| self.directory.path().join(format!("data{n}")));
        [self.data_directory()].into_iter().chain(rest).collect()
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
                // A later override wins.
                command.args(["serve", "--override", "klamm.http.listener=off"]);
                command.args(self.all_settings().iter().flat_map(|it| ["--override", it]));
                command
            }
            Broker::Kafka => self.kafka_command()?,
        };
        let log = self.open_log()?;
        self.log_start = log.metadata()?.len().try_into()?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        self.process = Some(Process::spawn(&mut command)?);
        Ok(())
    }

    fn all_settings(&self) -> Vec<String> {
        let paths: Vec<_> =
            self.data_directories().iter().map(|path| path.display().to_string()).collect();
        [&self.settings[..], &[format!("log.dirs={}", paths.join(","))]].concat()
    }

    fn kafka_command(&self) -> Result<Command> {
        let file = self.directory.path().join("server.properties");
        if !file.exists() {
            fs::write(&file, self.all_settings().join("\n").replace('\\', r"\\"))?;
            let mut format = Program::Storage.command()?;
            format
                .args(["format", "--cluster-id", "S2xhbW0ncyB5YXJkc3RpYw", "--config"])
                .arg(&file);
            let output = format.output().context("cannot run java: is it installed?")?;
            ensure!(output.status.success(), "cannot format Kafka's directory: {output:?}");
        }
        let mut command = Program::Broker.command()?;
        // Kafka reads signing keys only from where this allows.
        if let Some((_, url)) =
            self.settings.iter().find_map(|it| it.split_once("jwks.endpoint.url="))
        {
            let allowed = format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={url}");
            command.env("JDK_JAVA_OPTIONS", allowed);
        }
        command.arg(file);
        Ok(command)
    }

    /// Starts the process and waits until it says that it serves.
    pub(crate) fn start(&mut self) -> Result<()> {
        self.launch()?;
        self.await_serving()
    }

    pub(crate) fn await_serving(&mut self) -> Result<()> {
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

    /// Whether it has been launched, and not killed or stopped since.
    pub(crate) fn is_launched(&self) -> bool {
        self.process.is_some()
    }

    /// Fails, with the end of its log, if the process has ended by itself.
    pub(crate) fn ensure_running(&mut self) -> Result<()> {
        let process = self.process.as_mut().context("the node is not running")?;
        if let Some(status) = process.child.try_wait()? {
            bail!("{} ended with {status}:\n{}", self.broker, self.log_tail()?);
        }
        Ok(())
    }

    /// If the process has ended by itself, says how, and leaves the node ready to launch again.
    pub(crate) fn reap(&mut self) -> Result<Option<ExitStatus>> {
        let Some(process) = &mut self.process else { return Ok(None) };
        Ok(process.child.try_wait()?.inspect(|_| self.process = None))
    }

    /// Sends SIGKILL, and waits until the process is gone.
    pub(crate) fn kill(&mut self) -> Result<()> {
        self.ensure_running()?;
        self.process = None;
        Ok(())
    }

    /// Sends SIGSTOP.
    pub(crate) fn freeze(&mut self) -> Result<()> {
        self.signal(Signal::STOP)
    }

    /// Sends SIGCONT.
    pub(crate) fn thaw(&mut self) -> Result<()> {
        self.signal(Signal::CONT)
    }

    fn signal(&mut self, signal: Signal) -> Result<()> {
        self.ensure_running()?;
        let process = self.process.as_ref().expect("it is running");
        Ok(kill_process(Pid::from_child(&process.child), signal)?)
    }

    /// Sends SIGTERM, and requires a clean end.
    pub(crate) fn stop(&mut self) -> Result<()> {
        self.signal(Signal::TERM)?;
        let status = self.process.take().expect("it is running").wait(PATIENCE)?;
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

    /// Puts a line among those that the node prints.
    pub(crate) fn annotate_log(&self, line: &str) -> Result<()> {
        Ok(self.open_log()?.write_all(format!("{line}\n").as_bytes())?)
    }

    fn open_log(&self) -> Result<File> {
        Ok(File::options().create(true).append(true).open(self.log_path())?)
    }

    fn log_path(&self) -> PathBuf {
        self.directory.path().join("node.log")
    }

    /// The first line with `text` that any of the node's processes has printed.
    pub(crate) fn find_in_logs(&self, text: &str) -> Result<Option<String>> {
        let logs = fs::read(self.log_path())?;
        Ok(String::from_utf8_lossy(&logs).lines().find(|line| line.contains(text)).map(Into::into))
    }

    /// What the latest process has printed.
    fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.log_path())?[self.log_start..]).into_owned())
    }

    pub(crate) fn log_tail(&self) -> Result<String> {
        let log = self.log()?;
        let lines: Vec<_> = log.lines().collect();
        Ok(lines[lines.len().saturating_sub(20)..].join("\n"))
    }
}

/// A free port below the range that the kernel gives to outgoing connections, any of which could
/// otherwise take it while the node is down.
pub(crate) fn free_address() -> Result<String> {
    // A port that was given out looks free until its node has started.
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let mut given = GIVEN.lock().expect("nothing panics while it is held");
    let listener = (0..100)
        .map(|_| fastrand::u16(20_000..32_768))
        .filter(|&port| given.insert(port))
        .find_map(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok())
        .context("no loopback port is free")?;
    Ok(listener.local_addr()?.to_string())
}
