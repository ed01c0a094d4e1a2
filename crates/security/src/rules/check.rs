//! Checking rules and teams before they are stored.

use std::collections::BTreeMap;

use klamm_metadata::settings::{self, Level};
use klamm_metadata::{Bound, NamePattern, Overrides, Rule, Team, check_topic_name, unmarked};

use super::bounds::{self, Amount};
use super::names::Pattern;

const NAME_BYTES_MAX: usize = 64;
const DESCRIPTION_BYTES_MAX: usize = 300;
const VALUE_BYTES_MAX: usize = 100;
const CHOICES_MAX: usize = 32;
const PREFIXES_MAX: usize = 100;
const MEMBERS_MAX: usize = 1000;
const PRINCIPAL_BYTES_MAX: usize = 512;

/// Why a rule or a team cannot be stored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Invalid {
    /// The part that is at fault: a field such as `prefixes`, or the name of a bound.
    pub part: String,
    /// The cause and the remedy.
    pub message: String,
}

fn invalid<T>(part: &str, message: impl Into<String>) -> Result<T, Invalid> {
    Err(Invalid { part: part.into(), message: message.into() })
}

/// `rule` in the spelling in which it is stored.
pub fn check_rule(rule: &Rule) -> Result<Rule, Invalid> {
    check_label(&rule.name, &rule.description)?;
    let compile = |part, text: &str| {
        Pattern::new(text)
            .or_else(|problem| invalid(part, format!("the pattern of {part} {problem}")))
    };
    for (part, text) in [("topics", &rule.topics), ("except", &rule.except)] {
        text.as_deref().map(|text| compile(part, text)).transpose()?;
    }
    if let Some(NamePattern::Custom { pattern, example }) = &rule.names {
        let pattern = compile("names", pattern)?;
        if let Err(error) = check_topic_name(example) {
            return invalid(
                "example",
                format!("a pattern needs an example of a name, and {error}"),
            );
        }
        if !pattern.matches(example) {
            return invalid(
                "example",
                format!("the pattern does not match all of its example, {example}"),
            );
        }
    }
    if rule.names.is_none() && rule.bounds.is_empty() {
        return invalid("names", "it asks for nothing: give it a pattern of names or a bound");
    }
    let bounds = rule.bounds.iter().map(|(name, bound)| {
        let checked = check_bound(name, bound).or_else(|message| invalid(name, message))?;
        Ok((name.clone(), checked))
    });
    Ok(Rule { bounds: bounds.collect::<Result<_, _>>()?, ..rule.clone() })
}

fn check_bound(name: &str, bound: &Bound) -> Result<Bound, String> {
    let is_count = matches!(name, Rule::PARTITIONS | Rule::REPLICAS);
    let canonical = |text: &String| match text.trim().parse::<u32>() {
        _ if text.len() > VALUE_BYTES_MAX || text.contains(char::is_control) => {
            Err(format!("a value in a bound is one line of at most {VALUE_BYTES_MAX} bytes"))
        }
        Ok(count @ 1..) if is_count => Ok(count.to_string()),
        _ if is_count => {
            Err(format!("{name} cannot be {text:?}: it must be a whole number, 1 or more"))
        }
        _ => {
            let set = Overrides::from([(name.into(), text.clone())]);
            let checked = settings::validate(Level::Topic, &set).map_err(|error| error.message)?;
            Ok(checked.into_values().collect())
        }
    };
    let number = |text: &Option<String>| match text.as_ref().map(canonical).transpose()? {
        Some(text) if Amount::of(name, &text).is_none() => {
            Err(format!("{name} is no number, so it has no least or most: list its values instead"))
        }
        text => Ok(text),
    };
    if !is_count {
        settings::check_name(Level::Topic, name).map_err(|error| error.message)?;
    }
    if bound.one_of.len() > CHOICES_MAX {
        return Err(format!("a bound lists at most {CHOICES_MAX} values"));
    }
    let range = Bound { min: number(&bound.min)?, max: number(&bound.max)?, ..Bound::default() };
    let one_of = bound.one_of.iter().map(canonical).collect::<Result<Vec<_>, _>>()?;
    let outside =
        range.min.iter().chain(&one_of).find(|it| !bounds::allows(name, &range, Some(it)));
    if let Some(value) = outside {
        return Err(format!("{name} cannot be both {value} and {range}"));
    }
    let checked = Bound { one_of, required: bound.required && !is_count, ..range };
    if checked == Bound::default() {
        return Err(format!(
            "the bound on {name} allows anything: give it a least, a most or values"
        ));
    }
    Ok(checked)
}

