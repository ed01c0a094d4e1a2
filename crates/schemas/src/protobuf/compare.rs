//! Confluent's rules for Protobuf. Messages are matched by name, and fields by number.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use prost_reflect::{EnumDescriptor, Kind, OneofDescriptor, Syntax};

use super::describe::type_name;
use super::plan::{Field, Id, Message, Plan, Shape};
use crate::Incompatibility;
use crate::budget::{Budget, Overdrawn};
use crate::limits::{COMPARISON_STEPS, INCOMPATIBILITIES};

pub(super) fn cannot_read(reader: &Plan, writer: &Plan) -> Vec<Incompatibility> {
    let mut comparison = Comparison {
        reader,
        writer,
        pending: VecDeque::new(),
        seen: HashSet::default(),
        budget: Budget::new(COMPARISON_STEPS),
        found: Vec::new(),
    };
    comparison.files();
    while let Some((read, written)) = comparison.pending.pop_front() {
        let read = &reader.messages[read];
        if comparison.messages(read, &writer.messages[written]).is_err() {
            return vec![Incompatibility::too_complex(read.name().to_owned())];
        }
    }
    comparison.found
}

struct Comparison<'a> {
    reader: &'a Plan,
    writer: &'a Plan,
    /// Pairs of a reader's message and a writer's. Each is compared once.
    pending: VecDeque<(Id, Id)>,
    seen: HashSet<(Id, Id)>,
    budget: Budget,
    found: Vec<Incompatibility>,
}

