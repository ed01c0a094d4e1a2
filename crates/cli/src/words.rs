//! Fixed words and principals as people type them, in a flag or in a file.

use std::fmt::Display;

/// The word for a variant: `describe-configs` for `DescribeConfigs`.
pub(crate) fn word(variant: impl Display) -> String {
    let mut word = String::new();
    for letter in variant.to_string().chars() {
        word.extend((letter.is_ascii_uppercase() && !word.is_empty()).then_some('-'));
        word.push(letter.to_ascii_lowercase());
    }
    word
}

/// Whether `typed` is a spelling of the fixed `word`.
pub(crate) fn is_spelling(typed: &str, word: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        text.chars().filter(|c| !matches!(c, '-' | '_' | ' ')).map(|c| c.to_ascii_lowercase())
    }
    letters(typed).eq(letters(word))
}

/// `User:alice` for that, for `user:alice` and for `alice`.
pub(crate) fn principal(typed: &str) -> String {
    match typed.trim().split_once(':') {
        Some((kind, name)) if kind.eq_ignore_ascii_case("User") => format!("User:{}", name.trim()),
        // A certificate's name may have a colon, but not before its first equals sign.
        Some((kind, _)) if !kind.contains('=') => typed.trim().into(),
        _ => format!("User:{}", typed.trim()),
    }
}
