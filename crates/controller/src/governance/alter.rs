//! Adding, replacing and deleting rules and teams. Topics that exist are left as they are.

use std::collections::{BTreeMap, BTreeSet};

use klamm_metadata::{Record, Rule, Rules, Team, Teams};
use klamm_security::{check_rule, check_team, check_teams};
use klamm_wire::ErrorCode;
use serde::{Deserialize, Serialize};

use crate::draft::repeated;
use crate::refusal::refuse;
use crate::{Draft, Operation, Refusal};

/// Every change to a topic is judged by every rule.
pub const RULES_MAX: usize = 100;
/// Every node keeps every team in memory.
pub const TEAMS_MAX: usize = 1000;

/// Makes all of these changes or none, so that a prefix can pass from one team to another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AlterGovernance {
    /// Rules to add, or to put in place of those with their names.
    pub rules: Vec<Rule>,
    /// The names of rules to delete.
    pub deleted_rules: Vec<String>,
    /// Teams to add, or to put in place of those with their names.
    pub teams: Vec<Team>,
    /// The names of teams to delete.
    pub deleted_teams: Vec<String>,
}

impl Operation for AlterGovernance {
    const NAME: &'static str = "AlterGovernance";
    type Outcome = Result<(), Refusal>;

    fn decide(self, draft: &mut Draft<'_>) -> Self::Outcome {
        let for_rules = self.rule_records(draft.image.rules())?;
        let for_teams = self.team_records(draft.image.teams())?;
        for_rules.into_iter().chain(for_teams).for_each(|record| draft.record(record));
        Ok(())
    }
}

impl AlterGovernance {
    fn rule_records(&self, present: &Rules) -> Result<Vec<Record>, Refusal> {
        let existing = present.iter().map(|rule| &rule.name).collect();
        let set = self.rules.iter().map(|rule| &rule.name).collect();
        check_names("rule", RULES_MAX, existing, set, &self.deleted_rules)?;
        let mut records =
            Vec::from_iter(self.deleted_rules.iter().cloned().map(Record::RuleRemoved));
        for rule in &self.rules {
            let rule = check_rule(rule).map_err(|error| invalid("rule", &rule.name, error))?;
            if present.get(&rule.name).is_none_or(|old| **old != rule) {
                records.push(Record::Rule(rule.into()));
            }
        }
        Ok(records)
    }

    fn team_records(&self, present: &Teams) -> Result<Vec<Record>, Refusal> {
        let existing = present.iter().map(|team| &team.name).collect();
        let set = self.teams.iter().map(|team| &team.name).collect();
        check_names("team", TEAMS_MAX, existing, set, &self.deleted_teams)?;
        let mut teams: BTreeMap<_, &Team> = present.iter().map(|it| (&it.name, &**it)).collect();
        let mut records = Vec::new();
        for name in &self.deleted_teams {
            teams.remove(name);
            records.push(Record::TeamRemoved(name.clone()));
        }
        for team in &self.teams {
            check_team(team).map_err(|error| invalid("team", &team.name, error))?;
            if teams.insert(&team.name, team) != Some(team) {
                records.push(Record::Team(team.clone().into()));
            }
        }
        check_teams(teams.into_values())
            .or_else(|(_, error)| refuse!(INVALID_REQUEST, "{error}"))?;
        Ok(records)
    }
}

/// Checks which things of one `kind` a request sets and deletes, before any work is done for them.
fn check_names(
    kind: &str,
    count_max: usize,
    existing: BTreeSet<&String>,
    set: Vec<&String>,
    deleted: &[String],
) -> Result<(), Refusal> {
    if let Some(name) = repeated(set.iter().copied().chain(deleted)).first() {
        refuse!(INVALID_REQUEST, "the request names the {kind} {name:?} more than once");
    }
    if let Some(name) = deleted.iter().find(|name| !existing.contains(name)) {
        refuse!(RESOURCE_NOT_FOUND, "there is no {kind} called {name:?}");
    }
    let added = set.iter().filter(|name| !existing.contains(*name)).count();
    if existing.len() + added - deleted.len() > count_max {
        refuse!(
            POLICY_VIOLATION,
            "a cluster has at most {count_max} {kind}s: merge or delete some"
        );
    }
    Ok(())
}

fn invalid(kind: &str, name: &str, error: klamm_security::Invalid) -> Refusal {
    Refusal::new(ErrorCode::INVALID_REQUEST, format_args!("{kind} {name:?}: {error}"))
}
