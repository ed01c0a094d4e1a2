//! The built binary as a child process.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

/// Flags that keep nodes out of each other's way.
pub(crate) const ANY_PORT: [&str; 4] = ["--listen", "127.0.0.1:0", "--http", "off"];

/// `klamm serve` in `directory`, with no variables from the test's own environment.
pub(crate) fn serve(directory: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_klamm"));
    command.arg("serve").current_dir(directory).env_clear();
    command
}

/// Runs a command that must not start a node. Returns its status and standard error.
pub(crate) fn refused(command: &mut Command) -> (i32, String) {
    let mut server = Server::spawn(command);
    assert_eq!(server.next_line(), "", "the node started");
    (server.child.wait().unwrap().code().unwrap(), server.log())
}

/// A running `klamm serve`, which is killed if the test does not stop it.
pub(crate) struct Server {
    child: Child,
    output: BufReader<ChildStdout>,
    log: NamedTempFile,
}

impl Server {
    pub(crate) fn spawn(command: &mut Command) -> Server {
        let log = NamedTempFile::new().unwrap();
        let stderr = File::create(log.path()).unwrap();
        let mut child = command.stdout(Stdio::piped()).stderr(stderr).spawn().unwrap();
        Server { output: BufReader::new(child.stdout.take().unwrap()), child, log }
    }

    /// Waits for the next line of standard output, which must be `what: ADDRESS`.
    pub(crate) fn address(&mut self, what: &str) -> String {
        let line = self.next_line();
        let address = line.trim_end().strip_prefix(&format!("{what}: "));
        address.unwrap_or_else(|| panic!("expected {what}, got {line:?}\n{}", self.log())).into()
    }

    /// Sends the signal, and checks that the node stops with status 0 and nothing more to announce.
    pub(crate) fn stop(mut self, signal: Signal) -> String {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(0), "{}", self.log());
        assert_eq!(self.next_line(), "");
        self.log()
    }

    fn next_line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line
    }

    fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

pub(crate) fn write_settings(directory: &Path, contents: &str) -> PathBuf {
    let path = directory.join("server.properties");
    fs::write(&path, contents).unwrap();
    path
}

pub(crate) fn http_status(url: &str, path: &str) -> u16 {
    let mut stream = TcpStream::connect(url.strip_prefix("http://").unwrap()).unwrap();
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply.split(' ').nth(1).unwrap().parse().unwrap()
}
