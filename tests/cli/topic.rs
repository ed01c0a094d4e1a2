//! `klamm topic`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::harness::{Cli, column, keyed, lines};

/// A time, for a command, that is after every record so far and before any to come.
pub(crate) fn moment() -> String {
    let pause = || thread::sleep(Duration::from_millis(2));
    pause();
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    pause();
    format!("time:{}", now.as_millis())
}

fn partitions(cli: &Cli, field: &str) -> Value {
    column(&cli.json("topic describe t")["partitions"], field)
}

/// Lines of 1000 bytes.
fn bulk(count: usize) -> String {
    lines(vec!["x".repeat(1000); count])
}

#[test]
fn a_topic_is_created_listed_described_and_deleted() {
    let cli = Cli::any();
    assert_eq!(
        cli.text("topic create orders -p 2 -c retention.ms=600000"),
        "Created topic \"orders\" with 2 partitions and 1 replica.\n"
    );
    assert_eq!(
        cli.json("topic create audit"),
        json!({ "name": "audit", "partitions": 1, "replicas": 1, "internal": false })
    );
    let expected = [
        "NAME    PARTITIONS  REPLICAS  SIZE",
        "audit   1           1         0 B",
        "orders  2           1         0 B",
    ];
    assert_eq!(cli.text("topic list"), lines(expected));

    cli.pipe("a\nb\n", "produce orders -k alice").success();
    let described = cli.json("topic describe orders");
    assert_eq!(column(&described["partitions"], "end_offset"), json!([0, 2]));
    assert_eq!(described["settings"], json!({ "retention.ms": "600000" }));
    assert_eq!(cli.json("topic describe orders --all")["settings"]["cleanup.policy"], "delete");
    assert!(cli.text("topic describe orders").ends_with("\nretention.ms  600000 (10min)\n"));

    assert_eq!(cli.json("topic delete orders --yes")["deleted"], true);
    assert_eq!(column(&cli.json("topic list"), "name"), json!(["audit"]));
}

#[test]
fn sizes_are_shown_and_sorted_by() {
    let cli = Cli::any();
    for (topic, records) in [("a", 10), ("t", 100), ("z", 20)] {
        cli.text(&format!("topic create {topic} -p 2"));
        cli.pipe(bulk(records), &format!("produce {topic} -k alice")).success();
    }
    let listed = cli.json("topic list --sort size");
    assert_eq!(column(&listed, "name"), json!(["t", "z", "a"]));
    let size = listed[0]["size_bytes"].as_u64().unwrap();
    assert!((100_000..110_000).contains(&size), "{size}");
    assert_eq!(partitions(&cli, "size_bytes"), json!([0, size]));
    assert_eq!(cli.json("topic describe t")["disk_bytes"], size);
}

#[test]
fn an_owner_and_a_description_are_shown_where_there_are_any() {
    let cli = Cli::new();
    cli.text("topic create plain");
    cli.text("topic create t -c klamm.owner=billing -c klamm.description=Paid\x1b[2J");
    let expected = [
        "NAME   PARTITIONS  REPLICAS  SIZE  OWNER",
        "plain  1           1         0 B   -",
        "t      1           1         0 B   billing",
    ];
    assert_eq!(cli.text("topic list"), lines(expected));
    let expected = ["TOPIC        t", r"DESCRIPTION  Paid\u{1b}[2J", "OWNER        billing"];
    assert!(cli.text("topic describe t").starts_with(&lines(expected)));
    assert!(!cli.text("topic describe plain").contains("OWNER"));
}

#[test]
fn alter_sets_and_unsets_settings_and_adds_partitions() {
    let cli = Cli::any();
    cli.text("topic create t -c retention.ms=600000 -c segment.ms=7d");
    cli.text("topic alter t -p 3 -c retention.bytes=10GiB --unset retention.ms");
    let expected = json!({ "retention.bytes": "10737418240", "segment.ms": "604800000" });
    assert_eq!(cli.json("topic describe t")["settings"], expected);

    cli.run("topic alter t -p 2 -c segment.ms=1").fails(1, "partitions cannot be removed");
    cli.run("topic alter t -p 4 -c segment.ms=0").fails(1, "INVALID_CONFIG");
    cli.run("topic alter t -p 4 -c segment.ms=1GiB").fails(2, "expected a time");
    cli.run("topic alter t --unset segment.mss").fails(1, "no setting \"segment.mss\"");
    let described = cli.json("topic describe t");
    assert_eq!(column(&described["partitions"], "partition"), json!([0, 1, 2]));
    assert_eq!(described["settings"], expected);
}

#[test]
fn alter_foretells_exactly_the_keys_that_then_change_partition() {
    let cli = Cli::any();
    cli.text("topic create t -p 2");
    cli.pipe("no key\n", "produce t").success();
    assert_eq!(cli.json("topic alter t -p 3 --dry-run")["harms"], json!([]));
    cli.pipe(keyed((0..100).chain(0..50)), "produce t -K :").success();

    let harms = cli.json("topic alter t -p 3 --dry-run")["harms"].clone();
    let refused = cli.run("topic alter t -p 3");
    assert!(refused.stderr.contains(" keys would change partition"), "{}", refused.stderr);
    refused.fails(1, "pass --yes");
    assert_eq!(partitions(&cli, "partition"), json!([0, 1]));

    cli.text("topic alter t -p 3 --yes");
    cli.pipe(keyed(0..100), "produce t -K :").success();
    let records = cli.records("t");
    let has_moved = |key: &u32| {
        let of_key = records.iter().filter(|it| it["key"] == *key.to_string());
        let places = Vec::from_iter(of_key.map(|it| &it["partition"]));
        places.iter().any(|place| *place != places[0])
    };
    let moved = (0..100).filter(has_moved).count();
    assert_eq!(harms, json!([{ "kind": "keys_move", "keys": 100, "moved": moved }]));
}

