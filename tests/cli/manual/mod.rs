//! Runs the examples on a page of the manual. `docs/testing.md` says how to write them.

mod page;

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::harness::{Cli, Ended, Running, eventually};
use page::{Example, Step};

/// Where the manual says that the cluster is.
const ADDRESS: &str = "localhost:9092";

pub(crate) struct Manual {
    path: String,
    text: String,
}

impl Manual {
    /// The page at `path` from the root of the source tree.
    pub(crate) fn read(path: &str) -> Manual {
        let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
        Manual { path: path.into(), text }
    }

    /// Puts `with` for `shown`, such as a port, in commands, files and output alike.
    pub(crate) fn replace(self, shown: &str, with: impl ToString) -> Manual {
        Manual { text: self.text.replace(shown, &with.to_string()), ..self }
    }

    pub(crate) fn run(self, cli: &Cli) {
        let Manual { path, text } = self.replace(ADDRESS, &cli.address);
        let steps = page::steps(&text, cli.is_outside());
        assert!(steps.iter().any(|step| matches!(step, Step::Example(_))), "{path} has no example");
        let directory = tempfile::tempdir().unwrap();
        let mut shell =
            Shell { cli, directory: directory.path(), exports: String::new(), jobs: Vec::new() };
        for step in steps {
            match step {
                Step::File { name, text } => fs::write(directory.path().join(name), text).unwrap(),
                Step::Run(command) => {
                    let (status, output) = shell.run(&command);
                    assert_eq!(status, Some(0), "{path}: {command}\n{output}");
                }
                Step::Until(command) => eventually(&command, || shell.run(&command).0 == Some(0)),
                Step::Example(example) => check(&path, &example, shell.run(&example.command)),
            }
        }
    }
}

fn check(path: &str, example: &Example, (status, output): (Option<i32>, String)) {
    let Example { line, command, shown, .. } = example;
    let should_fail = shown.iter().any(|line| line.starts_with("error:"));
    assert!(
        example.matches(&output) && (status != Some(0)) == should_fail,
        "{path}:{line}: $ {command}\nended with {status:?}, and printed\n{output}\nThe page shows\n{}",
        shown.join("\n"),
    );
}

/// One user's terminal.
struct Shell<'a> {
    cli: &'a Cli,
    directory: &'a Path,
    /// The `export` and `unset` commands so far.
    exports: String,
    jobs: Vec<Running>,
}

impl Shell<'_> {
    /// The exit status, and both streams together.
    fn run(&mut self, line: &str) -> (Option<i32>, String) {
        if let Some(job) = line.strip_suffix(" &") {
            let mut command = self.command(&format!("exec {job}"));
            self.jobs.push(Running::start(command.stdout(Stdio::null())));
            return (Some(0), String::new());
        }
        let Ended { status, stdout, .. } = Running::start(&mut self.command(line)).wait();
        if line.starts_with("export ") || line.starts_with("unset ") {
            self.exports += &format!("{line}\n");
        }
        (status, String::from_utf8_lossy(&stdout).into_owned())
    }

    fn command(&self, line: &str) -> Command {
        let programs = Path::new(env!("CARGO_BIN_EXE_klamm")).parent().unwrap();
        let mut command = self.cli.program("bash");
        command.arg("-c").arg(format!("exec 2>&1\n{}{line}", self.exports));
        command.env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()));
        command.env("TZ", "UTC").current_dir(self.directory);
        command
    }
}
