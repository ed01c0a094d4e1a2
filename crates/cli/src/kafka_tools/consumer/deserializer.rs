//! The deserializers that come with Kafka's client, as far as printing what they make goes.

use std::io::Write;

use crate::kafka_tools::console::needs_java;
use crate::kafka_tools::flags::Usage;
use crate::kafka_tools::java;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Deserializer {
    #[default]
    ByteArray,
    Bytes,
    String,
    Uuid,
    Boolean,
    Short,
    Integer,
    Long,
    Float,
    Double,
}

const CLASSES: [(&str, Deserializer); 10] = [
    ("ByteArrayDeserializer", Deserializer::ByteArray),
    ("BytesDeserializer", Deserializer::Bytes),
    ("StringDeserializer", Deserializer::String),
    ("UUIDDeserializer", Deserializer::Uuid),
    ("BooleanDeserializer", Deserializer::Boolean),
    ("ShortDeserializer", Deserializer::Short),
    ("IntegerDeserializer", Deserializer::Integer),
    ("LongDeserializer", Deserializer::Long),
    ("FloatDeserializer", Deserializer::Float),
    ("DoubleDeserializer", Deserializer::Double),
];

impl Deserializer {
    /// The one of this class, or the one that leaves bytes as they are.
    pub(super) fn of(class: Option<&str>) -> Result<Deserializer, Usage> {
        let Some(class) = class.filter(|class| !class.is_empty()) else {
            return Ok(Deserializer::default());
        };
        let known = CLASSES.iter().find(|(name, _)| *name == java::simple_name(class));
        known.map(|it| it.1).ok_or_else(|| needs_java(class, &CLASSES.map(|(name, _)| name)))
    }

    /// Adds the text of what `bytes` hold to `out`, or says why they hold no such thing.
    pub(super) fn write(self, out: &mut Vec<u8>, bytes: &[u8]) -> Result<(), String> {
        let text = match self {
            Deserializer::ByteArray => {
                out.extend_from_slice(bytes);
                return Ok(());
            }
            Deserializer::Bytes => {
                bytes.iter().for_each(|&byte| match byte {
                    b' '..=b'~' => out.push(byte),
                    _ => write!(out, "\\x{byte:02X}").expect("memory takes any write"),
                });
                return Ok(());
            }
            Deserializer::String => String::from_utf8_lossy(bytes).into_owned(),
            Deserializer::Uuid => uuid(bytes).ok_or("it is not a UUID")?,
            Deserializer::Boolean => match exactly(bytes)? {
                [byte @ (0 | 1)] => (byte == 1).to_string(),
                _ => return Err("it is neither 0 nor 1".into()),
            },
            Deserializer::Short => i16::from_be_bytes(exactly(bytes)?).to_string(),
            Deserializer::Integer => i32::from_be_bytes(exactly(bytes)?).to_string(),
            Deserializer::Long => i64::from_be_bytes(exactly(bytes)?).to_string(),
            Deserializer::Float => java::decimal(f32::from_be_bytes(exactly(bytes)?)),
            Deserializer::Double => java::decimal(f64::from_be_bytes(exactly(bytes)?)),
        };
        out.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

fn exactly<const SIZE: usize>(bytes: &[u8]) -> Result<[u8; SIZE], String> {
    bytes.try_into().map_err(|_| format!("it has {} bytes instead of {SIZE}", bytes.len()))
}

/// Five groups of hexadecimal digits, each padded to its length.
fn uuid(bytes: &[u8]) -> Option<String> {
    let groups: [&str; 5] =
        Vec::from_iter(str::from_utf8(bytes).ok()?.split('-')).try_into().ok()?;
    let padded = groups.into_iter().zip([8, 4, 4, 4, 12]).map(|(group, digits)| {
        let number = u64::from_str_radix(group, 16).ok().filter(|_| group.len() <= digits)?;
        Some(format!("{number:0digits$x}"))
    });
    Some(padded.collect::<Option<Vec<_>>>()?.join("-"))
}
