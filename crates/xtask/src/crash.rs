//! `cargo xtask crash`: SIGKILL at random under the producer and readers of `suites/crash`.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;

use crate::node::{Broker, Kind, Node};
use crate::process::{self, Dialogue};
use crate::toolchain::{self, Binary};

/// Longer than any wait of the clients' own, so that they get to say what they waited for.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many times to kill the node
    #[arg(long, default_value_t = 50)]
    kills: u32,
    /// Repeat the records and the delays of an earlier run [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// The broker to kill
    #[arg(long, value_name = "BROKER", default_value = "klamm")]
    against: Kind,
    #[command(flatten)]
    binary: Binary,
}

#[derive(Deserialize)]
struct Status {
    acknowledged: u64,
    #[serde(default)]
    faults: Vec<String>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let broker = Broker::prepare(args.against, &args.binary)?;
    let clients = toolchain::go_program("suites/crash")?;
    let seed = args.seed.unwrap_or_else(|| fastrand::u64(..));
    eprintln!("Killing {broker} {} times, with seed {seed}", args.kills);
    let mut test = Test {
        // On a small machine the default is one thread, with no races between connections.
        node: Node::new(&broker, &["klamm.network.threads=4"])?,
        clients: Dialogue::spawn(&mut Command::new(clients))?,
        start_time: Duration::ZERO,
    };
    let summary = test
        .run(args.kills, seed)
        .inspect_err(|_| test.node.keep_evidence())
        .with_context(|| format!("the crash test failed with seed {seed}"))?;
    println!("{summary}");
    Ok(())
}

struct Test {
    node: Node,
    clients: Dialogue,
    /// How long the latest whole start took.
    start_time: Duration,
}

impl Test {
    fn run(&mut self, kills: u32, seed: u64) -> Result<String> {
        let mut random = fastrand::Rng::with_seed(seed);
        self.start()?;
        self.clients.send(&json!({ "bootstrap": self.node.address(), "seed": seed }))?;
        let (mut serving, mut during_recovery) = (true, 0);
        for kill in 1..=kills {
            if serving {
                if !self.await_progress()? {
                    break;
                }
                // Mostly short lives, and some that see background syncs and checkpoints.
                let longest = if random.u8(..5) == 0 { 3000 } else { 400 };
                thread::sleep(Duration::from_millis(random.u64(..longest)));
            } else {
                thread::sleep(self.start_time.mul_f64(random.f64()));
            }
            self.node.kill()?;
            let recovering = !self.node.has_served()?;
            during_recovery += u32::from(recovering);
            eprintln!(
                "kill {kill}, while {}: {} records acknowledged",
                if recovering { "recovering" } else { "serving" },
                self.ask("progress")?.acknowledged,
            );
            serving = kill == kills || random.u8(..4) > 0;
            if serving { self.start() } else { self.node.launch() }?;
        }
        let Status { acknowledged, faults } = self.ask("finish")?;
        ensure!(faults.is_empty(), "{}", faults.join("\n"));
        ensure!(acknowledged > 0, "no record was acknowledged");
        self.node.stop()?;
        Ok(format!(
            "After {kills} kills, {during_recovery} of them during recovery, all {acknowledged} \
             acknowledged records were read once, in order."
        ))
    }

    fn start(&mut self) -> Result<()> {
        let began = Instant::now();
        self.node.start()?;
        self.start_time = began.elapsed();
        Ok(())
    }

    fn ask(&mut self, request: &str) -> Result<Status> {
        self.clients.send(&request)?;
        self.clients.receive(PATIENCE)
    }

    /// Waits until writes flow again, so that the next kill lands among them. False if one failed.
    fn await_progress(&mut self) -> Result<bool> {
        let before = self.ask("progress")?.acknowledged;
        process::poll(PATIENCE, "a write to be acknowledged", || {
            self.node.ensure_running()?;
            let Status { acknowledged, faults } = self.ask("progress")?;
            Ok((acknowledged > before || !faults.is_empty()).then_some(faults.is_empty()))
        })
    }
}
