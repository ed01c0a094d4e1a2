//! The base-128 integers of Avro and Protobuf, and the bytes that they count.

use prost::encoding::encode_varint;

use crate::fault::Fault;

/// What is left of a payload.
pub(crate) struct Input<'a>(pub(crate) &'a [u8]);

impl<'a> Input<'a> {
    #[inline]
    pub(crate) fn unsigned(&mut self) -> Result<u64, Fault> {
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok(u64::from(*byte));
        }
        prost::encoding::decode_varint(&mut self.0)
            .map_err(|_| Fault::new("an integer is cut short, or longer than 64 bits"))
    }

    /// A zigzag integer.
    #[inline]
    pub(crate) fn signed(&mut self) -> Result<i64, Fault> {
        self.unsigned().map(|bits| (bits >> 1).cast_signed() ^ -(bits & 1).cast_signed())
    }

    #[inline]
    pub(crate) fn take(&mut self, count: u64) -> Result<&'a [u8], Fault> {
        let taken = usize::try_from(count).ok().and_then(|count| self.0.split_off(..count));
        taken.ok_or_else(|| Fault::new("the record ends before this value does"))
    }

    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        Ok(self.take(N as u64)?.try_into().expect("that many were taken"))
    }
}

#[inline]
pub(crate) fn utf8(bytes: &[u8]) -> Result<&str, Fault> {
    str::from_utf8(bytes).map_err(|_| Fault::new("a string is not UTF-8"))
}

/// Appends a zigzag integer.
pub(crate) fn put_signed(number: i64, out: &mut Vec<u8>) {
    encode_varint(((number << 1) ^ (number >> 63)).cast_unsigned(), out);
}
