//! The client commands.

use std::process::ExitCode;

/// A client command, to be flattened into the binary's own subcommands.
#[derive(Debug, clap::Subcommand)]
pub enum Command {}

/// Runs `command` on a runtime of its own, and reports any failure on standard error.
pub fn run(command: Command) -> ExitCode {
    match command {}
}
