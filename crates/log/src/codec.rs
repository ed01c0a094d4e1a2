//! The encodings of Klamm's own files: big-endian fields under a checksum, or `key=value` text.

use std::str::FromStr;

use bytes::BufMut;
use klamm_wire::{Offset, PartitionId, Timestamp, TopicId, Uuid};

/// Appends the checksum of everything in `bytes`.
pub(crate) fn seal(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.put_u32(crc32c::crc32c(&bytes));
    bytes
}

/// The fields of what [`seal`] made, if the checksum holds.
pub(crate) fn unseal(bytes: &[u8]) -> Option<Fields<'_>> {
    let (body, checksum) = bytes.split_last_chunk()?;
    (!body.is_empty() && crc32c::crc32c(body) == u32::from_be_bytes(*checksum))
        .then_some(Fields(body))
}

pub(crate) fn put_text(out: &mut Vec<u8>, text: &str) {
    out.put_u16(u16::try_from(text.len()).expect("names are short"));
    out.put_slice(text.as_bytes());
}

pub(crate) fn put_partition(out: &mut Vec<u8>, partition: PartitionId) {
    out.put_u128(partition.topic.0.0);
    out.put_i32(partition.index);
}

/// Bytes not yet decoded. Each method gives `None` if too few are left.
pub(crate) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    pub(crate) fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub(crate) fn i16(&mut self) -> Option<i16> {
        self.array().map(i16::from_be_bytes)
    }

    pub(crate) fn i32(&mut self) -> Option<i32> {
        self.array().map(i32::from_be_bytes)
    }

    pub(crate) fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub(crate) fn i64(&mut self) -> Option<i64> {
        self.array().map(i64::from_be_bytes)
    }

    pub(crate) fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_be_bytes)
    }

    pub(crate) fn offset(&mut self) -> Option<Offset> {
        self.i64().map(Offset)
    }

    pub(crate) fn timestamp(&mut self) -> Option<Timestamp> {
        self.i64().map(Timestamp)
    }

    pub(crate) fn text(&mut self) -> Option<&'a str> {
        let length = self.array().map(u16::from_be_bytes)?;
        str::from_utf8(self.0.split_off(..usize::from(length))?).ok()
    }

    pub(crate) fn partition(&mut self) -> Option<PartitionId> {
        let topic = TopicId(Uuid(self.array().map(u128::from_be_bytes)?));
        Some(PartitionId { topic, index: self.i32()? })
    }
}

/// The value of `key` in a file of `key=value` lines, which an editor may have saved.
pub(crate) fn property<T: FromStr>(file: &[u8], key: &str) -> Option<T> {
    let lines = str::from_utf8(file).ok()?.trim_start_matches('\u{feff}').lines();
    let mut pairs = lines.filter_map(|line| line.split_once('='));
    pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(key))?.1.trim().parse().ok()
}
