//! `klamm rule` and `klamm team`.

use serde_json::json;

use crate::harness::{Cli, column};
use crate::manual::Manual;

#[test]
fn the_manual_is_true() {
    Manual::read("docs/governance.md").run(&Cli::new());
}

#[test]
fn a_rule_is_checked_listed_and_deleted() {
    let cli = Cli::new();
    cli.run("rule set r").fails(2, "--dotted-names");
    cli.run("rule set r --max retension.ms=1d").fails(1, "did you mean retention.ms?");
    cli.run("rule set r --pattern a+ --example b").fails(1, "does not match");
    cli.text("topic create old -c klamm.owner=ann");
    cli.text("rule set tidy --require klamm.description --one-of cleanup.policy=delete");
    let settings = json!({ "cleanup.policy": { "one-of": ["delete"] }, "klamm.description": { "required": true } });
    assert_eq!(
        cli.json("rule list"),
        json!([{ "name": "tidy", "mode": "enforce", "settings": settings }])
    );

    assert_eq!(column(&cli.json("rule violations tidy"), "owner"), json!(["ann"]));
    assert_eq!(cli.run("rule violations --exit-code").status, Some(1));
    cli.text("topic alter old -c klamm.description=x");
    cli.text("rule violations --exit-code");

    cli.run("topic create new").fails(1, "klamm.description must be set");
    cli.text("rule warn tidy");
    cli.text("topic create new");
    cli.run("rule delete tidi --yes").fails(1, r#"did you mean "tidy"?"#);
    cli.run("rule delete tidy").fails(1, "pass --yes");
    cli.text("rule delete tidy --yes");
    assert_eq!(cli.json("rule list"), json!([]));
}

#[test]
fn a_team_is_changed_in_steps() {
    let cli = Cli::new();
    cli.run("team set a --member ann").fails(1, "prefixes");
    cli.text("team set a --prefix a. --member ann --max-bytes 1GiB --max-partitions 3");
    cli.run("team set b --prefix a.b").fails(1, "only one owner");
    cli.run("team set a --remove-member bob").fails(1, "is not in team");
    cli.text("team set a --prefix b. --member User:bob --remove-member ann --max-bytes unlimited");
    cli.text("topic create private.b.x -p 3");
    let listed = json!([{
        "name": "a", "description": "", "prefixes": ["a.", "b."], "members": ["User:bob"],
        "partitions_max": 3, "bytes_max": null, "topic_count": 1, "partitions": 3, "bytes": 0,
    }]);
    assert_eq!(cli.json("team list"), listed);
    assert!(cli.text("team list").contains("3 of 3 (full)"));
    cli.text("team delete a --yes");
    cli.text("topic create a.x");
}

#[test]
fn a_member_copies_a_topic_with_no_acl() {
    let cli = Cli::with_settings(&[
        ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
        ("allow.everyone.if.no.acl.found", "true"),
    ]);
    cli.text("team set sales --prefix sales. --member ANONYMOUS");
    // Now no group outside the team is open to it.
    cli.text("acl add someone --allow read --group *");
    cli.text("topic create sales.old");
    cli.pipe("x", "produce sales.old").success();
    assert_eq!(cli.json("topic copy sales.old sales.new")["copied"], 1);
    cli.run("consume sales.new -e -g other").fails(1, "may not use the group");
}
