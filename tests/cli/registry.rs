//! The registry's page of the manual.

use crate::harness::Cli;
use crate::manual::Manual;

#[test]
fn the_manual_is_right() {
    let (cli, http) = (Cli::without_node(), Cli::without_node());
    let _node = cli.serve(&format!("--override klamm.http.listener={}", http.address));
    Manual::read("docs/schemas.md").replace("localhost:8081", &http.address).run(&cli);
    assert!(!cli.text("export").contains("_schemas"));
}
