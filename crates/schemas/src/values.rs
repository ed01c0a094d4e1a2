//! Floating-point numbers in JSON, which has no literal for those that are not finite.

use serde_json::Value;

pub(crate) fn from_double(number: f64) -> Value {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number.is_nan() => "NaN".into(),
        _ => number.into(),
    }
}

/// Goes by way of the shortest decimal, so that 0.1 is not shown as 0.10000000149011612.
pub(crate) fn from_float(number: f32) -> Value {
    from_double(number.to_string().parse().unwrap_or(number.into()))
}

pub(crate) fn to_double(value: &Value) -> Option<f64> {
    match value.as_str() {
        Some("Infinity") => Some(f64::INFINITY),
        Some("-Infinity") => Some(f64::NEG_INFINITY),
        Some("NaN") => Some(f64::NAN),
        _ => value.as_f64(),
    }
}

/// Rounds, but does not let a finite number become infinite.
pub(crate) fn to_float(value: &Value) -> Option<f32> {
    let double = to_double(value)?;
    Some(double as f32).filter(|float| float.is_finite() == double.is_finite())
}
