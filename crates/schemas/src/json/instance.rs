//! A value as validation reads it: a flat list of tokens that borrows its strings from the text.
//!
//! A tree of [`Value`]s takes an allocation for each string and a hash table for each object, which
//! costs several times what checking it does.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::limits::DEPTH;

/// Room for the tokens of a usual text is made at once, up to this many.
const TOKENS_EXPECTED_MAX: usize = 4096;
const BYTES_PER_TOKEN: usize = 6;

/// Why bytes were not read.
pub(super) enum Unreadable {
    Syntax(serde_json::Error),
    TooDeep,
}

#[derive(Debug, Default)]
pub(super) struct Instance<'t> {
    /// An array's token is followed by its items, and an object's by each name and its value.
    tokens: Vec<Token<'t>>,
    /// For each object in turn, where its names are in `tokens`, sorted by [`rank`].
    sorted_names: Vec<usize>,
}

#[derive(Debug)]
enum Token<'t> {
    Null,
    Bool(bool),
    Number(serde_json::Number),
    String(Cow<'t, str>),
    /// A name that its object has again later. As in most readers of JSON, the last one counts.
    Overridden,
    Array {
        len: usize,
        end: usize,
    },
    Object {
        len: u32,
        sorted_from: u32,
        end: usize,
    },
}

/// An instance's value, or any value within that.
#[derive(Clone, Copy)]
pub(super) struct Part<'i> {
    instance: &'i Instance<'i>,
    at: usize,
}

/// What a part is.
#[derive(Clone, Copy)]
pub(super) enum Shape<'i> {
    Null,
    Bool(bool),
    Number(&'i serde_json::Number),
    String(&'i str),
    Array(Items<'i>),
    Object(Members<'i>),
}

#[derive(Clone, Copy)]
pub(super) struct Items<'i> {
    array: Part<'i>,
    len: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Members<'i> {
    object: Part<'i>,
    sorted_names: &'i [usize],
}

impl<'t> Instance<'t> {
    /// Reads one whole value.
    pub(super) fn read(bytes: &'t [u8]) -> Result<Instance<'t>, Unreadable> {
        let text = str::from_utf8(bytes).map_err(|it| Unreadable::Syntax(de::Error::custom(it)))?;
        let (mut parser, mut builder) =
            (serde_json::Deserializer::from_str(text), Builder::default());
        builder.instance.tokens.reserve((text.len() / BYTES_PER_TOKEN).min(TOKENS_EXPECTED_MAX));
        match builder.deserialize(&mut parser).and_then(|()| parser.end()) {
            Ok(()) => Ok(builder.instance),
            Err(_) if builder.depth > DEPTH => Err(Unreadable::TooDeep),
            Err(error) => Err(Unreadable::Syntax(error)),
        }
    }

    /// `value` is part of a schema, and so nests no deeper than a record may.
    pub(super) fn of(value: impl Deserializer<'t>) -> Instance<'t> {
        let mut builder = Builder::default();
        builder.deserialize(value).expect("a schema's depth was checked as it was read");
        // A schema may keep thousands of these, most of one token.
        builder.instance.tokens.shrink_to_fit();
        builder.instance
    }

    pub(super) fn root(&self) -> Part<'_> {
        Part { instance: self, at: 0 }
    }

    /// How many values and names it has.
    pub(super) fn size(&self) -> usize {
        self.tokens.len()
    }
}

/// Tokens keep the order of an object's members, which makes no difference to its value.
impl PartialEq for Instance<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.root().to_value() == other.root().to_value()
    }
}

/// An order of names in which most comparisons end at the lengths.
fn rank<'a>(token: &'a Token<'_>) -> (usize, &'a str) {
    match token {
        Token::String(name) => (name.len(), name),
        _ => unreachable!("only names are ranked"),
    }
}

impl<'i> Part<'i> {
    #[inline]
    pub(super) fn shape(self) -> Shape<'i> {
        match &self.instance.tokens[self.at] {
            Token::Null | Token::Overridden => Shape::Null,
            Token::Bool(truth) => Shape::Bool(*truth),
            Token::Number(number) => Shape::Number(number),
            Token::String(text) => Shape::String(text),
            &Token::Array { len, .. } => Shape::Array(Items { array: self, len }),
            &Token::Object { len, sorted_from, .. } => {
                let sorted_names = &self.instance.sorted_names[sorted_from as usize..];
                Shape::Object(Members { object: self, sorted_names: &sorted_names[..len as usize] })
            }
        }
    }

    pub(super) fn to_value(self) -> Value {
        match self.shape() {
            Shape::Null => Value::Null,
            Shape::Bool(truth) => truth.into(),
            Shape::Number(number) => number.clone().into(),
            Shape::String(text) => text.into(),
            Shape::Array(items) => items.iter().map(Part::to_value).collect(),
            Shape::Object(members) => {
                members.iter().map(|it| (it.name, it.value.to_value())).collect()
            }
        }
    }

    /// Where the token after all of its own is.
    fn end(self) -> usize {
        match self.instance.tokens[self.at] {
            Token::Array { end, .. } | Token::Object { end, .. } => end,
            _ => self.at + 1,
        }
    }

    fn children(self) -> impl Iterator<Item = Part<'i>> {
        let (mut at, end) = (self.at + 1, self.end());
        std::iter::from_fn(move || {
            let child = (at < end).then_some(Part { at, ..self })?;
            at = child.end();
            Some(child)
        })
    }
}

