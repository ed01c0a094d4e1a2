//! The names of subjects and contexts.
//!
//! A subject of the default context is kept without one, and any other as `:.context:name`. With no
//! name that stands for the whole context, so the empty text stands for the default context.

use klamm_metadata::{DEFAULT_CONTEXT, split_subject};

use crate::error::{Result, refuse};
use crate::limits::SUBJECT_BYTES;

/// In a prefix, any context.
const ANY_CONTEXT: &str = ":*:";

/// The name by which `subject` is kept, when it is met in `context` and may name another.
pub(crate) fn qualify(context: &str, subject: &str) -> String {
    let (own, name) = split_subject(subject);
    match if name.len() < subject.len() { own } else { context } {
        // Without its context, such a name would be read back as another subject.
        DEFAULT_CONTEXT if !name.starts_with(":.") => name.into(),
        context => format!(":{context}:{name}"),
    }
}

pub(crate) fn context_of(subject: &str) -> &str {
    split_subject(subject).0
}

/// Whether `scope` stands for a whole context, and not for one subject.
pub(crate) fn is_context(scope: &str) -> bool {
    split_subject(scope).1.is_empty()
}

/// Whether `subject` is among those that `prefix` asks for in `context`. No prefix at all asks for
/// those of every context.
pub(crate) fn has_prefix(subject: &str, context: &str, prefix: &str) -> bool {
    let (own, name) = split_subject(subject);
    match prefix.strip_prefix(ANY_CONTEXT) {
        Some(start) if context == DEFAULT_CONTEXT => name.starts_with(start),
        Some(start) => own == context && name.starts_with(start),
        None if prefix.is_empty() => context == DEFAULT_CONTEXT || own == context,
        None => {
            let (named, start) = split_subject(prefix);
            own == if start.len() < prefix.len() { named } else { context }
                && name.starts_with(start)
        }
    }
}

/// Checks the name of a subject or a context that is about to be stored.
pub(crate) fn check(scope: &str) -> Result<()> {
    let name = split_subject(scope).1;
    if scope.len() > SUBJECT_BYTES {
        refuse!(InvalidSubject, "A subject's name has at most {SUBJECT_BYTES} bytes");
    }
    // The name would read as another subject, or as a pattern, once it stood alone.
    let is_reserved = name.starts_with(":.") || name.starts_with(ANY_CONTEXT);
    if is_reserved || matches!(name, "__GLOBAL" | "__EMPTY") {
        refuse!(InvalidSubject, "The name {name:?} is reserved: choose another for the subject");
    }
    if scope.contains(char::is_control) {
        refuse!(InvalidSubject, "The subject {scope:?} has a control character in its name");
    }
    Ok(())
}
