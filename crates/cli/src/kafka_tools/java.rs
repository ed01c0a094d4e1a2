//! The habits of Java's library that show in what Kafka's tools take and print.

use std::fmt::{Display, LowerExp};
use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use klamm_client::TopicPartition;
use klamm_wire::Timestamp;

/// The buckets of a `HashMap` that was given no size.
const DEFAULT_BUCKETS: usize = 16;

pub(super) fn hash(text: &str) -> u32 {
    text.encode_utf16().fold(0, |hash: u32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

pub(super) fn partition_hash(partition: &TopicPartition) -> u32 {
    let index = partition.index.cast_unsigned();
    index.wrapping_add(31).wrapping_mul(31).wrapping_add(hash(&partition.topic))
}

/// Puts `items` in the order in which a `HashMap` gives them back, which is the order of the rows
/// that the tools do not sort.
pub(super) fn hash_order<T>(items: &mut [T], hash: impl Fn(&T) -> u32) {
    sort_by_bucket(items, DEFAULT_BUCKETS, hash);
}

/// The same for a map that was made for this many items, and filled from an ordinary one.
pub(super) fn fitted_hash_order<T>(items: &mut [T], hash: impl Fn(&T) -> u32) {
    hash_order(items, &hash);
    sort_by_bucket(items, 1, hash);
}

fn sort_by_bucket<T>(items: &mut [T], mut buckets: usize, hash: impl Fn(&T) -> u32) {
    while items.len() > buckets * 3 / 4 {
        buckets *= 2;
    }
    items.sort_by_cached_key(|item| {
        let hash = hash(item);
        (hash ^ hash >> 16) as usize % buckets
    });
}

/// The parts of `text`, as `String.split` gives them: without the empty ones at the end.
pub(super) fn split(text: &str, separator: char) -> Vec<&str> {
    match text.trim_end_matches(separator) {
        "" if !text.is_empty() => Vec::new(),
        rest => rest.split(separator).collect(),
    }
}

/// A class's name without its package, which has changed over Kafka's releases.
pub(super) fn simple_name(class: &str) -> &str {
    class.trim().rsplit(['.', '$']).next().unwrap_or_default()
}

/// A `float` or a `double` as `toString` writes it.
pub(super) fn decimal<F: Copy + Display + LowerExp + Into<f64>>(number: F) -> String {
    let wide: f64 = number.into();
    if !wide.is_finite() {
        return wide.to_string().replace("inf", "Infinity");
    }
    let with_point = |digits: &str| match digits.contains('.') {
        true => digits.to_owned(),
        false => format!("{digits}.0"),
    };
    if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        return with_point(&number.to_string());
    }
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e').expect("it was written with one");
    format!("{}E{exponent}", with_point(digits))
}

/// The moment that lies a `Duration`, such as `P1DT12H`, in the past.
pub(super) fn duration_ago(text: &str) -> Option<Timestamp> {
    let is_iso = text.trim_start_matches(['+', '-']).starts_with(['P', 'p']);
    let span: Span = text.parse().ok().filter(|_| is_iso)?;
    let duration: SignedDuration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    let moment = jiff::Timestamp::now().checked_sub(duration).ok()?;
    // A negative time would ask a broker for one of a partition's ends.
    Some(Timestamp(moment.as_millisecond().max(0)))
}

/// A count of milliseconds, where a negative one is none at all.
pub(super) fn millis(count: i64) -> Duration {
    Duration::from_millis(count.try_into().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are what a JVM printed.
    #[test]
    fn hashes_and_orders_are_those_of_java() {
        assert_eq!(partition_hash(&TopicPartition::new("a", 1)), 1089);
        let mut names = ["tl-a", "tl-r", "tl-x", "tl_b.c"];
        fitted_hash_order(&mut names, |name| hash(name));
        assert_eq!(names, ["tl_b.c", "tl-a", "tl-r", "tl-x"]);
    }

    #[test]
    fn decimals_are_written_as_java_writes_them() {
        let written = [1e7, 9_999_999.0, 1e-3, 9.9e-4, -0.0, 1.5e300, f64::NEG_INFINITY, f64::NAN];
        assert_eq!(
            written.map(decimal).join(" "),
            "1.0E7 9999999.0 0.001 9.9E-4 -0.0 1.5E300 -Infinity NaN"
        );
        assert_eq!(decimal(f32::from_be_bytes(*b"four")), "2.8270302E23");
    }

    #[test]
    fn splitting_drops_only_the_last_empty_parts() {
        assert_eq!(split(",a,,b,,", ','), ["", "a", "", "b"]);
        assert_eq!(split("", ','), [""]);
        assert!(split(",", ',').is_empty());
    }
}
