//! Checks a payload against a schema without allocating.
//!
//! Every type that the walk enters consumes a byte or fails, because those that take no bytes are
//! left out of the plan. So the work is bounded by the payload's size times its depth.

use std::sync::Arc;

use super::types::{Id, Kind, Types};
use crate::fault::{Fault, deeper};
use crate::limits::EMPTY_ITEMS;
use crate::varint::{Input, utf8};

/// For each of a schema's types, what a value of it looks like.
pub(super) struct Plan(Vec<Step>);

enum Step {
    /// This many bytes of any value.
    Skip(u32),
    Boolean,
    Int,
    Long,
    Bytes,
    String,
    Enum(usize),
    Array(Id),
    Map(Id),
    Union(Box<[Id]>),
    Record(Box<[(Id, Arc<str>)]>),
}

impl Plan {
    pub(super) fn new(types: &Types) -> Self {
        let steps = types.iter().map(|it| match &it.kind {
            _ if it.takes_no_bytes => Step::Skip(0),
            Kind::Null => Step::Skip(0),
            Kind::Boolean => Step::Boolean,
            Kind::Int => Step::Int,
            Kind::Long => Step::Long,
            Kind::Float => Step::Skip(4),
            Kind::Double => Step::Skip(8),
            Kind::Fixed(size) => Step::Skip(*size),
            Kind::Bytes => Step::Bytes,
            Kind::String => Step::String,
            Kind::Enum { symbols, .. } => Step::Enum(symbols.list.len()),
            Kind::Array(items) => Step::Array(*items),
            Kind::Map(values) => Step::Map(*values),
            Kind::Union(branches) => Step::Union(branches.list.as_slice().into()),
            Kind::Record { fields, .. } => {
                let kept = fields.list.iter().filter(|it| !types[it.id].takes_no_bytes);
                Step::Record(kept.map(|field| (field.id, field.name.clone())).collect())
            }
        });
        Self(steps.collect())
    }

    pub(super) fn check(&self, root: Id, payload: &[u8]) -> Result<(), Fault> {
        let mut walk = Walk { steps: &self.0, input: Input(payload), empty_items: 0 };
        walk.value(root, 0)?;
        match walk.input.0.len() {
            0 => Ok(()),
            left => Err(Fault::new(format_args!("the value ends with {left} bytes left over"))),
        }
    }
}

struct Walk<'a> {
    steps: &'a [Step],
    input: Input<'a>,
    empty_items: u64,
}

impl Walk<'_> {
    fn value(&mut self, id: Id, depth: usize) -> Result<(), Fault> {
        let input = &mut self.input;
        match &self.steps[id] {
            Step::Skip(size) => input.take((*size).into()).map(drop),
            Step::Boolean => match input.array()? {
                [0 | 1] => Ok(()),
                _ => Err(Fault::new("a boolean is neither 0 nor 1")),
            },
            Step::Int => {
                let before = input.0.len();
                match u32::try_from(input.unsigned()?) {
                    Ok(_) if before - input.0.len() <= 5 => Ok(()),
                    _ => Err(Fault::new("an int is longer than 32 bits")),
                }
            }
            Step::Long => input.unsigned().map(drop),
            Step::Bytes => counted(input).map(drop),
            Step::String => utf8(counted(input)?).map(drop),
            Step::Enum(symbols) => choice(input, *symbols, "enum's symbols").map(drop),
            Step::Union(branches) => {
                let branch = branches[choice(input, branches.len(), "union's branches")?];
                self.value(branch, depth)
            }
            Step::Record(fields) => {
                let depth = deeper(depth)?;
                fields.iter().try_for_each(|(id, name)| {
                    self.value(*id, depth).map_err(|fault| fault.in_field(name))
                })
            }
            Step::Array(items) => {
                let (depth, mut index) = (deeper(depth)?, 0);
                self.blocks(|walk, count| {
                    if let Step::Skip(0) = walk.steps[*items] {
                        return walk.skip_empty(count);
                    }
                    (0..count).try_for_each(|_| {
                        index += 1;
                        walk.value(*items, depth).map_err(|fault| fault.in_item(index - 1))
                    })
                })
            }
            Step::Map(values) => {
                let depth = deeper(depth)?;
                let entry = |walk: &mut Self| {
                    utf8(counted(&mut walk.input)?)?;
                    walk.value(*values, depth)
                };
                self.blocks(|walk, count| (0..count).try_for_each(|_| entry(walk)))
                    .map_err(Fault::in_map)
            }
        }
    }

    fn blocks(
        &mut self,
        mut items: impl FnMut(&mut Self, u64) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        while let Some(block) = Block::read(&mut self.input)? {
            let before = self.input.0.len();
            items(self, block.count)?;
            // A reader that skips the field trusts the size, and one that reads it does not.
            if block.size.is_some_and(|size| size != (before - self.input.0.len()) as i64) {
                return Err(Fault::new("a block of items is not of the size that it states"));
            }
        }
        Ok(())
    }

    fn skip_empty(&mut self, count: u64) -> Result<(), Fault> {
        self.empty_items += count;
        if self.empty_items > EMPTY_ITEMS {
            return Err(Fault::new(format_args!("more than {EMPTY_ITEMS} items take no bytes")));
        }
        Ok(())
    }
}

/// The head of a run of an array's items or a map's entries.
pub(super) struct Block {
    pub(super) count: u64,
    size: Option<i64>,
}

impl Block {
    pub(super) fn read(input: &mut Input<'_>) -> Result<Option<Self>, Fault> {
        let count = input.signed()?;
        let size = (count < 0).then(|| input.signed()).transpose()?;
        Ok((count != 0).then_some(Self { count: count.unsigned_abs(), size }))
    }
}

/// Bytes that follow their length.
#[inline]
pub(super) fn counted<'a>(input: &mut Input<'a>) -> Result<&'a [u8], Fault> {
    let length = u64::try_from(input.signed()?).map_err(|_| Fault::new("a length is negative"))?;
    input.take(length)
}

/// The index of one of `count` alternatives.
#[inline]
pub(super) fn choice(input: &mut Input<'_>, count: usize, what: &str) -> Result<usize, Fault> {
    let index = usize::try_from(input.signed()?).ok().filter(|&index| index < count);
    index.ok_or_else(|| Fault::new(format_args!("the index is of none of the {what}")))
}
