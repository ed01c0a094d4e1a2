//! A schema's messages in one list, with their fields by number, for checking and comparing.

use foldhash::HashMap;
use prost_reflect::{
    Cardinality, EnumDescriptor, FileDescriptor, Kind, MessageDescriptor, OneofDescriptor, Syntax,
};

use crate::InvalidRecord;
use crate::fault::Fault;
use crate::report::brief;
use crate::varint::{Input, put_signed};

/// A message's place in [`Plan::messages`].
pub(super) type Id = usize;

pub(super) struct Plan {
    pub(super) file: FileDescriptor,
    /// Those of the imports too.
    pub(super) messages: Vec<Message>,
    outermost: Vec<Id>,
}

pub(super) struct Message {
    pub(super) descriptor: MessageDescriptor,
    /// In the order of their numbers, extensions included.
    pub(super) fields: Vec<Field>,
    pub(super) required_count: usize,
    pub(super) is_map_entry: bool,
    nested: Vec<Id>,
}

pub(super) struct Field {
    pub(super) number: u32,
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) shape: Shape,
    pub(super) is_repeated: bool,
    /// Its place among the required fields of its message.
    pub(super) required: Option<usize>,
    pub(super) oneof: Option<OneofDescriptor>,
}

/// What one value looks like in a payload.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Varint,
    Fixed32,
    Fixed64,
    Bytes,
    String,
    Message(Id),
    Group(Id),
}

impl Plan {
    pub(super) fn new(file: FileDescriptor) -> Self {
        let all = Vec::from_iter(file.parent_pool().all_messages());
        let ids = HashMap::from_iter(all.iter().map(MessageDescriptor::full_name).zip(0..));
        let id = |message: &MessageDescriptor| ids[message.full_name()];
        Self {
            messages: all.iter().map(|message| Message::new(message, &id)).collect(),
            outermost: file.messages().map(|it| id(&it)).collect(),
            file,
        }
    }

    /// The messages that a payload can be.
    pub(super) fn own(&self) -> impl Iterator<Item = (Id, &Message)> {
        let is_own = |it: &Message| !it.is_map_entry && it.descriptor.parent_file() == self.file;
        self.messages.iter().enumerate().filter(move |(_, it)| is_own(it))
    }

    /// Reads the indexes that begin a payload. A count of zero stands for the first message.
    pub(super) fn select(&self, input: &mut Input<'_>) -> Result<&Message, Fault> {
        let (count, mut selected) = (input.signed()?, None::<&Message>);
        let mut descend = |index: i64| {
            let level = selected.map_or(&self.outermost, |it| &it.nested);
            let message = &self.messages[*level.get(usize::try_from(index).ok()?)?];
            selected = Some(message).filter(|it| !it.is_map_entry);
            selected
        };
        let message = match count {
            0 => descend(0),
            _ => {
                (0..count).try_fold(None, |_, _| descend(input.signed().ok()?).map(Some)).flatten()
            }
        };
        message.ok_or_else(|| Fault::new("they select none of the schema's messages"))
    }

    /// The message of this name, with or without its package, or else the first.
    pub(super) fn find(&self, name: Option<&str>) -> Result<&Message, InvalidRecord> {
        let Some(name) = name else {
            let first = self.outermost.first().map(|&id| &self.messages[id]);
            return first.ok_or_else(|| InvalidRecord("the schema declares no message".into()));
        };
        let name = name.trim_start_matches('.');
        let own = || self.own().map(|(_, message)| message);
        own().find(|it| it.name() == name || it.descriptor.full_name() == name).ok_or_else(|| {
            let names = brief(&Vec::from_iter(own().map(Message::name)).join(", "));
            InvalidRecord(format!("the schema has no message {:?}, only: {names}", brief(name)))
        })
    }

    /// The key and the value, if `field` is a map.
    pub(super) fn entry(&self, field: &Field) -> Option<&[Field]> {
        let Shape::Message(id) = field.shape else { return None };
        let message = &self.messages[id];
        (field.is_repeated && message.is_map_entry).then_some(&message.fields)
    }
}

impl Message {
    fn new(descriptor: &MessageDescriptor, id: &impl Fn(&MessageDescriptor) -> Id) -> Self {
        let mut required_count = 0;
        let mut field = |number, name: &str, kind: Kind, cardinality, is_group| Field {
            number,
            name: name.to_owned(),
            shape: match &kind {
                Kind::Message(it) if is_group => Shape::Group(id(it)),
                Kind::Message(it) => Shape::Message(id(it)),
                Kind::String => Shape::String,
                Kind::Bytes => Shape::Bytes,
                Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => Shape::Fixed32,
                Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => Shape::Fixed64,
                _ => Shape::Varint,
            },
            kind,
            is_repeated: cardinality == Cardinality::Repeated,
            required: (cardinality == Cardinality::Required).then(|| {
                required_count += 1;
                required_count - 1
            }),
            oneof: None,
        };
        let mut fields = Vec::from_iter(descriptor.fields().map(|it| Field {
            oneof: it.containing_oneof().filter(|oneof| !oneof.is_synthetic()),
            ..field(it.number(), it.name(), it.kind(), it.cardinality(), it.is_group())
        }));
        fields.extend(descriptor.extensions().map(|it| {
            field(it.number(), it.json_name(), it.kind(), it.cardinality(), it.is_group())
        }));
        fields.sort_by_key(|it| it.number);
        fields.dedup_by_key(|it| it.number);
        Self {
            descriptor: descriptor.clone(),
            fields,
            required_count,
            is_map_entry: descriptor.is_map_entry(),
            nested: descriptor.child_messages().map(|it| id(&it)).collect(),
        }
    }

    /// Its name without the package.
    pub(super) fn name(&self) -> &str {
        local_name(self.descriptor.full_name(), self.descriptor.package_name())
    }

    #[inline]
    pub(super) fn field(&self, number: u32) -> Option<&Field> {
        // Most messages number their fields from 1, with no gaps.
        let guess = self.fields.get(number as usize - 1).filter(|it| it.number == number);
        guess.or_else(|| {
            Some(&self.fields[self.fields.binary_search_by_key(&number, |it| it.number).ok()?])
        })
    }

    /// Appends the indexes that [`Plan::select`] takes to this message.
    pub(super) fn put_indexes(&self, out: &mut Vec<u8>) {
        let lineage =
            std::iter::successors(Some(self.descriptor.clone()), |it| it.parent_message());
        let mut indexes = Vec::from_iter(lineage.filter_map(|it| it.path().last().copied()));
        if indexes == [0] {
            indexes.clear();
        }
        put_signed(indexes.len() as i64, out);
        indexes.into_iter().rev().for_each(|index| put_signed(index.into(), out));
    }
}

impl Field {
    /// Its enum, if a reader that meets a number outside it fails: in proto2 such a number leaves
    /// the field unset, which a required one may not be.
    pub(super) fn strict_enum(&self) -> Option<&EnumDescriptor> {
        let required = self.kind.as_enum().filter(|_| self.required.is_some());
        required.filter(|it| it.parent_file().syntax() == Syntax::Proto2)
    }
}

pub(super) fn local_name<'a>(full: &'a str, package: &str) -> &'a str {
    full[package.len()..].trim_start_matches('.')
}
