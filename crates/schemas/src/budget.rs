//! A bound on work that can grow faster than its input.

use serde_json::Value;

/// Steps that may still be taken. Once overdrawn, it refuses everything.
pub(crate) struct Budget {
    steps: Option<usize>,
}

/// More steps were asked for than were left.
pub(crate) struct Overdrawn;

/// What converting even the smallest record may take, since defaults and nulls have no bytes.
const RECORD_STEPS: usize = 1 << 18;

impl Budget {
    pub(crate) fn new(steps: usize) -> Self {
        Self { steps: Some(steps) }
    }

    /// For making JSON of `payload`, at a step for each value.
    pub(crate) fn to_decode(payload: &[u8]) -> Self {
        Self::new(RECORD_STEPS + 8 * payload.len())
    }

    /// For making a payload of `value`, at a step for each attempt to fit a part of it to a type.
    pub(crate) fn to_encode(value: &Value) -> Self {
        let (mut size, mut pending) = (0, vec![value]);
        while let Some(value) = pending.pop() {
            size += 1;
            match value {
                Value::Array(items) => pending.extend(items),
                Value::Object(members) => pending.extend(members.values()),
                Value::String(text) => size += text.len() / 64,
                _ => {}
            }
        }
        Self::new(RECORD_STEPS + 256 * size)
    }

    pub(crate) fn spend(&mut self, steps: usize) -> Result<(), Overdrawn> {
        self.steps = self.steps.and_then(|left| left.checked_sub(steps));
        self.steps.map(drop).ok_or(Overdrawn)
    }

    pub(crate) fn is_overdrawn(&self) -> bool {
        self.steps.is_none()
    }
}
