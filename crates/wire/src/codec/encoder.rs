//! Writes fields to an [`Output`].

use super::{Field, LengthWidth, Nullable};
use crate::Output;

pub struct Encoder<'a> {
    pub(super) output: &'a mut Output,
    pub(crate) version: i16,
    pub(crate) flexible: bool,
    /// Whether `output` is the content of one tagged field.
    is_tagged: bool,
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(output: &'a mut Output, version: i16, flexible: bool) -> Encoder<'a> {
        Encoder { output, version, flexible, is_tagged: false }
    }

    /// What stands for a null struct here. One that is a tagged field has a varint for its marker.
    pub(super) fn null_struct(&self) -> i8 {
        if self.is_tagged && self.output.buffer.is_empty() { 0 } else { -1 }
    }

    #[inline]
    pub(super) fn put(&mut self, bytes: &[u8]) {
        self.output.buffer.extend_from_slice(bytes);
    }

    #[inline]
    fn varint(&mut self, mut value: usize) {
        while value >= 0x80 {
            self.output.buffer.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.output.buffer.push(value as u8);
    }

    /// Writes a length, or null for `None`.
    #[inline]
    pub(super) fn length(&mut self, length: Option<usize>, width: LengthWidth) {
        match width {
            _ if self.flexible => self.varint(length.map_or(0, |length| length + 1)),
            LengthWidth::Int16 => length.map_or(-1, |length| length as i16).encode(self),
            LengthWidth::Int32 => length.map_or(-1, |length| length as i32).encode(self),
        }
    }

    /// Where this version has no null, `None` goes out empty: clients reject a misplaced null.
    pub(crate) fn sometimes_nullable<T: Nullable>(&mut self, value: &Option<T>, allowed: bool) {
        match value {
            None if !allowed => T::default().encode(self),
            value => T::encode_nullable(value.as_ref(), self),
        }
    }

    /// Writes those of a struct's tagged fields that are `Some`. Tags must ascend.
    #[inline]
    pub(crate) fn tagged_fields(&mut self, fields: &[Option<(u32, &dyn Field)>]) {
        if self.flexible {
            self.varint(fields.iter().flatten().count());
            fields.iter().flatten().for_each(|(tag, field)| self.tagged_field(*tag, *field));
        }
    }

    fn tagged_field(&mut self, tag: u32, field: &dyn Field) {
        let mut content = Output::default();
        let encoder = Encoder::new(&mut content, self.version, true);
        field.encode(&mut Encoder { is_tagged: true, ..encoder });
        self.output.cut_string_bytes = self.output.cut_string_bytes.or(content.cut_string_bytes);
        self.varint(tag as usize);
        self.varint(content.len());
        self.put(&content.into_bytes());
    }
}
