//! Rules: what topics have to be like.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use imbl::OrdMap;
use klamm_wire::Str;
use klamm_wire::messages::klamm_governance::{BoundData, RuleData};
use serde::{Deserialize, Serialize};

/// What some or all topics have to be like. Its patterns are regular expressions for whole names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    /// What refusals call it.
    pub name: String,
    /// Why it is there.
    pub description: String,
    /// Whether what breaks it is let through, and only reported.
    pub only_warns: bool,
    /// A pattern for the topics that it is about, if not all.
    pub topics: Option<String>,
    /// A pattern for topics that it is not about.
    pub except: Option<String>,
    /// Whether it leaves alone the internal topics of Streams, Connect and MirrorMaker 2.
    pub except_frameworks: bool,
    /// What it asks of names.
    pub names: Option<NamePattern>,
    /// What it asks of [`Rule::PARTITIONS`], [`Rule::REPLICAS`] and topic settings.
    pub bounds: BTreeMap<String, Bound>,
}

impl Rule {
    /// The bound on how many partitions a topic has.
    pub const PARTITIONS: &str = "partitions";
    /// The bound on how many replicas each partition has.
    pub const REPLICAS: &str = "replicas";
}

/// The names that a rule allows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NamePattern {
    /// The ready-made one: lower-case words with dots between them.
    Dotted,
    /// Those that a regular expression matches.
    Custom {
        /// The expression.
        pattern: String,
        /// A name that it matches, for refusals to show.
        example: String,
    },
}

/// The values that a rule allows one count or setting, in the setting's own unit and spelling.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bound {
    /// The least.
    pub min: Option<String>,
    /// The most.
    pub max: Option<String>,
    /// The only values, unless it is empty.
    pub one_of: Vec<String>,
    /// Whether the topic itself must set it.
    pub required: bool,
}

/// Completes the sentence "it must be ...".
impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let range = match (&self.min, &self.max) {
            (Some(min), Some(max)) if min == max => Some(min.clone()),
            (Some(min), Some(max)) => Some(format!("from {min} to {max}")),
            (Some(min), None) => Some(format!("at least {min}")),
            (None, Some(max)) => Some(format!("at most {max}")),
            (None, None) => None,
        };
        let choices = (!self.one_of.is_empty()).then(|| self.one_of.join(" or "));
        let parts = [self.required.then(|| "set".into()), range, choices];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" and "))
    }
}

/// What it asks, and of which topics.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.names.iter().map(|names| match names {
            NamePattern::Dotted => "names dotted".into(),
            NamePattern::Custom { pattern, .. } => format!("names match {pattern}"),
        });
        let bounds = self.bounds.iter().map(|(name, bound)| format!("{name} {bound}"));
        let scope = [
            self.topics.as_ref().map(|pattern| format!("for {pattern}")),
            self.except.as_ref().map(|pattern| format!("except {pattern}")),
            self.except_frameworks.then(|| "except frameworks' topics".into()),
        ];
        let parts: Vec<_> = names.chain(bounds).chain(scope.into_iter().flatten()).collect();
        f.write_str(&parts.join(", "))
    }
}

/// Every rule of a cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rules(pub(crate) OrdMap<String, Arc<Rule>>);

impl Rules {
    /// The rule called `name`.
    pub fn get(&self, name: &str) -> Option<&Arc<Rule>> {
        self.0.get(name)
    }

    /// Every rule, in order of name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<Rule>> {
        self.0.values()
    }

    /// Whether there is no rule.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<&Rule> for RuleData {
    fn from(rule: &Rule) -> RuleData {
        let optional = |text: &Option<String>| text.as_deref().map(Str::from);
        let (name_pattern, name_example) = match &rule.names {
            Some(NamePattern::Custom { pattern, example }) => {
                (Some(pattern.as_str().into()), example.as_str().into())
            }
            Some(NamePattern::Dotted) | None => Default::default(),
        };
        let bounds = rule.bounds.iter().map(|(name, bound)| BoundData {
            name: name.as_str().into(),
            min: optional(&bound.min),
            max: optional(&bound.max),
            one_of: bound.one_of.iter().map(|value| value.as_str().into()).collect(),
            required: bound.required,
        });
        RuleData {
            name: rule.name.as_str().into(),
            description: rule.description.as_str().into(),
            only_warns: rule.only_warns,
            topics: optional(&rule.topics),
            except: optional(&rule.except),
            except_frameworks: rule.except_frameworks,
            dotted_names: rule.names == Some(NamePattern::Dotted),
            name_pattern,
            name_example,
            bounds: bounds.collect(),
        }
    }
}

impl From<&RuleData> for Rule {
    fn from(data: &RuleData) -> Rule {
        let optional = |text: &Option<Str>| text.as_deref().map(String::from);
        let custom =
            |pattern| NamePattern::Custom { pattern, example: data.name_example.to_string() };
        let bounds = data.bounds.iter().map(|bound| {
            let (min, max, required) = (optional(&bound.min), optional(&bound.max), bound.required);
            let one_of = bound.one_of.iter().map(Str::to_string).collect();
            (bound.name.to_string(), Bound { min, max, one_of, required })
        });
        Rule {
            name: data.name.to_string(),
            description: data.description.to_string(),
            only_warns: data.only_warns,
            topics: optional(&data.topics),
            except: optional(&data.except),
            except_frameworks: data.except_frameworks,
            names: match data.dotted_names {
                true => Some(NamePattern::Dotted),
                false => optional(&data.name_pattern).map(custom),
            },
            bounds: bounds.collect(),
        }
    }
}
