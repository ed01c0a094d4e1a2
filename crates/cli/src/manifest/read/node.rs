//! Reading values out of the tree. Fixed words may be in any case, with `-`, `_` or nothing between
//! their parts.

use std::fmt::Display;
use std::str::FromStr;

use crate::errors::did_you_mean;
use crate::manifest::Problem;
use crate::manifest::yaml::{Entry, Node, Value};
use crate::words::is_spelling;

/// The protocol's limit on any name or value.
const TEXT_BYTES_MAX: usize = i16::MAX as usize;

pub(super) type Read<T> = Result<T, Problem>;

/// The rest of a message about a word that is none of `words`.
fn advice<'a>(typed: &str, words: impl Iterator<Item = &'a str> + Clone) -> String {
    let all = || format!("; expected one of: {}", Vec::from_iter(words.clone()).join(", "));
    did_you_mean(typed, words.clone()).unwrap_or_else(all)
}

impl Node {
    pub(super) fn problem(&self, message: impl Display) -> Problem {
        Problem::at(self.line, message)
    }

    pub(super) fn text(&self) -> Read<&str> {
        match &self.value {
            Value::Text { text, .. } if text.len() > TEXT_BYTES_MAX => {
                Err(self.problem(format_args!("the value is longer than {TEXT_BYTES_MAX} bytes")))
            }
            Value::Text { text, .. } if !self.is_null() => Ok(text),
            Value::List(_) | Value::Map(_) => Err(self.problem("expected a single value here")),
            _ => Err(self.problem("the value is missing; give one, or remove the line")),
        }
    }

    pub(super) fn string(&self) -> Read<String> {
        self.text().map(String::from)
    }

    /// Quotes say that text which looks like a slip is meant.
    pub(super) fn is_quoted(&self) -> bool {
        matches!(self.value, Value::Text { is_quoted: true, .. })
    }

    pub(super) fn is_null(&self) -> bool {
        match &self.value {
            Value::Text { text, is_quoted } => {
                !is_quoted && matches!(&**text, "null" | "Null" | "NULL")
            }
            other => matches!(other, Value::Null),
        }
    }

    pub(super) fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    pub(super) fn boolean(&self) -> Read<bool> {
        match &*self.text()?.trim().to_lowercase() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            other => Err(self.problem(format_args!("expected true or false, not {other:?}"))),
        }
    }

    /// A whole number from `min` to `max`.
    pub(super) fn whole<T: FromStr + PartialOrd + Display>(&self, min: T, max: T) -> Read<T> {
        let text = self.text()?;
        let number = text.trim().parse().ok().filter(|number| *number >= min && *number <= max);
        number.ok_or_else(|| {
            self.problem(format_args!("expected a whole number from {min} to {max}, not {text:?}"))
        })
    }

    /// The value that goes with the word here.
    pub(super) fn choice<T: Copy>(&self, choices: &[(impl AsRef<str>, T)]) -> Read<T> {
        let (typed, words) = (self.text()?, choices.iter().map(|(word, _)| word.as_ref()));
        match words.clone().position(|word| is_spelling(typed, word)) {
            Some(index) => Ok(choices[index].1),
            None => Err(self.problem(format_args!("{typed:?} is unknown{}", advice(typed, words)))),
        }
    }

    /// A single value is a list of one.
    pub(super) fn list(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub(super) fn entries(&self) -> Read<&[Entry]> {
        match &self.value {
            Value::Map(entries) => match entries.iter().find(|it| it.key.len() > TEXT_BYTES_MAX) {
                Some(long) => Err(long.node.problem("the name is too long")),
                None => Ok(entries),
            },
            Value::List(items) if items.is_empty() => Ok(&[]),
            Value::List(_) => {
                Err(self.problem("expected lines of `NAME: ...` here, with no `-` in front"))
            }
            _ if self.is_null() => Ok(&[]),
            _ => {
                Err(self
                    .problem("expected lines of `NAME: ...` here, with a space after each colon"))
            }
        }
    }

    /// What the map here has under each of `keys`. It may have no other.
    pub(super) fn fields<const N: usize>(&self, keys: [&str; N]) -> Read<[Option<&Node>; N]> {
        match self.fields_and_rest(keys)? {
            (fields, rest) if rest.is_empty() => Ok(fields),
            (_, rest) => Err(unknown_key(rest[0], &keys)),
        }
    }

    /// What the map here has under each of `keys`, and its other entries.
    pub(super) fn fields_and_rest<const N: usize>(
        &self,
        keys: [&str; N],
    ) -> Read<([Option<&Node>; N], Vec<&Entry>)> {
        let (mut fields, mut rest) = ([None; N], Vec::new());
        for entry in self.entries()? {
            let Some(index) = keys.iter().position(|key| is_spelling(&entry.key, key)) else {
                rest.push(entry);
                continue;
            };
            if let Some(first) = fields[index].replace(&entry.node) {
                return Err(repeated(&entry.node, keys[index], first.line));
            }
        }
        Ok((fields, rest))
    }
}

pub(super) fn unknown_key(Entry { key, node }: &Entry, keys: &[&str]) -> Problem {
    node.problem(format_args!("{key:?} means nothing here{}", advice(key, keys.iter().copied())))
}

pub(super) fn repeated(node: &Node, what: impl Display, first_line: usize) -> Problem {
    node.problem(format_args!("{what} is already on line {first_line}"))
}

/// Reads a field that may be absent.
pub(super) fn optional<'a, T>(
    node: Option<&'a Node>,
    read: impl FnOnce(&'a Node) -> Read<T>,
) -> Read<Option<T>> {
    node.map(read).transpose()
}
