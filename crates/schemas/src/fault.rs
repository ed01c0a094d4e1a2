//! What is wrong with a binary record, and where.

use std::fmt::Display;

use serde_json::Value;

use crate::InvalidRecord;
use crate::budget::Overdrawn;
use crate::limits::DEPTH;

/// A problem that gathers its path as the walk unwinds, so that a sound record pays for none.
pub(crate) struct Fault(Box<Details>);

struct Details {
    problem: String,
    /// The innermost step first.
    steps: Vec<String>,
}

impl Fault {
    #[cold]
    pub(crate) fn new(problem: impl Display) -> Self {
        Self(Box::new(Details { problem: problem.to_string(), steps: Vec::new() }))
    }

    /// `found` is not what the type takes. Only its kind is told, since it may be a secret.
    pub(crate) fn expected(what: impl Display, found: &Value) -> Self {
        let found = match found {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        Self::new(format_args!("expected {what}, and this {found} does not fit"))
    }

    #[cold]
    pub(crate) fn in_field(self, name: &str) -> Self {
        self.under(format!(".{name}"))
    }

    #[cold]
    pub(crate) fn in_item(self, index: impl Display) -> Self {
        self.under(format!("[{index}]"))
    }

    /// A map's keys are data, so the path does not say which entry.
    #[cold]
    pub(crate) fn in_map(self) -> Self {
        self.under("{}".to_owned())
    }

    fn under(mut self, step: String) -> Self {
        self.0.steps.push(step);
        self
    }

    /// How far into the value the problem lies.
    pub(crate) fn depth(&self) -> usize {
        self.0.steps.len()
    }

    /// The whole report, for a value whose type is called `root`.
    pub(crate) fn of(self, root: &str) -> InvalidRecord {
        const SHOWN: usize = 12;
        let Details { problem, mut steps } = *self.0;
        if steps.len() > SHOWN {
            steps.splice(SHOWN / 2..steps.len() - SHOWN / 2, ["..".to_owned()]);
        }
        let path = String::from_iter(steps.into_iter().rev());
        InvalidRecord(format!("{root}{path}: {problem}"))
    }
}

impl From<Overdrawn> for Fault {
    fn from(_: Overdrawn) -> Self {
        Self::new("converting this record takes far more work than its size allows")
    }
}

/// The depth inside a record, message, array or map that is itself at `depth`.
#[inline]
pub(crate) fn deeper(depth: usize) -> Result<usize, Fault> {
    if depth >= DEPTH {
        return Err(Fault::new(format_args!("nested more than {DEPTH} levels deep")));
    }
    Ok(depth + 1)
}
