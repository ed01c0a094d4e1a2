use klamm_metadata::ScramMechanism::{Sha256, Sha512};

use super::*;

const PLAIN: &str = "org.apache.kafka.common.security.plain.PlainLoginModule required";
const SCRAM: &str = "org.apache.kafka.common.security.scram.ScramLoginModule required";
const KEYS: &str = "sasl.oauthbearer.jwks.endpoint.url=https://id.example.com/keys";

fn settings(lines: &[&str]) -> BrokerSettings {
    let base = ["listeners=A://localhost:1", "listener.security.protocol.map=A:SASL_PLAINTEXT"];
    let pairs = base.iter().chain(lines).map(|line| line.split_once('=').unwrap());
    BrokerSettings::from_pairs(pairs).unwrap()
}

fn listener(lines: &[&str], file: &str) -> Result<ListenerLogins, String> {
    ListenerLogins::read(&settings(lines), "A", &jaas::File::read(file.as_bytes()).unwrap())
}

fn client(lines: &[&str]) -> Result<ClientLogin, String> {
    let get = |name: &str| lines.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    ClientLogin::from_properties(get, &jaas::File::default())
}

#[test]
fn plain_users_come_from_the_most_specific_jaas_and_from_the_cluster_only_if_there_is_none() {
    let users = |lines: &[&str], file: &str| {
        let lines = [&["sasl.enabled.mechanisms=plain"], lines].concat();
        format!("{:?}", listener(&lines, file).unwrap().plain.unwrap())
    };
    let own = &*format!("listener.name.a.plain.sasl.jaas.config={PLAIN} user_line=\"x\";");
    let shared = &*format!("sasl.jaas.config={PLAIN} user_shared=\"x\";");
    let general = format!("KafkaServer {{ {SCRAM} user_no=\"x\"; {PLAIN} user_any=\"x\"; }};");
    let both = format!("{general} a.KafkaServer {{ {PLAIN} user_a=\"x\"; }};");
    assert_eq!(users(&[own, shared], &both), r#"Listed(["line"])"#);
    assert_eq!(users(&[shared], &both), r#"Listed(["a"])"#);
    assert_eq!(users(&[shared], &general), r#"Listed(["any"])"#);
    assert_eq!(users(&[shared], ""), r#"Listed(["shared"])"#);
    assert_eq!(users(&[], &format!("KafkaServer {{ {SCRAM}; }};")), "Listed([])");
    assert_eq!(users(&[], ""), "Stored");
}

#[test]
fn what_cannot_be_honoured_is_refused_with_a_remedy() {
    let (plain, bearer) = ("sasl.enabled.mechanisms=PLAIN", "sasl.enabled.mechanisms=OAUTHBEARER");
    let placeholder = format!("sasl.jaas.config={PLAIN} user_ann=\"${{env:ANN}}\";");
    let handler = "listener.name.a.plain.sasl.server.callback.handler.class=com.example.Ldap";
    for (lines, expected) in [
        (&[][..], "sasl.enabled.mechanisms names no way"),
        (&["sasl.enabled.mechanisms=PLAIN,GSSAPI"], "no Kerberos"),
        (&[plain, handler], "PLAIN on listener A: sasl.server.callback.handler.class names"),
        (&[plain, "sasl.login.class=com.example.Login"], "\"com.example.Login\""),
        (&[plain, "sasl.jaas.config=com.example.Ldap required;"], "login module that Klamm"),
        (&[plain, &placeholder], "no config providers"),
        (&[bearer], "anyone could make one"),
        (&[bearer, KEYS, "sasl.oauthbearer.expected.audience=a"], "expected.issuer"),
        (&[bearer, KEYS, "sasl.oauthbearer.expected.issuer=a"], "expected.audience"),
    ] {
        let problem = listener(lines, "").unwrap_err();
        assert!(problem.contains(expected), "{problem:?} lacks {expected:?}");
    }
}

#[test]
fn a_node_logs_in_by_the_named_mechanism_or_else_the_listeners_first() {
    let file =
        format!("KafkaServer {{ {PLAIN} username=p password=1; {SCRAM} username=s password=2; }};");
    let login = |lines: &[&str], file: &str| {
        let lines = [&["sasl.enabled.mechanisms=SCRAM-SHA-256,PLAIN"], lines].concat();
        let file = jaas::File::read(file.as_bytes()).unwrap();
        ClientLogin::of_node(&settings(&lines), "A", "sasl.mechanism.inter.broker.protocol", &file)
    };
    let by = |mechanism, user: &str, password: &str| {
        let proof = Proof::Password { user: user.into(), password: password.into() };
        Ok(Ok(ClientLogin { mechanism, proof }))
    };
    assert_eq!(login(&[], &file), by(Mechanism::Scram(Sha256), "s", "2"));
    let named = ["sasl.mechanism.inter.broker.protocol=PLAIN"];
    assert_eq!(login(&named, &file), by(Mechanism::Plain, "p", "1"));
    let lack = login(&[], "").unwrap().unwrap_err();
    assert!(lack.contains("listener.name.a.scram-sha-256.sasl.jaas.config="), "{lack}");
}

#[test]
fn javas_and_librdkafkas_properties_give_the_same_login_and_debug_shows_no_secret() {
    let jaas = format!("sasl.jaas.config={SCRAM} username=\"ann\" password=\"hunter2\";");
    let java = client(&["sasl.mechanism=SCRAM-SHA-512", &jaas]).unwrap();
    assert_eq!(java.mechanism, Mechanism::Scram(Sha512));
    let names = ["sasl.mechanisms=SCRAM-SHA-512", "sasl.username=ann", "sasl.password=hunter2"];
    assert_eq!(client(&names).as_ref(), Ok(&java));

    let url = "sasl.oauthbearer.token.endpoint.url=https://id.example.com/token";
    let jaas = "sasl.jaas.config=a.B required clientId=app clientSecret=hunter2 extension_x=y;";
    let with_token = client(&["sasl.mechanism=OAUTHBEARER", url, jaas]).unwrap();
    let (id, secret) = ("sasl.oauthbearer.client.id=app", "sasl.oauthbearer.client.secret=hunter2");
    let extensions = "sasl.oauthbearer.extensions=x=y";
    assert_eq!(client(&[url, id, secret, extensions]).as_ref(), Ok(&with_token));
    assert!(!format!("{java:?} {with_token:?}").contains("hunter2"));
    assert!(client(&["sasl.username=ann"]).unwrap_err().contains("sasl.password"));
}

#[test]
fn an_endpoint_is_shown_without_its_secrets() {
    let endpoint = Endpoint::read("", "https://ann:pw@example.com/keys?key=k", &[]).unwrap();
    assert_eq!(endpoint.to_string(), "https://example.com/keys");
}
