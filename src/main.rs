//! The `klamm` binary.

mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    Client(klamm_cli::Command),
}

fn main() -> ExitCode {
    match Arguments::parse().command {
        Command::Serve(args) => serve::run(&args),
        Command::Client(command) => klamm_cli::run(command),
    }
}