impl<'i> Items<'i> {
    pub(super) fn len(self) -> usize {
        self.len
    }

    pub(super) fn iter(self) -> impl Iterator<Item = Part<'i>> {
        self.array.children()
    }
}

pub(super) struct Member<'i> {
    pub(super) name: &'i str,
    /// The name as a value, which is how `propertyNames` sees it.
    pub(super) key: Part<'i>,
    pub(super) value: Part<'i>,
}

impl<'i> Members<'i> {
    pub(super) fn len(self) -> usize {
        self.sorted_names.len()
    }

    pub(super) fn has(self, name: &str) -> bool {
        let tokens = &self.object.instance.tokens;
        self.sorted_names.binary_search_by_key(&(name.len(), name), |&at| rank(&tokens[at])).is_ok()
    }

    pub(super) fn iter(self) -> impl Iterator<Item = Member<'i>> {
        let mut children = self.object.children();
        let pairs = std::iter::from_fn(move || children.next().zip(children.next()));
        pairs.filter_map(|(key, value)| match key.shape() {
            Shape::String(name) => Some(Member { name, key, value }),
            _ => None,
        })
    }
}

#[derive(Default)]
struct Builder<'t> {
    instance: Instance<'t>,
    /// Where the names of the objects that are open are.
    open_names: Vec<usize>,
    depth: usize,
}

impl<'t> Builder<'t> {
    fn push<E>(&mut self, token: Token<'t>) -> Result<(), E> {
        self.instance.tokens.push(token);
        Ok(())
    }

    /// Keeps a place for the token of an array or an object.
    fn open<E: de::Error>(&mut self) -> Result<usize, E> {
        self.depth += 1;
        if self.depth > DEPTH {
            return Err(E::custom("it nests too deep"));
        }
        self.push(Token::Null).map(|()| self.instance.tokens.len() - 1)
    }

    fn close(&mut self, at: usize, token: Token<'t>) {
        self.instance.tokens[at] = token;
        self.depth -= 1;
    }

    /// Files the open names from `first` on, and gives the token of their object.
    fn file_names(&mut self, first: usize) -> Token<'t> {
        let (Instance { tokens, sorted_names }, names) =
            (&mut self.instance, &mut self.open_names[first..]);
        names.sort_unstable_by_key(|&at| (rank(&tokens[at]), at));
        let from = sorted_names.len();
        for (index, &at) in names.iter().enumerate() {
            match names.get(index + 1) {
                Some(&next) if rank(&tokens[next]) == rank(&tokens[at]) => {
                    tokens[at] = Token::Overridden;
                }
                _ => sorted_names.push(at),
            }
        }
        self.open_names.truncate(first);
        let len = (sorted_names.len() - from) as u32;
        Token::Object { len, sorted_from: from as u32, end: tokens.len() }
    }
}

impl<'t> DeserializeSeed<'t> for &mut Builder<'t> {
    type Value = ();

    fn deserialize<D: Deserializer<'t>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'t> Visitor<'t> for &mut Builder<'t> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.push(Token::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<(), E> {
        self.push(Token::Bool(truth))
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.push(Token::Number(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.push(Token::Number(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        self.push(serde_json::Number::from_f64(number).map_or(Token::Null, Token::Number))
    }

    fn visit_borrowed_str<E>(self, text: &'t str) -> Result<(), E> {
        self.push(Token::String(text.into()))
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.push(Token::String(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'t>>(self, mut items: A) -> Result<(), A::Error> {
        let (at, mut len) = (self.open()?, 0);
        while items.next_element_seed(&mut *self)?.is_some() {
            len += 1;
        }
        self.close(at, Token::Array { len, end: self.instance.tokens.len() });
        Ok(())
    }

    fn visit_map<A: MapAccess<'t>>(self, mut members: A) -> Result<(), A::Error> {
        let (at, first) = (self.open()?, self.open_names.len());
        while members.next_key_seed(&mut *self)?.is_some() {
            self.open_names.push(self.instance.tokens.len() - 1);
            members.next_value_seed(&mut *self)?;
        }
        let token = self.file_names(first);
        self.close(at, token);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn objects_are_equal_whatever_the_order_of_their_members() {
        let listed = Instance::of(json!([{"a": 1, "b": 2}]));
        assert_eq!(listed, Instance::of(json!([{"b": 2, "a": 1}])));
        assert_ne!(listed, Instance::of(json!([{"b": 1, "a": 2}])));
    }
}
