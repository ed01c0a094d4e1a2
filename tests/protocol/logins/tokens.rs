//! OAUTHBEARER.

use std::time::Duration;

use base64::prelude::*;
use klamm_certificates::Authority;
use klamm_wire::messages::sasl_authenticate::SaslAuthenticateRequest;
use serde_json::json;

use super::*;

const BEARER: &str = "OAUTHBEARER";

fn start_for(provider: &Provider, settings: &[&str]) -> Node {
    let mut node = plan(&["sasl.enabled.mechanisms=OAUTHBEARER"]);
    node.settings.extend(provider.settings());
    node.settings.extend(settings.iter().map(|&setting| setting.into()));
    node.resume();
    node
}

fn passes(node: &Node, token: &str) -> bool {
    let verdict = node.connect().log_in(BEARER, "", token);
    verdict.inspect_err(|refusal| assert_eq!(refusal, r#"{"status":"invalid_token"}"#)).is_ok()
}

fn unsigned(token: &str) -> String {
    let claims = token.split('.').nth(1).unwrap();
    format!("{}.{claims}.", BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#))
}

/// A client that is neither let in nor refused tries again.
fn assert_not_judged(node: &Node, token: &str) {
    let mut client = node.connect();
    client.shake_hands(1, BEARER);
    client.send(&SaslAuthenticateRequest {
        auth_bytes: format!("n,,\x01auth=Bearer {token}\x01\x01").into(),
    });
    client.assert_closed("a token with no keys to check it");
}

#[test]
fn only_a_sound_token_of_the_provider_logs_in() {
    let provider = Provider::start(None);
    let (node, sound) = (start_for(&provider, &[]), provider.token(json!({})));
    assert_served(&mut node.connect().logged_in(BEARER, "", &sound));
    let mut old_client = node.connect();
    old_client.log_in_bare(BEARER, "", &sound);
    assert_served(&mut old_client);

    let seconds = now().0 / 1000;
    for (token, reason) in [
        (provider.token(json!({"exp": seconds - 1})), "the token expired"),
        (provider.token(json!({"nbf": seconds + 600})), "not valid for another"),
        (provider.token(json!({"aud": "other"})), "audience \"other\""),
        (provider.token(json!({"iss": "other"})), "issuer \"other\""),
        (Provider::start(None).token(json!({})), "signature is wrong"),
        (unsigned(&sound), "not signed"),
    ] {
        assert!(!passes(&node, &token), "{reason}");
        let (log, claims) = (node.log(), token.split('.').nth(1).unwrap());
        assert!(log.contains(reason) && !log.contains(claims), "{log}");
    }
}

#[test]
fn a_login_ends_with_its_token() {
    let provider = Provider::start(None);
    let node = start_for(&provider, &[]);
    let [mut renews, mut forgets] = [(); 2].map(|()| node.connect());
    provider.state().token_seconds = 2.0;
    for client in [&mut renews, &mut forgets] {
        let lifetime_ms = client.log_in(BEARER, "", &provider.token(json!({}))).unwrap();
        assert!((1..=2000).contains(&lifetime_ms), "{lifetime_ms}");
    }
    provider.state().token_seconds = 600.0;
    renews.log_in(BEARER, "", &provider.token(json!({}))).unwrap();
    std::thread::sleep(Duration::from_secs(2));
    assert_served(&mut renews);
    forgets.send(&MetadataRequest::default());
    forgets.assert_closed("a request after the token ended");
}

#[test]
fn the_first_token_of_a_new_key_logs_in_and_the_old_key_stops_counting() {
    let provider = Provider::start(None);
    let (node, old) = (start_for(&provider, &[]), provider.token(json!({})));
    assert!((0..20).all(|_| passes(&node, &old)));
    assert!(provider.state().key_requests <= 2, "a known key needs no request");
    provider.rotate();
    assert!(passes(&node, &provider.token(json!({}))));
    assert!(!passes(&node, &old));
}

#[test]
fn a_node_starts_and_goes_on_while_the_provider_is_down() {
    let provider = Provider::start(None);
    provider.state().is_down = true;
    let often = ["refresh.ms=20", "retry.backoff.max.ms=100"]
        .map(|it| format!("sasl.oauthbearer.jwks.endpoint.{it}"));
    let (node, token) = (start_for(&provider, &[&often[0], &often[1]]), provider.token(json!({})));
    assert_not_judged(&node, &token);

    provider.state().is_down = false;
    await_log(&node, "read 1 keys");
    provider.state().is_down = true;
    wait_until("a refresh to fail", || node.log().matches("it answered 503").count() == 2);
    assert!(passes(&node, &token));
}

#[test]
fn keys_come_by_https_only_from_a_trusted_server() {
    let authority = Authority::new("CN=Providers");
    let provider = Provider::start(Some(&authority.issue("CN=localhost").pem()));
    let token = provider.token(json!({}));
    let stranger = start_for(&provider, &[]);
    assert_not_judged(&stranger, &token);
    await_log(&stranger, "certificate");

    let file = stranger.data().with_file_name("authority.pem");
    std::fs::write(&file, authority.pem()).unwrap();
    let jaas = format!(
        "sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule \
         required ssl.truststore.location={file:?} ssl.truststore.type=PEM;"
    );
    assert!(passes(&start_for(&provider, &[&jaas]), &token));
}

#[test]
fn keys_may_be_in_a_file_and_unsigned_tokens_pass_only_where_their_class_is_named() {
    let (provider, directory) = (Provider::start(None), tempfile::tempdir().unwrap());
    let (file, token) = (directory.path().join("keys.json"), provider.token(json!({})));
    std::fs::write(&file, provider.keys().to_string()).unwrap();
    let url = format!("sasl.oauthbearer.jwks.endpoint.url=file://{}", file.display());
    assert!(passes(&start_for(&provider, &[&url]), &token));
    assert_eq!(provider.state().key_requests, 0);

    let class = "sasl.server.callback.handler.class=org.apache.kafka.common.security.oauthbearer.\
                 internals.unsecured.OAuthBearerUnsecuredValidatorCallbackHandler";
    let node = start_for(&provider, &[class]);
    assert!(passes(&node, &unsigned(&token)));
    assert!(!passes(&node, &unsigned(&provider.token(json!({"exp": 1})))));
    await_log(&node, "anyone can log in there as anyone");
}
