//! `klamm audit`.

use serde_json::Value;

use crate::harness::Cli;
use crate::manual::Manual;

fn events(cli: &Cli, filter: &str) -> Vec<String> {
    let lines = cli.text(&format!("audit {filter} -o json"));
    let event = |line: &str| serde_json::from_str::<Value>(line).unwrap();
    let told = |it: Value| {
        ["action", "resource"].map(|field| it[field].as_str().unwrap().to_owned()).join(" ")
    };
    lines.lines().map(event).map(told).collect()
}

#[test]
fn events_are_filtered_by_user_resource_outcome_and_time() {
    let cli = Cli::new();
    assert_eq!(cli.text("audit"), "");
    cli.text("topic create sales.a -c klamm.delete.protection=true");
    cli.text("topic create other");
    cli.text("topic delete other --purge --yes");

    let of_other =
        ["CreateTopics", "DeleteTopics", "PurgeTopics"].map(|it| format!("{it} Topic:other"));
    assert_eq!(events(&cli, "--resource other"), of_other);
    assert_eq!(events(&cli, "-n 1"), of_other[2..]);
    assert_eq!(
        events(&cli, "--resource topic:sales.* --user ANONYMOUS --since 1h"),
        ["CreateTopics Topic:sales.a"]
    );
    for nothing in ["--user alice", "--until 1h", "--since 2999-01-01", "--outcome denied"] {
        assert_eq!(events(&cli, nothing), [""; 0], "{nothing}");
    }

    let mut follower = cli.spawn("audit --outcome refused --follow");
    cli.run("topic delete sales.a --yes").fails(1, "klamm.delete.protection");
    let line = follower.lines().next().unwrap();
    assert!(
        line.contains("  DeleteTopics  Topic:sales.a  Refused  topic sales.a is protected"),
        "{line}"
    );
}

#[test]
fn a_slip_in_a_filter_does_not_pass_for_a_clean_record() {
    let cli = Cli::new();
    cli.text("topic create t");
    assert_eq!(events(&cli, "--action create-topics"), ["CreateTopics Topic:t"]);
    cli.run("audit --action CreateTopic").fails(0, "did you mean \"CreateTopics\"?");
    cli.run("audit --since 1h --until 2h").fails(1, "--since must be earlier");
}

#[test]
fn what_a_client_chose_stays_text() {
    let cli = Cli::new();
    cli.text("topic create t -c klamm.description=a\u{202e}b");
    let text = cli.text("audit");
    assert!(text.contains("klamm.description=a\\u{202e}b") && text.lines().count() == 1, "{text}");
}

#[test]
fn the_manual_is_true() {
    Manual::read("docs/audit.md").run(&Cli::new());
}
