//! `klamm apply` and `klamm export`.

use serde_json::json;

use crate::harness::{Cli, Ended, column, keyed};

const AUTHORIZER: [(&str, &str); 2] = [
    ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
    ("super.users", "User:ANONYMOUS"),
];

const TOPICS: &str = "topics:
  orders:
    partitions: 2
    settings: {retention.ms: 3d, cleanup.policy: [compact, delete], min.cleanable.dirty.ratio: .25}
  bills:
";

const THE_REST: &str = "rules:
  naming: {names: dotted}
teams:
  sales: {prefixes: [sales.], members: [alice], budget: {bytes: 1GiB}}
acls:
  - {principal: bob, topic: orders, allow: [read, write], deny: delete}
  - {principal: 'User:*', cluster: true, allow: describe, host: 10.0.0.1}
quotas:
  - {user: bob, producer_byte_rate: 1MiB, request_percentage: 12.5}
  - {default: client-id, consumer_byte_rate: 1000}
";

fn apply(cli: &Cli, file: &str, flags: &str) -> Ended {
    cli.pipe(file, format!("apply - {flags}").trim())
}

/// The file has these problems, and no others.
#[track_caller]
fn assert_refused(ended: Ended, problems: &[(usize, &str)]) {
    let lines = Vec::from_iter(ended.stderr.lines().filter(|it| it.starts_with("standard input:")));
    assert_eq!((ended.status, lines.len()), (Some(1), problems.len()), "{}", ended.stderr);
    for (line, (number, words)) in lines.into_iter().zip(problems) {
        assert!(
            line.starts_with(&format!("standard input:{number}: ")) && line.contains(words),
            "{line}"
        );
    }
}

#[test]
fn topics_are_made_to_match_and_then_there_is_no_difference() {
    let cli = Cli::any();
    assert_eq!(apply(&cli, TOPICS, "--dry-run --exit-code").status, Some(1));
    assert_eq!(cli.json("topic list"), json!([]));
    assert!(
        apply(&cli, TOPICS, "").success().ends_with("2 to create, 0 to change, 0 to delete.\n")
    );
    assert_eq!(apply(&cli, TOPICS, "--dry-run --exit-code --prune").success(), "No difference.\n");
    assert_eq!(apply(&cli, &cli.text("export"), "--prune").success(), "No difference.\n");

    let changed = TOPICS
        .replace(": 2", ": 3")
        .replace("3d", "4d")
        .replace(", min.cleanable.dirty.ratio: .25", "");
    let difference = "~ topic orders
    min.cleanable.dirty.ratio: 0.25 -> (unset)
    partitions: 2 -> 3
    retention.ms: 3d -> 4d
0 to create, 1 to change, 0 to delete.
";
    assert_eq!(apply(&cli, &changed, "").success(), difference);
    let settings = json!({ "cleanup.policy": "compact,delete", "retention.ms": "4d" });
    let orders = json!({ "partitions": 3, "replicas": 1, "settings": settings });
    assert_eq!(cli.json("export")["topics"]["orders"], orders);
}

#[test]
fn nothing_is_lost_without_prune_and_consent() {
    let cli = Cli::any();
    apply(&cli, &format!("{TOPICS}  app-totals-changelog:\n  _schemas:"), "").success();
    let names = || column(&cli.json("topic list"), "name");
    let (all, fewer) = (names(), TOPICS.replace("  bills:\n", ""));
    assert_eq!(apply(&cli, &fewer, "--yes").success(), "No difference.\n");
    assert_eq!(apply(&cli, "topics:\n", "--prune --yes").success(), "No difference.\n");
    for (file, loss) in [
        (fewer.clone(), "bills is deleted"),
        (TOPICS.replace("retention.ms: 3d, ", ""), "may delete"),
    ] {
        let Ended { status, stderr, .. } = apply(&cli, &file, "--prune");
        assert!(
            status == Some(1) && stderr.contains(loss) && stderr.contains("pass --yes"),
            "{stderr}"
        );
    }
    assert_eq!(names(), all);
    apply(&cli, &fewer, "--prune --yes").success();
    assert_eq!(names(), json!(["_schemas", "app-totals-changelog", "orders"]));
}

#[test]
fn harm_to_records_is_shown_and_needs_consent() {
    let cli = Cli::any();
    cli.text("topic create orders");
    cli.pipe(keyed(0..20), "produce orders -K : --timestamp 2d").success();
    let before = cli.text("export");
    for (topic, harm) in [
        ("settings: {retention.ms: 1d}", "topic orders: Retention would delete 20 of 20 records"),
        ("settings: {cleanup.policy: compact}", "compaction would keep only the last"),
        ("partitions: 2", "would change partition"),
    ] {
        let file = format!("topics:\n  orders:\n    {topic}");
        for (flags, expected) in [("--dry-run", 0), ("", 1)] {
            let Ended { status, stderr, .. } = apply(&cli, &file, flags);
            assert!(status == Some(expected) && stderr.contains(harm), "{stderr}");
        }
    }
    assert_eq!(cli.text("export"), before);
    apply(&cli, "topics: {orders: {settings: {retention.ms: 3d}}}", "").success();
    apply(&cli, "topics: {orders: {partitions: 2}}", "--yes").success();
}

