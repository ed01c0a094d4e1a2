//! `klamm acl`.

use serde_json::json;

use crate::harness::{Cli, column};
use crate::manual::Manual;

fn guarded() -> Cli {
    Cli::with_settings(&[
        ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
        ("super.users", "User:ANONYMOUS"),
    ])
}

/// Each ACL that `acl list` shows, in a few words.
fn listed(cli: &Cli, arguments: &str) -> Vec<String> {
    let rows = cli.json(format!("acl list {arguments}").trim_end());
    let brief = |row: &serde_json::Value| {
        ["permission", "action", "name"].map(|field| row[field].as_str().unwrap()).join(" ")
    };
    rows.as_array().unwrap().iter().map(brief).collect()
}

#[track_caller]
fn assert_checks(cli: &Cli, question: &str, allowed: bool, reason: &str) {
    let finding = &cli.json(&format!("acl check {question}"))[0];
    assert_eq!(json!([finding["allowed"], finding["reason"]]), json!([allowed, reason]));
    let status = cli.run(&format!("acl check {question} --exit-code")).status;
    assert_eq!(status, Some(i32::from(!allowed)), "{question}");
}

#[test]
fn acls_are_added_listed_and_removed() {
    let cli = guarded();
    cli.text("acl add ann --producer --topic orders --transactional-id pay");
    let producer =
        ["write orders", "create orders", "describe orders", "write pay", "describe pay"];
    assert_eq!(listed(&cli, "ann"), producer.map(|it| format!("allow {it}")));
    cli.text("acl add User:bob --consumer --topic ord --group app. --prefixed");
    assert_eq!(listed(&cli, "bob"), ["allow read ord", "allow describe ord", "allow read app."]);
    let expected = json!({ "added": [{
        "principal": "User:*", "permission": "deny", "action": "describe-configs",
        "resource_type": "topic", "name": "*", "prefixed": false, "host": "10.0.0.0/8",
    }]});
    assert_eq!(cli.json("acl add * --deny DESCRIBE_CONFIGS --topic * --host 10.0.0.0/8"), expected);
    let bearing = ["deny describe-configs *", "allow read ord", "allow describe ord"];
    assert_eq!(listed(&cli, "--topic ordeal"), bearing);
    assert_eq!(listed(&cli, "bob --topic orders"), bearing);

    cli.run("acl remove ann --allow create").fails(1, "pass --yes");
    cli.run("acl remove bob --topic ord --yes").fails(1, "has 3 ACLs, and none that matches");
    let removed = cli.json("acl remove ann --allow create,describe --topic orders --yes");
    assert_eq!(column(&removed["removed"], "action"), json!(["create", "describe"]));
    cli.text("acl remove bob --yes");
    cli.text("acl remove * --host 10.0.0.0/8 --yes");
    assert_eq!(listed(&cli, ""), ["allow write orders", "allow write pay", "allow describe pay"]);
}

#[test]
fn check_names_the_rule_that_decides() {
    let cli = guarded();
    cli.text("acl add ann --allow write --topic sales. --prefixed");
    cli.text("acl add * --deny write --topic sales.eu --host 10.0.0.0/8");
    cli.text("acl add ops --allow create,delete --cluster");
    let prefixed = "an ACL says Allow User:ann Write on Topic:sales. (prefixed)";
    for (question, allowed, reason) in [
        ("ann write --topic sales.eu", true, prefixed),
        ("ann describe --topic sales.us", true, prefixed),
        (
            "ann write --topic sales.eu --host 10.1.2.3",
            false,
            "an ACL says Deny User:* Write on Topic:sales.eu from 10.0.0.0/8",
        ),
        ("ann read --topic sales.eu", false, "no ACL allows it"),
        (
            "ops create --topic any",
            true,
            "an ACL says Allow User:ops Create on Cluster:kafka-cluster",
        ),
        ("ANONYMOUS alter --cluster", true, "the principal is in super.users"),
    ] {
        assert_checks(&cli, question, allowed, reason);
    }
}

#[test]
fn check_names_the_team_unless_an_acl_comes_first() {
    let cli = guarded();
    cli.text("team set sales --prefix sales. --member ann");
    cli.text("acl add ann --deny delete --topic sales.eu");
    for (question, allowed, reason) in [
        ("ann write --topic sales.eu", true, "the principal is in team sales, which owns it"),
        ("ann write --subject sales.eu-key", true, "the principal is in team sales, which owns it"),
        (
            "ann delete --topic sales.eu",
            false,
            "an ACL says Deny User:ann Delete on Topic:sales.eu",
        ),
        ("bob read --topic public.sales.eu", true, "team sales has made it public"),
        ("bob read --group sales.app", false, "team sales owns it, and no ACL allows this"),
    ] {
        assert_checks(&cli, question, allowed, reason);
    }
}

#[test]
fn acls_on_subjects_are_like_any_other() {
    let cli = guarded();
    cli.text("acl add ann --producer --topic t --subject t-value");
    let on_subject = ["allow read t-value", "allow write t-value"];
    assert_eq!(listed(&cli, "--subject t-value"), on_subject);
    assert_eq!(listed(&cli, "")[3..], on_subject);
    assert_checks(&cli, "ann write --subject t", false, "no ACL allows it");
    assert_checks(
        &cli,
        "ann write --subject t-value",
        true,
        "an ACL says Allow User:ann Write on Subject:t-value",
    );

    let file = cli.text("export");
    cli.text("acl remove ann --yes");
    assert_eq!(listed(&cli, ""), [""; 0]);
    cli.pipe(file, "apply -").success();
    assert_eq!(listed(&cli, "--subject t-value"), on_subject);
}

#[test]
fn an_acl_that_would_do_nothing_is_refused() {
    let cli = guarded();
    for (arguments, status, message) in [
        ("ann --topic t", 2, "--allow"),
        ("ann --allow read", 2, "--topic"),
        ("ann --consumer --topic t", 2, "--group"),
        ("ann --allow raed --topic t", 2, "the actions are all, read, write"),
        ("ann --allow read --topic t --host localhost", 2, "addresses and not names"),
        ("ann --allow write --group g", 1, "write does not apply to a group"),
        ("ann --producer --topic t --group g", 1, "no right on a group"),
        ("ann --allow read --topic sales.*", 1, "--prefixed"),
        ("ann --allow read --topic * --prefixed", 1, "no wildcard"),
    ] {
        cli.run(&format!("acl add {arguments}")).fails(status, message);
    }
    assert_eq!(listed(&cli, ""), [""; 0]);
}

#[test]
fn with_no_authorizer_the_commands_say_how_to_get_one() {
    let cli = Cli::new();
    cli.run("acl list").fails(1, "set authorizer.class.name");
    assert!(cli.text("acl check ann read --topic t").contains("because there is no authorizer"));
}

#[test]
fn the_manuals_examples_work() {
    Manual::read("docs/acls.md").run(&guarded());
}
