//! `klamm consume`, without a group.

use serde_json::json;

use crate::harness::{Cli, column, keyed, lines, sorted};

#[test]
fn reading_stops_at_the_end_or_at_a_count() {
    let cli = Cli::new();
    cli.text("topic create t -p 4");
    assert_eq!(cli.text("consume t --from-beginning --until-end"), "");
    cli.pipe(keyed(0..100), "produce t -K :").success();
    let all = cli.text("consume t --from-beginning --until-end");
    assert_eq!(sorted(all.lines()), Vec::from_iter(0..100));
    assert_eq!(cli.text("consume t --from-beginning -n 7").lines().count(), 7);
    assert_eq!(cli.text("consume t --until-end"), "");
}

#[test]
fn following_picks_up_new_records_and_new_partitions() {
    let cli = Cli::new();
    cli.text("topic create t");
    cli.pipe("0\n", "produce t").success();
    let mut consumer = cli.spawn("consume t --from-beginning -n 21");
    let mut printed = consumer.lines();
    assert_eq!(printed.next().unwrap(), "0");

    cli.text("topic alter t -p 3");
    cli.pipe(keyed(1..21), "produce t -K :").success();
    consumer.wait().success();
    assert_eq!(sorted(printed), Vec::from_iter(1..21));
}

#[test]
fn a_pipe_gets_exact_bytes_and_json_loses_none() {
    let cli = Cli::new();
    cli.text("topic create t");
    cli.pipe(b"\x1b[2J\n\xff\0\n", "produce t").success();
    assert_eq!(cli.run("consume t --from-beginning --until-end").stdout, b"\x1b[2J\n\xff\0\n");
    let values = column(&cli.records("t").into(), "value");
    assert_eq!(values, json!(["\x1b[2J", { "base64": "/wA=" }]));
}

#[test]
fn a_closed_pipe_ends_it_quietly_whether_or_not_it_has_more_to_print() {
    let cli = Cli::new();
    for (topic, count) in [("busy", 100_000), ("idle", 1)] {
        cli.text(&format!("topic create {topic}"));
        cli.pipe(lines(0..count), &format!("produce {topic}")).success();
        let mut consumer = cli.spawn(&format!("consume {topic} --from-beginning"));
        assert_eq!(consumer.lines().next().unwrap(), "0");
        let ended = consumer.wait();
        assert_eq!((ended.status, ended.stderr.as_str()), (Some(0), ""));
    }
}
