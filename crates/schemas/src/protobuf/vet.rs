//! Bounds a parsed file before it is linked, and applies the rules that the linker leaves out.

use foldhash::HashSet;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto,
    UninterpretedOption,
};

use super::builtin::META;
use crate::InvalidSchema::{self, Malformed};
use crate::limits::{NAME_BYTES, protobuf};
use crate::report::brief;
use crate::schema::within;

type Outcome = Result<(), InvalidSchema>;

/// What becomes of the options that are written in parentheses.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CustomOptions {
    Keep,
    Drop,
}

/// Counts, over a schema and its references, the things that the linker searches one by one.
#[derive(Clone, Default)]
pub(super) struct Census {
    imports: usize,
    extensions: usize,
    enum_defaults: usize,
}

/// Each kind of declaration has its own type of options.
macro_rules! options {
    ($declaration:expr) => {
        $declaration.options.as_mut().map(|it| &mut it.uninterpreted_option)
    };
}

pub(super) fn vet(
    file: &mut FileDescriptorProto,
    custom_options: CustomOptions,
    census: &mut Census,
) -> Outcome {
    let is_proto3 = file.syntax() == "proto3";
    let mut vet = Vet { census, custom_options, is_proto3, uses_meta: false };
    within(file.package().split('.').count(), protobuf::NESTING, "parts in the package")?;
    let scope = file.package().len();
    vet.options(options!(file));
    vet.types(scope, &mut file.message_type, &mut file.enum_type, &mut file.extension)?;
    for service in &mut file.service {
        vet.options(options!(service));
        let scope = full_length(scope, service.name())?;
        for method in &mut service.method {
            full_length(scope, method.name())?;
            vet.options(options!(method));
        }
    }

    // Kafka Connect's schemas use these options without importing them.
    if vet.uses_meta && !file.dependency.iter().any(|it| it == META) {
        file.dependency.push(META.to_owned());
    }
    let mut imported = HashSet::default();
    if let Some(twice) = file.dependency.iter().find(|&it| !imported.insert(it)) {
        return Err(Malformed(format!("{:?} is imported twice", brief(twice))));
    }
    census.imports += file.dependency.len();
    within(census.imports, protobuf::MEMBERS, "import statements in all")?;
    within(census.enum_defaults, protobuf::MEMBERS, "enum fields with a default in all")?;
    within(census.extensions, protobuf::SEARCHED, "extensions in all")
}

struct Vet<'a> {
    census: &'a mut Census,
    custom_options: CustomOptions,
    is_proto3: bool,
    uses_meta: bool,
}

