//! Sets of JSON types.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

use super::instance::Shape;
use super::number::Number;

/// A set of types. Every value has exactly one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Types(u8);

impl Types {
    pub(super) const NONE: Self = Self(0);
    pub(super) const NULL: Self = Self(1);
    pub(super) const BOOLEAN: Self = Self(2);
    pub(super) const INTEGER: Self = Self(4);
    pub(super) const FRACTION: Self = Self(8);
    pub(super) const NUMBER: Self = Self(4 | 8);
    pub(super) const STRING: Self = Self(16);
    pub(super) const ARRAY: Self = Self(32);
    pub(super) const OBJECT: Self = Self(64);
    pub(super) const ALL: Self = Self(127);

    /// What `type` may say. A name comes before those that it includes.
    const NAMES: [(&str, Self); 7] = [
        ("object", Self::OBJECT),
        ("array", Self::ARRAY),
        ("string", Self::STRING),
        ("number", Self::NUMBER),
        ("integer", Self::INTEGER),
        ("boolean", Self::BOOLEAN),
        ("null", Self::NULL),
    ];

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _)| *known == name).map(|&(_, types)| types)
    }

    pub(super) fn of(shape: Shape<'_>) -> Self {
        match shape {
            Shape::Null => Self::NULL,
            Shape::Bool(_) => Self::BOOLEAN,
            Shape::Number(number) if Number::of(number).is_whole() => Self::INTEGER,
            Shape::Number(_) => Self::FRACTION,
            Shape::String(_) => Self::STRING,
            Shape::Array(_) => Self::ARRAY,
            Shape::Object(_) => Self::OBJECT,
        }
    }

    pub(super) fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub(super) fn meets(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    /// Each type by itself.
    pub(super) fn each(self) -> impl Iterator<Item = Self> {
        (0..7).map(|bit| Self(1 << bit)).filter(move |&one| self.meets(one))
    }
}

impl Default for Types {
    fn default() -> Self {
        Self::ALL
    }
}

impl BitAnd for Types {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Types {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Types {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Display for Types {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ALL => return formatter.write_str("any type"),
            Self::NONE => return formatter.write_str("nothing"),
            _ => {}
        }
        let (mut left, mut names) = (*self, Vec::new());
        for (name, types) in Self::NAMES {
            if left.meets(if types == Self::NUMBER { Self::FRACTION } else { types }) {
                names.push(name);
                left = left - types;
            }
        }
        formatter.write_str(&names.join(" or "))
    }
}
