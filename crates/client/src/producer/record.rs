//! A record on its way in, and one that a broker would not take.

use klamm_records::Header;
use klamm_wire::Timestamp;

use crate::Refusal;

/// The most that a record's lengths and deltas, or a header's lengths, add to its bytes.
const FRAMING_BYTES_MAX: usize = 32;

/// A record to write.
#[derive(Clone, Copy, Debug)]
pub struct NewRecord<'a> {
    /// The caller's name for it, such as a line number, which an error gives back.
    pub tag: u64,
    /// When it happened.
    pub timestamp: Timestamp,
    /// Its key, which picks its partition.
    pub key: Option<&'a [u8]>,
    /// Its value.
    pub value: Option<&'a [u8]>,
    /// Its headers.
    pub headers: &'a [Header<'a>],
}

impl NewRecord<'_> {
    /// At least its size in a batch.
    pub(super) fn size_bound(&self) -> usize {
        let size = |key: Option<&[u8]>, value: Option<&[u8]>| {
            FRAMING_BYTES_MAX + key.map_or(0, <[u8]>::len) + value.map_or(0, <[u8]>::len)
        };
        let headers = self.headers.iter().map(|header| size(Some(header.key), header.value));
        size(self.key, self.value) + headers.sum::<usize>()
    }
}

/// A record that a broker refused for what it is, so that sending it again cannot help.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refused {
    /// Its [`NewRecord::tag`].
    pub tag: u64,
    /// The partition that it was meant for.
    pub partition: i32,
    /// What the broker said.
    pub cause: Refusal,
    /// Its timestamp.
    pub timestamp: Timestamp,
    /// Its key.
    pub key: Option<Vec<u8>>,
    /// Its value.
    pub value: Option<Vec<u8>>,
    /// Its headers' names and values.
    pub headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

impl Refused {
    pub(super) fn new(record: &NewRecord<'_>, partition: i32, cause: Refusal) -> Refused {
        let own = |bytes: Option<&[u8]>| bytes.map(<[u8]>::to_vec);
        let headers = record.headers.iter().map(|header| (header.key.into(), own(header.value)));
        Refused {
            tag: record.tag,
            partition,
            cause,
            timestamp: record.timestamp,
            key: own(record.key),
            value: own(record.value),
            headers: headers.collect(),
        }
    }
}
