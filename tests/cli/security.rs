//! The manual's way from an open node to a secured one.

use crate::harness::Cli;
use crate::manual::Manual;

#[test]
fn the_manual_is_true() {
    let cli = Cli::without_node();
    let port = cli.address.rsplit(':').next().unwrap();
    Manual::read("docs/security.md").replace("9093", port).replace(":8081", ":0").run(&cli);
}
