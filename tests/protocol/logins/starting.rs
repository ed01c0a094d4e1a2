//! The first user, JAAS files, and settings that a node must not start with.

use std::fs;

use super::*;

#[test]
fn the_first_user_is_made_once_from_a_file_that_can_then_go() {
    let mut node = plan(&[]);
    let file = node.data().with_file_name("password");
    node.settings.retain(|setting| !setting.starts_with("klamm.bootstrap.password="));
    node.settings.push(format!("klamm.bootstrap.password.file={}", file.display()));
    assert!(node.fail_to_start().contains("cannot use klamm.bootstrap.password.file"));

    fs::write(&file, "\u{feff}admin-secret\r\n").unwrap();
    node.resume();
    admin(&node).alter_user(&set_password_request("admin", "changed"));
    fs::remove_file(&file).unwrap();
    let mut admin = node.crash_and_resume().logged_in(SCRAM, "admin", "changed");

    let mut both = delete_user_request("admin");
    both.deletions.push_mut(both.deletions[0].clone()).mechanism = 2;
    admin.alter_user(&both);
    fs::write(&file, "admin-secret").unwrap();
    assert!(node.crash_and_resume().log_in(SCRAM, "admin", "admin-secret").is_err());
}

#[test]
fn a_cluster_that_ran_open_gets_its_first_user_when_it_is_secured() {
    let mut node = Node::start(&[]);
    node.connect().topic(&[]);
    node.stop();
    node.settings = plan(&[]).settings.clone();
    node.resume();
    assert_served(&mut admin(&node));
}

#[test]
fn a_jaas_file_lists_the_users_of_plain() {
    let mut node = plan(&[]);
    let file = node.data().with_file_name("jaas.conf");
    node.settings.retain(|setting| !setting.contains("jaas"));
    node.settings.push(format!("java.security.auth.login.config={}", file.display()));
    fs::write(&file, format!("KafkaServer {{\r\n{PLAIN_MODULE}\r\nuser_cat=\"hunter2;\r\n}};"))
        .unwrap();
    let complaint = node.fail_to_start();
    assert!(
        complaint.contains("jaas.conf\": line 3") && !complaint.contains("hunter2"),
        "{complaint}"
    );

    fs::write(&file, fs::read_to_string(&file).unwrap().replace("hunter2", "hunter2\"")).unwrap();
    node.resume();
    assert_eq!(node.connect().log_in("PLAIN", "cat", "hunter2"), Ok(0));
    assert!(node.connect().log_in("PLAIN", "admin", "admin-secret").is_err());
}

#[test]
fn a_node_does_not_start_with_a_check_of_logins_that_it_cannot_make() {
    let handler = "listener.name.sasl_plaintext.plain.sasl.server.callback.handler.class=a.Ldap";
    for (setting, expected) in [
        (handler, "names \"a.Ldap\", which Klamm cannot run"),
        ("sasl.enabled.mechanisms=GSSAPI", "no Kerberos"),
        ("sasl.enabled.mechanisms=OAUTHBEARER", "sasl.oauthbearer.jwks.endpoint.url"),
    ] {
        let complaint = plan(&[setting]).fail_to_start();
        assert!(complaint.contains(expected), "{complaint}");
    }
}
