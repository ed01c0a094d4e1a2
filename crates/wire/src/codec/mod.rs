//! The encodings of Kafka's field types, from which the derive macro assembles messages.
//!
//! The items here are `pub` because [`crate::Message`] names them, but nothing outside the crate
//! can reach them.
#![allow(unreachable_pub)]

mod decoder;
mod encoder;
mod fields;

pub use decoder::{DecodeError, Decoded, Decoder};
pub use encoder::Encoder;

/// A value with a wire encoding.
pub trait Field {
    /// Writes the value.
    fn encode(&self, encoder: &mut Encoder<'_>);

    /// Reads a value.
    fn decode(decoder: &mut Decoder<'_>) -> Decoded<Self>
    where
        Self: Sized;
}

/// A value whose encoding has room for null.
pub trait Nullable: Field + Default {
    /// Writes the value or null.
    fn encode_nullable(value: Option<&Self>, encoder: &mut Encoder<'_>);

    /// Reads a value or null.
    fn decode_nullable(decoder: &mut Decoder<'_>) -> Decoded<Option<Self>>;
}

/// Marks the derived structs.
pub trait Struct: Field + Default {}

/// How wide a length is in versions that are not flexible.
#[derive(Clone, Copy)]
pub(crate) enum LengthWidth {
    Int16,
    Int32,
}

/// `!=` with both sides forced to one type, so that `Default::default()` can be the right one.
pub(crate) fn differs<T: PartialEq>(value: &T, default: &T) -> bool {
    value != default
}

/// The default of a nullable field that starts out empty, not null.
pub(crate) fn empty<T: Default>() -> Option<T> {
    Some(T::default())
}
