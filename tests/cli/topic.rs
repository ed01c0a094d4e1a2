//! `klamm topic`.

use serde_json::json;

use crate::harness::{Cli, column, eventually, lines};

#[test]
fn a_topic_is_created_listed_described_and_deleted() {
    let cli = Cli::new();
    assert_eq!(
        cli.text("topic create orders -p 2 -c retention.ms=600000"),
        "Created topic \"orders\" with 2 partitions and 1 replica.\n"
    );
    assert_eq!(
        cli.json("topic create audit"),
        json!({ "name": "audit", "partitions": 1, "replicas": 1, "internal": false })
    );
    let expected =
        ["NAME    PARTITIONS  REPLICAS", "audit   1           1", "orders  2           1"];
    assert_eq!(cli.text("topic list"), lines(expected));

    cli.pipe("a\nb\n", "produce orders -k alice").success();
    let described = cli.json("topic describe orders");
    assert_eq!(column(&described["partitions"], "end_offset"), json!([0, 2]));
    assert_eq!(described["settings"], json!({ "retention.ms": "600000" }));
    assert_eq!(cli.json("topic describe orders --all")["settings"]["cleanup.policy"], "delete");
    assert!(cli.text("topic describe orders").ends_with("\nretention.ms  600000\n"));

    assert_eq!(cli.text("topic delete orders --yes"), "Deleted topic \"orders\".\n");
    assert_eq!(column(&cli.json("topic list"), "name"), json!(["audit"]));
}

#[test]
fn alter_sets_and_unsets_settings_and_adds_partitions() {
    let cli = Cli::new();
    cli.text("topic create t -c retention.ms=600000 -c segment.ms=700000");
    cli.text("topic alter t -p 3 -c cleanup.policy=compact,delete --unset retention.ms");
    let expected = json!({ "cleanup.policy": "compact,delete", "segment.ms": "700000" });
    eventually("the settings show", || cli.json("topic describe t")["settings"] == expected);

    cli.run("topic alter t -p 2 -c segment.ms=1").fails(1, "partitions cannot be removed");
    cli.run("topic alter t -p 4 -c segment.ms=soon").fails(1, "INVALID_CONFIG");
    cli.run("topic alter t --unset segment.mss").fails(1, "no setting \"segment.mss\"");
    let described = cli.json("topic describe t");
    assert_eq!(column(&described["partitions"], "partition"), json!([0, 1, 2]));
    assert_eq!(described["settings"], expected);
}

#[test]
fn what_the_cluster_refuses_is_a_failure_that_creates_nothing() {
    let cli = Cli::new();
    cli.text("topic create t");
    cli.run("topic create t").fails(1, "TOPIC_ALREADY_EXISTS");
    cli.run("topic create a/b").fails(1, "INVALID_TOPIC_EXCEPTION");
    cli.run("topic create u -r 3").fails(1, "INVALID_REPLICATION_FACTOR");
    cli.run("topic create u -c no.such=1").fails(1, "no.such");
    for command in ["topic describe u", "topic alter u -p 2", "topic delete u -y", "consume u"] {
        cli.run(command).fails(1, "there is no topic \"u\"");
    }
    assert_eq!(column(&cli.json("topic list"), "name"), json!(["t"]));
}

#[test]
fn with_no_terminal_nothing_is_deleted_whatever_the_input_says() {
    let cli = Cli::new();
    cli.text("topic create t");
    let refused = cli.pipe("y\n", "topic delete t");
    assert!(refused.stderr.contains(&format!(" at {}", cli.address)), "{}", refused.stderr);
    refused.fails(1, "pass --yes");
    assert_eq!(column(&cli.json("topic list"), "name"), json!(["t"]));
}
