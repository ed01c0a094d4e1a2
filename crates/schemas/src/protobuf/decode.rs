//! From a message to JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost_reflect::{DynamicMessage, Kind, ReflectMessage, SerializeOptions, Value as Field};
use serde_json::{Map, Value, json};

use super::builtin::{Special, packed_type, special};
use crate::budget::Budget;
use crate::fault::{Fault, deeper};
use crate::values::{from_double, from_float};

/// `message` was decoded from `body`.
pub(super) fn to_json(message: &DynamicMessage, body: &[u8]) -> Result<Value, Fault> {
    Decoder { defaults: Budget::to_decode(body) }.message(message, 0)
}

struct Decoder {
    /// Fields at their defaults take no bytes. Once this is spent, they are left out.
    defaults: Budget,
}

impl Decoder {
    fn message(&mut self, message: &DynamicMessage, depth: usize) -> Result<Value, Fault> {
        let (descriptor, depth) = (message.descriptor(), deeper(depth)?);
        match special(&descriptor) {
            Some(Special::Any) => return self.any(message, depth),
            Some(Special::Other) => return well_known(message),
            None => {}
        }
        let shown: Vec<_> = match self.defaults.spend(descriptor.fields().len()) {
            Ok(()) => descriptor
                .fields()
                .filter(|it| !it.supports_presence() || message.has_field(it))
                .collect(),
            Err(_) => message.fields().map(|(field, _)| field).collect(),
        };
        let mut object = Map::new();
        let mut put = |name: &str, kind: Kind, value: &Field| {
            let value = self.value(&kind, value, depth).map_err(|it| it.in_field(name))?;
            object.insert(name.to_owned(), value);
            Ok::<_, Fault>(())
        };
        shown.iter().try_for_each(|it| put(it.name(), it.kind(), &message.get_field(it)))?;
        message.extensions().try_for_each(|(it, value)| put(it.json_name(), it.kind(), value))?;
        Ok(object.into())
    }

    fn value(&mut self, kind: &Kind, value: &Field, depth: usize) -> Result<Value, Fault> {
        Ok(match value {
            Field::Bool(flag) => (*flag).into(),
            Field::I32(number) => (*number).into(),
            Field::I64(number) => (*number).into(),
            Field::U32(number) => (*number).into(),
            Field::U64(number) => (*number).into(),
            Field::F32(number) => from_float(*number),
            Field::F64(number) => from_double(*number),
            Field::String(text) => text.as_str().into(),
            Field::Bytes(bytes) => STANDARD.encode(bytes).into(),
            Field::EnumNumber(number) => {
                match kind.as_enum().and_then(|it| it.get_value(*number)) {
                    Some(value) => value.name().into(),
                    None => (*number).into(),
                }
            }
            Field::Message(message) => self.message(message, depth)?,
            Field::List(items) => {
                let item =
                    |(index, item)| self.value(kind, item, depth).map_err(|it| it.in_item(index));
                items.iter().enumerate().map(item).collect::<Result<_, _>>()?
            }
            Field::Map(entries) => {
                let of =
                    kind.as_message().expect("a map has entries").map_entry_value_field().kind();
                let (mut entries, mut object) = (Vec::from_iter(entries), Map::new());
                entries.sort_by_key(|(key, _)| *key);
                for (key, value) in entries {
                    let key = match self.value(kind, &key.clone().into(), depth)? {
                        Value::String(text) => text,
                        other => other.to_string(),
                    };
                    object.insert(key, self.value(&of, value, depth).map_err(Fault::in_map)?);
                }
                object.into()
            }
        })
    }

    /// What is not of a type that the schema knows stays in base64.
    fn any(&mut self, any: &DynamicMessage, depth: usize) -> Result<Value, Fault> {
        let [url, bytes] = [1, 2].map(|it| any.get_field_by_number(it).expect("an Any has both"));
        let (url, bytes) =
            (url.as_str().unwrap_or_default(), bytes.as_bytes().cloned().unwrap_or_default());
        let Some(descriptor) = packed_type(&any.descriptor(), url) else {
            return Ok(json!({"@type": url, "value": STANDARD.encode(bytes)}));
        };
        let is_special = special(&descriptor).is_some();
        let packed = DynamicMessage::decode(descriptor, bytes);
        let packed = packed.map_err(|_| Fault::new("it does not hold the type that it names"))?;
        Ok(match self.message(&packed, depth)? {
            Value::Object(fields) if !is_special => {
                [("@type".to_owned(), url.into())].into_iter().chain(fields).collect()
            }
            value => Value::from_iter([("@type", url.into()), ("value", value)]),
        })
    }
}

fn well_known(message: &DynamicMessage) -> Result<Value, Fault> {
    let options = SerializeOptions::new().stringify_64_bit_integers(false);
    let value = message.serialize_with_options(serde_json::value::Serializer, &options);
    let mut value = value
        .map_err(|_| Fault::new(format_args!("it is no valid {}", message.descriptor().name())))?;
    value.sort_all_objects();
    Ok(value)
}
