//! The layout of one record, for reading and for writing.
//!
//! A record is its length, an unused attribute byte, a timestamp delta, an offset delta, a key,
//! a value, a count of headers and the headers. All numbers are varints; a length of -1 is null.

use klamm_wire::{Offset, Timestamp};

use crate::varint;

/// One record, borrowed from its [`Records`](crate::Records).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// Its offset.
    pub offset: Offset,
    /// Its timestamp, which is the leader's if the batch says so.
    pub timestamp: Timestamp,
    /// Its key.
    pub key: Option<&'a [u8]>,
    /// Its value. Only `None` is a tombstone; an empty value is not.
    pub value: Option<&'a [u8]>,
    /// Its headers, in order.
    pub headers: Headers<'a>,
}

/// One header of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    /// Its name. Clients write UTF-8, but no broker checks that.
    pub key: &'a [u8],
    /// Its value.
    pub value: Option<&'a [u8]>,
}

/// Iterates over a record's headers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Headers<'a> {
    pub(crate) count: usize,
    /// Exactly `count` well-formed headers.
    pub(crate) bytes: &'a [u8],
}

impl<'a> Iterator for Headers<'a> {
    type Item = Header<'a>;

    fn next(&mut self) -> Option<Header<'a>> {
        self.count = self.count.checked_sub(1)?;
        let (key, value) = self.bytes.header()?;
        Some(Header { key, value })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.count, Some(self.count))
    }
}

impl ExactSizeIterator for Headers<'_> {}

/// The bytes of one record. Each method gives `None` if they end early or make no sense.
pub(crate) trait Input {
    /// A run of bytes: a slice, or nothing for an input that only skips.
    type Run;

    fn byte(&mut self) -> Option<u8>;
    fn run(&mut self, length: usize) -> Option<Self::Run>;
    /// What is left, without consuming it.
    fn rest(&self) -> Self::Run;
    fn is_spent(&self) -> bool;

    #[inline(always)]
    fn int(&mut self) -> Option<i32> {
        varint::read(varint::INT_BYTES_MAX, || self.byte())?.try_into().ok()
    }

    #[inline(always)]
    fn length(&mut self) -> Option<usize> {
        self.int()?.try_into().ok()
    }

    #[inline(always)]
    fn nullable_run(&mut self) -> Option<Option<Self::Run>> {
        match self.int()? {
            -1 => Some(None),
            length => self.run(length.try_into().ok()?).map(Some),
        }
    }

    #[inline(always)]
    fn header(&mut self) -> Option<(Self::Run, Option<Self::Run>)> {
        Some((self.nullable_run()??, self.nullable_run()?))
    }
}

impl<'a> Input for &'a [u8] {
    type Run = &'a [u8];

    #[inline(always)]
    fn byte(&mut self) -> Option<u8> {
        self.split_off_first().copied()
    }

    #[inline(always)]
    fn run(&mut self, length: usize) -> Option<&'a [u8]> {
        self.split_off(..length)
    }

    fn rest(&self) -> &'a [u8] {
        self
    }

    fn is_spent(&self) -> bool {
        self.is_empty()
    }
}

/// A record as it is stored: relative to its batch, and without its leading length.
pub(crate) struct Fields<Run> {
    pub(crate) timestamp_delta: i64,
    pub(crate) offset_delta: i32,
    pub(crate) key: Option<Run>,
    pub(crate) value: Option<Run>,
    pub(crate) header_count: usize,
    pub(crate) headers: Run,
}

impl<Run> Fields<Run> {
    /// Reads a record that must fill `input` exactly.
    #[inline(always)]
    pub(crate) fn read(input: &mut impl Input<Run = Run>) -> Option<Fields<Run>> {
        let _attributes = input.byte()?;
        let fields = Fields {
            timestamp_delta: varint::read(varint::LONG_BYTES_MAX, || input.byte())?,
            offset_delta: input.int()?,
            key: input.nullable_run()?,
            value: input.nullable_run()?,
            header_count: input.length()?,
            headers: input.rest(),
        };
        for _ in 0..fields.header_count {
            input.header()?;
        }
        input.is_spent().then_some(fields)
    }
}

impl Fields<&[u8]> {
    /// Appends the record, with its leading length.
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        let length = 1
            + varint::size(self.timestamp_delta)
            + varint::size(self.offset_delta.into())
            + run_size(self.key)
            + run_size(self.value)
            + varint::size(self.header_count as i64)
            + self.headers.len();
        varint::write(out, length as i64);
        out.push(0);
        varint::write(out, self.timestamp_delta);
        varint::write(out, self.offset_delta.into());
        write_run(out, self.key);
        write_run(out, self.value);
        varint::write(out, self.header_count as i64);
        out.extend_from_slice(self.headers);
    }
}

fn run_size(run: Option<&[u8]>) -> usize {
    run.map_or(1, |run| varint::size(run.len() as i64) + run.len())
}

pub(crate) fn write_run(out: &mut Vec<u8>, run: Option<&[u8]>) {
    varint::write(out, run.map_or(-1, |run| run.len() as i64));
    out.extend_from_slice(run.unwrap_or_default());
}
