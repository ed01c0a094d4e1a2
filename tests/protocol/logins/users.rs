//! The cluster's own users.

use klamm_wire::messages::alter_user_scram_credentials::AlterUserScramCredentialsRequest;
use klamm_wire::messages::describe_user_scram_credentials::{
    DescribeUserScramCredentialsRequest, UserName,
};
use klamm_wire::messages::fetch::FetchRequest;

use super::*;

#[test]
fn a_new_password_counts_from_its_reply_on_and_closes_nothing() {
    let node = start(&[]);
    let mut admin = admin(&node);
    admin.alter_user(&set_password_request("c,a=t", "one"));
    let mut client = node.connect().logged_in(SCRAM, "c,a=t", "one");
    assert!(node.connect().log_in("SCRAM-SHA-512", "c,a=t", "one").is_err());
    assert!(node.connect().log_in("PLAIN", "c,a=t", "one").is_err(), "PLAIN has its own users");

    admin.alter_user(&set_password_request("c,a=t", "two"));
    assert!(node.connect().log_in(SCRAM, "c,a=t", "one").is_err());
    assert_eq!(node.connect().log_in(SCRAM, "c,a=t", "two"), Ok(0));
    assert_served(&mut client);
}

#[test]
fn deleting_a_user_closes_its_connections_whatever_they_wait_for() {
    let node = start(&[]);
    let mut admin = admin(&node);
    let (topic, group) = (admin.topic(&[]), admin.group());
    admin.alter_user(&set_password_request("ann", "stored"));
    let [idle, mut polling, mut pipelining, mut joining] =
        [(); 4].map(|()| node.connect().logged_in(SCRAM, "ann", "stored"));
    let mut namesake = node.connect().logged_in("PLAIN", "ann", "ann-secret");

    let poll =
        FetchRequest { max_wait_ms: FOREVER_MS, min_bytes: 1, ..fetch_request(&topic, &[(0, 0)]) };
    polling.send(&poll);
    pipelining.send(&poll);
    pipelining.send(&MetadataRequest::default());
    let mut member = Member::of(&group);
    admin.join_alone(Member::of(&group));
    joining.introduce(&mut member);
    joining.send(&member.join_request());
    wait_until("the join to wait", || admin.describe_group(&group).members.len() == 2);

    admin.alter_user(&delete_user_request("ann"));
    for mut client in [idle, polling, pipelining, joining] {
        client.assert_closed("deleting its user");
    }
    assert!(node.connect().log_in(SCRAM, "ann", "stored").is_err());
    assert_served(&mut namesake);

    admin.alter_user(&delete_user_request("admin"));
    admin.assert_closed("deleting oneself, once that is answered,");
}

#[test]
fn a_user_that_is_deleted_in_the_middle_of_its_login_is_refused() {
    use klamm_security::login::scram::{Greeting, SaltedPassword};

    let node = start(&[]);
    let (mut client, greeting) = (node.connect(), Greeting::new("admin", &[0; 32]));
    client.shake_hands(1, SCRAM);
    let answer = client.authenticate(greeting.message()).auth_bytes;
    let challenge = greeting.hear(&answer).unwrap();
    admin(&node).alter_user(&delete_user_request("admin"));

    let (hash, password) = (klamm_metadata::ScramMechanism::Sha256, "admin-secret".into());
    let salted = SaltedPassword::derive(hash, &password, &challenge.salt, challenge.iterations);
    let response = client.authenticate(challenge.prove(&salted).0);
    assert_eq!(response.error_code, ErrorCode::SASL_AUTHENTICATION_FAILED);
}

#[test]
fn plain_with_no_jaas_takes_the_clusters_users_and_forgets_an_old_password() {
    let mut node = plan(&[]);
    node.settings.retain(|setting| !setting.contains("jaas"));
    node.resume();
    let verdict = |password| node.connect().log_in("PLAIN", "cat", password).is_ok();
    let mut admin = node.connect().logged_in("PLAIN", "admin", "admin-secret");
    admin.alter_user(&set_password_request("cat", "one"));
    assert_eq!(["one", "one", "two"].map(verdict), [true, true, false]);
    admin.alter_user(&set_password_request("cat", "two"));
    assert_eq!(["one", "two"].map(verdict), [false, true]);

    let mut client = node.connect().logged_in("PLAIN", "cat", "two");
    admin.alter_user(&delete_user_request("cat"));
    client.assert_closed("deleting its user");
    assert!(!verdict("two"));
}

#[test]
fn each_user_of_a_request_is_changed_wholly_or_not_at_all() {
    let node = Node::start(&[]);
    let mut client = node.connect();
    let set = |user, mechanism, iterations| {
        let mut upsertion = only(set_password_request(user, "x").upsertions);
        (upsertion.mechanism, upsertion.iterations) = (mechanism, iterations);
        upsertion
    };
    let long = "e".repeat(1025);
    let response = client.ask(&AlterUserScramCredentialsRequest {
        deletions: delete_user_request("d").deletions,
        upsertions: [
            ("a", 1, 4096),
            ("a", 2, 8192),
            ("b", 1, 4096),
            ("b", 2, 1),
            ("c", 1, 4096),
            ("c", 1, 4096),
            ("d", 2, 4096),
            (&long, 1, 4096),
        ]
        .map(|(user, mechanism, iterations)| set(user, mechanism, iterations))
        .into(),
    });
    let codes = Vec::from_iter(response.results.iter().map(|it| it.error_code.to_string()));
    let unacceptable = "UNACCEPTABLE_CREDENTIAL";
    assert_eq!(
        codes,
        ["NONE", unacceptable, "DUPLICATE_RESOURCE", "RESOURCE_NOT_FOUND", unacceptable]
    );

    let all = only(client.ask(&DescribeUserScramCredentialsRequest { users: None }).results);
    let infos = Vec::from_iter(all.credential_infos.iter().map(|it| (it.mechanism, it.iterations)));
    assert_eq!((&*all.user, infos), ("a", vec![(1, 4096), (2, 8192)]));
    let users = Some(vec![UserName { name: "b".into() }]);
    let missing = only(client.ask(&DescribeUserScramCredentialsRequest { users }).results);
    assert_eq!(missing.error_code, ErrorCode::RESOURCE_NOT_FOUND);
}

#[test]
fn a_login_is_the_principal_that_acls_judge_and_only_administrators_manage_users() {
    let authorizer =
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer";
    let node = start(&[authorizer, "super.users=User:admin"]);
    let mut ann = node.connect().logged_in("PLAIN", "ann", "ann-secret");
    let denied = ErrorCode::CLUSTER_AUTHORIZATION_FAILED;
    assert_eq!(only(ann.ask(&set_password_request("admin", "mine")).results).error_code, denied);
    let listing = ann.ask(&DescribeUserScramCredentialsRequest { users: None });
    assert_eq!((listing.error_code, listing.results), (denied, vec![]));
    admin(&node).alter_user(&set_password_request("cat", "x"));
}
