//! Every command's `--help` has examples, and they are ones that the binary accepts.

use std::process::Command as Process;

use clap::{Command, CommandFactory, Parser};

use crate::Arguments;

/// Every command that help lists, each with the words that lead to it.
fn commands() -> Vec<(String, Command)> {
    let mut root = Arguments::command();
    root.build();
    let (mut found, mut unvisited) = (Vec::new(), vec![("klamm".to_owned(), root)]);
    while let Some((path, parent)) = unvisited.pop() {
        let listed = |it: &&Command| it.get_name() != "help" && !it.is_hide_set();
        for command in parent.get_subcommands().filter(listed) {
            let visit = (format!("{path} {}", command.get_name()), command.clone());
            found.push(visit.clone());
            unvisited.push(visit);
        }
    }
    assert!(found.iter().any(|(path, _)| path == "klamm topic create"));
    found
}

/// The arguments of each `klamm` in the examples of `command`, as a shell would pass them.
fn examples(command: &Command) -> Vec<Vec<String>> {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let lines = help.lines().skip_while(|line| !line.starts_with("Example")).skip(1);
    let text = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
    let text = text.replace("\\\n", " ");
    // Pipes and redirections are cut off, so the shell only takes the quotes away.
    let calls = text.lines().flat_map(|line| line.split(" | ")).filter_map(|stage| {
        let call = stage.trim().strip_prefix("klamm ")?;
        [" > ", " >> ", " < ", " && ", " || "]
            .iter()
            .fold(Some(call), |call, it| call?.split(it).next())
    });
    let words = |call: &str| {
        let script = format!("printf '%s\\0' klamm {call}");
        let output = Process::new("sh").args(["-fc", &script]).output().unwrap();
        assert!(output.status.success(), "no shell would take: klamm {call}");
        String::from_utf8(output.stdout).unwrap().split_terminator('\0').map(String::from).collect()
    };
    calls.map(words).collect()
}

#[test]
fn every_command_has_an_example_of_itself_and_every_example_parses() {
    let mut faults = Vec::new();
    for (path, command) in commands() {
        let examples = examples(&command);
        if !examples.iter().any(|words| (words.join(" ") + " ").starts_with(&format!("{path} "))) {
            faults.push(format!("`{path} --help` has no example of it"));
        }
        for words in examples {
            if let Err(error) = Arguments::try_parse_from(&words) {
                faults.push(format!("{words:?}: {error}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_client_command_takes_the_common_options() {
    // The `kafka-*` tools take the flags of Kafka's scripts instead.
    let is_client = |path: &str| path != "klamm serve" && !path.starts_with("klamm kafka-");
    for (path, command) in commands().into_iter().filter(|(path, _)| is_client(path)) {
        let flags = Vec::from_iter(command.get_arguments().filter_map(|it| it.get_long()));
        for flag in ["bootstrap", "command-config", "context", "output", "yes"] {
            assert!(flags.contains(&flag), "`{path}` has no --{flag}");
        }
    }
}
