//! Declarations in a few words, for refusals and for lists of changes.

use std::collections::VecDeque;

use foldhash::HashSet;
use prost_reflect::{EnumDescriptor, Kind};

use super::plan::{Field, Message, Plan, Shape, local_name};
use crate::outline::Declaration;

/// A field's type, without its label.
pub(super) fn type_name(plan: &Plan, field: &Field) -> String {
    match (plan.entry(field), field.shape, &field.kind) {
        (Some([key, value]), ..) => {
            format!("map<{}, {}>", type_name(plan, key), type_name(plan, value))
        }
        (_, Shape::Group(id), _) => format!("group {}", plan.messages[id].name()),
        (_, Shape::Message(id), _) => plan.messages[id].name().to_owned(),
        (.., Kind::Enum(it)) => enum_name(it).to_owned(),
        (.., scalar) => format!("{scalar:?}"),
    }
}

fn enum_name(it: &EnumDescriptor) -> &str {
    local_name(it.full_name(), it.package_name())
}

fn field(plan: &Plan, message: &Message, field: &Field) -> String {
    let declared = message.descriptor.get_field(field.number);
    let declared = declared.as_ref().map(|it| it.field_descriptor_proto());
    let label = match field {
        Field { required: Some(_), .. } => "required ",
        Field { is_repeated: true, .. } if plan.entry(field).is_none() => "repeated ",
        _ if declared.is_some_and(|it| it.proto3_optional()) => "optional ",
        _ => "",
    };
    let mut text = format!("{label}{} {} = {}", type_name(plan, field), field.name, field.number);
    text.extend(field.oneof.as_ref().map(|it| format!(", in oneof {}", it.name())));
    text.extend(
        declared.and_then(|it| it.default_value.as_ref()).map(|it| format!(", default {it}")),
    );
    text
}

/// The file's messages, enums and methods, and the imported types that its fields use.
pub(super) fn outline(plan: &Plan) -> Vec<Declaration> {
    let mut all = Vec::new();
    let mut declare = |key, field, description| all.push(Declaration { key, field, description });
    // An imported type keeps its package, which may be all that sets it apart.
    let package = plan.file.package_name();
    let name =
        |full: &str, of: &str| local_name(full, if of == package { of } else { "" }).to_owned();
    if !package.is_empty() {
        declare(String::new(), "package".to_owned(), package.to_owned());
    }

    let mut enums = Vec::from_iter(plan.file.parent_pool().all_enums());
    enums.retain(|it| it.parent_file() == plan.file);
    let mut pending = VecDeque::from_iter(plan.own().map(|(id, _)| id));
    let mut seen = HashSet::from_iter(pending.iter().copied());
    while let Some(id) = pending.pop_front() {
        let message = &plan.messages[id];
        let name = name(message.descriptor.full_name(), message.descriptor.package_name());
        if !message.is_map_entry {
            declare(name.clone(), name.clone(), "message".to_owned());
        }
        for it in &message.fields {
            if !message.is_map_entry {
                let path = format!("{name}.{}", it.name);
                declare(format!("{name} {}", it.number), path, field(plan, message, it));
            }
            match it.shape {
                Shape::Message(id) | Shape::Group(id) if seen.insert(id) => pending.push_back(id),
                _ => enums.extend(it.kind.as_enum().cloned()),
            }
        }
    }

    let mut seen = HashSet::default();
    for it in enums.iter().filter(|it| seen.insert(it.full_name())) {
        let name = name(it.full_name(), it.package_name());
        declare(name.clone(), name.clone(), "enum".to_owned());
        for value in it.values() {
            let path = format!("{name}.{}", value.name());
            declare(path.clone(), path, format!("{} = {}", value.name(), value.number()));
        }
    }
    for method in plan.file.services().flat_map(|it| Vec::from_iter(it.methods())) {
        let path = name(method.full_name(), package);
        let [input, output] =
            [method.input(), method.output()].map(|it| name(it.full_name(), it.package_name()));
        declare(path.clone(), path, format!("rpc ({input}) returns ({output})"));
    }
    all
}
