//! Options and defaults as `.proto` text.

use foldhash::HashSet;
use prost_reflect::prost_types::field_descriptor_proto::Type;
use prost_reflect::{DescriptorPool, DynamicMessage, Kind, Value};

use super::descriptor::Node;
use super::scope::camel_case;

/// Writes the options of the declarations of one file.
pub(super) struct Options {
    /// The words that can mean something else in an inner scope than they do outermost.
    inner_names: HashSet<String>,
}

impl Options {
    pub(super) fn new(pool: &DescriptorPool) -> Self {
        let mut inner_names = HashSet::default();
        let mut add = |name: &str| inner_names.extend(name.split('.').skip(1).map(str::to_owned));
        pool.files().for_each(|it| add(it.package_name()));
        pool.all_messages().for_each(|it| add(&format!(".{}", it.name())));
        pool.all_enums().for_each(|it| add(&format!(".{}", it.name())));
        pool.services().for_each(|it| add(&format!(".{}", it.name())));
        Self { inner_names }
    }

    /// Each as `name = value`, in the order of their names.
    pub(super) fn of(&self, declaration: Node<'_>) -> Vec<String> {
        let Some(Node(options)) = declaration.options() else { return Vec::new() };
        let standard = options.fields().map(|(it, value)| (it.name().to_owned(), it.kind(), value));
        let custom = options.extensions().map(|(it, value)| {
            let name = it.full_name();
            let is_hidden =
                name.split_once('.').is_none_or(|(it, _)| self.inner_names.contains(it));
            (format!("({}{name})", if is_hidden { "." } else { "" }), it.kind(), value)
        });
        let mut all = Vec::from_iter(standard.chain(custom));
        all.sort_by(|a, b| a.0.cmp(&b.0));
        let each = all.iter().flat_map(|(name, kind, value)| {
            literals(kind, value).into_iter().map(move |literal| format!("{name} = {literal}"))
        });
        each.collect()
    }

    /// What follows a field, an enum's value or a range: its options in brackets, or nothing.
    pub(super) fn after(&self, declaration: Node<'_>) -> String {
        let default = declaration.get("default_value").and_then(Value::as_str).map(|text| {
            match Type::try_from(declaration.number("type")) {
                Ok(Type::String) => format!("default = {}", quoted(text)),
                // These are kept escaped.
                Ok(Type::Bytes) => format!("default = \"{text}\""),
                _ => format!("default = {text}"),
            }
        });
        let json_name = declaration.get("json_name").and_then(Value::as_str);
        let json_name = json_name.filter(|&it| it != camel_case(declaration.name()));
        let json_name = json_name.map(|it| format!("json_name = {}", quoted(it)));
        let all = Vec::from_iter(default.into_iter().chain(json_name).chain(self.of(declaration)));
        if all.is_empty() { String::new() } else { format!(" [{}]", all.join(", ")) }
    }
}

/// One for each element of a list or a map, and else one.
fn literals(kind: &Kind, value: &Value) -> Vec<String> {
    let literal = match value {
        Value::List(items) => return items.iter().flat_map(|it| literals(kind, it)).collect(),
        Value::Map(entries) => {
            let of = kind.as_message().expect("a map has entries").map_entry_value_field().kind();
            let mut entries = Vec::from_iter(entries);
            entries.sort_by_key(|(key, _)| *key);
            let entry = |(key, value): (&prost_reflect::MapKey, _)| {
                let key = literals(kind, &key.clone().into()).concat();
                format!("{{ key: {key}, value: {} }}", literals(&of, value).concat())
            };
            return entries.into_iter().map(entry).collect();
        }
        Value::Message(message) => aggregate(message),
        Value::EnumNumber(number) => match kind.as_enum().and_then(|it| it.get_value(*number)) {
            Some(value) => value.name().to_owned(),
            None => number.to_string(),
        },
        Value::String(text) => quoted(text),
        Value::Bytes(bytes) => format!("\"{}\"", bytes.escape_ascii()),
        Value::Bool(flag) => flag.to_string(),
        Value::I32(number) => number.to_string(),
        Value::I64(number) => number.to_string(),
        Value::U32(number) => number.to_string(),
        Value::U64(number) => number.to_string(),
        Value::F32(number) => format!("{number:?}").to_lowercase(),
        Value::F64(number) => format!("{number:?}").to_lowercase(),
    };
    vec![literal]
}

/// The library's text format would give a map's entries in a different order each time.
fn aggregate(message: &DynamicMessage) -> String {
    let fields = message.fields().map(|(field, value)| {
        let kind = field.kind();
        let group = kind.as_message().filter(|_| field.is_group());
        (group.map_or(field.name(), |it| it.name()).to_owned(), kind, value)
    });
    let extensions =
        message.extensions().map(|(it, value)| (it.json_name().to_owned(), it.kind(), value));
    let members = fields.chain(extensions).map(|(name, kind, value)| {
        let literals = literals(&kind, value).join(", ");
        match value {
            Value::List(_) | Value::Map(_) => format!(" {name}: [{literals}]"),
            _ => format!(" {name}: {literals}"),
        }
    });
    format!("{{{} }}", Vec::from_iter(members).join(","))
}

pub(super) fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|character| match u8::try_from(character) {
        Ok(byte) if byte.is_ascii() && byte != b'\'' => byte.escape_ascii().to_string(),
        _ => character.to_string(),
    });
    format!("\"{}\"", String::from_iter(escaped))
}
