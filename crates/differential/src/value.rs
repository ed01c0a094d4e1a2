//! Any message as a tree, so that one comparison serves every API.

use std::fmt::{self, Debug, Display};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Value {
    /// What one side has in place of a field or an element that only the other has.
    Absent,
    Number(i64),
    /// `None`, a boolean, an error code, an id, or a stand-in such as `<clock>`.
    Word(String),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Fields(Fields),
}

pub(crate) type Fields = Vec<(String, Value)>;

impl Value {
    /// Reads a message through its derived `Debug`, which no field can be missing from.
    pub(crate) fn of(message: &impl Debug) -> Value {
        Parser(&format!("{message:?}")).value()
    }

    pub(crate) fn word(word: impl Into<String>) -> Value {
        Value::Word(word.into())
    }

    pub(crate) fn fields<const N: usize>(fields: [(&str, Value); N]) -> Value {
        Value::Fields(fields.map(|(name, value)| (name.to_owned(), value)).into())
    }

    pub(crate) fn get(&self, name: &str) -> &Value {
        let Value::Fields(fields) = self else { return &Value::Absent };
        fields.iter().find(|field| field.0 == name).map_or(&Value::Absent, |field| &field.1)
    }

    pub(crate) fn items(&self) -> &[Value] {
        if let Value::List(items) = self { items } else { &[] }
    }

    /// The content of a word or a text.
    pub(crate) fn as_str(&self) -> &str {
        if let Value::Word(text) | Value::Text(text) = self { text } else { "" }
    }

    pub(crate) fn number(&self) -> Option<i64> {
        if let Value::Number(number) = self { Some(*number) } else { None }
    }

    /// The values, at any depth, of the fields whose names end in `suffix`.
    pub(crate) fn all(&self, suffix: &str) -> Vec<&Value> {
        let Value::Fields(fields) = self else {
            return self.items().iter().flat_map(|item| item.all(suffix)).collect();
        };
        fields
            .iter()
            .flat_map(
                |(name, value)| {
                    if name.ends_with(suffix) { vec![value] } else { value.all(suffix) }
                },
            )
            .collect()
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Absent => f.write_str("nothing"),
            Value::Number(number) => write!(f, "{number}"),
            Value::Word(word) => f.write_str(word),
            Value::Text(text) if text.len() > 80 => {
                write!(f, "{:?}… ({} bytes)", &text[..text.floor_char_boundary(20)], text.len())
            }
            Value::Text(text) => write!(f, "{text:?}"),
            Value::Bytes(bytes) if bytes.len() > 80 => write!(f, "<{} bytes>", bytes.len()),
            Value::Bytes(bytes) => write!(f, "b\"{}\"", bytes.escape_ascii()),
            Value::List(items) => {
                let items: Vec<_> = items.iter().map(Value::to_string).collect();
                write!(f, "[{}]", items.join(", "))
            }
            Value::Fields(fields) => {
                let fields: Vec<_> =
                    fields.iter().map(|(name, value)| format!("{name}: {value}")).collect();
                write!(f, "{{{}}}", fields.join(", "))
            }
        }
    }
}

/// What is left of some `Debug` text. Type names and wrappers such as `Some` are dropped.
struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    fn value(&mut self) -> Value {
        if self.eat("[") {
            return Value::List(self.separated("]", Self::value));
        }
        if self.eat("\"") {
            return Value::Text(self.quoted().collect());
        }
        if self.eat("b\"") {
            return Value::Bytes(self.quoted().map(|byte| byte as u8).collect());
        }
        let word = self.until(&[',', '(', ')', '{', '}', ']']).trim_end();
        if self.eat("{") {
            Value::Fields(self.separated("}", |parser| {
                let name = parser.until(&[':']).to_owned();
                parser.eat(": ");
                (name, parser.value())
            }))
        } else if self.eat("(") {
            self.separated(")", Self::value).remove(0)
        } else {
            word.parse().map_or_else(|_| Value::word(word), Value::Number)
        }
    }

    fn separated<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> T) -> Vec<T> {
        let mut items = Vec::new();
        loop {
            self.0 = self.0.trim_start_matches([',', ' ']);
            if self.eat(close) {
                return items;
            }
            items.push(item(self));
        }
    }

    /// The characters up to the closing quote, unescaped.
    fn quoted(&mut self) -> impl Iterator<Item = char> {
        let from_hex = |digits| u32::from_str_radix(digits, 16).ok().and_then(char::from_u32);
        std::iter::from_fn(move || match self.take(1) {
            "\"" => None,
            "\\" => match self.take(1) {
                "0" => Some('\0'),
                "n" => Some('\n'),
                "r" => Some('\r'),
                "t" => Some('\t'),
                "x" => from_hex(self.take(2)),
                "u" => from_hex(&self.until(&['}'])[1..]).inspect(|_| _ = self.eat("}")),
                itself => itself.chars().next(),
            },
            plain => plain.chars().next(),
        })
    }

    fn eat(&mut self, text: &str) -> bool {
        self.0.strip_prefix(text).map(|rest| self.0 = rest).is_some()
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.ceil_char_boundary(bytes));
        taken
    }

    fn until(&mut self, ends: &[char]) -> &'a str {
        self.take(self.0.find(ends).unwrap_or(self.0.len()))
    }
}

#[cfg(test)]
mod tests {
    use klamm_wire::ErrorCode;
    use klamm_wire::messages::sync_group::SyncGroupResponse;

    use super::*;

    #[test]
    fn every_byte_and_character_of_a_message_reaches_the_tree() {
        let (text, bytes) = ("\"é\u{1}\\, }]\n", Vec::from_iter(0..=u8::MAX));
        let response = SyncGroupResponse {
            throttle_time_ms: -3,
            error_code: ErrorCode(999),
            protocol_type: Some(text.into()),
            protocol_name: None,
            assignment: bytes.clone().into(),
        };
        let tree = Value::fields([
            ("throttle_time_ms", Value::Number(-3)),
            ("error_code", Value::word("error code 999")),
            ("protocol_type", Value::Text(text.into())),
            ("protocol_name", Value::word("None")),
            ("assignment", Value::Bytes(bytes)),
        ]);
        assert_eq!(Value::of(&[response]), Value::List(vec![tree]));
    }
}
