//! Checks the bytes of a message without allocating.

use super::plan::{Field, Message, Plan, Shape};
use crate::fault::{Fault, deeper};
use crate::limits::protobuf::REQUIRED_FIELDS;
use crate::varint::{Input, utf8};

const VARINT: u32 = 0;
const FIXED64: u32 = 1;
const COUNTED: u32 = 2;
const GROUP: u32 = 3;
const END_OF_GROUP: u32 = 4;
const FIXED32: u32 = 5;

impl Plan {
    pub(super) fn check(&self, message: &Message, body: &[u8]) -> Result<(), Fault> {
        self.fields(Some(message), &mut Input(body), None, 0)
    }

    /// Walks to the end of the input, or of the `group` with this number. An unknown group has no
    /// `message`.
    fn fields(
        &self,
        message: Option<&Message>,
        input: &mut Input<'_>,
        group: Option<u32>,
        depth: usize,
    ) -> Result<(), Fault> {
        let depth = deeper(depth)?;
        let mut present = [0_u64; REQUIRED_FIELDS / 64];
        while !input.0.is_empty() || group.is_some() {
            let tag = u32::try_from(input.unsigned()?).ok().filter(|tag| tag >> 3 != 0);
            let tag = tag.ok_or_else(|| Fault::new("a field's number is out of range"))?;
            let (number, wire_type) = (tag >> 3, tag & 7);
            if wire_type == END_OF_GROUP && group == Some(number) {
                break;
            }
            let Some(field) = message.and_then(|it| it.field(number)) else {
                self.unknown(number, wire_type, input, depth)?;
                continue;
            };
            self.value(field, wire_type, input, depth).map_err(|it| it.in_field(&field.name))?;
            if let Some(place) = field.required {
                present[place / 64] |= 1 << (place % 64);
            }
        }
        let Some(message) = message.filter(|it| it.required_count > 0) else { return Ok(()) };
        if present.iter().map(|bits| bits.count_ones() as usize).sum::<usize>()
            == message.required_count
        {
            return Ok(());
        }
        let is_absent = |place: usize| present[place / 64] & 1 << (place % 64) == 0;
        let absent = message.fields.iter().find(|it| it.required.is_some_and(is_absent));
        Err(Fault::new("it is required, and missing").in_field(absent.map_or("", |it| &it.name)))
    }

    #[inline]
    fn value(
        &self,
        field: &Field,
        wire_type: u32,
        input: &mut Input<'_>,
        depth: usize,
    ) -> Result<(), Fault> {
        match (field.shape, wire_type) {
            (Shape::Varint, VARINT) => match (input.unsigned()?, field.strict_enum()) {
                (number, Some(values)) if values.get_value(number as i32).is_none() => {
                    Err(Fault::new("it is required, and the number is not in its enum"))
                }
                _ => Ok(()),
            },
            (Shape::Fixed32, FIXED32) => input.take(4).map(drop),
            (Shape::Fixed64, FIXED64) => input.take(8).map(drop),
            (Shape::Bytes, COUNTED) => counted(input).map(drop),
            (Shape::String, COUNTED) => utf8(counted(input)?).map(drop),
            (Shape::Message(id), COUNTED) => {
                self.fields(Some(&self.messages[id]), &mut Input(counted(input)?), None, depth)
            }
            (Shape::Group(id), GROUP) => {
                self.fields(Some(&self.messages[id]), input, Some(field.number), depth)
            }
            (Shape::Varint | Shape::Fixed32 | Shape::Fixed64, COUNTED) if field.is_repeated => {
                packed(field.shape, Input(counted(input)?))
            }
            _ => Err(Fault::new("it is encoded as another type than the schema gives it")),
        }
    }

    /// A message may carry fields that its schema does not declare.
    fn unknown(
        &self,
        number: u32,
        wire_type: u32,
        input: &mut Input<'_>,
        depth: usize,
    ) -> Result<(), Fault> {
        match wire_type {
            VARINT => input.unsigned().map(drop),
            FIXED32 => input.take(4).map(drop),
            FIXED64 => input.take(8).map(drop),
            COUNTED => counted(input).map(drop),
            GROUP => self.fields(None, input, Some(number), depth),
            _ => Err(Fault::new("a field has no valid wire type")),
        }
    }
}

#[inline]
fn counted<'a>(input: &mut Input<'a>) -> Result<&'a [u8], Fault> {
    let length = input.unsigned()?;
    input.take(length)
}

fn packed(shape: Shape, mut items: Input<'_>) -> Result<(), Fault> {
    let width = match shape {
        Shape::Fixed32 => 4,
        Shape::Fixed64 => 8,
        _ => {
            while !items.0.is_empty() {
                items.unsigned()?;
            }
            return Ok(());
        }
    };
    if !items.0.len().is_multiple_of(width) {
        return Err(Fault::new("the last of its numbers is cut short"));
    }
    Ok(())
}
