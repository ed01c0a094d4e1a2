//! From a payload to JSON.

use serde_json::{Map, Value};

use super::check::{Block, choice, counted};
use super::encode::unwrapped;
use super::types::{Id, Kind, Type, Types};
use crate::budget::Budget;
use crate::fault::{Fault, deeper};
use crate::values::{from_double, from_float};
use crate::varint::{Input, utf8};

pub(super) fn decode(types: &Types, root: Id, payload: &[u8]) -> Result<Value, Fault> {
    Decoder { types, input: Input(payload), budget: Budget::to_decode(payload) }.value(root, 0)
}

struct Decoder<'a> {
    types: &'a Types,
    input: Input<'a>,
    budget: Budget,
}

impl Decoder<'_> {
    fn value(&mut self, id: Id, depth: usize) -> Result<Value, Fault> {
        self.budget.spend(1)?;
        let (it, input) = (&self.types[id], &mut self.input);
        Ok(match &it.kind {
            Kind::Null => Value::Null,
            Kind::Boolean => (input.array()? != [0]).into(),
            Kind::Int | Kind::Long => input.signed()?.into(),
            Kind::Float => from_float(f32::from_le_bytes(input.array()?)),
            Kind::Double => from_double(f64::from_le_bytes(input.array()?)),
            Kind::String => utf8(counted(input)?)?.into(),
            Kind::Bytes => bytes(it, counted(input)?)?,
            Kind::Fixed(size) => bytes(it, input.take((*size).into())?)?,
            Kind::Enum { symbols, .. } => {
                (*symbols.list[choice(input, symbols.list.len(), "enum's symbols")?]).into()
            }
            Kind::Union(branches) => {
                let branch = branches.list[choice(input, branches.list.len(), "union's branches")?];
                let value = self.value(branch, depth)?;
                // An object that would be taken for a wrapper gets a real one.
                match unwrapped(branches, &value) {
                    Some(_) => Value::from_iter([(&*self.types[branch].label(), value)]),
                    None => value,
                }
            }
            Kind::Record { fields, .. } => {
                let (depth, mut record) = (deeper(depth)?, Map::new());
                for field in &fields.list {
                    let value = self.value(field.id, depth).map_err(|it| it.in_field(&field.name));
                    record.insert(field.name.to_string(), value?);
                }
                record.into()
            }
            Kind::Array(items) => {
                let (depth, mut array) = (deeper(depth)?, Vec::new());
                while let Some(block) = Block::read(&mut self.input)? {
                    for _ in 0..block.count {
                        array
                            .push(self.value(*items, depth).map_err(|it| it.in_item(array.len()))?);
                    }
                }
                array.into()
            }
            Kind::Map(values) => {
                let (depth, mut map) = (deeper(depth)?, Map::new());
                while let Some(block) = Block::read(&mut self.input)? {
                    for _ in 0..block.count {
                        let key = utf8(counted(&mut self.input)?)?.to_owned();
                        map.insert(key, self.value(*values, depth).map_err(Fault::in_map)?);
                    }
                }
                map.into()
            }
        })
    }
}

fn bytes(of: &Type, bytes: &[u8]) -> Result<Value, Fault> {
    let text = match of.decimal {
        Some(decimal) => {
            decimal.format(bytes).ok_or_else(|| Fault::new("a decimal is too long"))?
        }
        None => bytes.iter().copied().map(char::from).collect(),
    };
    Ok(text.into())
}