#[test]
fn alter_foretells_what_retention_and_compaction_would_delete() {
    let cli = Cli::any();
    cli.text("topic create t -c retention.ms=forever");
    cli.pipe(bulk(100), "produce t -k alice").success();
    moment();
    let size = partitions(&cli, "size_bytes")[0].as_u64().unwrap();
    let harms =
        |change: &str| cli.json(&format!("topic alter t {change} --dry-run"))["harms"].clone();
    let expiring = |records: u64| {
        let bytes = size * records / 100;
        json!([{ "kind": "records_expire", "records": records, "of_records": 100, "estimated_bytes": bytes }])
    };

    assert_eq!(harms("-c retention.ms=1ms"), expiring(100));
    assert_eq!(harms(&format!("-c retention.bytes={}", size / 4)), expiring(75));
    let compacting = json!([{ "kind": "compaction_begins", "records": 100 }]);
    assert_eq!(harms("-c cleanup.policy=compact -c retention.ms=1"), compacting);
    for harmless in ["-c retention.ms=1d", "-c retention.bytes=1GiB", "--unset retention.ms"] {
        assert_eq!(harms(harmless), json!([]), "{harmless}");
    }
    cli.run("topic alter t -c retention.ms=1").fails(1, "would delete 100 of 100 records, about 9");
    assert_eq!(cli.json("topic describe t")["settings"], json!({ "retention.ms": "-1" }));
}

#[test]
fn alter_knows_what_a_setting_would_fall_back_to() {
    let cli = Cli::with_settings(&[("log.retention.ms", "1")]);
    cli.text("topic create t -c retention.ms=1d");
    cli.pipe("x\n", "produce t").success();
    moment();
    cli.run("topic alter t --unset retention.ms").fails(1, "would delete 1 of 1 record");
}

#[test]
fn trim_deletes_up_to_an_offset_a_time_a_count_or_the_end() {
    let cli = Cli::any();
    cli.text("topic create t -p 2");
    cli.pipe(lines(0..10), "produce t -k alice").success();
    let between = moment();
    cli.pipe(lines(10..20), "produce t -k alice").success();

    let planned = cli.json("topic trim t --before end --dry-run");
    assert_eq!(column(&planned["partitions"], "records"), json!([0, 20]));
    let unasked = cli.run("topic trim t --before end");
    assert!(unasked.stderr.starts_with("PARTITION  START  NEW-START"), "{}", unasked.stderr);
    unasked.fails(1, "will not delete 20 records of topic \"t\"");
    cli.run("topic trim t --before 3 --yes").fails(1, "partition 0 of \"t\" ends at offset 0");
    cli.run("topic trim t --before 3 -p 2 --yes").fails(1, "no partition 2");

    let before_time = format!("--before {between}");
    for (cut, start) in [
        ("--before 3 -p 1", 3),
        (&before_time, 10),
        ("--keep 4", 16),
        ("--keep 9", 16),
        ("--before end", 20),
    ] {
        cli.text(&format!("topic trim t {cut} --yes"));
        assert_eq!(partitions(&cli, "start_offset"), json!([0, start]), "{cut}");
        assert_eq!(cli.text("consume t --from-beginning --until-end"), lines(start..20));
    }

    cli.text("topic create state -c cleanup.policy=compact");
    cli.run("topic trim state --before end --yes").fails(1, "cleanup.policy=compact,delete");
}

#[test]
fn trim_frees_the_space_on_disk_before_it_returns() {
    let cli = Cli::without_node();
    let _node = cli.serve("--override node.id=1");
    cli.text("topic create t");
    for _batch in 0..4 {
        cli.pipe(bulk(200), "produce t").success();
    }
    let on_disk = || {
        let files = fs::read_dir(cli.home.path().join("data/t-0")).unwrap().map(Result::unwrap);
        let segments = files.filter(|file| file.path().extension().is_some_and(|it| it == "log"));
        segments.map(|file| file.metadata().unwrap().len()).sum::<u64>()
    };
    let full = partitions(&cli, "size_bytes")[0].as_u64().unwrap();

    let freed = cli.json("topic trim t --keep 200 --yes")["freed_bytes"].as_u64().unwrap();
    assert!(freed > 600_000 && on_disk() == full - freed, "{freed} of {full}, {}", on_disk());
    assert!(cli.text("consume t --from-beginning --until-end") == bulk(200));
    assert!(cli.text("topic trim t --before end --yes").contains(", and freed 19"));
    assert_eq!(on_disk(), 0);
}

#[test]
fn what_the_cluster_refuses_is_a_failure_that_creates_nothing() {
    let cli = Cli::any();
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
    let cli = Cli::any();
    cli.text("topic create t");
    let refused = cli.pipe("y\n", "topic delete t");
    assert!(refused.stderr.contains(&format!(" at {}", cli.address)), "{}", refused.stderr);
    refused.fails(1, "pass --yes");
    assert_eq!(column(&cli.json("topic list"), "name"), json!(["t"]));
}
