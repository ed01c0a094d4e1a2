//! What all commands have in common.

use std::{fs, io};

use crate::harness::{Cli, Running};
use crate::manual::Manual;

#[test]
fn wrong_usage_is_status_2() {
    let cli = Cli::without_node();
    cli.run("topic create t -p 0").fails(2, "--partitions");
    cli.run("topic create t -c retention.ms").fails(2, "expected NAME=VALUE");
    cli.run("topic alter t").fails(2, "required");
    cli.run("topic list -b no-port").fails(2, "expected HOST:PORT");
    cli.run("produce t -z zip").fails(2, "expected none, gzip, snappy, lz4, zstd");
    cli.run("group reset g --to soon").fails(2, "expected start, end, an offset or a time");
    cli.run("group reset g --to 03/04/2026").fails(2, "could be 2026-03-04 or 2026-04-03");
    cli.run("topic trim t").fails(2, "required");
    cli.run("cluster drain two").fails(2, "expected a node.id");
    cli.run("cluster drain 2 --undo --leaders-only").fails(2, "cannot be used with");
    cli.run("topic alter t -p 2 --no-wait").fails(2, "--replicas");
}

#[test]
fn the_flag_beats_the_environment_which_beats_the_file() {
    let (cli, dead) = (Cli::any(), Cli::without_node());
    let file = tempfile::NamedTempFile::new().unwrap();
    let with_file = |cli: &Cli| {
        let mut command = cli.command("topic list -o json --command-config");
        command.arg(file.path());
        command
    };
    assert_eq!(dead.text(&format!("topic -b {} list -o json", cli.address)), "[]\n");

    fs::write(&file, format!("bootstrap.servers={}", dead.address)).unwrap();
    assert_eq!(Running::start(&mut with_file(&cli)).wait().success(), "[]\n");

    let saved =
        format!("\u{feff}bootstrap.servers = {} \r\n\r\nfetch.min.bytes=5\r\n", cli.address);
    fs::write(&file, saved).unwrap();
    let listed = Running::start(with_file(&dead).env_remove("KLAMM_BOOTSTRAP")).wait();
    assert_eq!(listed.stderr, "Ignoring these client properties: fetch.min.bytes\n");
    assert_eq!(listed.success(), "[]\n");
}

#[test]
fn a_login_that_would_not_be_used_is_refused_without_showing_the_password() {
    let cli = Cli::without_node();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "\nsasl.password=hunter2\n").unwrap();
    let refused =
        Running::start(cli.command("topic list --command-config").arg(file.path())).wait();
    assert!(!refused.stderr.contains("hunter2"));
    refused.fails(1, "line 2: sasl.password: it has no effect without security.protocol");
}

#[test]
fn bash_completes_commands_and_flags() {
    let cli = Cli::without_node();
    let script = cli.home.path().join("completions");
    fs::write(&script, cli.text("completions bash")).unwrap();
    let complete = |words: &[&str]| {
        let ask = r#". "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _klamm klamm "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
            echo "${COMPREPLY[@]}""#;
        let mut bash = cli.program("bash");
        Running::start(bash.args(["-c", ask]).arg(&script).args(words)).wait().success()
    };
    assert_eq!(complete(&["klamm", "ser"]), "serve\n");
    assert_eq!(complete(&["klamm", "topic", "trim", "--dr"]), "--dry-run\n");
    assert_eq!(cli.json("completions zsh")["shell"], "zsh");
}

#[test]
fn every_command_has_an_example() {
    let cli = Cli::without_node();
    let mut waiting = vec!["help".to_owned()];
    let mut seen = 0;
    while let Some(command) = waiting.pop() {
        let help = cli.text(&command);
        assert!(help.contains("\nExample"), "{command}");
        let listed =
            help.lines().skip_while(|it| *it != "Commands:").take_while(|it| !it.is_empty());
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let names = names.filter(|name| !["", "help"].contains(name));
        waiting.extend(names.map(|name| format!("{command} {name}")));
        seen += 1;
    }
    assert!(seen > 50, "{seen}");
}

#[test]
fn a_closed_pipe_changes_neither_what_a_command_does_nor_its_status() {
    let cli = Cli::new();
    let file = cli.home.path().join("cluster.yaml");
    fs::write(&file, "topics: {Orders: }").unwrap();
    let unread = |arguments: &str| {
        let (_, writer) = io::pipe().unwrap();
        Running::start(cli.command(arguments).stdout(writer)).wait()
    };
    unread(&format!("apply {} --dry-run --exit-code", file.display())).fails(1, "differs");
    unread(&format!("apply {}", file.display())).success();
    cli.text("rule set naming --dotted-names");
    unread("rule violations --exit-code").fails(1, "found 1 violation");
}

#[test]
fn no_color_turns_colour_off() {
    let cli = Cli::without_node();
    for arguments in ["topic --help", "topic lsit"] {
        let is_coloured = |no_color| {
            let mut command = cli.command(arguments);
            command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color);
            let ended = Running::start(&mut command).wait();
            ended.stdout.contains(&0x1b) || ended.stderr.contains('\x1b')
        };
        assert!(is_coloured("") && !is_coloured("1"), "{arguments}");
    }
}

#[test]
fn the_manuals_examples_print_what_it_shows() {
    Manual::read("docs/cli.md").run(&Cli::any());
}
