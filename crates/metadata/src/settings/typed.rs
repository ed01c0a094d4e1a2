//! From a checked value to the type of its field.

use std::path::PathBuf;
use std::time::Duration;

use klamm_wire::NodeId;

use super::kind::{host_count, items};

/// A type that a setting's canonical text converts to.
pub(super) trait Typed: Sized {
    /// `None` if the type has no such value, as an unsigned one has none for Kafka's -1.
    fn parse(name: &str, text: &str) -> Option<Self>;

    /// The field's value. The table's ranges fit their fields, and a test holds them to that.
    fn read(name: &str, text: Option<&str>) -> Self {
        let value = text.and_then(|text| Self::parse(name, text));
        value.unwrap_or_else(|| panic!("the range of {name} lets in {text:?}, but not its field"))
    }
}

/// `None` stands for a setting that is unset, empty or negative.
impl<T: Typed> Typed for Option<T> {
    fn parse(name: &str, text: &str) -> Option<Self> {
        Some(if text.is_empty() { None } else { T::parse(name, text) })
    }

    fn read(name: &str, text: Option<&str>) -> Self {
        text.and_then(|text| Self::parse(name, text)).flatten()
    }
}

impl<T: Typed> Typed for Vec<T> {
    fn parse(name: &str, text: &str) -> Option<Self> {
        items(text).map(|item| T::parse(name, item)).collect()
    }
}

macro_rules! typed_by_from_str {
    ($($type:ty),*) => {$(
        impl Typed for $type {
            fn parse(_: &str, text: &str) -> Option<Self> {
                text.parse().ok()
            }
        }
    )*};
}

typed_by_from_str!(bool, i16, i32, i64, u32, u64, usize, f64, String, PathBuf);

impl Typed for (String, usize) {
    fn parse(_: &str, text: &str) -> Option<Self> {
        host_count(text).map(|(host, count)| (host.into(), count))
    }
}

impl Typed for NodeId {
    fn parse(_: &str, text: &str) -> Option<Self> {
        NodeId::from_wire(text.parse().ok()?)
    }
}

impl Typed for Duration {
    fn parse(name: &str, text: &str) -> Option<Self> {
        let count: u64 = text.parse().ok()?;
        Some(Duration::from_millis(count.saturating_mul(unit_ms(name).into())))
    }
}

/// The milliseconds in the unit that ends a setting's name.
pub(super) fn unit_ms(name: &str) -> u32 {
    match name.rsplit('.').next() {
        Some("hours") => 3_600_000,
        Some("minutes") => 60_000,
        Some("seconds") => 1000,
        _ => 1,
    }
}
