//! A `klamm serve` process.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::{Client, wait_for};

const BINARY: &str = env!("CARGO_BIN_EXE_klamm");

/// A node with default settings, or else the broker that `KLAMM_TEST_BROKER` names.
pub(crate) struct Broker {
    address: String,
    _node: Option<Node>,
}

impl Broker {
    pub(crate) fn any() -> Broker {
        Broker::hastened_by(&[])
    }

    /// Like `any`, with settings that only make a test end sooner. Another broker goes without.
    pub(crate) fn hastened_by(settings: &[&str]) -> Broker {
        if let Ok(address) = std::env::var("KLAMM_TEST_BROKER") {
            return Broker { address, _node: None };
        }
        let node = Node::start(settings);
        Broker { address: node.address.clone(), _node: Some(node) }
    }

    pub(crate) fn connect(&self) -> Client {
        Client::connect(&self.address)
    }
}

/// A node on a free port and in a directory of its own. It is killed when dropped.
pub(crate) struct Node {
    /// The `key=value` settings for the next start.
    pub(crate) settings: Vec<String>,
    /// The limit on open files for the next start.
    pub(crate) open_files: Option<u32>,
    directory: TempDir,
    address: String,
    process: Option<Child>,
}

impl Node {
    /// A node that has yet to be started.
    pub(crate) fn new(settings: &[&str]) -> Node {
        Node {
            settings: settings.iter().map(|&setting| setting.into()).collect(),
            open_files: None,
            directory: TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap(),
            address: String::new(),
            process: None,
        }
    }

    pub(crate) fn start(settings: &[&str]) -> Node {
        let mut node = Node::new(settings);
        node.resume();
        node
    }

    /// Starts the node on what is in its directory.
    pub(crate) fn resume(&mut self) {
        assert!(self.process.is_none(), "the node is running");
        self.process = Some(self.spawn("node"));
        self.address = self.announced_address(0);
    }

    /// Waits for the address that start-up prints for a listener, counted from 0.
    pub(crate) fn announced_address(&mut self, listener: usize) -> String {
        self.announced("Kafka clients", listener)
    }

    /// Waits for one of the addresses that start-up prints for `what`, counted from 0.
    pub(crate) fn announced(&mut self, what: &str, place: usize) -> String {
        let process = self.process.as_mut().unwrap();
        wait_for("the node to start", || {
            assert_eq!(process.try_wait().unwrap(), None, "the node ended");
            let output = fs::read_to_string(self.directory.path().join("node.out")).unwrap();
            let (address, _) =
                output.split(&format!("{what}: ")).nth(place + 1)?.split_once('\n')?;
            Some(address.to_owned())
        })
    }

    /// Starts another process on the same directory, which must fail. Returns its complaint.
    pub(crate) fn fail_to_start(&self) -> String {
        let mut rival = Node::new(&[]);
        rival.process = Some(self.spawn("rival"));
        assert_eq!(rival.wait().code(), Some(1));
        fs::read_to_string(self.directory.path().join("rival.err")).unwrap()
    }

    fn spawn(&self, name: &str) -> Child {
        let limit = self.open_files.map(|files| format!("ulimit -n {files} && "));
        let mut command = Command::new("sh");
        command.arg("-c").arg(format!(r#"{}exec "$0" "$@""#, limit.unwrap_or_default()));
        command.args([BINARY, "serve", "--data-dir"]).arg(self.data());
        let has = |name| self.settings.iter().any(|setting| setting.starts_with(name));
        if !has("klamm.http.listener=") {
            command.args(["--http", "off"]);
        }
        if !has("listeners=") {
            command.args(["--listen", "127.0.0.1:0"]);
        }
        command.args(self.settings.iter().flat_map(|setting| ["--override", setting]));
        let file = |kind| File::create(self.directory.path().join(format!("{name}.{kind}")));
        // A developer's own KAFKA_* variables must not reach the node.
        command.env_clear().stdout(file("out").unwrap()).stderr(file("err").unwrap());
        command.spawn().unwrap()
    }

    pub(crate) fn connect(&self) -> Client {
        Client::connect(&self.address)
    }

    pub(crate) fn address(&self) -> &str {
        &self.address
    }

    pub(crate) fn data(&self) -> PathBuf {
        self.directory.path().join("data")
    }

    /// Sends SIGKILL, starts the node again and connects to it.
    pub(crate) fn crash_and_resume(&mut self) -> Client {
        self.signal(Signal::KILL);
        self.wait();
        self.resume();
        self.connect()
    }

    /// Sends SIGTERM, and expects a clean exit.
    pub(crate) fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.wait().code(), Some(0));
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.process.as_ref().unwrap()), signal).unwrap();
    }

    fn wait(&mut self) -> ExitStatus {
        let process = self.process.as_mut().unwrap();
        let status = wait_for("the node to end", || process.try_wait().unwrap());
        self.process = None;
        status
    }

    /// All that the node has logged since it last started.
    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.directory.path().join("node.err")).unwrap_or_default()
    }

    pub(crate) fn log_lines_naming(&self, peer: SocketAddr) -> Vec<String> {
        let peer = peer.to_string();
        let names_peer = |line: &&str| {
            // One port number can be the start of another.
            line.split(&peer).skip(1).any(|after| !after.starts_with(|c: char| c.is_ascii_digit()))
        };
        self.log().lines().filter(names_peer).map(String::from).collect()
    }

    /// The most memory that the process has had resident, which only Linux tells.
    pub(crate) fn peak_memory_bytes(&self) -> Option<usize> {
        if !cfg!(target_os = "linux") {
            return None;
        }
        let pid = self.process.as_ref().unwrap().id();
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let kibibytes = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
        Some(kibibytes.parse::<usize>().unwrap() << 10)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            // These fail only if the process is gone already.
            let _ = process.kill();
            let _ = process.wait();
        }
        if std::thread::panicking() {
            eprintln!("the node's log:\n{}", self.log());
        }
    }
}
