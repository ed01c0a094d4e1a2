//! The `klamm` binary.

#[cfg(test)]
mod help_tests;
mod serve;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// An event streaming platform that speaks the Apache Kafka protocol
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a node
    Serve(serve::Args),
    #[command(flatten)]
    Client(Box<klamm_cli::Command>),
    /// Print a script that completes these commands in a shell
    Completions(klamm_cli::Completions),
}

fn main() -> ExitCode {
    match Arguments::parse().command {
        Command::Serve(args) => serve::run(&args),
        Command::Client(command) => klamm_cli::run(*command),
        Command::Completions(args) => args.run(Arguments::command()),
    }
}
