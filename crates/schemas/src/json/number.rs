//! Numbers by value, however they were written.

use std::cmp::Ordering;
use std::fmt;

/// A finite number. Each value has one representation, so `1.0` equals `1`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    /// A whole number of up to 64 bits and a sign.
    Whole(i128),
    /// A fraction, or a whole number past those.
    Float(f64),
}

impl Number {
    pub(super) fn of(number: &serde_json::Number) -> Self {
        match number.as_i128() {
            Some(whole) => Self::Whole(whole),
            None => Self::from_float(number.as_f64().unwrap_or(f64::MAX)),
        }
    }

    pub(super) fn count(count: usize) -> Self {
        Self::Whole(count as i128)
    }

    pub(super) fn from_float(float: f64) -> Self {
        if float.fract() == 0.0 && float.abs() <= u64::MAX as f64 {
            Self::Whole(float as i128)
        } else {
            Self::Float(float)
        }
    }

    pub(super) fn is_whole(self) -> bool {
        match self {
            Self::Whole(_) => true,
            Self::Float(float) => float.fract() == 0.0,
        }
    }

    /// Divides the decimal digits, so that 0.3 is a multiple of 0.1. `divisor` is positive.
    pub(super) fn is_multiple_of(self, divisor: Self) -> bool {
        let ((digits, exponent), (unit, unit_exponent)) = (self.decimal(), divisor.decimal());
        let shift = exponent.abs_diff(unit_exponent);
        if exponent >= unit_exponent {
            // `unit` has at most 64 factors of 2 or 5, so more factors of 10 change nothing.
            (0..shift.min(64)).fold(digits % unit, |rest, _| rest * 10 % unit) == 0
        } else {
            let scaled = 10u128.checked_pow(shift).and_then(|scale| scale.checked_mul(unit));
            scaled.map_or(digits == 0, |unit| digits % unit == 0)
        }
    }

    /// The magnitude, as digits and a power of ten.
    fn decimal(self) -> (u128, i32) {
        match self {
            Self::Whole(whole) => (whole.unsigned_abs(), 0),
            Self::Float(float) => {
                let text = format!("{:e}", float.abs());
                let (digits, exponent) = text.split_once('e').expect("the format has an exponent");
                let digits = digits.replace('.', "");
                let exponent: i32 = exponent.parse().expect("an exponent is a small integer");
                let after_point = digits.len() as i32 - 1;
                (digits.parse().expect("a float has at most 17 digits"), exponent - after_point)
            }
        }
    }

    fn as_float(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Float(float) => float,
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Whole(left), Self::Whole(right)) => left.partial_cmp(right),
            // A whole number that rounds here is past every fraction, and short of other floats.
            _ => self.as_float().partial_cmp(&other.as_float()),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(whole) => write!(formatter, "{whole}"),
            Self::Float(float) => write!(formatter, "{float:?}"),
        }
    }
}
