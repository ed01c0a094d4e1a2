//! `klamm produce`.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::thread;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Cli, Running, column, eventually, lines};

#[test]
fn keys_and_headers_arrive_under_every_codec() {
    let cli = Cli::new();
    cli.text("topic create t");
    let codecs = ["none", "gzip", "snappy", "lz4", "zstd"];
    for codec in codecs {
        let command = format!(r"produce t -z {codec} -K \t -H a=1 -H a=b=c -o json");
        let report = cli.pipe(format!("{codec}\tx\ty\n"), &command).success();
        assert_eq!(report, "{\"topic\":\"t\",\"produced\":1}\n");
    }
    let expected = lines(codecs.map(|codec| format!("a=1,a=b=c\t{codec}|x\ty")));
    assert_eq!(cli.text("consume t --from-beginning --until-end --headers -K |"), expected);
}

#[test]
fn keys_land_where_javas_producer_puts_them() {
    // Where Kafka 4.4's console producer put these keys, among seven partitions.
    let expected = json!({
        "": 2, "a": 5, "ab": 0, "abc": 4, "abcd": 5, "alice": 1, "customer-1042": 3, "é": 4, "漢字": 6,
    });
    let cli = Cli::new();
    cli.text("topic create t -p 7");
    let input = lines(expected.as_object().unwrap().keys().map(|key| format!("{key}:v")));
    cli.pipe(input, "produce t -K :").success();
    let records = cli.records("t").into_iter();
    let placed =
        records.map(|it| (it["key"].as_str().unwrap().to_owned(), it["partition"].clone()));
    assert_eq!(Value::from_iter(placed), expected);
}

#[test]
fn records_without_keys_fill_batches_and_reach_every_partition() {
    let cli = Cli::new();
    cli.text("topic create t -p 3");
    cli.pipe(lines(vec!["x".repeat(1000); 1000]), "produce t").success();
    let ends = column(&cli.json("topic describe t")["partitions"], "end_offset");
    let ends: Vec<u32> = serde_json::from_value(ends).unwrap();
    assert!(ends.iter().all(|end| *end >= 200) && ends.iter().sum::<u32>() == 1000, "{ends:?}");
}

#[test]
fn a_file_from_windows_gives_the_records_of_a_clean_one() {
    let cli = Cli::new();
    cli.text("topic create t");
    let produced = cli.pipe("\u{feff}k:one\r\n\r\nk:two", "produce t -K :");
    assert_eq!(produced.stderr, "Skipped 1 blank line (--verbatim keeps them).\n");
    assert_eq!(produced.success(), "Produced 2 records to topic \"t\".\n");
    cli.pipe("\r\n\n", "produce t --verbatim").success();
    let records = cli.records("t").into();
    assert_eq!(column(&records, "key"), json!(["k", "k", null, null]));
    assert_eq!(column(&records, "value"), json!(["one", "two", "\r", ""]));
}

#[test]
fn the_first_bad_line_is_named_and_exactly_those_before_it_are_written() {
    let cli = Cli::new();
    cli.text("topic create small -c max.message.bytes=1000");
    let input = lines(1..=500) + &"x".repeat(2000) + "\n" + &lines(1..=500);
    let refused = cli.pipe(input, "produce small");
    assert!(refused.stderr.ends_with("; 500 records acknowledged\n"), "{}", refused.stderr);
    refused.fails(1, "line 501 was refused");
    assert_eq!(cli.text("consume small --from-beginning --until-end"), lines(1..=500));

    cli.text("topic create compacted -c cleanup.policy=compact");
    cli.pipe("no key\n", "produce compacted").fails(1, "INVALID_RECORD");
    cli.pipe("a:1\n\nb\nc:3\n", "produce compacted -K :").fails(1, "line 3 has no \":\"");
    assert_eq!(cli.text("consume compacted --from-beginning --until-end"), "1\n");
}

#[test]
fn a_missing_topic_is_created_only_if_the_cluster_does_that() {
    let cli = Cli::new();
    assert!(cli.pipe("x\n", "produce new").stderr.starts_with("Created topic \"new\""));
    assert_eq!(cli.records("new").len(), 1);

    let strict = Cli::with_settings(&[("auto.create.topics.enable", "false")]);
    strict.pipe("x\n", "produce new").fails(1, "there is no topic \"new\"");
}

#[test]
fn a_line_is_sent_without_waiting_for_more_and_an_interrupt_is_no_success() {
    let cli = Cli::new();
    cli.text("topic create t");
    let mut producer = cli.spawn("produce t");
    let mut stdin = producer.stdin();
    stdin.write_all(b"one\n").unwrap();
    assert_eq!(cli.text("consume t --from-beginning -n 1"), "one\n");
    producer.signal(Signal::INT);
    producer.wait().fails(1, "interrupted before the end of the input; 1 record acknowledged");
}

/// Starts a node as a process, which unlike an embedded one can be killed.
fn serve(cli: &Cli, directory: &Path) -> Running {
    let mut serve = cli.command(&format!("serve --http off --listen {} --data-dir", cli.address));
    let node = Running::start(serve.arg(directory).stdout(Stdio::null()).stderr(Stdio::null()));
    eventually("the node serves", || cli.run("topic list").status == Some(0));
    node
}

#[test]
fn killing_the_node_again_and_again_loses_and_repeats_nothing() {
    const CHUNK: u32 = 20_000;
    let directory = tempfile::tempdir().unwrap();
    let cli = Cli::without_node();
    let mut node = serve(&cli, directory.path());
    cli.text("topic create t");
    let mut producer = cli.spawn("produce t");
    let mut follower = cli.spawn(&format!("consume t --from-beginning -n {}", 4 * CHUNK));
    let followed = follower.lines();
    let followed = thread::spawn(|| lines(followed));

    let mut stdin = producer.stdin();
    let mut write = |chunk| stdin.write_all(lines(chunk * CHUNK..(chunk + 1) * CHUNK).as_bytes());
    for chunk in 0..3 {
        write(chunk).unwrap();
        // The kill comes once part of the chunk is written, so the rest may be anywhere on its way.
        eventually("the chunk starts to arrive", || {
            let end = &cli.json("topic describe t")["partitions"][0]["end_offset"];
            end.as_u64().unwrap() > u64::from(chunk * CHUNK)
        });
        drop(node);
        node = serve(&cli, directory.path());
    }
    write(3).unwrap();
    drop(stdin);

    assert_eq!(producer.wait().success(), "Produced 80000 records to topic \"t\".\n");
    let expected = lines(0..4 * CHUNK);
    assert!(cli.text("consume t --from-beginning --until-end") == expected);
    follower.wait().success();
    assert!(followed.join().unwrap() == expected);
}
