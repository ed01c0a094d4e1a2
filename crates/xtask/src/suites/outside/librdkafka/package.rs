//! librdkafka's source, and its test runner built from that.

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{kafka, process, toolchain};

const VERSION: &str = "2.16.0";

/// The release of the `rdkafka-sys` crate that holds that version whole, with its tests.
const CRATE_VERSION: &str = "4.11.1";

const CONFIGURE: &[&str] =
    &["--disable-optimization", "--disable-debug-symbols", "--disable-curl", "--disable-gssapi"];

/// Without one of these the build succeeds, and some tests do less or nothing.
const FEATURES: [&str; 4] = ["WITH_RAPIDJSON", "WITH_SSL", "WITH_ZLIB", "WITH_ZSTD"];

const NEEDS: &str = "cannot build librdkafka's tests, which takes a JDK and what Debian calls \
                     g++, make, libssl-dev, zlib1g-dev, libzstd-dev and rapidjson-dev";

/// The tree as it was released.
pub(super) fn source() -> Result<PathBuf> {
    toolchain::cached(&format!("librdkafka-{VERSION}"), |staging| {
        toolchain::copy_into(&fetch()?.with_file_name("librdkafka"), staging)
    })
}

/// Has Cargo download and unpack the crate, and returns the path of its manifest.
fn fetch() -> Result<PathBuf> {
    let directory = toolchain::scratch_directory()?;
    let manifest = format!(
        "package = {{ name = 'fetch', edition = '2024' }}\nlib.path = 'none.rs'\nworkspace = {{}}\n\
         dependencies.rdkafka-sys = {{ version = '={CRATE_VERSION}', default-features = false }}\n"
    );
    fs::write(directory.path().join("Cargo.toml"), manifest)?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--quiet", "--format-version=1"]).current_dir(&directory);
    let metadata: Value = serde_json::from_slice(&process::output(&mut cargo)?)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let package = packages.find(|package| package["name"] == "rdkafka-sys");
    let path = package.and_then(|package| package["manifest_path"].as_str());
    Ok(path.context("Cargo did not say where rdkafka-sys is")?.into())
}

/// The same tree with the libraries, `tests/test-runner` and the classes in `tests/java` built.
pub(super) fn built() -> Result<PathBuf> {
    toolchain::cached(&format!("librdkafka-{VERSION}-built"), |staging| {
        toolchain::copy_into(&source()?, staging)?;
        build(staging).context(NEEDS)
    })
}

fn build(tree: &Path) -> Result<()> {
    // The project's own checks run meanwhile, and come first.
    let run = |program: &str, arguments: &[&str]| {
        let mut command = Command::new("nice");
        command.args(["-n", "19", program]).args(arguments).env("KAFKA_PATH", kafka::home()?);
        process::output(command.current_dir(tree)).map(drop)
    };
    run("./configure", CONFIGURE)?;
    let found = fs::read_to_string(tree.join("config.h"))?;
    for feature in FEATURES {
        ensure!(found.contains(&format!("#define {feature} 1")), "configure left out {feature}");
    }
    let jobs = format!("-j{}", thread::available_parallelism().map_or(1, NonZero::get));
    run("make", &["-s", &jobs, "libs"])?;
    run("make", &["-s", &jobs, "-C", "tests", "build", "java"])
}
