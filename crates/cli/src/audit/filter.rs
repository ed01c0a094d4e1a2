//! Which events `klamm audit` shows.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use klamm_metadata::{AuditLine, AuditOutcome};
use klamm_wire::Timestamp;

use crate::errors::did_you_mean;
use crate::output::note;
use crate::when;
use crate::words::is_spelling;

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
    let found = AuditOutcome::ALL.iter().find(|it| is_spelling(text, &it.to_string()));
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
    /// Refuses a span that no event can be in, which would pass for a quiet time.
    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            self.since.zip(self.until).is_none_or(|(since, until)| since < until),
            "--since must be earlier than --until; 10m means ten minutes ago"
        );
        Ok(())
    }

    /// Says so if `--action` is none of `actions`, since a slip would pass for a clean record.
    pub(super) fn remark_on_action(&self, actions: &BTreeSet<String>) {
        let is_absent = |typed: &&String| !actions.iter().any(|it| is_spelling(typed, it));
        if let Some(typed) = self.action.as_ref().filter(is_absent) {
            let nearest = did_you_mean(typed, actions);
            note!("No event has the action {typed:?}{}", nearest.as_deref().unwrap_or("."));
        }
    }

    pub(super) fn admits(&self, line: &AuditLine) -> bool {
        let Filter { user, resource, action, outcome, since, until } = self;
        // Whoever fails to log in is nobody yet, and the name that was tried is the resource.
        let is_by = |user: &String| {
            names(user, &line.principal)
                || line.outcome == AuditOutcome::LoginFailed && names(user, &line.resource)
        };
        user.as_ref().is_none_or(is_by)
            && resource.as_ref().is_none_or(|resource| names(resource, &line.resource))
            && action.as_ref().is_none_or(|action| is_spelling(action, &line.action))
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
    fn a_users_events_include_failed_logins_under_that_name() {
        let filter = Filter { user: Some("alice".into()), ..Filter::default() };
        let about_alice = |outcome| AuditLine {
            sequence: 0,
            timestamp: Timestamp(0),
            principal: "User:ANONYMOUS".into(),
            address: String::new(),
            client_id: String::new(),
            action: String::new(),
            resource: "User:alice".into(),
            outcome,
            detail: String::new(),
            count: 1,
        };
        assert!(filter.admits(&about_alice(AuditOutcome::LoginFailed)));
        assert!(!filter.admits(&about_alice(AuditOutcome::Done)));
    }

    #[test]
    fn an_outcome_is_read_however_it_is_spelled() {
        for text in ["login-failed", "LoginFailed", "LOGIN_FAILED"] {
            assert_eq!(outcome(text), Ok(AuditOutcome::LoginFailed));
        }
        assert!(outcome("failed").is_err());
    }
}