impl Comparison<'_> {
    fn refuse(&mut self, kind: &'static str, field: &str, problem: &str, remedy: &str) {
        if self.found.len() < INCOMPATIBILITIES {
            let [field, problem, remedy] = [field, problem, remedy].map(str::to_owned);
            self.found.push(Incompatibility { kind, field, problem, remedy });
        }
    }

    fn pair(&mut self, read: Id, written: Id) {
        if self.seen.insert((read, written)) {
            self.pending.push_back((read, written));
        }
    }

    fn files(&mut self) {
        let (read, written) = (self.reader.file.package_name(), self.writer.file.package_name());
        if read != written {
            let problem = format!("the writer's package is {written:?} and the reader's {read:?}");
            self.refuse("PACKAGE_CHANGED", "package", &problem, "keep the package");
        }
        let readable = HashMap::from_iter(self.reader.own().map(|(id, it)| (it.name(), id)));
        for (written, message) in self.writer.own() {
            match readable.get(message.name()) {
                Some(&read) => self.pair(read, written),
                None => self.refuse(
                    "MESSAGE_REMOVED",
                    message.name(),
                    "the writer may write this message, and the reader does not declare it",
                    "declare it in both, under one name",
                ),
            }
        }
    }

    fn messages(&mut self, read: &Message, written: &Message) -> Result<(), Overdrawn> {
        self.budget.spend(1 + read.fields.len() + written.fields.len())?;
        let path = |field: &Field| format!("{}.{}", read.name(), field.name);
        for field in &read.fields {
            let source = written.field(field.number);
            if field.required.is_some() && source.is_none_or(|it| it.required.is_none()) {
                let problem = "the reader requires it, and the writer may leave it out";
                self.refuse("REQUIRED_FIELD_ADDED", &path(field), problem, "make it optional");
            }
            if let Some(source) = source {
                self.fields(&path(field), field, source)?;
            }
        }
        for field in written.fields.iter().filter(|it| it.required.is_some()) {
            if read.field(field.number).is_none() {
                let problem = "the writer requires it, and the reader does not declare it";
                let remedy = "declare it in both; the reader's may be optional";
                self.refuse("REQUIRED_FIELD_REMOVED", &path(field), problem, remedy);
            }
        }
        self.oneofs(read, written);
        Ok(())
    }

    fn fields(&mut self, path: &str, read: &Field, written: &Field) -> Result<(), Overdrawn> {
        let (reader, writer) = (self.reader, self.writer);
        let kind = match ((reader.entry(read), read.shape), (writer.entry(written), written.shape))
        {
            ((Some(read), _), (Some(written), _)) => {
                return read.iter().zip(written).try_for_each(|(read, written)| {
                    self.fields(&format!("{path}.{}", read.name), read, written)
                });
            }
            ((Some(_), _), _) | (_, (Some(_), _)) => "FIELD_KIND_CHANGED",
            ((_, Shape::Message(read)), (_, Shape::Message(written)))
            | ((_, Shape::Group(read)), (_, Shape::Group(written))) => {
                if reader.messages[read].name() == writer.messages[written].name() {
                    self.pair(read, written);
                    return Ok(());
                }
                "FIELD_NAMED_TYPE_CHANGED"
            }
            _ => match (family(&read.kind), family(&written.kind)) {
                (Some(a), Some(b)) if a == b => return self.scalars(path, read, written),
                (Some(_), Some(_)) => "FIELD_SCALAR_KIND_CHANGED",
                _ => "FIELD_KIND_CHANGED",
            },
        };
        let (number, name) = (read.number, type_name(writer, written));
        let problem = format!(
            "field {number} is {name} to the writer and {} to the reader",
            type_name(reader, read)
        );
        let alike = family(&written.kind).unwrap_or(&name);
        let remedy = format!("give the new type a new number, or use {alike} in both");
        self.refuse(kind, path, &problem, &remedy);
        Ok(())
    }

    fn scalars(&mut self, path: &str, read: &Field, written: &Field) -> Result<(), Overdrawn> {
        let is_number = !matches!(read.shape, Shape::Bytes | Shape::String);
        if is_number && read.is_repeated != written.is_repeated {
            let side = if read.is_repeated { "reader" } else { "writer" };
            let problem =
                format!("only the {side} has it repeated, and lists of numbers are packed");
            let remedy = "keep the label, and give the other form a new number";
            self.refuse("FIELD_NUMERIC_LABEL_CHANGED", path, &problem, remedy);
        }
        if let Some(known) = read.strict_enum()
            && !self.is_within(&written.kind, known)?
        {
            let problem =
                "it is required, and the writer may write a number that the reader's enum lacks";
            let remedy = "make it optional, or give the reader's enum all of the writer's values";
            self.refuse("ENUM_CONST_REMOVED", path, problem, remedy);
        }
        Ok(())
    }

    /// Whether every value of `kind` is one of `known`.
    fn is_within(&mut self, kind: &Kind, known: &EnumDescriptor) -> Result<bool, Overdrawn> {
        let closed = kind.as_enum().filter(|it| it.parent_file().syntax() == Syntax::Proto2);
        let Some(closed) = closed else { return Ok(false) };
        self.budget.spend(closed.values().len())?;
        Ok(closed.values().all(|it| known.get_value(it.number()).is_some()))
    }

    fn oneofs(&mut self, read: &Message, written: &Message) {
        fn oneof(field: &Field) -> Option<&str> {
            field.oneof.as_ref().map(OneofDescriptor::name)
        }
        // For each of the reader's oneofs, the first of its fields that the writer has.
        let mut firsts = HashMap::<&str, Option<&Field>>::default();
        for (name, field) in read.fields.iter().filter_map(|it| Some((oneof(it)?, it))) {
            let first = firsts.entry(name).or_default();
            let Some(source) = written.field(field.number) else { continue };
            let first = *first.get_or_insert(source);
            let kind = match (oneof(first), oneof(source)) {
                _ if first.number == source.number => continue,
                (None, None) => "MULTIPLE_FIELDS_MOVED_TO_ONEOF",
                (a, b) if a != b => "FIELD_MOVED_TO_EXISTING_ONEOF",
                _ => continue,
            };
            let problem = format!(
                "the writer may set both {} and {}, and the reader's oneof {name} keeps only one",
                first.name, source.name
            );
            let remedy = "move at most one existing field, into a new oneof";
            self.refuse(kind, &format!("{}.{}", read.name(), field.name), &problem, remedy);
        }
        for (name, field) in written.fields.iter().filter_map(|it| Some((oneof(it)?, it))) {
            if firsts.contains_key(name) && read.field(field.number).and_then(oneof) != Some(name) {
                let problem = format!(
                    "the writer may choose it in oneof {name}, which the reader would see as unset"
                );
                let path = format!("{}.{}", read.name(), field.name);
                self.refuse("ONEOF_FIELD_REMOVED", &path, &problem, "have it in both oneofs");
            }
        }
    }
}

/// The scalar types that are encoded alike, and so can stand for one another.
fn family(kind: &Kind) -> Option<&'static str> {
    Some(match kind {
        Kind::Int32 | Kind::Int64 | Kind::Uint32 | Kind::Uint64 | Kind::Bool | Kind::Enum(_) => {
            "int32, int64, uint32, uint64, bool or an enum"
        }
        Kind::Sint32 | Kind::Sint64 => "sint32 or sint64",
        Kind::Fixed32 | Kind::Sfixed32 => "fixed32 or sfixed32",
        Kind::Fixed64 | Kind::Sfixed64 => "fixed64 or sfixed64",
        Kind::String | Kind::Bytes => "string or bytes",
        Kind::Float => "float",
        Kind::Double => "double",
        Kind::Message(_) => return None,
    })
}
