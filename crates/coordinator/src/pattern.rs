//! The regular expressions that clients send, in RE2's syntax.

use regex_automata::meta::Regex;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, Look};

/// The most memory that one compiled pattern may take.
const COMPILED_BYTES_MAX: usize = 1 << 20;
/// A longer pattern is refused unread.
const TEXT_BYTES_MAX: usize = 64 << 10;

/// A pattern that is matched against whole names, in time proportional to their length.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

/// Why a pattern is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadPattern {
    /// It does not parse.
    #[error("it is not a regular expression in RE2's syntax: {0}")]
    Syntax(String),
    /// It would take too much memory.
    #[error("it is too large; shorten it, or lower its repeat counts")]
    TooLarge,
}

impl Pattern {
    /// Compiles `text`.
    pub fn new(text: &str) -> Result<Pattern, BadPattern> {
        if text.len() > TEXT_BYTES_MAX {
            return Err(BadPattern::TooLarge);
        }
        let parsed = ParserBuilder::new().octal(true).build().parse(&unquoted(text));
        let parsed = parsed.map_err(|error| {
            BadPattern::Syntax(match error {
                regex_syntax::Error::Parse(error) => error.kind().to_string(),
                regex_syntax::Error::Translate(error) => error.kind().to_string(),
                other => other.to_string(),
            })
        })?;
        let whole = Hir::concat(vec![Hir::look(Look::Start), parsed, Hir::look(Look::End)]);
        let limits = Regex::config().nfa_size_limit(Some(COMPILED_BYTES_MAX));
        let compiled = Regex::builder().configure(limits).build_from_hir(&whole);
        compiled.map(Pattern).map_err(|_| BadPattern::TooLarge)
    }

    /// Whether it matches all of `name`.
    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

/// Spells out `\Q...\E`, which Java's `Pattern.quote` writes and Rust's syntax lacks.
fn unquoted(mut text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some((before, escaped)) = text.split_once('\\') {
        plain.push_str(before);
        if let Some(quoted) = escaped.strip_prefix('Q') {
            let (literal, rest) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
            regex_syntax::escape_into(literal, &mut plain);
            text = rest;
        } else {
            let (first, rest) = escaped.split_at(escaped.ceil_char_boundary(1));
            plain.extend(["\\", first]);
            text = rest;
        }
    }
    plain + text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_must_match_the_whole_name() {
        for (text, name, matches) in [
            ("^topic", "topic-1", false),
            ("topic-.*", "topic-1", true),
            ("a|ab", "ab", true),
            ("a|b", "ab", false),
            (r"\Qa.b\E-\d+", "a.b-12", true),
            (r"\Qa.b\E", "axb", false),
            (r"a\\Q", r"a\Q", true),
            ("(?i)ORDERS", "orders", true),
        ] {
            assert_eq!(Pattern::new(text).unwrap().matches(name), matches, "{text} on {name}");
        }
    }

    #[test]
    fn bad_and_huge_patterns_are_refused() {
        for text in ["[", "a)(b", "(?=a)", r"(a)\", "*"] {
            assert!(matches!(Pattern::new(text), Err(BadPattern::Syntax(_))), "{text}");
        }
        for text in ["((a{1000}){1000}){1000}".to_owned(), "a".repeat(TEXT_BYTES_MAX + 1)] {
            assert_eq!(Pattern::new(&text).err(), Some(BadPattern::TooLarge));
        }
    }
}