/// Checks one team by itself.
pub fn check_team(team: &Team) -> Result<(), Invalid> {
    check_label(&team.name, &team.description)?;
    if !(1..=PREFIXES_MAX).contains(&team.prefixes.len()) {
        return invalid(
            "prefixes",
            format!("a team owns 1 to {PREFIXES_MAX} prefixes, such as \"sales.\""),
        );
    }
    for prefix in &team.prefixes {
        if let Err(error) = check_topic_name(prefix) {
            return invalid(
                "prefixes",
                format!("a prefix is plain text that names begin with, and {error}"),
            );
        }
        if unmarked(prefix) != prefix {
            let message = format!(
                "a prefix also covers the names with \"public.\" or \"private.\" before it: take \
                 that off {prefix:?}"
            );
            return invalid("prefixes", message);
        }
    }
    if team.members.len() > MEMBERS_MAX {
        return invalid("members", format!("a team has at most {MEMBERS_MAX} members"));
    }
    for member in &team.members {
        if member.len() > PRINCIPAL_BYTES_MAX || member.contains(char::is_control) {
            return invalid(
                "members",
                format!("a member is one line of at most {PRINCIPAL_BYTES_MAX} bytes"),
            );
        }
        if member.strip_prefix("User:").is_none_or(|name| matches!(name, "" | "*")) {
            return invalid(
                "members",
                format!("{member:?} is not one user: write it as User:NAME"),
            );
        }
    }
    if team.partitions_max.max(team.bytes_max) > Some(i64::MAX as u64) {
        return invalid("budget", "the budget is too large: leave it out to have none");
    }
    Ok(())
}

/// Checks that no name has two owners. If one has, gives a team that is at fault.
pub fn check_teams<'a>(
    teams: impl IntoIterator<Item = &'a Team>,
) -> Result<(), (&'a Team, Invalid)> {
    let mut owners: BTreeMap<&str, Vec<&Team>> = BTreeMap::new();
    for team in teams {
        team.prefixes.iter().for_each(|prefix| owners.entry(prefix).or_default().push(team));
    }
    let owned =
        owners.iter().flat_map(|(&prefix, teams)| teams.iter().map(move |&it| (prefix, it)));
    // Whatever sorts between a prefix and a longer one begins with it too, so neighbours suffice.
    for ((shorter, owner), (longer, team)) in owned.clone().zip(owned.skip(1)) {
        if longer.starts_with(shorter) {
            let message = format!(
                "the prefix {longer:?} of team {} overlaps {shorter:?} of team {}, and a name has \
                 only one owner",
                team.name, owner.name
            );
            return Err((team, Invalid { part: "prefixes".into(), message }));
        }
    }
    Ok(())
}

fn check_label(name: &str, description: &str) -> Result<(), Invalid> {
    if name.len() > NAME_BYTES_MAX || check_topic_name(name).is_err() {
        let message =
            format!("a name is 1 to {NAME_BYTES_MAX} ASCII letters, digits, '.', '_' and '-'");
        return invalid("name", message);
    }
    if description.len() > DESCRIPTION_BYTES_MAX || description.contains(char::is_control) {
        let message = format!("a description is one line of at most {DESCRIPTION_BYTES_MAX} bytes");
        return invalid("description", message);
    }
    Ok(())
}
