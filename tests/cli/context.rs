//! `klamm context`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::harness::{Cli, Ended, Running, column};

fn file(cli: &Cli) -> PathBuf {
    cli.home.path().join("klamm/contexts.json")
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

/// Runs a command that has no address but a context's.
fn unaimed(cli: &Cli, arguments: &str) -> Ended {
    Running::start(cli.command(arguments).env_remove("KLAMM_BOOTSTRAP")).wait()
}

#[test]
fn a_context_is_added_chosen_listed_and_removed() {
    let cli = Cli::any();
    cli.text(&format!("context add live -b {} --registry HTTP://localhost:8081/", cli.address));
    cli.run("context add live").fails(1, "--replace");
    cli.run("context use liev").fails(1, "there is no context \"liev\"; did you mean \"live\"?");
    assert_eq!(unaimed(&cli, "context use live").success(), "Commands now use context \"live\".\n");
    let expected = json!([{
        "name": "live", "current": true, "bootstrap": cli.address, "protocol": "PLAINTEXT",
        "user": null, "registry": "http://localhost:8081",
    }]);
    assert_eq!(cli.json("context list"), expected);

    unaimed(&cli, "topic create t").success();
    unaimed(&cli, "topic delete t").fails(1, &format!("at {} (context \"live\")", cli.address));
    cli.text("context remove live");
    assert_eq!(cli.json("context list"), json!([]));
    cli.run("topic list --context live").fails(1, "there is no context");
}

#[test]
fn a_named_context_beats_the_environment_which_beats_the_current_one() {
    let (live, cli) = (Cli::any(), Cli::without_node());
    cli.text(&format!("context add live -b {}", live.address));
    cli.text(&format!("context add dead -b {} --use", cli.address));
    assert_eq!(cli.json("topic list --context live"), json!([]));
    assert_eq!(cli.json(&format!("topic list --context dead -b {}", live.address)), json!([]));
    let mut listing = cli.command("topic list");
    Running::start(listing.env("KLAMM_BOOTSTRAP", &live.address)).wait().success();
    unaimed(&cli, "topic list").fails(1, "in context \"dead\": nothing is listening");
}

#[test]
fn the_current_contexts_properties_go_only_to_its_own_address() {
    let cli = Cli::any();
    cli.text("context add saved --use");
    let damaged = fs::read_to_string(file(&cli)).unwrap().replace("PLAINTEXT", "DAMAGED");
    fs::write(file(&cli), damaged).unwrap();
    unaimed(&cli, "topic list").fails(1, "cannot use context \"saved\": security.protocol");
    unaimed(&cli, &format!("topic list -b {}", cli.address)).success();
}

#[test]
fn the_file_is_for_its_owner_alone_and_its_text_is_never_quoted() {
    let cli = Cli::without_node();
    cli.text("context add a");
    assert_eq!((mode(&file(&cli)), mode(file(&cli).parent().unwrap())), (0o600, 0o700));

    let saved = fs::read_to_string(file(&cli)).unwrap();
    fs::write(file(&cli), format!("\u{feff}{}", saved.replace('\n', "\r\n"))).unwrap();
    assert_eq!(column(&cli.json("context list"), "name"), json!(["a"]));
    fs::write(file(&cli), r#"{"contexts": "hunter2"}"#).unwrap();
    let damaged = cli.run("context add b");
    assert!(!damaged.stderr.contains("hunter2"));
    damaged.fails(1, "line 1, column");
    fs::set_permissions(file(&cli), Permissions::from_mode(0o644)).unwrap();
    cli.run("context list").fails(1, "chmod 600");
}

#[test]
fn contexts_that_are_added_at_once_are_all_kept() {
    let cli = Cli::without_node();
    let adding = Vec::from_iter((0..8).map(|n| cli.spawn(&format!("context add c{n}"))));
    adding.into_iter().for_each(|it| drop(it.wait().success()));
    assert_eq!(cli.json("context list").as_array().unwrap().len(), 8);
}
