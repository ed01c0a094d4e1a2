//! Holding a change to the rules, and to the budgets of the topic's team.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_metadata::settings::Defaults;
use klamm_metadata::{
    AuditEvent, AuditOutcome, ConfigScope, Overrides, Record, Resource, is_internal_topic,
};
use klamm_security::{Rulebook, Shape, Situation, Violation};

use crate::refusal::refuse;
use crate::{Draft, Refusal, cut_to_size};

/// The action of the audit event about a change that was let through by a rule that only warns.
const WARNING_ACTION: &str = "RuleWarning";
/// One request leaves at most this many, however many topics it touches.
const WARNINGS_PER_REQUEST_MAX: usize = 100;

static NO_OVERRIDES: Overrides = Overrides::new();

/// What one request remembers from topic to topic, so that its cost grows only with their number.
/// No request changes both topics and the rules or teams.
#[derive(Default)]
pub(crate) struct Judge {
    rulebook: Option<Arc<Rulebook>>,
    /// The partitions of some teams, while the cluster has `counted_at` in all.
    partitions: BTreeMap<String, u64>,
    counted_at: usize,
    warnings: BTreeSet<(String, String)>,
}

impl Draft<'_> {
    /// Refuses a change that would leave a topic as `after`, if a rule or a budget forbids it.
    /// `before` is `None` for a topic that is new to the image or comes back to it.
    ///
    /// This may record a warning, so it is the last check before the change is recorded.
    pub(crate) fn judge_topic(
        &mut self,
        before: Option<Shape>,
        after: Shape,
    ) -> Result<(), Refusal> {
        if is_internal_topic(after.name) {
            return Ok(());
        }
        let rulebook = self.rulebook();
        let cluster = self.image.overrides(ConfigScope::Cluster);
        let defaults = Defaults { broker: &NO_OVERRIDES, cluster, node: &self.controller.settings };
        let before_change = before.map(|shape| Situation { shape, defaults });
        let violations = rulebook.violations(before_change, Situation { shape: after, defaults });
        check_enforced(after.name, &violations)?;
        let added = after.partitions.saturating_sub(before.map_or(0, |shape| shape.partitions));
        self.spend_budget(after.name, added)?;
        self.warn(after.name, &violations);
        Ok(())
    }

    /// Refuses to give the cluster or a broker these overrides if, as the defaults of topics, they
    /// would make one break a rule. It too may record warnings.
    pub(crate) fn judge_defaults(
        &mut self,
        scope: ConfigScope,
        new: &Overrides,
    ) -> Result<(), Refusal> {
        if self.image.rules().is_empty() {
            return Ok(());
        }
        let rulebook = self.rulebook();
        let (image, node) = (self.image.clone(), self.controller.settings.clone());
        let under = |overrides| match scope {
            ConfigScope::Cluster => {
                Defaults { broker: &NO_OVERRIDES, cluster: overrides, node: &node }
            }
            _ => Defaults { broker: overrides, ..Defaults::of(&image, &node) },
        };
        let (old, new) = (under(image.overrides(scope)), under(new));
        let mut warnings = Vec::new();
        for shape in image.topics().map(|topic| Shape::of(topic)) {
            let [before, after] = [old, new].map(|defaults| Situation { shape, defaults });
            let violations = rulebook.violations(Some(before), after);
            check_enforced(shape.name, &violations)?;
            if !violations.is_empty() && warnings.len() < WARNINGS_PER_REQUEST_MAX {
                warnings.push((shape.name, violations));
            }
        }
        warnings.iter().for_each(|(topic, violations)| self.warn(topic, violations));
        Ok(())
    }

    fn rulebook(&mut self) -> Arc<Rulebook> {
        let compile = || Arc::new(Rulebook::new(self.image.rules().iter()));
        self.judge.rulebook.get_or_insert_with(compile).clone()
    }

    fn spend_budget(&mut self, topic: &str, added: usize) -> Result<(), Refusal> {
        let (image, judge) = (&self.image, &mut self.judge);
        if judge.counted_at != image.partition_count() {
            judge.partitions.clear();
        }
        if let Some(team) = image.teams().owner_of(topic).filter(|_| added > 0) {
            let name = &team.name;
            if let Some(budget) = team.bytes_max.filter(|_| image.teams().is_full(team)) {
                refuse!(
                    POLICY_VIOLATION,
                    "topic {topic} belongs to team {name}, which holds {} bytes and has a budget \
                     of {budget}: delete records or topics, or have the budget raised",
                    image.teams().bytes_of(name)
                );
            }
            if let Some(budget) = team.partitions_max {
                let count = || team.topics(image).map(|it| it.partitions().len() as u64).sum();
                let used = judge.partitions.entry(name.clone()).or_insert_with(count);
                if *used + added as u64 > budget {
                    refuse!(
                        POLICY_VIOLATION,
                        "topic {topic} belongs to team {name}, which has {used} of its budget of \
                         {budget} partitions and so has room for {}, not {added}: ask for fewer, \
                         delete topics, or have the budget raised",
                        budget.saturating_sub(*used)
                    );
                }
                *used += added as u64;
            }
        }
        judge.counted_at = image.partition_count() + added;
        Ok(())
    }

    fn warn(&mut self, topic: &str, violations: &[Violation]) {
        for violation in violations {
            let (resource, detail) =
                (Resource::topic(topic).to_string(), format!("breaks {violation}"));
            let warnings = &mut self.judge.warnings;
            if warnings.len() < WARNINGS_PER_REQUEST_MAX
                && warnings.insert((resource.clone(), detail.clone()))
            {
                let (origin, action) = (self.origin.clone(), WARNING_ACTION.into());
                let outcome = AuditOutcome::Done;
                let mut event = AuditEvent { origin, action, resource, outcome, detail, count: 1 };
                cut_to_size(&mut event);
                self.record(Record::Audit(Arc::new(event)));
            }
        }
    }
}

/// Names every violation, so that they can all be mended before the next try.
fn check_enforced(topic: &str, violations: &[Violation]) -> Result<(), Refusal> {
    let enforced = violations.iter().filter(|violation| !violation.rule.only_warns);
    let enforced: Vec<_> = enforced.map(Violation::to_string).collect();
    if !enforced.is_empty() {
        refuse!(
            POLICY_VIOLATION,
            "topic {topic} would break {}",
            enforced.join(". It would also break ")
        );
    }
    Ok(())
}
