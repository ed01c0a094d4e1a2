//! What `docs/applications.md` promises, of each client with the settings that it gives.

mod application;
mod consumers;
mod page;
mod producers;

use std::thread;

use anyhow::{Result, ensure};

use super::Deployment;
use crate::suites::Check;
use application::{Application, Client};
use page::Page;

pub(in crate::suites) const CHECKS: &[Check<Deployment>] = &[
    ("batching", producers::batching),
    ("back-pressure on a producer", producers::back_pressure),
    ("back-pressure on a consumer", consumers::back_pressure),
    ("dead letters", consumers::dead_letters),
    ("assignors", |it, _| consumers::rebalance(it, ASSIGNORS, "uniform")),
    ("classic assignors", |it, _| consumers::rebalance(it, CLASSIC, "cooperative-sticky")),
    ("large messages", producers::large_messages),
    ("transactions", producers::transactions),
    ("acks and retries", producers::acks_and_retries),
];

/// The sections whose settings every application has.
const ALWAYS: [&str; 4] = ["Acks and retries", "Batching", "Back-pressure", "Dead letters"];
const ASSIGNORS: &str = "Assignors";
const CLASSIC: &str = "Assignors on the classic protocol";
const LARGE: &str = "Large messages";
const TRANSACTIONS: &str = "Transactions";
const SECTIONS: [&str; 8] =
    [ALWAYS[0], ALWAYS[1], ALWAYS[2], ALWAYS[3], ASSIGNORS, CLASSIC, LARGE, TRANSACTIONS];

const MIB: usize = 1 << 20;

/// Does the same with every client at once. Each has the settings of `sections` too.
fn each_client<T: Send>(
    deployment: &Deployment,
    sections: &[&str],
    act: impl Fn(&Application) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let page = &Page::read()?;
    let (go_program, act) = (&application::build_go(deployment, page)?, &act);
    thread::scope(|scope| {
        let threads = Client::ALL.map(|client| {
            let application = Application { deployment, page, go_program, client, sections };
            (client.name(), scope.spawn(move || act(&application)))
        });
        let (mut results, mut failures) = (Vec::new(), Vec::new());
        for (name, thread) in threads {
            match thread.join().expect("it does not panic") {
                Ok(result) => results.push(result),
                Err(error) => failures.push(format!("{name}: {error:#}")),
            }
        }
        ensure!(failures.is_empty(), "{}", failures.join("\n"));
        Ok(results)
    })
}

/// Text that LZ4 cannot shrink.
fn noise(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(0);
    (0..length).map(|_| random.alphanumeric()).collect()
}
