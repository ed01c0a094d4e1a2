//! An error code with its explanation.

use klamm_wire::ErrorCode;

/// Why a request about a group is refused. Where Kafka refuses too, the words are Kafka's, because
/// clients show them and scripts match them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// What the client acts on.
    pub code: ErrorCode,
    /// What its user is shown.
    pub message: Option<String>,
}

impl Refusal {
    pub(crate) fn new(code: ErrorCode, message: impl Into<String>) -> Refusal {
        Refusal { code, message: Some(message.into()) }
    }

    pub(crate) fn no_group(group: &str) -> Refusal {
        Refusal::new(ErrorCode::GROUP_ID_NOT_FOUND, format!("Group {} not found.", quote(group)))
    }

    /// `expected` ends the sentence.
    pub(crate) fn other_type(group: &str, expected: &str) -> Refusal {
        let message = format!("Group {} is not a {expected}", quote(group));
        Refusal::new(ErrorCode::GROUP_ID_NOT_FOUND, message)
    }
}

impl From<ErrorCode> for Refusal {
    fn from(code: ErrorCode) -> Refusal {
        Refusal { code, message: None }
    }
}

impl From<Refusal> for ErrorCode {
    fn from(refusal: Refusal) -> ErrorCode {
        refusal.code
    }
}

/// As much of a client's text as a message repeats, so that the message fits in a string.
pub(crate) fn quote(text: &str) -> &str {
    &text[..text.floor_char_boundary(1000)]
}
