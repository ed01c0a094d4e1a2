//! The logical type `decimal`: a big-endian two's-complement integer, with an implied point.

use std::fmt;
use std::iter::repeat_n;

use serde_json::{Map, Value};

use super::types::Kind;

/// Converting takes time in the square of the digits. A wider decimal is left as its bytes.
const PRECISION_MAX: usize = 1000;

/// Enough for [`PRECISION_MAX`] digits.
const BYTES_MAX: usize = 416;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Decimal {
    pub(super) precision: usize,
    pub(super) scale: usize,
}

impl Decimal {
    /// The specification has a logical type that is not valid ignored.
    pub(super) fn declared(kind: &Kind, properties: Option<&Map<String, Value>>) -> Option<Self> {
        let properties =
            properties.filter(|all| all.get("logicalType").is_some_and(|it| it == "decimal"))?;
        let number = |value: &Value| usize::try_from(value.as_u64()?).ok();
        let precision = number(properties.get("precision")?)?;
        let scale = properties.get("scale").map_or(Some(0), number)?;
        let room = match *kind {
            Kind::Bytes => PRECISION_MAX,
            Kind::Fixed(size) if size as usize <= BYTES_MAX => {
                ((8.0 * f64::from(size) - 1.0) * std::f64::consts::LOG10_2) as usize
            }
            _ => return None,
        };
        ((1..=room).contains(&precision) && scale <= precision).then_some(Self { precision, scale })
    }

    /// The number in `bytes`, unless they are too many.
    pub(super) fn format(self, bytes: &[u8]) -> Option<String> {
        let mut magnitude = (bytes.len() <= BYTES_MAX).then(|| bytes.to_vec())?;
        let is_negative = bytes.first().is_some_and(|&first| first >= 0x80);
        if is_negative {
            negate(&mut magnitude);
        }
        let digits = convert(magnitude, 256, 10);
        let zeros = repeat_n(0, (self.scale + 1).saturating_sub(digits.len()));
        let mut text = String::from_iter(zeros.chain(digits).map(|it| char::from(b'0' + it)));
        if self.scale > 0 {
            text.insert(text.len() - self.scale, '.');
        }
        Some(if is_negative { format!("-{text}") } else { text })
    }

    /// The bytes for `text`, if it is a number that needs no rounding: `size` of them, or the
    /// fewest that hold it.
    pub(super) fn parse(self, text: &str, size: Option<usize>) -> Option<Vec<u8>> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let written = [whole, fraction].concat();
        if written.is_empty() || !written.bytes().all(|it| it.is_ascii_digit()) {
            return None;
        }
        let exponent = i64::from(exponent.parse::<i32>().ok()?);
        let trimmed = written.trim_end_matches('0');
        let shift = (self.scale + written.len() - trimmed.len()) as i64 - fraction.len() as i64;
        let digits = trimmed.trim_start_matches('0');
        let zeros = if digits.is_empty() { 0 } else { usize::try_from(shift + exponent).ok()? };
        if digits.len() + zeros > self.precision {
            return None;
        }

        let digits = digits.bytes().map(|it| it - b'0').chain(repeat_n(0, zeros));
        let magnitude = convert(digits, 10, 256);
        let padding = size.map_or(Some(1), |size| size.checked_sub(magnitude.len()))?;
        let mut bytes = Vec::from_iter(repeat_n(0, padding).chain(magnitude));
        if unsigned.len() < text.len() {
            negate(&mut bytes);
        }
        if size.is_none() && matches!(bytes[..], [0, 0..=0x7f, ..] | [0xff, 0x80..=0xff, ..]) {
            bytes.remove(0);
        }
        Some(bytes)
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "decimal of precision {} and scale {}", self.precision, self.scale)
    }
}

/// From big-endian digits in one base to another, with no leading zeros.
fn convert(digits: impl IntoIterator<Item = u8>, from: u32, to: u32) -> Vec<u8> {
    let mut converted = Vec::<u8>::new();
    for digit in digits {
        let mut carry = u32::from(digit);
        for place in &mut converted {
            carry += u32::from(*place) * from;
            *place = (carry % to) as u8;
            carry /= to;
        }
        while carry > 0 {
            converted.push((carry % to) as u8);
            carry /= to;
        }
    }
    converted.reverse();
    converted
}

fn negate(bytes: &mut [u8]) {
    let mut carry = true;
    for byte in bytes.iter_mut().rev() {
        (*byte, carry) = (!*byte).overflowing_add(carry.into());
    }
}