impl Vet<'_> {
    /// `scope` is the length of the full name of what holds them.
    fn types(
        &mut self,
        scope: usize,
        messages: &mut [DescriptorProto],
        enums: &mut [EnumDescriptorProto],
        extensions: &mut [FieldDescriptorProto],
    ) -> Outcome {
        for message in messages {
            self.message(scope, message).map_err(|it| it.inside(message.name()))?;
        }
        for declared in enums {
            self.enumeration(scope, declared).map_err(|it| it.inside(declared.name()))?;
        }
        self.census.extensions += extensions.len();
        extensions.iter_mut().try_for_each(|field| self.field(scope, field))
    }

    fn message(&mut self, scope: usize, message: &mut DescriptorProto) -> Outcome {
        let scope = full_length(scope, message.name())?;
        self.options(options!(message));
        within(message.field.len(), protobuf::MEMBERS, "fields")?;
        let required = message.field.iter().filter(|it| it.label() == Label::Required).count();
        within(required, protobuf::REQUIRED_FIELDS, "required fields")?;
        let mut oneof_sizes = vec![0; message.oneof_decl.len()];
        for field in &mut message.field {
            self.field(scope, field)?;
            field.oneof_index.into_iter().for_each(|index| oneof_sizes[index as usize] += 1);
        }
        for (oneof, size) in message.oneof_decl.iter_mut().zip(oneof_sizes) {
            full_length(scope, oneof.name())?;
            within(size, protobuf::SEARCHED, "fields in a oneof")?;
            self.options(options!(oneof));
        }
        message.extension_range.iter_mut().for_each(|range| self.options(options!(range)));

        let reserved = message.reserved_range.iter().map(|it| (it.start(), it.end() - 1));
        let extensible = message.extension_range.iter().map(|it| (it.start(), it.end() - 1));
        disjoint(reserved.chain(extensible).collect())?;
        unreserved(&message.reserved_name, message.field.iter().map(|it| it.name()))?;
        check_map_entry(message)?;
        self.types(scope, &mut message.nested_type, &mut message.enum_type, &mut message.extension)
    }

    fn field(&mut self, scope: usize, field: &mut FieldDescriptorProto) -> Outcome {
        self.options(options!(field));
        self.census.enum_defaults +=
            usize::from(field.r#type.is_none() && field.default_value.is_some());
        within(field.json_name().len(), NAME_BYTES, "bytes in a JSON name")?;
        full_length(scope, field.name()).map(drop)
    }

    fn enumeration(&mut self, scope: usize, declared: &mut EnumDescriptorProto) -> Outcome {
        full_length(scope, declared.name())?;
        self.options(options!(declared));
        within(declared.value.len(), protobuf::MEMBERS, "values")?;
        for value in &mut declared.value {
            full_length(scope, value.name())?;
            self.options(options!(value));
        }
        disjoint(declared.reserved_range.iter().map(|it| (it.start(), it.end())).collect())?;
        unreserved(&declared.reserved_name, declared.value.iter().map(|it| it.name()))?;
        match declared.value.first() {
            None => Err(Malformed("an enum needs a value".into())),
            Some(first) if self.is_proto3 && first.number() != 0 => {
                Err(Malformed("in proto3, an enum's first value must be 0".into()))
            }
            Some(_) => Ok(()),
        }
    }

    fn options(&mut self, options: Option<&mut Vec<UninterpretedOption>>) {
        let Some(options) = options else { return };
        if self.custom_options == CustomOptions::Drop {
            options.retain(|option| !option.name.iter().any(|part| part.is_extension));
        }
        for first in options.iter_mut().filter_map(|option| option.name.first_mut()) {
            let name = first.name_part.trim_start_matches('.');
            if first.is_extension && name.starts_with("confluent.") && name.ends_with("_meta") {
                // Without the dot, a package such as `io.confluent` would hide it.
                first.name_part = format!(".{name}");
                self.uses_meta = true;
            }
        }
    }
}

fn full_length(scope: usize, name: &str) -> Result<usize, InvalidSchema> {
    let length = scope + usize::from(scope > 0) + name.len();
    within(length, NAME_BYTES, "bytes in a full name").map(|()| length)
}

/// Each range has its first and its last number.
fn disjoint(mut ranges: Vec<(i32, i32)>) -> Outcome {
    within(ranges.len(), protobuf::SEARCHED, "reserved and extension ranges")?;
    ranges.sort_unstable();
    let mut previous = None;
    for (first, last) in ranges {
        if first > last || previous.replace(last) >= Some(first) {
            return Err(Malformed(format!(
                "the range {first} to {last} is empty or overlaps another"
            )));
        }
    }
    Ok(())
}

fn unreserved<'a>(reserved: &[String], mut names: impl Iterator<Item = &'a str>) -> Outcome {
    let reserved = HashSet::from_iter(reserved.iter().map(String::as_str));
    match names.find(|name| reserved.contains(name)) {
        Some(name) => Err(Malformed(format!("the name {name} is reserved"))),
        None => Ok(()),
    }
}

/// Java's serializer spells a map out, as a message with the option `map_entry`.
fn check_map_entry(message: &DescriptorProto) -> Outcome {
    let options = message.options.iter().flat_map(|it| &it.uninterpreted_option);
    let mut set = options.filter(|it| it.identifier_value() != "false");
    if !set.any(|it| it.name.iter().any(|part| part.name_part == "map_entry")) {
        return Ok(());
    }
    shaped_as_map_entry(message)
}

/// Whatever walks a map counts on this.
pub(super) fn shaped_as_map_entry(message: &DescriptorProto) -> Outcome {
    let is_part = |field: &FieldDescriptorProto, name, number| {
        (field.name(), field.number(), field.label()) == (name, number, Label::Optional)
            && field.r#type() != Type::Group
    };
    let is_key = |field: &FieldDescriptorProto| {
        field.type_name.is_none()
            && !matches!(field.r#type(), Type::Float | Type::Double | Type::Bytes)
    };
    let is_bare = message.nested_type.is_empty()
        && message.enum_type.is_empty()
        && message.extension.is_empty()
        && message.extension_range.is_empty();
    match &message.field[..] {
        [key, value]
            if is_bare && is_key(key) && is_part(key, "key", 1) && is_part(value, "value", 2) =>
        {
            Ok(())
        }
        _ => Err(Malformed("this is no map entry: write map<Key, Value> on the field".into())),
    }
}
