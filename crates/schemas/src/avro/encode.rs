//! From JSON to a payload.

use serde_json::Value;

use super::types::{Field, Id, Kind, Members, Type, Types};
use crate::budget::Budget;
use crate::fault::{Fault, deeper};
use crate::report::brief;
use crate::values::{to_double, to_float};
use crate::varint::put_signed;

/// Whose JSON a value is written in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Notation {
    /// A person's: a decimal is a number, a union's value may be wrapped in the name of its branch,
    /// and a field that can be null may be left out.
    Record,
    /// The specification's, for the default of a field.
    Default,
}

pub(super) struct Encoder<'a> {
    pub(super) types: &'a Types,
    pub(super) budget: &'a mut Budget,
    pub(super) out: &'a mut Vec<u8>,
}

type Outcome = Result<(), Fault>;

impl Encoder<'_> {
    pub(super) fn value(
        &mut self,
        id: Id,
        value: &Value,
        notation: Notation,
        depth: usize,
    ) -> Outcome {
        self.budget.spend(1 + value.as_str().map_or(0, |text| text.len() / 16))?;
        let it = &self.types[id];
        match (&it.kind, value) {
            (Kind::Union(branches), _) => return self.union(branches, value, notation, depth),
            (Kind::Record { fields, .. }, Value::Object(_)) => {
                return self.record(fields, value, notation, deeper(depth)?);
            }
            (Kind::Array(items), Value::Array(array)) => {
                let depth = deeper(depth)?;
                self.open_block(array.len());
                for (index, item) in array.iter().enumerate() {
                    self.value(*items, item, notation, depth).map_err(|it| it.in_item(index))?;
                }
            }
            (Kind::Map(values), Value::Object(map)) => {
                let depth = deeper(depth)?;
                self.open_block(map.len());
                for (key, value) in map {
                    self.budget.spend(key.len() / 16)?;
                    self.counted(key.as_bytes());
                    self.value(*values, value, notation, depth).map_err(Fault::in_map)?;
                }
            }
            _ => {
                let fitted = self.scalar(it, value, notation);
                return fitted.ok_or_else(|| Fault::expected(expectation(it, notation), value));
            }
        }
        self.out.push(0);
        Ok(())
    }

    fn scalar(&mut self, of: &Type, value: &Value, notation: Notation) -> Option<()> {
        match &of.kind {
            Kind::Null => value.as_null()?,
            Kind::Boolean => self.out.push(value.as_bool()?.into()),
            Kind::Int => put_signed(i32::try_from(value.as_i64()?).ok()?.into(), self.out),
            Kind::Long => put_signed(value.as_i64()?, self.out),
            Kind::Float => self.out.extend(to_float(value)?.to_le_bytes()),
            Kind::Double => self.out.extend(to_double(value)?.to_le_bytes()),
            Kind::String => self.counted(value.as_str()?.as_bytes()),
            Kind::Enum { symbols, .. } => {
                put_signed(symbols.position(value.as_str()?)? as i64, self.out);
            }
            Kind::Bytes => self.counted(&bytes(of, value, None, notation)?),
            Kind::Fixed(size) => self.out.extend(bytes(of, value, Some(*size as usize), notation)?),
            Kind::Array(_) | Kind::Map(_) | Kind::Union(_) | Kind::Record { .. } => return None,
        }
        Some(())
    }

    fn record(
        &mut self,
        fields: &Members<Field>,
        record: &Value,
        notation: Notation,
        depth: usize,
    ) -> Outcome {
        if let (Notation::Record, Value::Object(members)) = (notation, record) {
            self.budget.spend(members.len())?;
            if let Some(key) = members.keys().find(|key| fields.position(key).is_none()) {
                return Err(Fault::new(format_args!("there is no field {:?}", brief(key))));
            }
        }
        fields.list.iter().try_for_each(|field| {
            let is_nullable = || match &self.types[field.id].kind {
                Kind::Union(branches) => branches.get("null").is_some(),
                kind => matches!(kind, Kind::Null),
            };
            let (value, notation) = match (record.get(&*field.name), &field.default) {
                (Some(value), _) => (value, notation),
                (None, Some(default)) if field.has_sound_default => (default, Notation::Default),
                _ if notation == Notation::Record && is_nullable() => (&Value::Null, notation),
                _ => {
                    return Err(
                        Fault::new("it is missing, and has no default").in_field(&field.name)
                    );
                }
            };
            self.value(field.id, value, notation, depth).map_err(|it| it.in_field(&field.name))
        })
    }

    /// Takes the branch that the value is wrapped in, or else the closest that it fits.
    fn union(
        &mut self,
        branches: &Members<Id>,
        value: &Value,
        notation: Notation,
        depth: usize,
    ) -> Outcome {
        let (types, start) = (self.types, self.out.len());
        self.budget.spend(branches.list.len() / 16)?;
        let wrapped = unwrapped(branches, value).filter(|_| notation == Notation::Record);
        let plain = (0..=2).flat_map(|rank| {
            let all = branches.list.iter().enumerate();
            all.filter(move |&(_, &id)| distance(&types[id], value) == Some(rank))
        });
        let mut deepest = None::<Fault>;
        for (index, value) in wrapped.into_iter().chain(plain.map(|(index, _)| (index, value))) {
            put_signed(index as i64, self.out);
            let Err(fault) = self.value(branches.list[index], value, notation, depth) else {
                return Ok(());
            };
            if self.budget.is_overdrawn() {
                return Err(fault);
            }
            self.out.truncate(start);
            if deepest.as_ref().is_none_or(|it| it.depth() < fault.depth()) {
                deepest = Some(fault);
            }
        }
        Err(deepest.unwrap_or_else(|| {
            let labels = Vec::from_iter(branches.list.iter().take(8).map(|&id| types[id].label()));
            let others = if labels.len() < branches.list.len() { " | ..." } else { "" };
            Fault::expected(labels.join(" | ") + others, value)
        }))
    }

    fn open_block(&mut self, count: usize) {
        if count > 0 {
            put_signed(count as i64, self.out);
        }
    }

    fn counted(&mut self, bytes: &[u8]) {
        put_signed(bytes.len() as i64, self.out);
        self.out.extend(bytes);
    }
}

