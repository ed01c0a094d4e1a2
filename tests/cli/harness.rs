//! Runs the built `klamm` as a user's shell would.

use std::fmt::Display;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use klamm::Embedded;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpSocket;

use crate::outside::{self, Turn};

/// Only a test that has already failed waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// The commands, aimed at one node.
pub(crate) struct Cli {
    pub(crate) address: String,
    /// Where the commands look for the registry. Nothing listens there until a node asks for it.
    pub(crate) registry: String,
    /// Holds the contexts, in place of the user's own, and any file that the test needs.
    pub(crate) home: TempDir,
    turn: Option<Turn>,
    _node: Option<Embedded>,
    _port: Option<TcpSocket>,
    _registry_port: TcpSocket,
}

impl Cli {
    /// Starts a node, or waits for the use of `KLAMM_TEST_BROKER`. A test may have only one.
    pub(crate) fn any() -> Cli {
        match outside::address() {
            Some(address) => Cli { turn: Some(Turn::take(&address)), ..Cli::at(&address) },
            None => Cli::new(),
        }
    }

    /// Aims at a broker that the caller looks after.
    pub(crate) fn at(address: &str) -> Cli {
        let home = tempfile::tempdir().unwrap();
        let (address, (_registry_port, registry)) = (address.into(), reserve_port());
        Cli { address, registry, home, turn: None, _node: None, _port: None, _registry_port }
    }

    /// Whether the broker is `KLAMM_TEST_BROKER`, and so may be Apache Kafka.
    pub(crate) fn is_outside(&self) -> bool {
        self.turn.is_some()
    }

    /// Starts a node of its own.
    pub(crate) fn new() -> Cli {
        Cli::with_settings(&[])
    }

    pub(crate) fn with_settings(settings: &[(&str, &str)]) -> Cli {
        let node =
            settings.iter().fold(Embedded::builder(), |node, set| node.setting(set.0, set.1));
        let node = node.start().unwrap();
        let cli = Cli::at(node.address());
        Cli { _node: Some(node), ..cli }
    }

    /// Aims at a port where nothing listens. No other test is given it, but a node may ask for it.
    pub(crate) fn without_node() -> Cli {
        let (socket, address) = reserve_port();
        Cli { _port: Some(socket), ..Cli::at(&address) }
    }

    /// After [`Cli::without_node`], starts `klamm serve` with `flags` and waits until it listens.
    pub(crate) fn serve(&self, flags: &str) -> Running {
        let mut serve = self.command(&format!("serve {flags}"));
        if !flags.contains("klamm.http.listener=") {
            serve.args(["--http", "off"]);
        }
        if !flags.contains(" listeners=") {
            serve.args(["--override", &format!("listeners=PLAINTEXT://{}", self.address)]);
        }
        serve.arg("--data-dir").arg(self.home.path().join("data"));
        let mut node = Running::start(serve.stderr(Stdio::null()));
        let mut printed = BufReader::new(node.0.stdout.as_mut().unwrap()).lines();
        let serves = printed.any(|line| line.unwrap().contains("Kafka clients:"));
        assert!(serves, "`klamm serve {flags}` ended");
        node
    }

    /// `program` in the environment that the commands get.
    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("KLAMM_BOOTSTRAP", &self.address).env("XDG_CONFIG_HOME", self.home.path());
        command.env("KLAMM_REGISTRY", format!("http://{}", self.registry));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `klamm` with the words of `arguments`.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_klamm"));
        command.args(arguments.split(' '));
        command
    }

    pub(crate) fn spawn(&self, arguments: &str) -> Running {
        Running::start(&mut self.command(arguments))
    }

    pub(crate) fn run(&self, arguments: &str) -> Ended {
        self.spawn(arguments).wait()
    }

    pub(crate) fn pipe(&self, input: impl AsRef<[u8]>, arguments: &str) -> Ended {
        let mut running = self.spawn(arguments);
        let (mut stdin, input) = (running.stdin(), input.as_ref());
        thread::scope(|scope| {
            // A command that fails may leave some of its input unread.
            scope.spawn(move || stdin.write_all(input));
            running.wait()
        })
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub(crate) fn text(&self, arguments: &str) -> String {
        self.run(arguments).success()
    }

    #[track_caller]
    pub(crate) fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{arguments} -o json"))).unwrap()
    }

    /// Every record of `topic`, as JSON.
    #[track_caller]
    pub(crate) fn records(&self, topic: &str) -> Vec<Value> {
        let lines = self.text(&format!("consume {topic} --from-beginning --until-end -o json"));
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

fn reserve_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind("0.0.0.0:0".parse().unwrap()).unwrap();
    let address = format!("127.0.0.1:{}", socket.local_addr().unwrap().port());
    (socket, address)
}

/// A process, which is killed if its test ends first.
pub(crate) struct Running(pub(crate) Child);

impl Running {
    pub(crate) fn start(command: &mut Command) -> Running {
        Running(command.spawn().unwrap())
    }

    pub(crate) fn stdin(&mut self) -> ChildStdin {
        self.0.stdin.take().unwrap()
    }

    /// Takes its output. Dropping the result closes the pipe.
    pub(crate) fn lines(&mut self) -> impl Iterator<Item = String> + use<> {
        BufReader::new(self.0.stdout.take().unwrap()).lines().map(Result::unwrap)
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub(crate) fn wait(mut self) -> Ended {
        fn drain(pipe: Option<impl std::io::Read + Send + 'static>) -> impl FnOnce() -> Vec<u8> {
            let reader = thread::spawn(move || {
                let mut bytes = Vec::new();
                pipe.map(|mut pipe| pipe.read_to_end(&mut bytes).unwrap());
                bytes
            });
            || reader.join().unwrap()
        }
        drop(self.0.stdin.take());
        let (stdout, stderr) = (drain(self.0.stdout.take()), drain(self.0.stderr.take()));
        eventually("the command ends", || self.0.try_wait().unwrap().is_some());
        let status = self.0.wait().unwrap().code();
        Ended { status, stdout: stdout(), stderr: String::from_utf8(stderr()).unwrap() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub(crate) struct Ended {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

impl Ended {
    #[track_caller]
    pub(crate) fn success(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        String::from_utf8(self.stdout).unwrap()
    }

    /// Checks that the command printed no result, and ended with `status` and `message`.
    #[track_caller]
    pub(crate) fn fails(self, status: i32, message: &str) {
        assert!(self.stderr.contains(message), "expected {message:?} in {:?}", self.stderr);
        assert_eq!((self.status, &self.stdout[..]), (Some(status), &[][..]), "{}", self.stderr);
    }
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(2));
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(pause);
        pause = Duration::from_millis(100).min(pause * 2);
    }
}

pub(crate) fn lines(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| format!("{item}\n")).collect()
}

/// Lines for `produce -K :`, each with its number as both key and value.
pub(crate) fn keyed(numbers: impl IntoIterator<Item = u32>) -> String {
    lines(numbers.into_iter().map(|number| format!("{number}:{number}")))
}

/// The numbers on `lines`, in rising order.
pub(crate) fn sorted(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<u32> {
    let mut numbers = Vec::from_iter(lines.into_iter().map(|line| line.as_ref().parse().unwrap()));
    numbers.sort_unstable();
    numbers
}

/// One field of each object in a JSON array.
pub(crate) fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}
