//! Comparing a count or a setting with its bound.

use std::collections::BTreeSet;

use klamm_metadata::{Bound, DESCRIPTION_SETTING, OWNER_SETTING, Rule};

use super::MIN_IN_SYNC;

/// A message shows this much of a value.
const SHOWN_CHARS_MAX: usize = 60;

/// A number, in an order in which "no limit" is above all others. Whole ones are kept exact.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) struct Amount {
    whole: i128,
    fraction: f64,
}

impl Amount {
    const UNLIMITED: Amount = Amount { whole: i128::MAX, fraction: 0.0 };

    /// What `text` comes to as a value of the setting called `name`.
    pub(super) fn of(name: &str, text: &str) -> Option<Amount> {
        match text.parse::<i128>() {
            Ok(..0) if matches!(name, "retention.ms" | "retention.bytes") => {
                Some(Amount::UNLIMITED)
            }
            Ok(whole) => Some(Amount { whole, fraction: 0.0 }),
            Err(_) => {
                let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
                Some(Amount { whole: number.trunc() as i128, fraction: number.fract() })
            }
        }
    }
}

fn amount(name: &str, text: Option<&str>) -> Option<Amount> {
    Amount::of(name, text?)
}

/// Whether `value` is within `bound`. A setting that has no value is, unless one is required.
pub(super) fn allows(name: &str, bound: &Bound, value: Option<&str>) -> bool {
    let Some(value) = value else { return !bound.required };
    let own = Amount::of(name, value);
    // A list, such as `compact,delete`, means the same in any order.
    let is_same = |choice: &String| {
        BTreeSet::from_iter(choice.split(',')) == BTreeSet::from_iter(value.split(','))
    };
    amount(name, bound.min.as_deref()).is_none_or(|min| own.is_some_and(|own| own >= min))
        && amount(name, bound.max.as_deref()).is_none_or(|max| own.is_some_and(|own| own <= max))
        && (bound.one_of.is_empty() || bound.one_of.iter().any(is_same))
}

/// Whether `new`, which is outside `bound`, is `old` or lies between that and the bound.
pub(super) fn is_no_worse(name: &str, bound: &Bound, old: Option<&str>, new: Option<&str>) -> bool {
    let (Some(from), Some(to)) = (amount(name, old), amount(name, new)) else { return old == new };
    let (min, max) = (amount(name, bound.min.as_deref()), amount(name, bound.max.as_deref()));
    from == to
        || min.is_some_and(|min| from < to && to < min)
        || max.is_some_and(|max| from > to && to > max)
}

/// What is wrong with `value`.
pub(super) fn problem(name: &str, bound: &Bound, value: Option<&str>) -> String {
    let Some(value) = value else { return format!("{name} must be {bound}") };
    let shown: String = value.chars().take(SHOWN_CHARS_MAX).flat_map(char::escape_debug).collect();
    let is_unlimited = Amount::of(name, value) == Some(Amount::UNLIMITED);
    let meaning = if is_unlimited { " (no limit)" } else { "" };
    format!("{name} must be {bound}, not {shown}{meaning}")
}

/// What would pass in place of `value`: the nearest that does.
pub(super) fn example(name: &str, bound: &Bound, value: Option<&str>) -> String {
    let max = amount(name, bound.max.as_deref());
    let is_above = amount(name, value).zip(max).is_some_and(|(own, max)| own > max);
    let end = if is_above { &bound.max } else { &bound.min };
    let choice = bound.one_of.first().or(end.as_ref()).or(bound.max.as_ref());
    match (name, choice.map(String::as_str)) {
        (Rule::PARTITIONS, Some("1")) => "1 partition".into(),
        (Rule::REPLICAS, Some("1")) => "1 replica".into(),
        (Rule::PARTITIONS | Rule::REPLICAS, Some(count)) => format!("{count} {name}"),
        (MIN_IN_SYNC, Some(count)) => format!("{name}={count} with at least as many replicas"),
        (_, Some(choice)) => format!("{name}={choice}"),
        (OWNER_SETTING, None) => format!("{name}=alice@example.com"),
        (DESCRIPTION_SETTING, None) => format!("{name}=\"One record for each order\""),
        (_, None) => format!("any value for {name}"),
    }
}
