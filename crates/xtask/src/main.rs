//! Development tasks: code generation, client suites and the benchmark.

mod codegen;

use std::path::Path;

use clap::Parser;

/// Development tasks for Klamm.
#[derive(Parser)]
enum Task {
    /// Write the wire messages from the schemas in Kafka's jars
    Codegen(codegen::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Codegen(args) => codegen::run(&args),
    }
}

/// The root of the source tree.
fn project_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("xtask is in crates/")
}