#[test]
fn a_protected_topic_is_neither_pruned_nor_unprotected_unawares() {
    let cli = Cli::new();
    cli.text("topic create ledger -c klamm.delete.protection=true");
    let before = cli.text("export");
    for (file, flags, words) in [
        ("topics: {ledger: }", "", "topic ledger loses its protection"),
        ("topics: {other: }", "--prune --yes", "topic ledger: --prune cannot delete it"),
    ] {
        let Ended { status, stderr, .. } = apply(&cli, file, flags);
        assert!(status == Some(1) && stderr.contains(words), "{stderr}");
    }
    assert_eq!(cli.text("export"), before);
}

#[test]
fn what_the_cluster_would_refuse_is_named_by_line_before_anything_changes() {
    let cli = Cli::any();
    apply(&cli, TOPICS, "").success();
    let before = cli.text("export");
    let file = "topics:
  fine:
  typo:
    settings:
      segment.ms: 1d
      retension.ms: 1d
  wide: {replicas: 9}
";
    assert_refused(
        apply(&cli, file, ""),
        &[(6, "retension.ms"), (7, "INVALID_REPLICATION_FACTOR")],
    );
    assert_refused(apply(&cli, &TOPICS.replace(": 2", ": 1"), ""), &[(3, "cannot be removed")]);
    assert_refused(
        apply(&cli, "topics: {fine: }\ncluster: other", ""),
        &[(2, "is for cluster \"other\"")],
    );
    assert_refused(
        apply(&cli, "topics: {fine: }\nquotas: [{user: a, speed: 1}]", ""),
        &[(2, "speed")],
    );
    assert_eq!(cli.text("export"), before);
}

#[test]
fn an_export_rebuilds_every_section_on_another_cluster() {
    let (first, second) = (Cli::with_settings(&AUTHORIZER), Cli::with_settings(&AUTHORIZER));
    let file = format!("{TOPICS}{THE_REST}");
    assert!(
        apply(&first, &file, "").success().ends_with("10 to create, 0 to change, 0 to delete.\n")
    );
    assert_refused(apply(&second, &first.text("export"), ""), &[(1, "is for cluster")]);
    apply(&second, &first.text("export --no-pin"), "").success();
    assert_eq!(apply(&second, &file, "--prune").success(), "No difference.\n");

    let narrower = file.replace("[read, write]", "read").replace(", request_percentage: 12.5", "");
    let changes = apply(&second, &narrower, "--prune --yes -o json").success();
    let changes: serde_json::Value = serde_json::from_str(&changes).unwrap();
    let names = json!(["allow User:bob write on topic orders", "user=bob"]);
    assert_eq!(column(&changes["changes"], "name"), names);
    assert_eq!(apply(&second, &narrower, "--prune").success(), "No difference.\n");

    let nothing = json!({ "rules": {}, "teams": {}, "topics": {}, "acls": [], "quotas": [] });
    apply(&second, &nothing.to_string(), "--prune --yes").success();
    assert_eq!(second.json("export --no-pin"), nothing);
}

#[test]
fn topics_are_judged_by_the_rules_of_the_same_file() {
    let cli = Cli::new();
    let file = |max: u32| {
        format!("rules:\n  r:\n    partitions: {{max: {max}}}\ntopics:\n  t:\n    partitions: 3")
    };
    assert_refused(apply(&cli, &file(2), ""), &[(6, "at most 2, not 3")]);
    assert_eq!(cli.json("rule list"), json!([]));
    cli.text("rule set r --max partitions=1");
    assert_refused(apply(&cli, "topics:\n  t:\n    partitions: 3", ""), &[(3, "at most 1, not 3")]);
    apply(&cli, &file(3), "").success();
    assert_refused(apply(&cli, THE_REST, ""), &[(5, "no authorizer.class.name")]);
}

#[test]
fn a_file_of_many_topics_takes_several_requests() {
    let cli = Cli::new();
    let file =
        format!("topics:\n{}", String::from_iter((0..450).map(|number| format!("  t{number}:\n"))));
    apply(&cli, &file, "").success();
    assert_eq!(cli.json("export")["topics"].as_object().unwrap().len(), 450);
}

#[test]
fn a_file_that_is_too_large_is_refused_unread() {
    Cli::without_node().pipe(vec![b'\n'; (16 << 20) + 1], "apply -").fails(1, "is over 16 MiB");
}
