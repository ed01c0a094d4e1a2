//! One encoding for each of Kafka's field types.

use bytes::Bytes;

use super::LengthWidth::{Int16, Int32};
use super::{DecodeError, Decoded, Decoder, Encoder, Field, Nullable, Struct};
use crate::{Chunk, ErrorCode, Records, Str, Uuid};

const STRING_BYTES_MAX: usize = i16::MAX as usize;

macro_rules! fixed_width {
    ($($type:ty: $to_bytes:expr, $from_bytes:expr;)*) => {$(
        impl Field for $type {
            #[inline]
            fn encode(&self, encoder: &mut Encoder<'_>) {
                encoder.put(&$to_bytes(*self));
            }

            #[inline]
            fn decode(decoder: &mut Decoder<'_>) -> Decoded<Self> {
                decoder.take_array().map($from_bytes)
            }
        }
    )*};
}

fixed_width! {
    i8: i8::to_be_bytes, i8::from_be_bytes;
    i16: i16::to_be_bytes, i16::from_be_bytes;
    u16: u16::to_be_bytes, u16::from_be_bytes;
    i32: i32::to_be_bytes, i32::from_be_bytes;
    i64: i64::to_be_bytes, i64::from_be_bytes;
    f64: f64::to_be_bytes, f64::from_be_bytes;
    bool: |value| [u8::from(value)], |[byte]| byte != 0;
    Uuid: |id: Uuid| id.0.to_be_bytes(), |bytes| Uuid(u128::from_be_bytes(bytes));
    ErrorCode: |code: ErrorCode| code.0.to_be_bytes(), |bytes| ErrorCode(i16::from_be_bytes(bytes));
}

/// The plain encoding of a type that starts with a length is its nullable one, with null refused.
macro_rules! refusing_null {
    () => {
        fn encode(&self, encoder: &mut Encoder<'_>) {
            Self::encode_nullable(Some(self), encoder);
        }

        fn decode(decoder: &mut Decoder<'_>) -> Decoded<Self> {
            Self::decode_nullable(decoder)?.ok_or(DecodeError::UnexpectedNull)
        }
    };
}

impl Field for Str {
    refusing_null!();
}

impl Field for Bytes {
    refusing_null!();
}

impl Field for Records {
    refusing_null!();
}

impl<T: Field> Field for Vec<T> {
    refusing_null!();
}

impl<T: Nullable> Field for Option<T> {
    fn encode(&self, encoder: &mut Encoder<'_>) {
        T::encode_nullable(self.as_ref(), encoder);
    }

    fn decode(decoder: &mut Decoder<'_>) -> Decoded<Self> {
        T::decode_nullable(decoder)
    }
}

impl Nullable for Str {
    fn encode_nullable(value: Option<&Str>, encoder: &mut Encoder<'_>) {
        // An error message that quotes a long name can pass the limit, and is better cut than lost.
        let text = value.map(|text| &text[..text.floor_char_boundary(STRING_BYTES_MAX)]);
        if let Some(whole) = value.filter(|whole| whole.len() > STRING_BYTES_MAX) {
            encoder.output.cut_string_bytes = Some(whole.len());
        }
        encoder.length(text.map(str::len), Int16);
        encoder.put(text.unwrap_or_default().as_bytes());
    }

    fn decode_nullable(decoder: &mut Decoder<'_>) -> Decoded<Option<Str>> {
        let Some(length) = decoder.length(Int16)? else { return Ok(None) };
        if length > STRING_BYTES_MAX {
            return Err(DecodeError::StringTooLong(length));
        }
        let bytes = decoder.take_shared(length)?;
        // Kafka accepts text that is not UTF-8, and replaces what it cannot read.
        let replaced = |_| String::from_utf8_lossy(&bytes).into_owned().into();
        Ok(Some(Str::try_from(bytes.clone()).unwrap_or_else(replaced)))
    }
}

impl Nullable for Bytes {
    fn encode_nullable(value: Option<&Bytes>, encoder: &mut Encoder<'_>) {
        encoder.length(value.map(Bytes::len), Int32);
        if let Some(bytes) = value {
            encoder.output.push_shared(bytes);
        }
    }

    fn decode_nullable(decoder: &mut Decoder<'_>) -> Decoded<Option<Bytes>> {
        decoder.length(Int32)?.map(|length| decoder.take_shared(length)).transpose()
    }
}

impl Nullable for Records {
    fn encode_nullable(value: Option<&Records>, encoder: &mut Encoder<'_>) {
        encoder.length(value.map(Records::size), Int32);
        for chunk in value.iter().flat_map(|records| &records.0) {
            match chunk {
                Chunk::Memory(bytes) => encoder.output.push_shared(bytes),
                Chunk::File(_) => encoder.output.splice(chunk.clone()),
            }
        }
    }

    fn decode_nullable(decoder: &mut Decoder<'_>) -> Decoded<Option<Records>> {
        Ok(Bytes::decode_nullable(decoder)?.map(Records::from))
    }
}

impl<T: Field> Nullable for Vec<T> {
    fn encode_nullable(value: Option<&Vec<T>>, encoder: &mut Encoder<'_>) {
        encoder.length(value.map(Vec::len), Int32);
        for element in value.map_or(&[][..], Vec::as_slice) {
            element.encode(encoder);
        }
    }

    fn decode_nullable(decoder: &mut Decoder<'_>) -> Decoded<Option<Vec<T>>> {
        let Some(count) = decoder.length(Int32)? else { return Ok(None) };
        decoder.allocate(count, size_of::<T>())?;
        let mut elements = Vec::with_capacity(count);
        for _ in 0..count {
            elements.push(T::decode(decoder)?);
        }
        Ok(Some(elements))
    }
}

impl<T: Struct> Nullable for T {
    fn encode_nullable(value: Option<&T>, encoder: &mut Encoder<'_>) {
        value.map_or(encoder.null_struct(), |_| 1).encode(encoder);
        if let Some(value) = value {
            value.encode(encoder);
        }
    }

    fn decode_nullable(decoder: &mut Decoder<'_>) -> Decoded<Option<T>> {
        (i8::decode(decoder)? > 0).then(|| T::decode(decoder)).transpose()
    }
}
