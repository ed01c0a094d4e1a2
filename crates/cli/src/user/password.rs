//! Getting a new password. A flag would leave it in the shell's history and the list of processes.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use anyhow::{Context, Error, Result, ensure};
use klamm_security::login::Secret;

const FILE_BYTES_MAX: u64 = 4096;

/// From `file`, or else from the terminal or standard input, for which `-` stands too.
pub(super) async fn read(user: &str, file: Option<PathBuf>) -> Result<Secret> {
    let prompt = format!("New password for {user:?}: ");
    let read = move || match file.filter(|path| path.as_os_str() != "-") {
        Some(path) => {
            let password = File::open(&path).map_err(Error::from).and_then(read_all);
            password.with_context(|| format!("cannot use the password in {path:?}"))
        }
        None if io::stdin().is_terminal() => ask(&prompt),
        None => read_all(io::stdin()).context("cannot use the password on standard input"),
    };
    // The runtime must go on meanwhile, to notice connections that the broker closes.
    tokio::task::spawn_blocking(read).await?
}

fn ask(prompt: &str) -> Result<Secret> {
    let password = rpassword::prompt_password(prompt)?;
    let checked = Secret::from_file(password.as_bytes()).map_err(Error::msg)?;
    let again = rpassword::prompt_password("Once more: ")?;
    ensure!(password == again, "the two passwords differ; nothing was changed");
    Ok(checked)
}

fn read_all(source: impl Read) -> Result<Secret> {
    let mut bytes = Vec::new();
    source.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= FILE_BYTES_MAX, "it is over {FILE_BYTES_MAX} bytes");
    Secret::from_file(&bytes).map_err(Error::msg)
}
