//! The shape of the records in Kafka's internal topics.

use bytes::Bytes;
use klamm_wire::{DecodeError, Message};

/// One change to a coordinator's durable state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// What changes. Its version is the record's type.
    pub key: Versioned,
    /// The new state, or `None` to delete the key.
    pub value: Option<Versioned>,
}

/// A key or a value: two bytes that name a layout, then a message in that layout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Versioned {
    /// Names the layout.
    pub version: i16,
    /// The encoded message.
    pub body: Bytes,
}

/// Why a stored record cannot be replayed.
#[derive(Debug, thiserror::Error)]
pub enum BadRecord {
    /// There is no key, or the key or value is too short to have a version.
    #[error("its key or value has no version")]
    NoVersion,
    /// The value is in a layout that this release does not know.
    #[error("its value has the unknown version {0}; run the release that wrote it")]
    UnknownVersion(i16),
    /// The value names a state that this release does not know.
    #[error("its value has the unknown state {0}; run the release that wrote it")]
    UnknownState(i8),
    /// The key or value does not have the layout that it names.
    #[error(transparent)]
    Malformed(#[from] DecodeError),
}

impl Versioned {
    /// A key of the given record type. Keys have a single layout each.
    pub fn key(record_type: i16, key: &impl Message) -> Versioned {
        Versioned { version: record_type, body: key.to_bytes(0) }
    }

    /// A value in the given layout.
    pub fn value(version: i16, value: &impl Message) -> Versioned {
        Versioned { version, body: value.to_bytes(version) }
    }

    /// The inverse of [`Versioned::key`].
    pub fn into_key<M: Message>(self) -> Result<M, BadRecord> {
        Ok(M::from_bytes(self.body, 0)?)
    }

    /// The inverse of [`Versioned::value`].
    pub fn into_value<M: Message>(self) -> Result<M, BadRecord> {
        if !M::VERSIONS.contains(&self.version) {
            return Err(BadRecord::UnknownVersion(self.version));
        }
        Ok(M::from_bytes(self.body, self.version)?)
    }

    pub(crate) fn parse(stored: &[u8]) -> Result<Versioned, BadRecord> {
        let (version, body) = stored.split_first_chunk().ok_or(BadRecord::NoVersion)?;
        Ok(Versioned { version: i16::from_be_bytes(*version), body: Bytes::copy_from_slice(body) })
    }

    pub(crate) fn to_vec(&self) -> Vec<u8> {
        [&self.version.to_be_bytes()[..], &self.body].concat()
    }
}
