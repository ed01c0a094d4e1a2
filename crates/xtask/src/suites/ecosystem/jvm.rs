//! Java programs: ours in `suites/java`, and Connect's.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use anyhow::{Result, bail};
use rustix::process::{Pid, Signal, kill_process};

use super::{PATIENCE, until};
use crate::kafka::{CONNECT, STREAMS};
use crate::process::Process;

/// Starts JVMs that keep their logs and temporary files in one directory.
pub(in crate::suites) struct Jvm {
    directory: PathBuf,
    is_compiled: Mutex<bool>,
}

impl Jvm {
    pub(in crate::suites) fn new(directory: &Path) -> Self {
        Self { directory: directory.to_owned(), is_compiled: Mutex::new(false) }
    }

    /// A class of `suites/java`, ready for its arguments. It logs to `NAME.log`.
    pub(in crate::suites) fn ours(&self, class: &str, name: &str) -> Result<Command> {
        let mut java = STREAMS.client(Some(&self.classes()?))?;
        self.confine(&mut java, name)?.arg(class);
        Ok(java)
    }

    /// Runs one of Connect's main classes on a file with these properties.
    pub(super) fn connect(&self, class: &str, name: &str, properties: &str) -> Result<Daemon> {
        let file = self.directory.join(format!("{name}.properties"));
        fs::write(&file, properties)?;
        let mut java = CONNECT.client(None)?;
        self.confine(&mut java, name)?.arg(class).arg(file);
        let process = Process::spawn(java.stdin(Stdio::null()).stdout(self.log(name)?))?;
        Ok(Daemon { process, name: name.to_owned() })
    }

    /// A JVM that is killed leaves behind the native libraries that it has unpacked.
    fn confine<'a>(&self, java: &'a mut Command, name: &str) -> Result<&'a mut Command> {
        Ok(java
            .arg(format!("-Djava.io.tmpdir={}", self.directory.display()))
            .stderr(self.log(name)?))
    }

    pub(super) fn log(&self, name: &str) -> Result<File> {
        let path = self.directory.join(format!("{name}.log"));
        Ok(File::options().create(true).append(true).open(path)?)
    }

    fn classes(&self) -> Result<PathBuf> {
        let classes = self.directory.join("classes");
        let mut is_compiled = self.is_compiled.lock().expect("nothing panics while it is held");
        if !*is_compiled {
            STREAMS.compile("suites/java", &classes)?;
            *is_compiled = true;
        }
        Ok(classes)
    }
}

/// A JVM that serves until it is told to stop. Dropping it kills it.
pub(super) struct Daemon {
    process: Process,
    name: String,
}

impl Daemon {
    /// Like [`until`], but gives up at once if the JVM ends.
    pub(super) fn until(
        &mut self,
        awaited: &str,
        mut holds: impl FnMut() -> Result<bool>,
    ) -> Result<()> {
        until(awaited, || match self.process.child.try_wait()? {
            Some(status) => bail!("{0} ended with {status}: see {0}.log", self.name),
            None => holds(),
        })
    }

    /// Sends SIGTERM, and waits until it is gone.
    pub(super) fn stop(self) -> Result<()> {
        self.end_with(Signal::TERM)
    }

    /// Sends SIGKILL, and waits until it is gone.
    pub(super) fn kill(self) -> Result<()> {
        self.end_with(Signal::KILL)
    }

    fn end_with(mut self, signal: Signal) -> Result<()> {
        kill_process(Pid::from_child(&self.process.child), signal)?;
        self.process.wait(PATIENCE).map(drop)
    }
}
