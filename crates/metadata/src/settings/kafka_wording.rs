//! What `kafka-topics` says of a topic setting that is wrong. It judges them itself, so scripts see
//! these words whichever broker it is aimed at.

use super::kind::{Kind, Width, items};
use super::table::TOPIC;

/// The order in which Kafka lists the values of `compression.type`.
const CODECS: [&str; 6] = ["uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"];

/// Kafka's words for what is wrong with this setting of a topic, if anything is and they are known.
pub fn kafka_complaint(name: &str, value: &str) -> Option<String> {
    let Some(setting) = TOPIC.get(name) else {
        return Some(format!("Unknown topic config name: {name}"));
    };
    setting.check(value).err()?;
    let one_of = |choices: &[&str]| format!("String must be one of: {}", choices.join(", "));
    let (shown, problem) = match setting.kind {
        Kind::Boolean => (value.into(), "Expected value to be either true or false".into()),
        Kind::Whole { width, min, max } => match whole(value, width) {
            Ok(number) => (number.to_string(), beyond(number < min, min, max)),
            Err(problem) => (value.into(), problem),
        },
        Kind::GzipLevel => {
            let range = || "Value must be between 1 and 9 or equal to -1".into();
            (value.into(), whole(value, Width::Int).err().unwrap_or_else(range))
        }
        Kind::Ratio => match value.parse::<f64>() {
            Ok(number) => (format!("{number:?}"), beyond(number < 0.0, 0, 1)),
            Err(_) => (value.into(), "Not a number of type DOUBLE".into()),
        },
        Kind::OneOf(_) if name == "compression.type" => (value.into(), one_of(&CODECS)),
        Kind::OneOf(choices) => (value.into(), one_of(choices)),
        Kind::ListOf(choices) => {
            (items(value).find(|item| !choices.contains(item))?.into(), one_of(choices))
        }
        _ => return None,
    };
    Some(format!("Invalid value {shown} for configuration {name}: {problem}"))
}

fn whole(text: &str, width: Width) -> Result<i64, String> {
    let (number, name) = match width {
        Width::Short => (text.parse::<i16>().map(i64::from), "SHORT"),
        Width::Int => (text.parse::<i32>().map(i64::from), "INT"),
        Width::Long => (text.parse(), "LONG"),
    };
    number.map_err(|_| format!("Not a number of type {name}"))
}

fn beyond(is_low: bool, min: i64, max: i64) -> String {
    match is_low {
        true => format!("Value must be at least {min}"),
        false => format!("Value must be no more than {max}"),
    }
}
