//! Judging topics by the cluster's rules.

mod bounds;
mod check;
mod names;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use klamm_metadata::settings::Defaults;
use klamm_metadata::{NamePattern, Overrides, Rule, SCHEMAS_TOPIC, Topic, is_internal_topic};

pub use check::{Invalid, check_rule, check_team, check_teams};
use names::Pattern;
pub use names::{DOTTED_NAMES, is_framework_topic};

const MIN_IN_SYNC: &str = "min.insync.replicas";

/// All that a rule can ask about a topic.
#[derive(Clone, Copy, Debug)]
pub struct Shape<'a> {
    /// Its name.
    pub name: &'a str,
    /// How many partitions it has.
    pub partitions: usize,
    /// The fewest and the most replicas that one of them has, once any moves are over.
    pub replicas: [usize; 2],
    /// The settings that are set on it.
    pub overrides: &'a Overrides,
}

impl<'a> Shape<'a> {
    /// How `topic` is now.
    pub fn of(topic: &'a Topic) -> Shape<'a> {
        let counts = || topic.partitions().map(|(_, state)| state.replication_factor());
        Shape {
            name: &topic.name,
            partitions: topic.partitions().len(),
            replicas: [counts().min().unwrap_or(0), counts().max().unwrap_or(0)],
            overrides: &topic.overrides,
        }
    }
}

/// A topic, and the defaults that stand behind its settings.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    /// The topic.
    pub shape: Shape<'a>,
    /// The defaults.
    pub defaults: Defaults<'a>,
}

impl<'a> Situation<'a> {
    /// What the bound called `name` is about, where the topic has fewest replicas and where most.
    fn values(&self, name: &str, must_be_own: bool) -> [Option<Cow<'a, str>>; 2] {
        let Shape { partitions, replicas, overrides, .. } = self.shape;
        replicas.map(|replicas| match name {
            Rule::PARTITIONS => Some(partitions.to_string().into()),
            Rule::REPLICAS => Some(replicas.to_string().into()),
            _ if must_be_own && !overrides.contains_key(name) => None,
            // More than there are replicas is never in force.
            MIN_IN_SYNC => {
                let wanted = self.defaults.topic_setting(name, overrides, replicas)?;
                Some(wanted.parse::<usize>().ok()?.min(replicas).to_string().into())
            }
            _ => self.defaults.topic_setting(name, overrides, replicas).filter(|it| !it.is_empty()),
        })
    }
}

/// One way in which a topic breaks a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The rule.
    pub rule: Arc<Rule>,
    /// The name of the rule's bound that is broken, or `None` for its pattern of names.
    pub bound: Option<String>,
    /// What is wrong.
    pub problem: String,
    /// What would pass.
    pub example: String,
}

/// Completes the sentence "topic T breaks ...".
impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Violation { rule, problem, example, .. } = self;
        write!(f, "rule {}: {problem}. For example, {example} would pass", rule.name)?;
        match rule.description.trim_end_matches('.') {
            "" => Ok(()),
            description => write!(f, " ({description})"),
        }
    }
}

/// Rules with their patterns compiled.
#[derive(Debug, Default)]
pub struct Rulebook(Vec<Compiled>);

#[derive(Debug)]
struct Compiled {
    rule: Arc<Rule>,
    topics: Option<Pattern>,
    except: Option<Pattern>,
    names: Option<Pattern>,
}

impl Rulebook {
    /// Compiles rules that [`check_rule`] gave.
    pub fn new<'a>(rules: impl IntoIterator<Item = &'a Arc<Rule>>) -> Rulebook {
        let compiled = rules.into_iter().map(|rule| Compiled {
            rule: rule.clone(),
            topics: rule.topics.as_deref().map(Pattern::stored),
            except: rule.except.as_deref().map(Pattern::stored),
            names: rule.names.as_ref().map(|names| match names {
                NamePattern::Dotted => Pattern::dotted(),
                NamePattern::Custom { pattern, .. } => Pattern::stored(pattern),
            }),
        });
        Rulebook(compiled.collect())
    }

    /// How a topic breaks the rules. If it existed `before` a change, only what that change makes
    /// worse counts, so a topic that is older than a rule can still be worked on, and mended in steps.
    pub fn violations(&self, before: Option<Situation>, after: Situation) -> Vec<Violation> {
        let name = after.shape.name;
        let mut violations = Vec::new();
        for compiled in self.0.iter().filter(|compiled| compiled.is_about(name)) {
            let rule = &compiled.rule;
            if before.is_none() {
                violations.extend(compiled.judge_name(name));
            }
            for (bounded, bound) in &rule.bounds {
                let old = before.map(|before| before.values(bounded, bound.required));
                let new = after.values(bounded, bound.required);
                let is_fault = |&end: &usize| {
                    let is_excused = |old: &[Option<Cow<str>>; 2]| {
                        bounds::is_no_worse(
                            bounded,
                            bound,
                            old[end].as_deref(),
                            new[end].as_deref(),
                        )
                    };
                    !bounds::allows(bounded, bound, new[end].as_deref())
                        && !old.as_ref().is_some_and(is_excused)
                };
                violations.extend((0..new.len()).find(is_fault).map(|end| Violation {
                    rule: rule.clone(),
                    bound: Some(bounded.clone()),
                    problem: bounds::problem(bounded, bound, new[end].as_deref()),
                    example: bounds::example(bounded, bound, new[end].as_deref()),
                }));
            }
        }
        violations
    }
}

impl Compiled {
    fn is_about(&self, name: &str) -> bool {
        // A schema registry, Klamm's or another, has no choice in its topic's name or settings.
        let is_excepted = is_internal_topic(name)
            || name == SCHEMAS_TOPIC
            || self.except.as_ref().is_some_and(|except| except.matches(name))
            || (self.rule.except_frameworks && is_framework_topic(name));
        !is_excepted && self.topics.as_ref().is_none_or(|topics| topics.matches(name))
    }

    fn judge_name(&self, name: &str) -> Option<Violation> {
        if self.names.as_ref()?.matches(name) {
            return None;
        }
        let (problem, example) = match self.rule.names.as_ref()? {
            NamePattern::Dotted if is_framework_topic(name) => return None,
            NamePattern::Dotted => (
                "its name must be lower-case words with dots between them".into(),
                names::dotted_spelling(name),
            ),
            NamePattern::Custom { pattern, example } => {
                (format!("its name must match {pattern}"), example.clone())
            }
        };
        Some(Violation { rule: self.rule.clone(), bound: None, problem, example })
    }
}

#[cfg(test)]
mod tests;
