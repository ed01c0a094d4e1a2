//! From JSON to a message. It takes Protobuf's own JSON as well as ours.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use foldhash::HashMap;
use prost::Message;
use prost_reflect::{DynamicMessage, Kind, MapKey, MessageDescriptor, Value as Field};
use serde_json::Value;

use super::builtin::{Special, packed_type, special};
use crate::fault::{Fault, deeper};
use crate::report::brief;
use crate::values::{to_double, to_float};

pub(super) fn from_json(
    descriptor: &MessageDescriptor,
    value: &Value,
    depth: usize,
) -> Result<DynamicMessage, Fault> {
    let depth = deeper(depth)?;
    match (special(descriptor), value) {
        (Some(Special::Other), _) => DynamicMessage::deserialize(descriptor.clone(), value)
            .map_err(|_| Fault::expected(descriptor.full_name(), value)),
        (Some(Special::Any), Value::Object(members)) if !members.is_empty() => {
            any(descriptor, value, depth)
        }
        (_, Value::Object(members)) => fields(descriptor, members.iter(), depth),
        _ => Err(Fault::expected("an object", value)),
    }
}

fn fields<'a>(
    descriptor: &MessageDescriptor,
    members: impl Iterator<Item = (&'a String, &'a Value)>,
    depth: usize,
) -> Result<DynamicMessage, Fault> {
    let (mut message, mut chosen) = (DynamicMessage::new(descriptor.clone()), HashMap::default());
    for (key, value) in members {
        let convert = |kind, is_list, is_map| {
            field(&kind, is_list, is_map, value, depth).map_err(|it| it.in_field(key))
        };
        if let Some(it) =
            descriptor.get_field_by_name(key).or_else(|| descriptor.get_field_by_json_name(key))
        {
            let Some(value) = convert(it.kind(), it.is_list(), it.is_map())? else { continue };
            if let Some(oneof) = it.containing_oneof()
                && let Some(other) = chosen.insert(oneof.name().to_owned(), key)
            {
                let problem = format!("{other} is set too, and oneof {} takes one", oneof.name());
                return Err(Fault::new(problem).in_field(key));
            }
            message.set_field(&it, value);
        } else if let Some(it) = descriptor.get_extension_by_json_name(key) {
            let Some(value) = convert(it.kind(), it.is_list(), it.is_map())? else { continue };
            message.set_extension(&it, value);
        } else {
            return Err(Fault::new(format_args!("there is no field {:?}", brief(key))));
        }
    }
    Ok(message)
}

/// A null leaves a field unset, unless the field holds any JSON value.
fn field(
    kind: &Kind,
    is_list: bool,
    is_map: bool,
    value: &Value,
    depth: usize,
) -> Result<Option<Field>, Fault> {
    let holds_null = kind.as_message().is_some_and(|it| it.full_name() == "google.protobuf.Value");
    Ok(Some(match (value, kind) {
        (Value::Null, _) if is_list || !holds_null => return Ok(None),
        (Value::Array(items), _) if is_list => {
            let item = |(index, item)| single(kind, item, depth).map_err(|it| it.in_item(index));
            Field::List(items.iter().enumerate().map(item).collect::<Result<_, _>>()?)
        }
        (Value::Object(entries), Kind::Message(entry)) if is_map => {
            let (keys, values) =
                (entry.map_entry_key_field().kind(), entry.map_entry_value_field().kind());
            let entry = |(key, value): (&String, _)| {
                Ok((map_key(&keys, key)?, single(&values, value, depth)?))
            };
            Field::Map(entries.iter().map(entry).collect::<Result<_, _>>().map_err(Fault::in_map)?)
        }
        _ if is_list => return Err(Fault::expected("an array", value)),
        _ if is_map => return Err(Fault::expected("an object", value)),
        _ => single(kind, value, depth)?,
    }))
}

fn single(kind: &Kind, value: &Value, depth: usize) -> Result<Field, Fault> {
    if let Kind::Message(descriptor) = kind {
        return from_json(descriptor, value, depth).map(Field::Message);
    }
    scalar(kind, value).ok_or_else(|| match kind {
        Kind::Enum(it) => Fault::expected(format_args!("a value of {}", it.name()), value),
        Kind::Bytes => Fault::expected("base64", value),
        _ => Fault::expected(format_args!("{kind:?}"), value),
    })
}

fn scalar(kind: &Kind, value: &Value) -> Option<Field> {
    // A number may be quoted.
    let quoted = || serde_json::from_str(value.as_str()?).ok().map(Value::Number);
    Some(match kind {
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Field::I32(integer(value)?),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Field::I64(integer(value)?),
        Kind::Uint32 | Kind::Fixed32 => Field::U32(integer(value)?),
        Kind::Uint64 | Kind::Fixed64 => Field::U64(integer(value)?),
        Kind::Float => Field::F32(to_float(value).or_else(|| to_float(&quoted()?))?),
        Kind::Double => Field::F64(to_double(value).or_else(|| to_double(&quoted()?))?),
        Kind::Bool => Field::Bool(value.as_bool()?),
        Kind::String => Field::String(value.as_str()?.to_owned()),
        Kind::Bytes => Field::Bytes(base64(value.as_str()?)?.into()),
        Kind::Enum(values) => Field::EnumNumber(match value {
            Value::String(name) => values.get_value_by_name(name)?.number(),
            _ => integer(value)?,
        }),
        Kind::Message(_) => return None,
    })
}

fn integer<T: TryFrom<i128>>(value: &Value) -> Option<T> {
    let wide = match value {
        Value::String(text) => text.parse().ok()?,
        _ => value.as_number()?.as_i128()?,
    };
    wide.try_into().ok()
}

fn base64(text: &str) -> Option<Vec<u8>> {
    STANDARD_PAD_INDIFFERENT.decode(text).or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(text)).ok()
}

fn map_key(kind: &Kind, key: &str) -> Result<MapKey, Fault> {
    let parsed = match kind {
        Kind::Bool => key.parse().ok().map(MapKey::Bool),
        _ => scalar(kind, &key.into()).and_then(Field::into_map_key),
    };
    parsed.ok_or_else(|| Fault::new(format_args!("a key is no {kind:?}")))
}

fn any(descriptor: &MessageDescriptor, any: &Value, depth: usize) -> Result<DynamicMessage, Fault> {
    let url = any["@type"].as_str().ok_or_else(|| Fault::new("an Any needs \"@type\""))?;
    let bytes = match packed_type(descriptor, url) {
        Some(of) if special(&of).is_some() => from_json(&of, &any["value"], depth)?.encode_to_vec(),
        Some(of) => {
            let members = any.as_object().into_iter().flatten().filter(|(key, _)| *key != "@type");
            fields(&of, members, depth)?.encode_to_vec()
        }
        None => any["value"].as_str().and_then(base64).ok_or_else(|| {
            Fault::new(
                "the schema lacks the type that \"@type\" names, so give \"value\" in base64",
            )
        })?,
    };
    let mut message = DynamicMessage::new(descriptor.clone());
    message.set_field_by_number(1, Field::String(url.to_owned()));
    message.set_field_by_number(2, Field::Bytes(bytes.into()));
    Ok(message)
}
