//! What a connection may do before, during and after its login.

use std::thread::sleep;
use std::time::{Duration, Instant};

use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::messages::sasl_authenticate::SaslAuthenticateRequest;
use klamm_wire::messages::sasl_handshake::SaslHandshakeRequest;

use super::*;

const LOGINS: [(&str, &str); 3] = [("PLAIN", "ann"), (SCRAM, "admin"), ("SCRAM-SHA-512", "admin")];

#[test]
fn the_right_password_logs_in_after_either_handshake() {
    let node = start(&[]);
    for (mechanism, user) in LOGINS {
        let (mut client, mut old_client) = (node.connect(), node.connect());
        client.assert_open();
        assert_eq!(client.log_in(mechanism, user, &format!("{user}-secret")), Ok(0));
        assert_served(&mut client);
        old_client.log_in_bare(mechanism, user, &format!("{user}-secret"));
        assert_served(&mut old_client);
    }
}

#[test]
fn a_wrong_password_and_an_unknown_user_are_refused_alike_and_told_apart_only_in_the_log() {
    let node = start(&[]);
    for (mechanism, user) in LOGINS {
        let refusal = |user: &str| {
            let mut client = node.connect();
            let refusal = client.log_in(mechanism, user, "hunter2").unwrap_err();
            client.assert_closed("a failed login");
            refusal
        };
        assert_eq!(refusal(user), refusal("no\nbody"));
    }
    let mut old_client = node.connect();
    old_client.shake_hands(0, "PLAIN");
    old_client.write(&sized(b"\0ann\0hunter2"));
    old_client.assert_closed("a failed login");

    let log = node.log();
    let count = |words: [&str; 2]| {
        log.lines().filter(|it| words.iter().all(|word| it.contains(word))).count()
    };
    assert_eq!(count([r#""no\nbody""#, "no such user"]), 3);
    assert_eq!(count([r#"of "a"#, "the password is wrong"]), 4);
    assert!(!log.contains("hunter2") && !log.contains("-secret"), "{log}");
}

#[test]
fn an_unknown_user_has_a_salt_of_its_own_that_outlives_a_restart() {
    let mut node = start(&[]);
    let salts = |node: &Node| {
        ["admin", "nobody", "no-one"].map(|user| {
            let mut client = node.connect();
            client.shake_hands(1, SCRAM);
            let challenge = client.authenticate(format!("n,,n={user},r=x")).auth_bytes;
            str::from_utf8(&challenge).unwrap().split_once(",s=").unwrap().1.to_owned()
        })
    };
    let [real, one, other] = salts(&node);
    assert!(one != other && one.len() == real.len() && one.ends_with(",i=4096"), "{real} {one}");
    node.crash_and_resume();
    assert_eq!(salts(&node), [real, one, other]);
}

#[test]
fn nothing_but_api_versions_is_served_until_a_login_has_succeeded() {
    let node = start(&[]);
    let stages: [fn(&mut Client); 4] = [
        |_| {},
        |client| client.assert_open(),
        |client| client.shake_hands(1, "PLAIN"),
        |client| {
            client.shake_hands(1, SCRAM);
            assert_eq!(client.authenticate("n,,n=admin,r=x").error_code, ErrorCode::NONE);
        },
    ];
    for stage in stages {
        let mut client = node.connect();
        stage(&mut client);
        client.send(&metadata_request("made-by-a-stranger", true));
        client.assert_closed("a request before the login");
    }
    let mut client = node.connect();
    client.send(&SaslAuthenticateRequest { auth_bytes: "\0ann\0ann-secret".into() });
    client.assert_closed("a login with no handshake");
    await_log(&node, "sent Metadata before it had logged in");
    assert_eq!(
        admin(&node)
            .ask(&MetadataRequest { topics: None, ..default() })
            .topics
            .iter()
            .filter(|it| !it.is_internal)
            .count(),
        0
    );
}

#[test]
fn a_client_that_keeps_coming_without_a_login_cannot_fill_the_log() {
    let node = start(&[]);
    wait_until("the log to leave lines out", || {
        for _ in 0..100 {
            let mut client = node.connect();
            client.send(&MetadataRequest::default());
            client.assert_closed("a request before the login");
        }
        node.log().contains("leaving out further lines")
    });
}

#[test]
fn a_version_that_is_too_new_is_answered_before_the_login() {
    let node = start(&[]);
    let (mut client, mut frame) =
        (node.connect(), unsized_frame(3, &ApiVersionsRequest::default()));
    frame[2..4].copy_from_slice(&99i16.to_be_bytes());
    client.write(&sized(&frame));
    assert_eq!(client.read_frame()[4..6], ErrorCode::UNSUPPORTED_VERSION.0.to_be_bytes());
    let apis = client.ask_at(0, &ApiVersionsRequest::default()).api_keys;
    assert!(apis.iter().any(|api| (api.api_key, api.min_version) == (17, 0)));
    assert_served(&mut client.logged_in("PLAIN", "ann", "ann-secret"));
}

#[test]
fn a_mechanism_that_is_not_offered_is_answered_with_those_that_are() {
    let node = start(&["listener.name.sasl_plaintext.sasl.enabled.mechanisms=SCRAM-SHA-512"]);
    let mut client = node.connect();
    let response = client.ask(&SaslHandshakeRequest { mechanism: "PLAIN".into() });
    assert_eq!(response.error_code, ErrorCode::UNSUPPORTED_SASL_MECHANISM);
    assert_eq!(response.mechanisms, ["SCRAM-SHA-512"]);
    client.assert_closed("a mechanism that is not offered");
}

#[test]
fn a_listener_without_logins_says_so_and_goes_on() {
    let broker = Broker::any();
    let mut client = broker.connect();
    let response = client.ask(&SaslHandshakeRequest { mechanism: "PLAIN".into() });
    assert_eq!((response.error_code, response.mechanisms), (ErrorCode::ILLEGAL_SASL_STATE, vec![]));
    assert_eq!(client.authenticate("\0ann\0x").error_code, ErrorCode::ILLEGAL_SASL_STATE);
    client.assert_open();
}

#[test]
fn frames_are_small_until_the_login() {
    let node = start(&[]);
    let mut stranger = node.connect();
    stranger.write(&524_289i32.to_be_bytes());
    stranger.assert_closed("a large frame");
    await_log(&node, "sasl.server.max.receive.size");

    let mut client = admin(&node);
    let topic = client.topic(&[]);
    assert_eq!(client.append(&topic, &batch(&[&"x".repeat(600_000)])), 0);
}

#[test]
fn a_client_that_does_not_log_in_in_time_is_disconnected() {
    let node = start(&["klamm.login.timeout.ms=1000"]);
    let (mut silent, mut stalled) = (node.connect(), node.connect());
    stalled.shake_hands(1, "PLAIN");
    silent.assert_closed("silence");
    stalled.assert_closed("half a login");
    await_log(&node, "klamm.login.timeout.ms");
}

#[test]
fn after_a_failure_even_the_right_password_waits_its_turn() {
    let node = start(&["connection.failed.authentication.delay.ms=400"]);
    let (mut guesser, began) = (node.connect(), Instant::now());
    guesser.shake_hands(1, "PLAIN");
    guesser.send(&SaslAuthenticateRequest { auth_bytes: "\0ann\0guess".into() });
    // It does not wait to be refused.
    await_log(&node, "the password is wrong");
    assert_eq!(node.connect().log_in("PLAIN", "ann", "ann-secret"), Ok(0));
    assert!(began.elapsed() >= Duration::from_millis(400));
}

#[test]
fn a_login_that_has_ended_serves_nothing_until_its_own_user_renews_it() {
    let node = start(&["listener.name.sasl_plaintext.plain.connections.max.reauth.ms=1000"]);
    let [mut renews, mut forgets, mut other_user, mut other_way] =
        [(); 4].map(|()| node.connect().logged_in("PLAIN", "ann", "ann-secret"));
    let mut unlimited = admin(&node);
    unlimited.alter_user(&set_password_request("ann", "ann-secret"));
    sleep(Duration::from_millis(1000));

    assert_eq!(renews.log_in("PLAIN", "ann", "ann-secret"), Ok(1000));
    assert_served(&mut renews);
    forgets.send(&MetadataRequest::default());
    forgets.assert_closed("a request after the login ended");
    assert!(other_user.log_in("PLAIN", "bob", "bob-secret").unwrap_err().contains("same user"));
    assert!(other_way.log_in(SCRAM, "ann", "ann-secret").unwrap_err().contains("same user"));
    other_user.assert_closed("a change of user");

    let response = unlimited.ask(&SaslHandshakeRequest { mechanism: SCRAM.into() });
    assert_eq!(response.error_code, ErrorCode::ILLEGAL_SASL_STATE);
    assert_served(&mut unlimited);
}

#[test]
fn a_renewal_is_answered_after_the_writes_that_came_before_it() {
    let node = start(&["connections.max.reauth.ms=600000"]);
    let mut client = node.connect().logged_in("PLAIN", "ann", "ann-secret");
    let request = produce_request(&client.topic(&[("flush.messages", "1")]), &[(0, batch(&["a"]))]);
    let writes = [(); 3].map(|()| client.send(&request));
    let handshake = client.send(&SaslHandshakeRequest { mechanism: "PLAIN".into() });
    assert_eq!(writes.map(|write| produced(client.receive(write)).base_offset), [0, 1, 2]);
    assert_eq!(client.receive(handshake).error_code, ErrorCode::NONE);
    assert_eq!(client.authenticate("\0ann\0ann-secret").session_lifetime_ms, 600_000);
}
