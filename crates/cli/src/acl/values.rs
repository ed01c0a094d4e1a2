//! Parsers for the principals, actions and hosts in arguments.

use std::net::IpAddr;

use klamm_metadata::{Action, Hosts};

use crate::parse;
use crate::words::{self, is_spelling, word};

pub(super) fn principal(text: &str) -> Result<String, String> {
    let principal = words::principal(text);
    if principal == "User:" { Err("it names nobody".into()) } else { parse::name(&principal) }
}

/// Takes Kafka's spellings too: `DescribeConfigs` and `DESCRIBE_CONFIGS`.
pub(super) fn action(text: &str) -> Result<Action, String> {
    let known = Action::ALL.iter().find(|action| is_spelling(text, &word(action)));
    known.copied().ok_or_else(|| format!("the actions are {}", listed(Action::ALL)))
}

pub(super) fn listed(actions: &[Action]) -> String {
    Vec::from_iter(actions.iter().map(word)).join(", ")
}

/// Kafka compares a single address as text, so an IPv6 one is spelled as Java does.
pub(super) fn host(text: &str) -> Result<String, String> {
    let text = text.trim();
    match (text.parse(), Hosts::parse(text)) {
        (Ok(address), _) => Ok(match IpAddr::to_canonical(&address) {
            IpAddr::V4(address) => address.to_string(),
            IpAddr::V6(address) => address.segments().map(|it| format!("{it:x}")).join(":"),
        }),
        (_, Some(_)) => Ok(text.into()),
        (_, None) => {
            Err("ACLs know addresses and not names: give 10.1.2.3, 10.0.0.0/8 or *".into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_principal_is_a_user_unless_it_names_another_type() {
        for typed in ["ann", " User:ann ", "user: ann", "USER:ann"] {
            assert_eq!(principal(typed).unwrap(), "User:ann");
        }
        assert_eq!(principal("Group:staff").unwrap(), "Group:staff");
        assert_eq!(principal("CN=a:b,O=c").unwrap(), "User:CN=a:b,O=c");
        assert!(principal("User:").is_err() && principal(" ").is_err());
    }

    #[test]
    fn an_action_has_kafkas_spellings_and_its_own() {
        for typed in ["describe-configs", "DescribeConfigs", " DESCRIBE_CONFIGS"] {
            assert_eq!(action(typed), Ok(Action::DescribeConfigs));
        }
        assert!(Action::ALL.iter().all(|&it| action(&word(it)) == Ok(it)));
    }

    #[test]
    fn a_host_is_spelled_as_kafka_compares_it() {
        let typed = ["::1", "::ffff:1.2.3.4", " 10.0.0.0/8", "*"];
        assert_eq!(
            typed.map(|it| host(it).unwrap()),
            ["0:0:0:0:0:0:0:1", "1.2.3.4", "10.0.0.0/8", "*"]
        );
        assert!(host("localhost").is_err());
    }
}