/// The branch and the value in Avro's own JSON for a union: `{"string": "a"}`.
pub(super) fn unwrapped<'a>(
    branches: &Members<Id>,
    value: &'a Value,
) -> Option<(usize, &'a Value)> {
    let (label, inner) = value.as_object().filter(|it| it.len() == 1)?.iter().next()?;
    Some((branches.position(label)?, inner))
}

/// How much of a stretch it is to take `value` as a `branch`, if it can be one at all.
fn distance(branch: &Type, value: &Value) -> Option<u8> {
    match (value, &branch.kind) {
        (Value::Null, Kind::Null)
        | (Value::Bool(_), Kind::Boolean)
        | (Value::Number(_), Kind::Int | Kind::Long)
        | (Value::String(_), Kind::Enum { .. })
        | (Value::Array(_), Kind::Array(_))
        | (Value::Object(_), Kind::Record { .. }) => Some(0),
        (Value::Number(_), Kind::Double)
        | (Value::String(_), Kind::String)
        | (Value::Object(_), Kind::Map(_)) => Some(1),
        (Value::Number(_), Kind::Float) | (Value::String(_), Kind::Bytes | Kind::Fixed(_)) => {
            Some(2)
        }
        (Value::String(_), Kind::Float | Kind::Double) => to_double(value).map(|_| 2),
        (Value::Number(_), _) => branch.decimal.map(|_| 2),
        _ => None,
    }
}

fn bytes(of: &Type, value: &Value, size: Option<usize>, notation: Notation) -> Option<Vec<u8>> {
    match (of.decimal.filter(|_| notation == Notation::Record), value) {
        (Some(decimal), Value::Number(number)) => decimal.parse(&number.to_string(), size),
        (Some(decimal), Value::String(text)) => decimal.parse(text, size),
        (None, Value::String(text)) => {
            let bytes = text.chars().map(|it| u8::try_from(it).ok()).collect::<Option<Vec<_>>>();
            bytes.filter(|bytes| size.is_none_or(|size| size == bytes.len()))
        }
        _ => None,
    }
}

fn expectation(of: &Type, notation: Notation) -> String {
    match (&of.kind, of.decimal) {
        (_, Some(decimal)) if notation == Notation::Record => format!("a {decimal}"),
        (Kind::Bytes, _) => "a string of characters up to U+00FF".to_owned(),
        (Kind::Fixed(size), _) => format!("a string of {size} characters up to U+00FF"),
        (Kind::Enum { .. }, _) => format!("a symbol of {}", of.simple_name()),
        (Kind::Record { .. } | Kind::Map(_), _) => "an object".to_owned(),
        (kind, _) => kind.keyword().to_owned(),
    }
}
