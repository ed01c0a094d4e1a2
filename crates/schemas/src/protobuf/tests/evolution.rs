//! Data that is valid under one schema is readable under any that is judged able to read it.
//!
//! The writer and the reader are `prost-reflect`, on descriptors that it links by itself.

use fastrand::Rng;
use prost::Message;
use prost_reflect::{
    Cardinality, DescriptorPool, DynamicMessage, FieldDescriptor, Kind, MessageDescriptor,
    ReflectMessage, Value,
};

use super::*;

const TYPES: &[&str] = &[
    "int32", "int64", "uint64", "bool", "E", "E", "sint32", "sint64", "fixed32", "sfixed32",
    "float", "fixed64", "double", "string", "bytes", "A", "B", "Imported",
];
const LABELS: &[&str] = &["optional", "optional", "repeated", "required", "map", "o", "o", "p"];

/// The messages `A`, `B` and `Imported`, and the enum `E`.
#[derive(Clone)]
struct Design {
    is_proto3: bool,
    /// For each field's number, a type and a label or the name of a oneof.
    messages: [[Option<(&'static str, &'static str)>; 4]; 3],
    values: u8,
}

impl Design {
    fn change(&mut self, random: &mut Rng) {
        let (of, label) =
            (TYPES[random.usize(..TYPES.len())], LABELS[random.usize(..LABELS.len())]);
        let field = &mut self.messages[random.usize(..3)][random.usize(..4)];
        match (random.u8(..10), *field) {
            (0, _) => self.is_proto3 = random.bool(),
            (1, _) => self.values = random.u8(1..4),
            (2, _) => *field = None,
            (3..6, Some((of, _))) => *field = Some((of, label)),
            (6..9, Some((_, label))) => *field = Some((of, label)),
            _ => *field = Some((of, label)),
        }
    }

    fn message(&self, index: usize) -> String {
        let mut bodies = [("", String::new()), ("o", String::new()), ("p", String::new())];
        for (number, field) in (1..).zip(self.messages[index]) {
            let Some((of, label)) = field else { continue };
            let of = if index == 2 && ["A", "B"].contains(&of) { "Imported" } else { of };
            // A message that required itself would have no value.
            let can_be_required = !self.is_proto3 && !["A", "B", "Imported"].contains(&of);
            let (place, head) = match label {
                "o" => (1, of.to_owned()),
                "p" => (2, of.to_owned()),
                "map" => (0, format!("map<string, {of}>")),
                "required" if !can_be_required => (0, format!("optional {of}")),
                _ => (0, format!("{label} {of}")),
            };
            bodies[place].1 += &format!("{head} f{number} = {number}; ");
        }
        let body = String::from_iter(bodies.map(|(oneof, body)| match oneof {
            _ if oneof.is_empty() || body.is_empty() => body,
            _ => format!("oneof {oneof} {{ {body}}} "),
        }));
        format!("message {} {{ {body}}}\n", ["A", "B", "Imported"][index])
    }

    fn compile(&self) -> (Schema, MessageDescriptor, String) {
        let syntax = format!("syntax = 'proto{}';\n", if self.is_proto3 { 3 } else { 2 });
        let values = String::from_iter((0..self.values).map(|it| format!("V{it} = {it}; ")));
        let imported = format!("{syntax}{}enum E {{ {values}}}\n", self.message(2));
        let text = format!("{syntax}import 'other';\n{}{}", self.message(0), self.message(1));
        let mut pool = DescriptorPool::new();
        for (name, text) in [("other", &imported), ("main", &text)] {
            let file = protox::file::File::from_source(name, text).unwrap();
            pool.add_file_descriptor_proto(file.file_descriptor_proto().clone()).unwrap();
        }
        let schema = try_parse(&text, &[("other", &imported)]).unwrap();
        (schema, pool.get_message_by_name("A").unwrap(), text + &imported)
    }
}

