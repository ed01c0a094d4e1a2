//! Failures say what failed, why, and what to try.

use std::fs;

use crate::harness::Cli;

#[test]
fn an_absent_broker_is_named_with_the_ways_to_choose_another() {
    let cli = Cli::without_node();
    let failed = cli.run("topic list");
    assert!(failed.stderr.contains("-b HOST:PORT"), "{}", failed.stderr);
    failed.fails(1, &format!("nothing is listening at {}", cli.address));
}

#[test]
fn an_advertised_address_that_leads_nowhere_is_told_from_the_one_that_was_given() {
    let nowhere = Cli::without_node();
    let advertised = format!("PLAINTEXT://{}", nowhere.address);
    let cli = Cli::without_node();
    let _node = cli.serve(&format!("--override advertised.listeners={advertised}"));
    let hasty = cli.home.path().join("hasty.properties");
    fs::write(&hasty, "default.api.timeout.ms=1").unwrap();
    let failed = cli.run(&format!("topic create t --command-config {}", hasty.display()));
    assert!(failed.stderr.contains("advertised.listeners"), "{}", failed.stderr);
    failed.fails(1, &format!("at {}, the address that it advertises", nowhere.address));
}

#[test]
fn a_name_that_does_not_exist_is_answered_with_the_nearest() {
    let cli = Cli::any();
    cli.text("topic create orders");
    cli.text("topic create payments");
    cli.text("group reset billing --to start -t orders --yes");
    let commands = [
        "topic describe odrers",
        "topic alter odrers -p 2",
        "topic trim odrers --keep 1",
        "topic delete odrers",
        "consume odrers",
        "group reset billing --to end -t odrers",
    ];
    for command in commands {
        cli.run(command).fails(1, "there is no topic \"odrers\"; did you mean \"orders\"?");
    }
    cli.run("topic describe invoices").fails(1, "see `klamm topic list`");
    cli.run("group describe Billing").fails(1, "did you mean \"billing\"?");
    cli.run("topic alter orders -c retension.ms=1").fails(1, "did you mean \"retention.ms\"?");
}
