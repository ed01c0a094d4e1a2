//! Which earlier versions a new schema must agree with, and in which direction.

use std::fmt;
use std::str::FromStr;

use thiserror::Error;

use crate::limits::INCOMPATIBILITIES;
use crate::{Incompatibility, Schema};

/// A subject's compatibility level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Level {
    /// Anything goes.
    None,
    /// The new schema reads what the latest version wrote.
    #[default]
    Backward,
    /// The new schema reads what any version wrote.
    BackwardTransitive,
    /// The latest version reads what the new schema writes.
    Forward,
    /// Every version reads what the new schema writes.
    ForwardTransitive,
    /// Both directions, with the latest version.
    Full,
    /// Both directions, with every version.
    FullTransitive,
}

/// Which of two versions reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The new schema reads, and the earlier version writes.
    Backward,
    /// The earlier version reads, and the new schema writes.
    Forward,
}

/// One reason that a new schema is refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    /// The earlier version.
    pub version: i32,
    /// Which of the two is the reader.
    pub direction: Direction,
    /// What that reader cannot read.
    pub incompatibility: Incompatibility,
}

impl Level {
    /// Every level.
    pub const ALL: [Self; 7] = [
        Self::None,
        Self::Backward,
        Self::BackwardTransitive,
        Self::Forward,
        Self::ForwardTransitive,
        Self::Full,
        Self::FullTransitive,
    ];

    /// Confluent's name for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "NONE",
            Self::Backward => "BACKWARD",
            Self::BackwardTransitive => "BACKWARD_TRANSITIVE",
            Self::Forward => "FORWARD",
            Self::ForwardTransitive => "FORWARD_TRANSITIVE",
            Self::Full => "FULL",
            Self::FullTransitive => "FULL_TRANSITIVE",
        }
    }

    /// Whether versions before the latest count.
    pub fn is_transitive(self) -> bool {
        matches!(self, Self::BackwardTransitive | Self::ForwardTransitive | Self::FullTransitive)
    }

    fn directions(self) -> &'static [Direction] {
        match self {
            Self::None => &[],
            Self::Backward | Self::BackwardTransitive => &[Direction::Backward],
            Self::Forward | Self::ForwardTransitive => &[Direction::Forward],
            Self::Full | Self::FullTransitive => &[Direction::Backward, Direction::Forward],
        }
    }

    /// Why `new` may not follow the `earlier` versions, which come newest first. Empty if it may.
    pub fn judge<'a>(
        self,
        new: &Schema,
        earlier: impl IntoIterator<Item = (i32, &'a Schema)>,
    ) -> Vec<Conflict> {
        let earlier = earlier.into_iter().take(if self.is_transitive() { usize::MAX } else { 1 });
        let conflicts = earlier.flat_map(|(version, old)| {
            self.directions().iter().flat_map(move |&direction| {
                let found = match direction {
                    Direction::Backward => new.cannot_read(old),
                    Direction::Forward => old.cannot_read(new),
                };
                let conflict =
                    move |incompatibility| Conflict { version, direction, incompatibility };
                found.into_iter().map(conflict)
            })
        });
        conflicts.take(INCOMPATIBILITIES).collect()
    }
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// A text that names no [`Level`].
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("a compatibility level is one of {}", Level::ALL.map(Level::name).join(", "))]
pub struct UnknownLevel;

impl FromStr for Level {
    type Err = UnknownLevel;

    fn from_str(text: &str) -> Result<Self, UnknownLevel> {
        let is_named = |level: &Self| level.name().eq_ignore_ascii_case(text);
        Self::ALL.into_iter().find(is_named).ok_or(UnknownLevel)
    }
}

impl fmt::Display for Conflict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Incompatibility { kind, field, problem, remedy } = &self.incompatibility;
        let (new, old) = ("the new schema", format!("version {}", self.version));
        let (reader, writer) = match self.direction {
            Direction::Backward => (new, &*old),
            Direction::Forward => (&*old, new),
        };
        write!(
            formatter,
            "{field}: {problem} ({kind}; the reader is {reader} and the writer is {writer}). \
             To be compatible, {remedy}"
        )
    }
}
