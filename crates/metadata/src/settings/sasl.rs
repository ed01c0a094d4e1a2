//! The settings for logins that each listener, or each mechanism on it, may have its own value of.

use super::kind::{Kind, int, long};
use super::table::{Setting, rows};

/// The setting that names a JAAS file, as Java's property of this name does.
pub(super) const JAAS_FILE: &str = "java.security.auth.login.config";

pub(super) const ROWS: &[Setting] = rows! {
    /// The ways to log in at a SASL listener: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and OAUTHBEARER.
    "sasl.enabled.mechanisms", Kind::List, per_listener();
    /// How this broker logs in to others. Unset, by the first mechanism of their listener.
    "sasl.mechanism.inter.broker.protocol", Kind::Text;
    /// How this node logs in to controllers. Unset, by the first mechanism of their listener.
    "sasl.mechanism.controller.protocol", Kind::Text;
    /// A JAAS line. Its `user_NAME` options are the users of PLAIN, and its `username` and `password`
    /// are what this node logs in to others with.
    "sasl.jaas.config", Kind::Secret, per_mechanism();
    /// A client must log in again within this long, or be disconnected. 0 is no limit.
    "connections.max.reauth.ms", long(0), default("0"), per_mechanism();
    /// The largest request from a client that has not logged in.
    "sasl.server.max.receive.size", int(1), default("524288"), per_listener();
    /// The password of `klamm.bootstrap.user`.
    "klamm.bootstrap.password", Kind::Secret;

    /// Where the keys that sign tokens are published, as `https:`, `http:` or `file:`.
    "sasl.oauthbearer.jwks.endpoint.url", Kind::Text, per_mechanism();
    /// How often those keys are read again. A token that names an unknown key has them read sooner.
    "sasl.oauthbearer.jwks.endpoint.refresh.ms", long(1), default("3600000"), per_mechanism();
    /// The least time between two readings of the keys.
    "sasl.oauthbearer.jwks.endpoint.retry.backoff.ms", long(1), default("100"), per_mechanism();
    /// What that time doubles up to while readings fail or bring nothing new.
    "sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms", long(1), default("10000"),
        per_mechanism();
    /// What a token's `iss` must be.
    "sasl.oauthbearer.expected.issuer", Kind::Text, per_mechanism();
    /// A token's `aud` must have one of these.
    "sasl.oauthbearer.expected.audience", Kind::List, per_mechanism();
    /// Whether the expected issuer may be left unset.
    "sasl.oauthbearer.allow.unverified.issuer", Kind::Boolean, default("false"), per_mechanism();
    /// Whether the expected audience may be left unset.
    "sasl.oauthbearer.allow.unverified.audience", Kind::Boolean, default("false"), per_mechanism();
    /// The claim that names a token's user.
    "sasl.oauthbearer.sub.claim.name", Kind::Text, default("sub"), per_mechanism();
    /// How far the identity provider's clock may be from this node's.
    "sasl.oauthbearer.clock.skew.seconds", int(0), default("30"), per_mechanism();
    /// Where this node gets tokens to log in to others with, as `https:`, `http:` or `file:`.
    "sasl.oauthbearer.token.endpoint.url", Kind::Text, per_mechanism();
    /// Who it asks for them as. Unset, the `clientId` of its JAAS.
    "sasl.oauthbearer.client.credentials.client.id", Kind::Text, per_mechanism();
    /// The secret that it asks for them with. Unset, the `clientSecret` of its JAAS.
    "sasl.oauthbearer.client.credentials.client.secret", Kind::Secret, per_mechanism();
    /// The scope that it asks for. Unset, the `scope` of its JAAS.
    "sasl.oauthbearer.scope", Kind::Text, per_mechanism();

    /// Only Kafka's own classes may be named. Naming the one for unsecured tokens turns off their
    /// check.
    "sasl.server.callback.handler.class", Kind::Text, per_mechanism();
    /// Only Kafka's own classes may be named.
    "sasl.client.callback.handler.class", Kind::Text, per_mechanism();
    /// Only Kafka's own class for client credentials may be named.
    "sasl.login.callback.handler.class", Kind::Text, per_mechanism();
    /// Only Kafka's own classes may be named.
    "sasl.login.class", Kind::Text, per_mechanism();
    /// Only Kafka's own classes may be named.
    "sasl.oauthbearer.jwt.validator.class", Kind::Text, per_mechanism();
    /// Only Kafka's own classes for client credentials and for files may be named.
    "sasl.oauthbearer.jwt.retriever.class", Kind::Text, per_mechanism();
};

/// The JAAS file that a JVM's `options`, as in `KAFKA_OPTS`, name. As in Java, the last counts.
pub fn jaas_file_in(options: &str) -> Option<&str> {
    let (before, rest) = options.rsplit_once(&format!("-D{JAAS_FILE}="))?;
    // A second equals sign tells Java to read no other file.
    let rest = rest.strip_prefix('=').unwrap_or(rest);
    let quotes = ['"', '\''];
    let path = match rest.strip_prefix(quotes).or(before.ends_with(quotes).then_some(rest)) {
        Some(quoted) => quoted.split(quotes).next()?,
        None => rest.split(|c: char| c.is_whitespace() || quotes.contains(&c)).next()?,
    };
    // Compose files leave quotes around the whole of the options.
    let path = path.split(" -").next()?;
    Some(path.strip_prefix("file://").or(path.strip_prefix("file:")).unwrap_or(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_jaas_file_is_found_among_other_options_however_it_is_quoted() {
        for (options, expected) in [
            ("-Xmx1g -D@=/a/jaas.conf -Dother=1", Some("/a/jaas.conf")),
            ("-D@=/old -D@==file:/a/jaas.conf\n", Some("/a/jaas.conf")),
            ("-D@=\"/a b/jaas.conf\" -Dother=1", Some("/a b/jaas.conf")),
            ("\"-D@=/a/jaas.conf -Dother=1\"", Some("/a/jaas.conf")),
            ("'-Xmx1g -D@=/a/jaas.conf'", Some("/a/jaas.conf")),
            ("-Xmx1g", None),
        ] {
            assert_eq!(jaas_file_in(&options.replace('@', JAAS_FILE)), expected, "{options}");
        }
    }
}
