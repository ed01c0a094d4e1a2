//! The keywords that bound a number, or the size of a string, an array or an object.

use std::fmt;

use super::number::Number;
use super::types::Types;

/// One such keyword.
#[derive(Debug, PartialEq)]
pub(super) struct Keyword {
    pub(super) name: &'static str,
    /// The values that it applies to.
    pub(super) types: Types,
    pub(super) side: Side,
    /// Confluent's name for adding it.
    pub(super) added: &'static str,
    /// Confluent's name for making it stricter.
    pub(super) tightened: &'static str,
}

/// How a value must stand to a bound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Side {
    AtLeast,
    Above,
    AtMost,
    Below,
}

impl Side {
    pub(super) fn is_upper(self) -> bool {
        matches!(self, Self::AtMost | Self::Below)
    }
}

macro_rules! keywords {
    ($($name:literal $types:ident $side:ident $kind:literal $change:literal,)*) => {
        [$(Keyword {
            name: $name,
            types: Types::$types,
            side: Side::$side,
            added: concat!($kind, "_ADDED"),
            tightened: concat!($kind, "_", $change),
        }),*]
    };
}

pub(super) static KEYWORDS: [Keyword; 10] = keywords![
    "minimum" NUMBER AtLeast "MINIMUM" "INCREASED",
    "exclusiveMinimum" NUMBER Above "EXCLUSIVE_MINIMUM" "INCREASED",
    "maximum" NUMBER AtMost "MAXIMUM" "DECREASED",
    "exclusiveMaximum" NUMBER Below "EXCLUSIVE_MAXIMUM" "DECREASED",
    "minLength" STRING AtLeast "MIN_LENGTH" "INCREASED",
    "maxLength" STRING AtMost "MAX_LENGTH" "DECREASED",
    "minItems" ARRAY AtLeast "MIN_ITEMS" "INCREASED",
    "maxItems" ARRAY AtMost "MAX_ITEMS" "DECREASED",
    "minProperties" OBJECT AtLeast "MIN_PROPERTIES" "INCREASED",
    "maxProperties" OBJECT AtMost "MAX_PROPERTIES" "DECREASED",
];

/// A keyword with its value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Bound {
    pub(super) keyword: &'static Keyword,
    pub(super) value: Number,
}

impl Bound {
    pub(super) fn limit(self) -> Limit {
        Limit { side: self.keyword.side, value: self.value }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.keyword.name, self.value)
    }
}

/// Half of the number line.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limit {
    pub(super) side: Side,
    pub(super) value: Number,
}

impl Limit {
    pub(super) fn admits(self, number: Number) -> bool {
        match self.side {
            Side::AtLeast => number >= self.value,
            Side::Above => number > self.value,
            Side::AtMost => number <= self.value,
            Side::Below => number < self.value,
        }
    }

    /// Whether `other` admits all that this does.
    pub(super) fn implies(self, other: Self) -> bool {
        self.side.is_upper() == other.side.is_upper()
            && (other.admits(self.value) || (self.side == other.side && self.value == other.value))
    }

    /// Whether no number is within both.
    pub(super) fn excludes(self, other: Self) -> bool {
        self.side.is_upper() != other.side.is_upper()
            && !(self.admits(other.value) && other.admits(self.value))
    }

    /// The tightest limit that admits the same integers.
    pub(super) fn for_integers(self) -> Self {
        let upper = self.side.is_upper();
        let value = match (self.value, self.side) {
            (Number::Whole(whole), Side::Above) => Number::Whole(whole + 1),
            (Number::Whole(whole), Side::Below) => Number::Whole(whole - 1),
            (Number::Float(float), _) if !self.value.is_whole() => {
                Number::from_float(if upper { float.floor() } else { float.ceil() })
            }
            _ => return self,
        };
        Self { side: if upper { Side::AtMost } else { Side::AtLeast }, value }
    }
}
