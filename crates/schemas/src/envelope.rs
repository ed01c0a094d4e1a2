//! How a record names its schema, as Confluent's serializers write it.
//!
//! A name is a 0 and a four-byte id, or a 1 and a sixteen-byte GUID. It stands in front of the
//! payload, or in a header. Protobuf's message indexes follow it in either place.

use std::borrow::Cow;
use std::fmt;

use thiserror::Error;

use crate::Format;
use crate::limits::protobuf::NESTING;
use crate::varint::Input;

const ID_MARK: u8 = 0;
const GUID_MARK: u8 = 1;

/// One of the two things in a record that can have a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// Its key.
    Key,
    /// Its value.
    Value,
}

impl Part {
    /// The header that can name its schema.
    pub fn header(self) -> &'static str {
        match self {
            Part::Key => "__key_schema_id",
            Part::Value => "__value_schema_id",
        }
    }

    /// Its subject for a topic, by the serializers' default strategy.
    pub fn subject(self, topic: &str) -> String {
        format!("{topic}-{self}")
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Part::Key => "key",
            Part::Value => "value",
        })
    }
}

/// What a record calls its schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SchemaName {
    /// The number that one registry gave it.
    Id(i32),
    /// The digest of its content, which is the same in every registry.
    Guid([u8; 16]),
}

/// As the registry's routes take it.
impl fmt::Display for SchemaName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            SchemaName::Id(id) => write!(f, "{id}"),
            SchemaName::Guid(bytes) => {
                let hex = format!("{:032x}", u128::from_be_bytes(bytes));
                let groups = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]];
                f.write_str(&groups.join("-"))
            }
        }
    }
}

/// Why a key or a value names no schema.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
pub enum Unnamed {
    /// There is no header, and it has no prefix.
    #[error("it names no schema, in front or in the header {}; use a serializer for a registry", .0.header())]
    Bare(Part),
    /// The header is there, but holds something else.
    #[error("the header {} holds neither a schema's GUID nor its id", .0.header())]
    Header(Part),
    /// Some deserializers take the first header, and some the last.
    #[error("the header {} is there twice, with different values", .0.header())]
    Ambiguous(Part),
}

/// A key or a value, with the name of its schema split off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope<'a> {
    /// Its schema.
    pub name: SchemaName,
    /// What follows the name, if that is in a header.
    indexes: Option<&'a [u8]>,
    body: &'a [u8],
}

impl<'a> Envelope<'a> {
    /// What goes in front of a payload of the schema `id`.
    pub fn prefix(id: i32) -> [u8; 5] {
        let [a, b, c, d] = id.to_be_bytes();
        [ID_MARK, a, b, c, d]
    }

    /// Reads `data`, which is that `part` of a record with these `headers`. A header comes first.
    #[inline]
    pub fn open(
        part: Part,
        data: &'a [u8],
        headers: impl IntoIterator<Item = (&'a [u8], Option<&'a [u8]>)>,
    ) -> Result<Envelope<'a>, Unnamed> {
        let headers = headers.into_iter().filter(|(name, _)| *name == part.header().as_bytes());
        let mut values = headers.map(|(_, value)| value);
        let first = values.next().flatten();
        if values.any(|other| other != first) {
            return Err(Unnamed::Ambiguous(part));
        }
        Ok(match first {
            Some(header) => {
                let (name, indexes) = split_name(header)
                    .filter(|(_, rest)| rest.is_empty() || are_indexes(rest))
                    .ok_or(Unnamed::Header(part))?;
                Envelope { name, indexes: Some(indexes), body: data }
            }
            None => {
                let (name, body) = split_name(data).ok_or(Unnamed::Bare(part))?;
                Envelope { name, indexes: None, body }
            }
        })
    }

    /// What a schema of this format checks and decodes. Only Protobuf's readers look for indexes.
    pub fn payload(&self, format: Format) -> Cow<'a, [u8]> {
        match self.indexes.filter(|_| format == Format::Protobuf) {
            None => Cow::Borrowed(self.body),
            // A reader does not go on to the body for them, so it finds none.
            Some([]) => Cow::Borrowed(&[]),
            Some(indexes) => Cow::Owned([indexes, self.body].concat()),
        }
    }
}

