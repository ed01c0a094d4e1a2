//! The logins that the clients' tests make. The users are those that kafka-go's have written in.

use std::process::Command;

use anyhow::Result;

use crate::kafka::Program;
use crate::node::Node;
use crate::suites::tool::Tool;

/// Where kafka-go's tests log in.
pub(super) const FIXED_ADDRESS: &str = "localhost:9093";

/// librdkafka's tests of renewal each take a little longer than this.
pub(super) const SHORT_LOGINS: &str = "connections.max.reauth.ms=5000";

const MECHANISMS: [&str; 4] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"];
const PLAIN_USER: (&str, &str) = ("adminplain", "admin-secret");
/// For each length of hash, a user and its password.
const SCRAM_USERS: [(u16, &str, &str); 2] =
    [(256, "adminscram256", "admin-secret-256"), (512, "adminscram512", "admin-secret-512")];

/// Has a node that has yet to start take logins at `address`.
pub(super) fn offer(node: &mut Node, address: &str) {
    node.add_sasl_listener(address, &MECHANISMS, &[PLAIN_USER]);
}

/// Gives the cluster of a running node its users for SCRAM.
pub(super) fn create_users(node: &Node) -> Result<()> {
    SCRAM_USERS.into_iter().try_for_each(|(bits, user, password)| {
        let credential = format!("SCRAM-SHA-{bits}=[password={password}]");
        let arguments = format!("--alter --user {user} --add-config {credential}");
        Tool(Program::Configs, node).run(&arguments).map(drop)
    })
}

/// Points franz-go's tests of logins at `bootstrap`. Its others read none of these variables.
pub(super) fn for_franz_go(command: &mut Command, bootstrap: &str) {
    let [(bits, user, password), _] = SCRAM_USERS;
    command.env("KGO_TEST_SCRAM", format!("{user}:{password}:{bits}"));
    command.env("KGO_TEST_SCRAM_SEEDS", bootstrap).env("KGO_TEST_OAUTH_SEEDS", bootstrap);
}

/// The lines of `test.conf` with which librdkafka's `test` logs in.
pub(super) fn for_librdkafka(test: &str) -> String {
    let [_, (bits, user, password)] = SCRAM_USERS;
    let login = match test.ends_with("oauthbearer") {
        true => format!("sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.config=principal={user}"),
        false => {
            format!(
                "sasl.mechanism=SCRAM-SHA-{bits}\nsasl.username={user}\nsasl.password={password}"
            )
        }
    };
    format!("security.protocol=SASL_PLAINTEXT\n{login}\n")
}