fn write(descriptor: &MessageDescriptor, random: &mut Rng, depth: u8) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor.clone());
    for field in descriptor.fields() {
        if field.cardinality() != Cardinality::Required && random.u8(..4) <= depth {
            continue;
        }
        let mut one = |kind: Kind| match (Value::default_value(&kind), kind) {
            (_, Kind::Message(it)) => Value::Message(write(&it, random, depth + 1)),
            (_, Kind::Enum(it)) => Value::EnumNumber(random.i32(0..it.values().len() as i32)),
            (Value::Bool(_), _) => Value::Bool(true),
            (Value::I32(_), _) => Value::I32(random.i32(..)),
            (Value::I64(_), _) => Value::I64(random.i64(..)),
            (Value::U32(_), _) => Value::U32(random.u32(..)),
            (Value::U64(_), _) => Value::U64(random.u64(..)),
            (Value::F32(_), _) => Value::F32(random.f32()),
            (Value::F64(_), _) => Value::F64(random.f64()),
            (Value::String(_), _) => Value::String(random.char(..).into()),
            // Protobuf and Confluent let bytes become a string on the condition that they are text.
            _ => Value::Bytes(String::from(random.char(..)).into()),
        };
        let value = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let key = prost_reflect::MapKey::String("key".into());
                Value::Map([(key, one(entry.map_entry_value_field().kind()))].into())
            }
            kind if field.is_list() => Value::List(vec![one(kind.clone()), one(kind)]),
            kind => one(kind),
        };
        message.set_field(&field, value);
    }
    message
}

/// Whether the reader has all that it requires, and lost no field that both declare.
fn is_whole(read: &DynamicMessage, written: &DynamicMessage) -> bool {
    let is_kept = |field: FieldDescriptor| {
        let value = read.get_field(&field);
        let is_in_enum = |kind: Kind| match (kind.as_enum(), value.as_enum_number()) {
            (Some(values), Some(number)) => values.get_value(number).is_some(),
            _ => true,
        };
        if field.cardinality() == Cardinality::Required
            && !(read.has_field(&field) && is_in_enum(field.kind()))
        {
            return false;
        }
        if !written.has_field_by_number(field.number()) {
            return true;
        }
        match (&*value, &*written.get_field_by_number(field.number()).unwrap()) {
            _ if field.supports_presence() && !read.has_field(&field) => false,
            (Value::Message(read), Value::Message(written)) => is_whole(read, written),
            (Value::List(read), Value::List(written)) => {
                let mut messages = read
                    .iter()
                    .zip(written)
                    .filter_map(|(a, b)| a.as_message().zip(b.as_message()));
                read.len() == written.len() && messages.all(|(a, b)| is_whole(a, b))
            }
            _ => true,
        }
    };
    read.descriptor().fields().all(is_kept)
}

#[test]
fn what_an_old_schema_wrote_is_read_by_any_that_is_backward_compatible() {
    let (mut compatible, mut unreadable) = (0, 0);
    for seed in 0..150 {
        let mut random = Rng::with_seed(seed);
        let mut old = Design { is_proto3: random.bool(), messages: [[None; 4]; 3], values: 2 };
        (0..25).for_each(|_| old.change(&mut random));
        let (old_schema, writer, old_text) = old.compile();
        let records = Vec::from_iter((0..8).map(|_| write(&writer, &mut random, 0)));
        let payloads =
            Vec::from_iter(records.iter().map(|it| [vec![0], it.encode_to_vec()].concat()));
        payloads.iter().for_each(|payload| old_schema.check(payload).unwrap());

        for _ in 0..5 {
            let mut new = old.clone();
            (0..random.u8(1..4)).for_each(|_| new.change(&mut random));
            let (new_schema, reader, new_text) = new.compile();
            let is_read = records.iter().zip(&payloads).all(|(record, payload)| {
                DynamicMessage::decode(reader.clone(), &payload[1..])
                    .is_ok_and(|it| is_whole(&it, record))
            });
            if !new_schema.cannot_read(&old_schema).is_empty() {
                unreadable += usize::from(!is_read);
                continue;
            }
            assert!(is_read, "seed {seed}:\n{old_text}\n{new_text}");
            payloads.iter().for_each(|payload| drop(new_schema.decode(payload).unwrap()));
            compatible += usize::from(new_text != old_text);
        }
    }
    // Both sides of the property must have been tried.
    assert!(
        compatible > 150 && unreadable > 75,
        "{compatible} compatible, {unreadable} unreadable"
    );
}
