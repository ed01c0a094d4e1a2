//! Bounds a text before the parser sees it.

use crate::InvalidSchema::{self, Malformed};
use crate::limits::{NAME_BYTES, SCHEMA_BYTES, protobuf};
use crate::schema::within;

/// The text with spaces in place of its comments, so that the parser finds no bracket that was
/// not counted here.
pub(super) fn scan(text: &str) -> Result<String, InvalidSchema> {
    let (mut scanner, mut rest) = (Scanner::default(), text);
    let mut scanned = String::with_capacity(text.len());
    while !rest.is_empty() {
        let located =
            |it: InvalidSchema| it.inside(&format!("line {}", scanned.split('\n').count()));
        let token;
        (token, rest) = rest.split_at(token_length(rest).map_err(located)?);
        if ["//", "/*", "#"].iter().any(|opening| token.starts_with(opening)) {
            scanned.extend(token.chars().map(|it| if it == '\n' { it } else { ' ' }));
            continue;
        }
        if !token.starts_with(char::is_whitespace) {
            scanner.handle(token).map_err(located)?;
        }
        scanned.push_str(token);
    }
    Ok(scanned)
}

pub(super) fn no_editions() -> InvalidSchema {
    Malformed("editions are not supported: use syntax \"proto3\" or \"proto2\"".into())
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// The length of the comment, string, word or other character that `text` begins with.
fn token_length(text: &str) -> Result<usize, InvalidSchema> {
    let unclosed = |what| Malformed(format!("a {what} is not closed"));
    match text.as_bytes() {
        [b'/', b'/', ..] | [b'#', ..] => Ok(text.find('\n').unwrap_or(text.len())),
        [b'/', b'*', ..] => {
            text[2..].find("*/").map(|at| at + 4).ok_or_else(|| unclosed("comment"))
        }
        [quote @ (b'"' | b'\''), rest @ ..] => {
            let mut is_escaped = false;
            for (at, byte) in rest.iter().take_while(|it| !matches!(it, b'\n' | 0)).enumerate() {
                if byte == quote && !is_escaped {
                    return Ok(at + 2);
                }
                is_escaped = *byte == b'\\' && !is_escaped;
            }
            Err(unclosed("string"))
        }
        _ => Ok(text
            .find(|it| !is_in_word(it))
            .unwrap_or(text.len())
            .max(text.ceil_char_boundary(1))),
    }
}

#[derive(Default)]
struct Scanner {
    has_begun: bool,
    /// The brackets that must still come, the innermost last.
    closers: Vec<&'static str>,
    /// The length of the dotted name so far, and whether a dot has just continued it.
    name_bytes: usize,
    is_after_dot: bool,
    /// In an `extensions` statement, its depth and its commas so far.
    ranges: Option<(usize, usize)>,
    /// The parser copies that statement's options for each range.
    copied_bytes: usize,
}

impl Scanner {
    fn handle(&mut self, token: &str) -> Result<(), InvalidSchema> {
        if !std::mem::replace(&mut self.has_begun, true) && token == "edition" {
            return Err(no_editions());
        }
        self.nest(token)?;
        self.measure_name(token)?;
        self.count_copies(token)
    }

    fn nest(&mut self, token: &str) -> Result<(), InvalidSchema> {
        const BRACKETS: [(&str, &str); 3] = [("{", "}"), ("[", "]"), ("<", ">")];
        for (opener, closer) in BRACKETS {
            if token == opener {
                self.closers.push(closer);
            } else if token == closer && self.closers.pop() != Some(closer) {
                return Err(Malformed(format!("'{closer}' does not close the last open bracket")));
            }
        }
        within(self.closers.len(), protobuf::NESTING, "levels of nesting")
    }

    fn measure_name(&mut self, token: &str) -> Result<(), InvalidSchema> {
        // These stand inside the name of an option.
        if token == "(" || token == ")" {
            return Ok(());
        }
        if token != "." && !self.is_after_dot {
            self.name_bytes = 0;
        }
        self.is_after_dot = token == ".";
        if self.is_after_dot || token.starts_with(is_in_word) {
            self.name_bytes += token.len();
        }
        // A full name is printed with a dot before it, which joins it to the label.
        within(self.name_bytes.saturating_sub("repeated.".len()), NAME_BYTES, "bytes in a name")
    }

    fn count_copies(&mut self, token: &str) -> Result<(), InvalidSchema> {
        let depth = self.closers.len();
        match &mut self.ranges {
            None if token == "extensions" => self.ranges = Some((depth, 0)),
            None => {}
            Some((outer, commas)) if depth > *outer && token != "{" => {
                self.copied_bytes += *commas * token.len();
            }
            Some((outer, _)) if depth > *outer + 1 => {}
            Some((_, commas)) if token == "," => *commas += 1,
            Some(_) if [";", "{", "}"].contains(&token) => self.ranges = None,
            Some(_) => {}
        }
        within(self.copied_bytes, SCHEMA_BYTES, "bytes of options on extension ranges")
    }
}
