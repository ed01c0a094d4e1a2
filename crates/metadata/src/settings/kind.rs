//! What values a setting takes, and how they are spelled once checked.

use std::fmt;

/// A setting's type and range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Boolean,
    /// A whole number from `min` to `max`, with the type that Kafka reports for it.
    Whole {
        width: Width,
        min: i64,
        max: i64,
    },
    /// 1 to 9, or -1 for the codec's own choice.
    GzipLevel,
    /// A number from 0 to 1.
    Ratio,
    /// A number above 0.
    Rate,
    Text,
    /// Text that is shown to nobody.
    Secret,
    OneOf(&'static [&'static str]),
    List,
    ListOf(&'static [&'static str]),
    /// `*`, or a list of `partition:broker` pairs.
    Replicas,
    /// A list of `host:count` pairs, which Kafka types as text.
    HostCounts,
}

/// The integer types of Kafka's settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Width {
    Short,
    Int,
    Long,
}

pub(super) const fn short(min: i16) -> Kind {
    Kind::Whole { width: Width::Short, min: min as i64, max: i16::MAX as i64 }
}

pub(super) const fn int(min: i32) -> Kind {
    int_between(min, i32::MAX)
}

pub(super) const fn int_between(min: i32, max: i32) -> Kind {
    Kind::Whole { width: Width::Int, min: min as i64, max: max as i64 }
}

pub(super) const fn long(min: i64) -> Kind {
    Kind::Whole { width: Width::Long, min, max: i64::MAX }
}

impl Kind {
    /// The one spelling of `text` that is stored and described, or `None` if it is not valid.
    pub(super) fn canonical(self, text: &str) -> Option<String> {
        let text = text.trim();
        match self {
            Kind::Boolean => {
                Some(text.to_ascii_lowercase()).filter(|text| text == "true" || text == "false")
            }
            Kind::Whole { min, max, .. } => whole(text, |number| (min..=max).contains(&number)),
            Kind::GzipLevel => whole(text, |level| matches!(level, -1 | 1..=9)),
            Kind::Ratio => decimal(text, |number| (0.0..=1.0).contains(&number)),
            Kind::Rate => decimal(text, |number| number > 0.0 && number.is_finite()),
            Kind::Text | Kind::Secret => Some(text.into()),
            Kind::OneOf(choices) => choices.contains(&text).then(|| text.into()),
            Kind::List => Some(items(text).filter(|item| !item.is_empty()).collect::<Vec<_>>())
                .map(|items| items.join(",")),
            Kind::ListOf(choices) => distinct(text, |item| choices.contains(&item)),
            Kind::Replicas if text == "*" => Some(text.into()),
            Kind::Replicas => distinct(text, |item| {
                let is_id = |text: &str| text.parse::<u32>().is_ok();
                item.split_once(':').is_some_and(|(left, right)| is_id(left) && is_id(right))
            }),
            Kind::HostCounts => distinct(text, |item| host_count(item).is_some()),
        }
    }

    pub(super) fn is_list(self) -> bool {
        matches!(self, Kind::List | Kind::ListOf(_) | Kind::Replicas)
    }

    /// The `config_type` of DescribeConfigs.
    pub(super) fn wire_type(self) -> i8 {
        match self {
            Kind::Boolean => 1,
            Kind::Text | Kind::OneOf(_) | Kind::HostCounts => 2,
            Kind::Whole { width: Width::Int, .. } | Kind::GzipLevel => 3,
            Kind::Whole { width: Width::Short, .. } => 4,
            Kind::Whole { width: Width::Long, .. } => 5,
            Kind::Ratio | Kind::Rate => 6,
            Kind::List | Kind::ListOf(_) | Kind::Replicas => 7,
            Kind::Secret => 9,
        }
    }
}

/// Completes the sentence "it must be ...".
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Kind::Boolean => f.write_str("true or false"),
            Kind::Whole { min: i64::MIN, .. } => f.write_str("a whole number"),
            Kind::Whole { min, max: i64::MAX, .. } => write!(f, "a whole number, {min} or more"),
            Kind::Whole { min, max, .. } => write!(f, "a whole number from {min} to {max}"),
            Kind::GzipLevel => f.write_str("a whole number from 1 to 9, or -1"),
            Kind::Ratio => f.write_str("a number from 0 to 1"),
            Kind::Rate => f.write_str("a number above 0"),
            Kind::Text => f.write_str("text"),
            Kind::Secret => f.write_str("secret text"),
            Kind::OneOf(choices) => write!(f, "one of {}", choices.join(", ")),
            Kind::List => f.write_str("a comma-separated list"),
            Kind::ListOf(choices) => write!(f, "a comma-separated list of {}", choices.join(", ")),
            Kind::Replicas => f.write_str("a comma-separated list of PARTITION:BROKER, or *"),
            Kind::HostCounts => f.write_str("a comma-separated list of HOST:COUNT"),
        }
    }
}

/// The items of a comma-separated list. Blank text has none.
pub(super) fn items(list: &str) -> impl Iterator<Item = &str> {
    let blank = list.trim().is_empty();
    list.split(',').map(str::trim).filter(move |_| !blank)
}

/// One item of [`Kind::HostCounts`]. An IPv6 address may be in brackets or not.
pub(super) fn host_count(item: &str) -> Option<(&str, usize)> {
    let (host, count) = item.rsplit_once(':')?;
    let host = host.trim().trim_start_matches('[').trim_end_matches(']');
    let is_host =
        !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "._-:".contains(c));
    is_host.then_some((host, count.trim().parse().ok()?))
}

fn distinct(list: &str, is_valid: impl Fn(&str) -> bool) -> Option<String> {
    let mut seen = std::collections::BTreeSet::new();
    let kept: Vec<_> = items(list).filter(|item| seen.insert(*item)).collect();
    kept.iter().all(|item| is_valid(item)).then(|| kept.join(","))
}

fn whole(text: &str, is_valid: impl Fn(i64) -> bool) -> Option<String> {
    text.parse().ok().filter(|&number| is_valid(number)).map(|number| number.to_string())
}

/// Spells the number as Java does, since tools compare what they read back with what Kafka gave.
fn decimal(text: &str, is_valid: impl Fn(f64) -> bool) -> Option<String> {
    let number = text.parse().ok().filter(|&number| is_valid(number))?;
    if number == 0.0 || (1e-3..1e7).contains(&number) {
        return Some(format!("{number:?}"));
    }
    let scientific = format!("{number:E}");
    Some(if scientific.contains('.') { scientific } else { scientific.replace('E', ".0E") })
}

/// Text from a user, escaped and cut short so that it is safe in a log line or a reply.
pub(super) struct Quoted<'a>(pub(super) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const CHARACTERS_MAX: usize = 200;
        match self.0.char_indices().nth(CHARACTERS_MAX) {
            Some((end, _)) => write!(f, "{:?}...", &self.0[..end]),
            None => write!(f, "{:?}", self.0),
        }
    }
}