#[inline]
fn split_name(bytes: &[u8]) -> Option<(SchemaName, &[u8])> {
    match bytes.split_first()? {
        (&ID_MARK, rest) => rest
            .split_first_chunk()
            .map(|(id, rest)| (SchemaName::Id(i32::from_be_bytes(*id)), rest)),
        (&GUID_MARK, rest) => {
            rest.split_first_chunk().map(|(guid, rest)| (SchemaName::Guid(*guid), rest))
        }
        _ => None,
    }
}

/// Whether `bytes` are a count and so many indexes. No reader takes any more from a header.
fn are_indexes(bytes: &[u8]) -> bool {
    let mut input = Input(bytes);
    let Ok(count) = input.signed() else { return false };
    (0..=NESTING as i64).contains(&count)
        && (0..count).all(|_| input.signed().is_ok())
        && input.0.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    const GUID: &[u8] = b"\x01\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff";

    fn open(data: &[u8], headers: &[(&str, Option<&[u8]>)]) -> Result<(String, Vec<u8>), Unnamed> {
        let headers = headers.iter().map(|&(name, value)| (name.as_bytes(), value));
        Envelope::open(Part::Value, data, headers)
            .map(|it| (it.name.to_string(), it.payload(Format::Protobuf).into()))
    }

    #[test]
    fn a_prefix_gives_an_id_or_a_guid() {
        assert_eq!(Envelope::prefix(258), [0, 0, 0, 1, 2]);
        assert_eq!(open(b"\0\0\0\x01\x02abc", &[]), Ok(("258".into(), b"abc".into())));
        let guid = "00112233-4455-6677-8899-aabbccddeeff";
        assert_eq!(open(GUID, &[]), Ok((guid.into(), vec![])));
        for bare in [&b""[..], b"\0\0\0\x01", b"{\"a\":1}", &GUID[..16]] {
            assert_eq!(open(bare, &[]), Err(Unnamed::Bare(Part::Value)));
        }
    }

    #[test]
    fn a_header_comes_before_what_looks_like_a_prefix_and_may_hold_indexes() {
        let header = [GUID, b"\x02\x04"].concat();
        let (name, payload) =
            open(b"\0\0\0\0\x07", &[("__value_schema_id", Some(&header))]).unwrap();
        assert_eq!((&name[..8], &payload[..]), ("00112233", &b"\x02\x04\0\0\0\0\x07"[..]));
    }

    #[test]
    fn indexes_in_the_body_do_not_count_beside_a_header() {
        assert_eq!(open(b"\0\x08\x01", &[("__value_schema_id", Some(GUID))]).unwrap().1, b"");
    }

    #[test]
    fn a_header_is_no_part_of_an_avro_or_json_payload() {
        let header = [GUID, b"\0"].concat();
        let headers = [(&b"__key_schema_id"[..], Some(&*header))];
        let envelope = Envelope::open(Part::Key, b"rest", headers).unwrap();
        for format in [Format::Avro, Format::Json] {
            assert_eq!(&*envelope.payload(format), b"rest");
        }
    }

    #[test]
    fn the_header_of_the_other_part_and_a_null_one_name_nothing() {
        let headers = [("__key_schema_id", Some(GUID)), ("__value_schema_id", None)];
        assert_eq!(open(b"\0\0\0\0\x07", &headers), Ok(("7".into(), vec![])));
    }

    #[test]
    fn headers_that_are_malformed_or_disagree_are_refused() {
        let (name, id) = ("__value_schema_id", Some(&b"\0\0\0\0\x07"[..]));
        assert_eq!(open(b"", &[(name, Some(b"7"))]), Err(Unnamed::Header(Part::Value)));
        for rest in [&b"\0\x08\x01"[..], b"\x04\0", b"{}"] {
            let header = [GUID, rest].concat();
            assert_eq!(open(b"", &[(name, Some(&header))]), Err(Unnamed::Header(Part::Value)));
        }
        assert_eq!(open(b"", &[(name, id), (name, id)]), Ok(("7".into(), vec![])));
        for pair in [[id, Some(GUID)], [None, id], [id, None]] {
            let headers = pair.map(|value| (name, value));
            assert_eq!(open(b"", &headers), Err(Unnamed::Ambiguous(Part::Value)));
        }
    }
}
