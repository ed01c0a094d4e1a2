//! `klamm produce`.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::thread;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Cli, Running, column, eventually, lines, sorted};

#[test]
fn keys_and_headers_arrive_under_every_codec() {
    let cli = Cli::any();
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
    let cli = Cli::any();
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
    let cli = Cli::any();
    cli.text("topic create t -p 3");
    cli.pipe(lines(vec!["x".repeat(1000); 1000]), "produce t").success();
    let ends = column(&cli.json("topic describe t")["partitions"], "end_offset");
    let ends: Vec<u32> = serde_json::from_value(ends).unwrap();
    assert!(ends.iter().all(|end| *end >= 200) && ends.iter().sum::<u32>() == 1000, "{ends:?}");
}

#[test]
fn a_file_from_windows_gives_the_records_of_a_clean_one() {
    let cli = Cli::any();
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
    let cli = Cli::any();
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
    let cli = Cli::any();
    assert!(cli.pipe("x\n", "produce new").stderr.starts_with("Created topic \"new\""));
    assert_eq!(cli.records("new").len(), 1);

    let strict = Cli::with_settings(&[("auto.create.topics.enable", "false")]);
    strict.pipe("x\n", "produce new").fails(1, "there is no topic \"new\"");
}

#[test]
fn a_line_is_sent_without_waiting_for_more_and_an_interrupt_is_no_success() {
    let cli = Cli::any();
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

/// Lines as `consume -o json` prints them for topic `t`, with all that a record can hold.
fn export() -> String {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    let headers = json!([
        { "key": "a", "value": null }, { "key": "a", "value": "" },
        { "key": { "base64": "/w==" }, "value": { "base64": "AP8=" } },
    ]);
    let records = [
        (0, 0, json!(null), json!("line\r\nbreak é \u{1b} "), json!([])),
        (0, 1, json!(""), json!(null), headers),
        (2, 0, json!({ "base64": "gA==" }), json!({ "base64": "/wA=" }), json!([])),
        (2, 1, json!("k"), json!(r#"{"base64":"eA=="}"#), json!([])),
    ];
    lines(records.map(|(partition, offset, key, value, headers)| {
        json!({
            "topic": "t", "partition": partition, "offset": offset, "timestamp": now - offset * 999,
            "key": key, "value": value, "headers": headers,
        })
    }))
}

/// The lines of `topic` in order of partition, as if it were called `t`.
fn exported(cli: &Cli, topic: &str) -> String {
    let text = cli.text(&format!("consume {topic} --from-beginning --until-end -o json"));
    let mut records = Vec::from_iter(text.lines().map(|line| line.replacen(topic, "t", 1)));
    records.sort();
    lines(records)
}

#[test]
fn json_lines_round_trip_exactly_however_the_file_was_saved() {
    let cli = Cli::any();
    let clean = export();
    let forms = [
        ("clean", clean.clone()),
        ("crlf", format!("\u{feff}{}", clean.replace('\n', "\r\n"))),
        ("spaced", format!("\n {}", clean.replace('\n', " \t\n \r\n\n  "))),
        ("joined", clean.trim_end().replace('\n', "\n\u{feff}")),
    ];
    for (topic, input) in forms {
        cli.text(&format!("topic create {topic} -p 3"));
        let produced = cli.pipe(input, &format!("produce {topic} --input json"));
        assert_eq!(produced.stderr, "");
        produced.success();
        assert_eq!(exported(&cli, topic), clean, "{topic}");
    }
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let utf16: Vec<u8> = utf16;
    cli.pipe(utf16, "produce clean -i json").fails(1, "the input is UTF-16");
    cli.pipe(clean.replace('\n', "\r"), "produce clean -i json").fails(1, "carriage returns alone");
    cli.pipe("{\n  \"value\": \"x\"\n}\n", "produce clean -i json").fails(1, "line 1 is not JSON");
    assert!(cli.pipe(clean, "produce clean").stderr.contains("--input json restores"));
}

#[test]
fn flags_set_the_partition_and_the_time_and_override_json() {
    let cli = Cli::any();
    cli.text("topic create t -p 2 -c retention.ms=-1");
    cli.pipe("k:\n", "produce t -K : -Z -p 1 --timestamp 2024-03-01T12:00:00Z").success();
    cli.pipe("x\n", "produce t -p 2").fails(1, "has no partition 2");
    let line = r#"{"partition":5,"timestamp":1,"key":"a","value":"v","headers":[{"key":"h","value":"1"}]}"#;
    cli.pipe(line, "produce t -i json").fails(1, "line 1 is for partition 5");
    cli.pipe(line, "produce t -i json --repartition -k alice -H h=2").success();
    let printed = cli.text(r"consume t --from-beginning --until-end -f %p,%T,%k,%V,%h\n");
    assert_eq!(printed, "1,1709294400000,k,-1,\n1,1,alice,1,h=1,h=2\n");
}

#[test]
fn a_whole_file_is_one_record_with_every_byte() {
    let cli = Cli::any();
    cli.text("topic create t -c max.message.bytes=1000");
    let file = |name: &str, bytes: &[u8]| {
        let path = cli.home.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path.display().to_string()
    };
    let (image, empty) = (file("image", b"\xef\xbb\xbf\r\n\n\xff"), file("empty", b""));
    cli.run(&format!("produce t --whole-file {image} {image}.gone")).fails(1, "image.gone");
    cli.pipe("a\nb\n", &format!("produce t --whole-file {image} {empty} -")).success();
    let large = file("large", &[0; 2000]);
    cli.run(&format!("produce t --whole-file {large}")).fails(1, "large\" was refused");
    let printed = cli.run("consume t --from-beginning --until-end -f %v|");
    assert_eq!(printed.stdout, b"\xef\xbb\xbf\r\n\n\xff||a\nb\n|");
}

/// JSON lines for a compacted topic with a low limit, and the numbers of those that are fine.
fn mixed_input() -> (String, Vec<u32>) {
    let line = |number: u32| match number % 100 {
        10 => json!({ "key": "large", "value": "x".repeat(6000) }).to_string(),
        20 | 21 => {
            json!({ "value": "keyless", "headers": [{ "key": "own", "value": "1" }] }).to_string()
        }
        30 => json!({ "key": "late", "value": "", "timestamp": 1_u64 << 50 }).to_string(),
        40 => "{broken".into(),
        _ => json!({ "key": number.to_string(), "value": number.to_string() }).to_string(),
    };
    let fine = (1..=300).filter(|number| ![10, 20, 21, 30, 40].contains(&(number % 100)));
    (lines((1..=300).map(line)), fine.collect())
}

const STRICT: &str = "-c cleanup.policy=compact -c max.message.bytes=5000";

#[test]
fn by_choice_bad_lines_are_named_and_dropped_and_the_rest_arrive_in_order() {
    let cli = Cli::any();
    cli.text(&format!("topic create t {STRICT}"));
    let (input, fine) = mixed_input();
    let produced = cli.pipe(input, "produce t -i json --on-error drop");
    let named = produced.stderr.lines().map(|line| line.split([' ', ',']).nth(2).unwrap());
    assert_eq!(sorted(named), Vec::from_iter((1..=300).filter(|it| !fine.contains(it))));
    assert_eq!(produced.success(), "Produced 285 records to topic \"t\"; 15 dropped.\n");
    assert_eq!(cli.text("consume t --from-beginning --until-end"), lines(fine));
}

#[test]
fn dead_letters_keep_the_record_and_say_why_in_headers() {
    let cli = Cli::any();
    cli.text(&format!("topic create t -p 3 {STRICT}"));
    cli.text("topic create dead");
    let (input, fine) = mixed_input();
    let report = cli.pipe(&input, "produce t -i json --dead-letter dead -o json").success();
    assert_eq!(report, "{\"topic\":\"t\",\"produced\":285,\"dead_letters\":15}\n");
    assert_eq!(sorted(cli.text("consume t --from-beginning --until-end").lines()), fine);

    let format = r"%h{klamm.error.line},%h{klamm.error.code},%h{klamm.error.topic},%h{own},%k,%V\n";
    let filters = "--filter header.klamm.error.line<100 --filter header.klamm.error.reason~.";
    let letters =
        cli.text(&format!("consume dead --from-beginning --until-end -f {format} {filters}"));
    let mut letters = Vec::from_iter(letters.lines());
    letters.sort_unstable();
    let expected = [
        "10,MESSAGE_TOO_LARGE,t,,large,6000",
        "20,INVALID_RECORD,t,1,,7",
        "21,INVALID_RECORD,t,1,,7",
        "30,INVALID_TIMESTAMP,t,,late,0",
        "40,UNREADABLE_INPUT,t,,,7",
    ];
    assert_eq!(letters, expected);

    cli.text("topic create small -c max.message.bytes=5000");
    let lost = cli.pipe(&input, "produce t -i json --dead-letter small");
    lost.fails(1, "0 failed, and so did its dead letter");
}

#[test]
fn when_it_stops_every_earlier_line_is_written_whatever_its_partition() {
    let cli = Cli::any();
    cli.text("topic create t -p 4 -c cleanup.policy=compact");
    let line = |number: u32| json!({ "key": number.to_string(), "value": number.to_string() });
    let input =
        lines((1..3000).map(line)) + "{\"value\":\"3000\"}\n" + &lines((3001..3100).map(line));
    cli.pipe(input, "produce t -i json").fails(1, "line 3000 was refused");
    let written = sorted(cli.text("consume t --from-beginning --until-end").lines());
    assert!(written.starts_with(&Vec::from_iter(1..3000)) && !written.contains(&3000));
}
