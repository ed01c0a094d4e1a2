//! `klamm topic copy`.

use std::collections::BTreeMap;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Cli, column, eventually, keyed, lines, sorted};
use crate::transaction::mix_transactions;

fn size(cli: &Cli, topic: &str) -> u64 {
    let described = cli.run(&format!("topic describe {topic} -o json"));
    let Ok(described) = serde_json::from_slice::<Value>(&described.stdout) else { return 0 };
    let ends = column(&described["partitions"], "end_offset");
    ends.as_array().unwrap().iter().filter_map(Value::as_u64).sum()
}

/// The records of each key in order, without their places.
fn by_key(cli: &Cli, topic: &str) -> BTreeMap<String, Vec<Value>> {
    let mut keys: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for it in cli.records(topic) {
        let record = json!([it["timestamp"], it["value"], it["headers"]]);
        keys.entry(it["key"].to_string()).or_default().push(record);
    }
    keys
}

#[test]
fn keys_go_where_a_producer_would_put_them_with_their_records_whole_and_in_order() {
    let cli = Cli::any();
    cli.text(
        "topic create old -p 2 -c cleanup.policy=compact -c message.timestamp.after.max.ms=9000",
    );
    let input = lines((0..300).map(|number| format!("key{}:{number}", number % 20)));
    cli.pipe(&input, "produce old -K : -H a=b -z lz4 --timestamp 1h").success();
    cli.pipe("key0:\n", "produce old -K : -Z").success();

    let copied = cli.run("topic copy old new -p 5 -c segment.ms=3600000");
    assert!(copied.stderr.contains("Not copied: message.timestamp.after.max.ms=9000"));
    assert_eq!(
        copied.success(),
        "Copied 301 records from \"old\" to \"new\", which has 5 partitions.\n"
    );
    assert_eq!(by_key(&cli, "new"), by_key(&cli, "old"));
    let described = cli.text("topic describe new");
    assert!(described.contains("compact") && described.contains("segment.ms"), "{described}");

    cli.text("topic create direct -p 5");
    cli.pipe(&input, "produce direct -K :").success();
    let places = |topic| -> BTreeMap<_, _> {
        cli.records(topic)
            .iter()
            .map(|it| (it["key"].to_string(), it["partition"].clone()))
            .collect()
    };
    assert_eq!(places("new"), places("direct"));
}

#[test]
fn running_it_again_adds_only_what_came_since() {
    let cli = Cli::any();
    cli.text("topic create old -p 3");
    cli.pipe(keyed(0..50), "produce old -K :").success();
    cli.text("topic copy old new");
    cli.pipe(lines(50..80), "produce old").success();
    let again = |copied, before| json!({ "source": "old", "target": "new", "partitions": 3, "copied": copied, "copied_before": before, "held_back": 0 });
    assert_eq!(cli.json("topic copy old new"), again(30, 50));
    assert_eq!(cli.json("topic copy old new"), again(0, 80));
    let copy = cli.text("consume new --from-beginning --until-end");
    assert_eq!(sorted(copy.lines()), Vec::from_iter(0..80));
}

#[test]
fn a_copy_that_is_killed_again_and_again_loses_and_repeats_nothing() {
    const RECORDS: u32 = 240_000;
    let cli = Cli::any();
    cli.text("topic create old -p 2");
    // Equal records side by side are the hardest to tell from repeats.
    let input = lines((0..RECORDS).map(|number| format!("{}:{}", number / 2 % 50, number / 2)));
    cli.pipe(&input, "produce old -K :").success();

    for signal in [Signal::KILL, Signal::INT, Signal::KILL] {
        let goal = u64::from(RECORDS).min(size(&cli, "new") + 30_000);
        let mut copy = cli.spawn("topic copy old new -p 3");
        eventually("the copy makes headway", || {
            size(&cli, "new") >= goal || copy.0.try_wait().unwrap().is_some()
        });
        if copy.0.try_wait().unwrap().is_none() {
            copy.signal(signal);
        }
        copy.wait();
    }
    let mut resumed = cli.run("topic copy old new -p 3 -o json");
    // On a busy machine, a killed copy's last write can come late enough to stop the next.
    if resumed.stderr.contains("something else has written") {
        resumed = cli.run("topic copy old new -p 3 -o json");
    }
    let resumed: Value = serde_json::from_str(&resumed.success()).unwrap();
    assert!(resumed["copied_before"].as_u64().unwrap() >= 30_000, "{resumed}");

    let by_key = |text: &str| {
        let mut keys: BTreeMap<String, String> = BTreeMap::new();
        for line in text.lines() {
            *keys.entry(line.split_once(':').unwrap().0.into()).or_default() += line;
        }
        keys
    };
    assert!(by_key(&cli.text("consume new --from-beginning --until-end -K :")) == by_key(&input));
}

#[test]
fn a_refused_record_stops_it_and_it_resumes_there_once_that_is_mended() {
    let cli = Cli::any();
    cli.text("topic create old");
    let input = lines(0..40) + &"7".repeat(3000) + "\n" + &lines(0..40);
    cli.pipe(&input, "produce old").success();
    let stopped = cli.run("topic copy old new -c max.message.bytes=2000");
    assert!(stopped.stderr.contains("stopped after 40 records"), "{}", stopped.stderr);
    stopped.fails(1, "cannot write offset 40 of partition 0 of \"old\"");

    // The records that it had written stay, though the source no longer has all of them.
    cli.text("topic trim old --before 10 --yes");
    cli.text("topic alter new -c max.message.bytes=100000 --yes");
    eventually("the new limit holds", || cli.run("topic copy old new").status == Some(0));
    assert_eq!(cli.text("consume new --from-beginning --until-end"), input);
}

#[test]
fn aborted_and_open_transactions_are_not_copied() {
    let cli = Cli::any();
    cli.text("topic create old");
    mix_transactions(&cli, "old");
    let copied = cli.run("topic copy old new");
    assert!(copied.stderr.contains("2 offsets behind an open transaction"), "{}", copied.stderr);
    copied.success();
    assert_eq!(cli.text("consume new --from-beginning --until-end"), lines([1, 3, 4]));
}

#[test]
fn a_target_that_is_not_this_copys_own_is_left_alone() {
    let cli = Cli::any();
    for topic in ["old", "other"] {
        cli.text(&format!("topic create {topic}"));
        cli.pipe("x\n", &format!("produce {topic}")).success();
    }
    cli.run("topic copy old old").fails(1, "cannot be copied to itself");
    cli.run("topic copy old other").fails(1, "has records, and no copy from \"old\"");
    cli.text("topic copy old new");
    cli.run("topic copy other new").fails(1, "has records, and no copy from \"other\"");
    cli.run("topic copy old new -p 2").fails(1, "exists with 1 partition, not 2");

    cli.pipe("stranger\n", "produce new").success();
    cli.pipe("y\n", "produce old").success();
    cli.run("topic copy old new").fails(1, "something else has written to topic \"new\"");
    assert_eq!(cli.text("consume new --from-beginning --until-end"), "x\nstranger\n");
}
