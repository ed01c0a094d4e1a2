//! What all commands have in common.

use std::fs;

use crate::harness::{Cli, Running};

const COMMANDS: [&str; 21] = [
    "topic",
    "topic create",
    "topic list",
    "topic describe",
    "topic alter",
    "topic delete",
    "produce",
    "consume",
    "group",
    "group list",
    "group describe",
    "group reset",
    "group delete",
    "cluster",
    "cluster status",
    "cluster can-stop",
    "cluster drain",
    "cluster moves",
    "cluster add-voter",
    "cluster remove-voter",
    "cluster remove",
];

#[test]
fn every_command_has_an_example_and_the_common_options() {
    let cli = Cli::without_node();
    for command in COMMANDS {
        let help = cli.text(&format!("{command} --help"));
        let (options, examples) = help.split_once("\nExample").expect(command);
        assert!(examples.contains(&format!("klamm {command} ")), "{help}");
        for option in ["-b, --bootstrap", "--command-config", "-o, --output", "--yes"] {
            assert!(options.contains(option), "{help}");
        }
    }
}

#[test]
fn wrong_usage_is_status_2_and_an_absent_broker_is_status_1() {
    let cli = Cli::without_node();
    cli.run("topic create t -p 0").fails(2, "--partitions");
    cli.run("topic create t -c retention.ms").fails(2, "expected NAME=VALUE");
    cli.run("topic alter t").fails(2, "required");
    cli.run("topic list -b no-port").fails(2, "expected HOST:PORT");
    cli.run("produce t -z zip").fails(2, "expected none, gzip, snappy, lz4, zstd");
    cli.run("group reset g --to soon").fails(2, "expected start, end or an offset");
    cli.run("cluster drain two").fails(2, "expected a node.id");
    cli.run("cluster drain 2 --undo --leaders-only").fails(2, "cannot be used with");
    cli.run("topic alter t -p 2 --no-wait").fails(2, "--replicas");
    cli.run("topic list").fails(1, &format!("nothing is listening at {}", cli.address));
}

#[test]
fn the_flag_beats_the_environment_which_beats_the_file() {
    let (cli, dead) = (Cli::new(), Cli::without_node());
    let file = tempfile::NamedTempFile::new().unwrap();
    let with_file = |cli: &Cli| {
        let mut command = cli.command("topic list -o json --command-config");
        command.arg(file.path());
        command
    };
    assert_eq!(dead.text(&format!("topic -b {} list -o json", cli.address)), "[]\n");

    fs::write(&file, format!("bootstrap.servers={}", dead.address)).unwrap();
    assert_eq!(Running::start(&mut with_file(&cli)).wait().success(), "[]\n");

    let saved = format!("\u{feff}bootstrap.servers = {} \r\n\r\nlinger.ms=5\r\n", cli.address);
    fs::write(&file, saved).unwrap();
    let listed = Running::start(with_file(&dead).env_remove("KLAMM_BOOTSTRAP")).wait();
    assert_eq!(listed.stderr, "Ignoring these client properties: linger.ms\n");
    assert_eq!(listed.success(), "[]\n");
}

#[test]
fn a_file_that_asks_for_a_login_is_refused_without_showing_the_password() {
    let cli = Cli::without_node();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "sasl.password=hunter2\nsecurity.protocol=SASL_SSL\n").unwrap();
    let refused =
        Running::start(cli.command("topic list --command-config").arg(file.path())).wait();
    assert!(!refused.stderr.contains("hunter2"));
    refused.fails(1, "line 2: security.protocol: \"SASL_SSL\" is not PLAINTEXT");
}
