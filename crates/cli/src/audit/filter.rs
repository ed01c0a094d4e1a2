//! Which events `klamm audit` shows.

use klamm_metadata::{AuditLine, AuditOutcome};
use klamm_wire::Timestamp;

use crate::when;

#[derive(Debug, Default, clap::Args)]
pub(super) struct Filter {
    /// Only what this user did, as `alice` or `User:alice`
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Only what was done to this, as `orders`, `Topic:orders` or `Topic:sales.*`
    #[arg(long, value_name = "NAME")]
    resource: Option<String>,
    /// Only this action, such as DeleteTopics
    #[arg(long, value_name = "NAME")]
    action: Option<String>,
    /// Only these outcomes: done, begun, denied, refused or login-failed
    #[arg(long, value_name = "OUTCOME", value_delimiter = ',', value_parser = outcome)]
    outcome: Vec<AuditOutcome>,
    /// Only from this time on, such as 2h, yesterday or "2026-03-01 09:00"
    #[arg(long, value_name = "TIME", value_parser = when::instant)]
    pub(super) since: Option<Timestamp>,
    /// Only before this time
    #[arg(long, value_name = "TIME", value_parser = when::instant)]
    until: Option<Timestamp>,
}

fn outcome(text: &str) -> Result<AuditOutcome, String> {
    let word = text.replace(['-', '_', ' '], "");
    let found = AuditOutcome::ALL.iter().find(|it| it.to_string().eq_ignore_ascii_case(&word));
    found.copied().ok_or_else(|| "use done, begun, denied, refused or login-failed".into())
}

/// Whether `wanted` stands for `actual`, which is a kind, a colon and a name. It may leave the kind
/// out or spell it in another case, and end in `*`.
fn names(wanted: &str, actual: &str) -> bool {
    let (kind, name) = actual.split_once(':').unwrap_or(("", actual));
    let is_name = |wanted: &str| match wanted.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == wanted,
    };
    let wanted = wanted.trim();
    let with_kind = wanted.split_once(':').filter(|(given, _)| given.eq_ignore_ascii_case(kind));
    is_name(wanted) || with_kind.is_some_and(|(_, rest)| is_name(rest))
}

impl Filter {
    pub(super) fn admits(&self, line: &AuditLine) -> bool {
        let Filter { user, resource, action, outcome, since, until } = self;
        user.as_ref().is_none_or(|user| names(user, &line.principal))
            && resource.as_ref().is_none_or(|resource| names(resource, &line.resource))
            && action.as_ref().is_none_or(|action| action.trim().eq_ignore_ascii_case(&line.action))
            && (outcome.is_empty() || outcome.contains(&line.outcome))
            && since.is_none_or(|since| line.timestamp >= since)
            && until.is_none_or(|until| line.timestamp < until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_come_with_its_kind_or_be_a_prefix() {
        for wanted in ["a:b", " a:b ", "Group:a:b", "group:a:b", "a*", "GROUP:*", "*"] {
            assert!(names(wanted, "Group:a:b"), "{wanted}");
        }
        for wanted in ["a", "b", "A:b", "Topic:a:b", "Topic:*", "b*", ""] {
            assert!(!names(wanted, "Group:a:b"), "{wanted}");
        }
    }

    #[test]
    fn an_outcome_is_read_however_it_is_spelled() {
        for text in ["login-failed", "LoginFailed", "LOGIN_FAILED"] {
            assert_eq!(outcome(text), Ok(AuditOutcome::LoginFailed));
        }
        assert!(outcome("failed").is_err());
    }
}
