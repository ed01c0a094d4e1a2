//! Reads fields from a frame without trusting any length in it.

use bytes::Bytes;

use super::{Field, LengthWidth, Nullable};

/// A one-byte string decodes to 32 bytes, and nothing legitimate grows more than that.
const ALLOCATION_PER_FRAME_BYTE: usize = 32;
const ALLOCATION_BYTES_MIN: usize = 4 << 10;
/// Room for about a million partitions in one message.
const ALLOCATION_BYTES_MAX: usize = 64 << 20;

/// Why bytes are not the message that they were taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// The message ends early, or a length in it lies.
    #[error("a field needs {needed} bytes but only {left} are left")]
    Truncated {
        /// The bytes that the field needs or claims.
        needed: usize,
        /// The bytes left in the message.
        left: usize,
    },
    /// A length is negative where null is not allowed.
    #[error("a field that cannot be null is null")]
    UnexpectedNull,
    /// A variable-length integer does not fit in 32 bits.
    #[error("a variable-length integer is longer than 32 bits")]
    VarintTooLong,
    /// A string is longer than the protocol allows.
    #[error("a string of {0} bytes is over the protocol's limit of 32767")]
    StringTooLong(usize),
    /// The arrays would take memory out of proportion to the message.
    #[error("its arrays have too many elements; split it into smaller requests")]
    TooManyElements,
}

pub type Decoded<T> = Result<T, DecodeError>;

pub struct Decoder<'a> {
    frame: &'a Bytes,
    /// What is unread; always a part of `frame`.
    rest: &'a [u8],
    pub(crate) version: i16,
    pub(crate) flexible: bool,
    allocation_bytes_left: usize,
}

impl<'a> Decoder<'a> {
    pub(crate) fn new(frame: &'a Bytes, version: i16, flexible: bool) -> Decoder<'a> {
        let allowance = frame.len().saturating_mul(ALLOCATION_PER_FRAME_BYTE);
        let allocation_bytes_left = allowance.clamp(ALLOCATION_BYTES_MIN, ALLOCATION_BYTES_MAX);
        Decoder { frame, rest: frame, version, flexible, allocation_bytes_left }
    }

    #[inline]
    pub(crate) fn remaining(&self) -> usize {
        self.rest.len()
    }

    #[inline]
    pub(crate) fn take(&mut self, needed: usize) -> Decoded<&'a [u8]> {
        let left = self.rest.len();
        self.rest.split_off(..needed).ok_or(DecodeError::Truncated { needed, left })
    }

    #[inline]
    pub(super) fn take_array<const N: usize>(&mut self) -> Decoded<[u8; N]> {
        let left = self.rest.len();
        let (array, rest) =
            self.rest.split_first_chunk().ok_or(DecodeError::Truncated { needed: N, left })?;
        self.rest = rest;
        Ok(*array)
    }

    pub(super) fn take_shared(&mut self, needed: usize) -> Decoded<Bytes> {
        Ok(self.frame.slice_ref(self.take(needed)?))
    }

    #[inline]
    fn varint(&mut self) -> Decoded<u32> {
        let mut value = 0;
        for shift in (0..35).step_by(7) {
            let [byte] = self.take_array()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return u32::try_from(value).map_err(|_| DecodeError::VarintTooLong);
            }
        }
        Err(DecodeError::VarintTooLong)
    }

    /// Reads a length, or `None` for null.
    #[inline]
    pub(super) fn length(&mut self, width: LengthWidth) -> Decoded<Option<usize>> {
        Ok(match width {
            _ if self.flexible => (self.varint()? as usize).checked_sub(1),
            LengthWidth::Int16 => usize::try_from(i16::decode(self)?).ok(),
            LengthWidth::Int32 => usize::try_from(i32::decode(self)?).ok(),
        })
    }

    /// Allows `count` elements of `size` bytes each to be allocated, or refuses.
    pub(super) fn allocate(&mut self, count: usize, size: usize) -> Decoded<()> {
        // Every element takes at least a byte, so a larger count is a lie.
        if count > self.rest.len() {
            return Err(DecodeError::Truncated { needed: count, left: self.rest.len() });
        }
        let left = self.allocation_bytes_left.checked_sub(count.saturating_mul(size));
        self.allocation_bytes_left = left.ok_or(DecodeError::TooManyElements)?;
        Ok(())
    }

    pub(crate) fn sometimes_nullable<T: Nullable>(&mut self, allowed: bool) -> Decoded<Option<T>> {
        if allowed { T::decode_nullable(self) } else { T::decode(self).map(Some) }
    }

    #[inline]
    pub(crate) fn skip_tagged_fields(&mut self) -> Decoded<()> {
        self.tagged_fields(&mut |_, _| Ok(()))
    }

    /// Gives `read` each tagged field, with the decoder confined to that field's bytes.
    pub(crate) fn tagged_fields(
        &mut self,
        read: &mut dyn FnMut(u32, &mut Decoder<'a>) -> Decoded<()>,
    ) -> Decoded<()> {
        if !self.flexible {
            return Ok(());
        }
        for _ in 0..self.varint()? {
            let (tag, size) = (self.varint()?, self.varint()?);
            let field = self.take(size as usize)?;
            let after = std::mem::replace(&mut self.rest, field);
            read(tag, self)?;
            self.rest = after;
        }
        Ok(())
    }
}
