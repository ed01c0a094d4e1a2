//! `klamm quota`.

use serde_json::json;

use crate::harness::{Cli, eventually};
use crate::manual::Manual;

#[test]
fn the_manual_is_true() {
    Manual::read("docs/quotas.md").run(&Cli::new());
}

#[test]
fn quotas_are_set_listed_and_removed() {
    let cli = Cli::any();
    let listed = |flags: &str| cli.json(format!("quota list {flags}").trim_end());
    let ann = json!({ "client-id": null, "user": "ann" });
    let flags = "--user User:ann --default-client-id";
    let set =
        cli.json(&format!("quota set {flags} producer_byte_rate=1.5MB request-percentage=2.5%"));
    let limits = json!({ "producer_byte_rate": 1_500_000, "request_percentage": 2.5 });
    assert_eq!(set, json!({ "entity": ann, "limits": limits }));
    cli.text("quota set --ip 10.1.2.3 connection_creation_rate=5");
    // Kafka answers before its brokers show a change.
    eventually("the quotas", || listed("").as_array().unwrap().len() == 2);
    assert_eq!(listed("--user ann"), json!([set]));
    assert_eq!(listed("--default-user"), json!([]));

    cli.run(&format!("quota remove {flags}")).fails(1, "pass --yes");
    cli.run(&format!("quota remove {flags} consumer_byte_rate -y"))
        .fails(1, "has no consumer_byte");
    cli.run("quota remove --user ann -y").fails(1, "user=ann has no quotas");
    cli.text(&format!("quota remove {flags} request_percentage -y"));
    let rest = json!([{ "entity": ann, "limits": { "producer_byte_rate": 1_500_000 } }]);
    eventually("one quota less", || listed("--user ann") == rest);
    cli.text(&format!("quota remove {flags} -y"));
    cli.text("quota remove --ip 10.1.2.3 -y");
    eventually("no quota", || listed("") == json!([]));
}

#[test]
fn a_mistake_is_named_and_changes_nothing() {
    let cli = Cli::new();
    for (arguments, status, message) in [
        ("producer_byte_rate=1MiB", 2, "--default-user"),
        ("--user ann", 2, "QUOTA=LIMIT"),
        ("--user ann --ip ::1 producer_byte_rate=1", 2, "cannot be used with"),
        ("--user ann bytes=1", 2, "the quotas are producer_byte_rate"),
        ("--user ann request_percentage=1 request_percentage=2", 1, "given two limits"),
        ("--ip ::1 producer_byte_rate=1", 1, "takes connection_creation_rate"),
        ("--ip localhost connection_creation_rate=1", 1, "is not an IP address"),
        ("--user ann request_percentage=1 klamm_max_connections=1.5", 1, "a whole number"),
    ] {
        cli.run(&format!("quota set {arguments}")).fails(status, message);
    }
    assert_eq!(cli.json("quota list"), json!([]));
}

#[test]
fn a_name_cannot_drive_the_terminal() {
    let cli = Cli::new();
    let said =
        cli.text("quota set --client-id a\x1b[2Jb request_percentage=1") + &cli.text("quota list");
    assert_eq!((said.matches(r"a\u{1b}[2Jb").count(), said.contains('\x1b')), (2, false));
}
