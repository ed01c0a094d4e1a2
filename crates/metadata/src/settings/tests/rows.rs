//! What must hold of every row.

use super::overrides;
use crate::Overrides;
use crate::settings::kind::Kind;
use crate::settings::table::{BROKER, GROUP, LIVE_ROWS, SECURITY_ROWS, TOPIC};
use crate::settings::*;

/// The values at the ends of a range, where a field's type would be the first to differ from it.
fn extremes(kind: Kind) -> Vec<String> {
    match kind {
        Kind::Whole { min, max, .. } => vec![min.to_string(), max.to_string()],
        Kind::OneOf(choices) => choices.iter().map(|&choice| choice.into()).collect(),
        Kind::ListOf(choices) => vec![String::new(), choices.join(",")],
        Kind::Boolean => vec!["false".into(), "true".into()],
        Kind::GzipLevel => vec!["-1".into(), "9".into()],
        Kind::Ratio | Kind::Rate => vec!["1e-300".into(), "1".into()],
        Kind::HostCounts => vec![String::new(), format!("h:{}", usize::MAX)],
        Kind::Text | Kind::Secret | Kind::List | Kind::Replicas => vec![String::new()],
    }
}

#[test]
fn every_value_in_range_fits_its_field() {
    let (none, node) = (Overrides::new(), BrokerSettings::default());
    let mut resolved = 0;
    for row in TOPIC.values() {
        for value in extremes(row.kind) {
            let Ok(set) = validate(Level::Topic, &overrides(&[(row.name, &value)])) else {
                continue;
            };
            TopicSettings::resolve(&set, Defaults { broker: &none, cluster: &none, node: &node });
            resolved += 1;
        }
    }
    for row in BROKER.values() {
        for value in extremes(row.kind) {
            let Ok(node) = BrokerSettings::from_pairs([(row.name, value)]) else { continue };
            TopicSettings::resolve(&none, Defaults { broker: &none, cluster: &none, node: &node });
            resolved += 1;
        }
    }
    assert!(resolved > TOPIC.len() + BROKER.len(), "only {resolved} values were accepted");
}

#[test]
fn defaults_are_canonical() {
    for row in TOPIC.values().chain(BROKER.values()).chain(GROUP.values()) {
        let checked = row.default.map(|default| row.check(default).unwrap());
        assert_eq!(checked.as_deref(), row.default, "{}", row.name);
    }
}

#[test]
fn a_topic_inherits_the_default_that_its_own_row_states() {
    let (none, node) = (Overrides::new(), BrokerSettings::default());
    let defaults = Defaults { broker: &none, cluster: &none, node: &node };
    for row in TOPIC.values() {
        assert_eq!(defaults.topic_value(row, &none).0.as_deref(), row.default, "{}", row.name);
    }
}

#[test]
fn a_group_inherits_the_default_that_its_own_row_states() {
    for row in group::ROWS {
        assert_eq!(BROKER[row.synonyms[0]].default, row.default, "{}", row.name);
    }
}

#[test]
fn no_name_is_declared_twice_or_both_read_and_ignored() {
    assert_eq!(TOPIC.len(), topic::ROWS.len() + topic::INERT_ROWS.len());
    let own = broker::ROWS.len() + broker::STARTUP_ROWS.len() + broker::FALLBACK_ROWS.len();
    let own = own + LIVE_ROWS.concat().len() + SECURITY_ROWS.concat().len();
    assert_eq!(BROKER.len(), own + TOPIC.values().filter(|row| !row.synonyms.is_empty()).count());
    for name in BROKER.keys() {
        let is_tuning = live::INERT_ROWS.iter().any(|row| row.name == *name);
        assert_eq!(ignored::reason(name).is_some(), is_tuning, "{name}");
    }
}
