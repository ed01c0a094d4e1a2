//! The types of a schema and of its references, in one list.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::{Map, Value};

use super::decimal::Decimal;

/// A type's place in [`Types`].
pub(super) type Id = usize;

/// A named type is here once, and the types that use it hold its [`Id`].
pub(super) type Types = Vec<Type>;

pub(super) struct Type {
    pub(super) kind: Kind,
    /// Records, enums and fixed types have one.
    pub(super) name: Option<Name>,
    pub(super) notes: Notes,
    pub(super) decimal: Option<Decimal>,
    pub(super) takes_no_bytes: bool,
}

#[derive(PartialEq)]
pub(super) enum Kind {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Array(Id),
    Map(Id),
    /// The branches, by [`Type::label`].
    Union(Members<Id>),
    Record {
        fields: Members<Field>,
        is_error: bool,
    },
    Enum {
        symbols: Members<Arc<str>>,
        default: Option<Arc<str>>,
    },
    Fixed(u32),
}

#[derive(PartialEq)]
pub(super) struct Field {
    pub(super) name: Arc<str>,
    pub(super) id: Id,
    pub(super) default: Option<Value>,
    /// Whether it has a default, and one that is a value of its type.
    pub(super) has_sound_default: bool,
    /// The sort order, unless it is ascending.
    pub(super) order: Option<&'static str>,
    pub(super) notes: Notes,
}

/// What is said of a type or a field besides its shape.
#[derive(Default, PartialEq)]
pub(super) struct Notes {
    pub(super) doc: Option<String>,
    /// A type's alias has a dot only if it is in another namespace than the type.
    pub(super) aliases: Vec<String>,
    /// The attributes that the specification does not define, and those of logical types.
    pub(super) properties: Option<Box<Map<String, Value>>>,
}

/// A full name.
#[derive(Clone, PartialEq)]
pub(super) struct Name(pub(super) Arc<str>);

/// A list whose items have distinct names.
#[derive(PartialEq)]
pub(super) struct Members<T> {
    pub(super) list: Vec<T>,
    positions: HashMap<Arc<str>, usize>,
}

impl Kind {
    pub(super) fn primitive(keyword: &str) -> Option<Self> {
        use Kind::*;
        [Null, Boolean, Int, Long, Float, Double, Bytes, String]
            .into_iter()
            .find(|kind| kind.keyword() == keyword)
    }

    pub(super) fn keyword(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Int => "int",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::Bytes => "bytes",
            Self::String => "string",
            Self::Array(_) => "array",
            Self::Map(_) => "map",
            Self::Union(_) => "union",
            Self::Record { .. } => "record",
            Self::Enum { .. } => "enum",
            Self::Fixed(_) => "fixed",
        }
    }
}

impl Type {
    /// `types` has those that it is made of.
    pub(super) fn new(kind: Kind, name: Option<Name>, notes: Notes, types: &Types) -> Self {
        let takes_no_bytes = match &kind {
            Kind::Null | Kind::Fixed(0) => true,
            Kind::Record { fields, .. } => fields.list.iter().all(|it| types[it.id].takes_no_bytes),
            _ => false,
        };
        let decimal = Decimal::declared(&kind, notes.properties.as_deref());
        Self { kind, name, notes, decimal, takes_no_bytes }
    }

    /// What tells it from the other branches of a union.
    pub(super) fn label(&self) -> Arc<str> {
        self.name.as_ref().map_or_else(|| self.kind.keyword().into(), |name| name.0.clone())
    }

    /// Its name without the namespace, or nothing.
    pub(super) fn simple_name(&self) -> &str {
        self.name.as_ref().map_or("", Name::simple)
    }
}

impl Name {
    /// The name that `written` stands for inside the namespace `space`.
    pub(super) fn new(written: &str, space: &str) -> Self {
        Self(match written.rsplit_once('.').unwrap_or((space, written)) {
            ("", simple) => simple.into(),
            (space, simple) => format!("{space}.{simple}").into(),
        })
    }

    pub(super) fn space(&self) -> &str {
        self.0.rsplit_once('.').map_or("", |(space, _)| space)
    }

    pub(super) fn simple(&self) -> &str {
        unqualified(&self.0)
    }
}

pub(super) fn unqualified(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, simple)| simple)
}

impl<T> Members<T> {
    pub(super) fn new() -> Self {
        Self { list: Vec::new(), positions: HashMap::default() }
    }

    /// Adds an item, and says whether its name was new.
    #[must_use]
    pub(super) fn push(&mut self, name: Arc<str>, item: T) -> bool {
        self.list.push(item);
        self.positions.insert(name, self.list.len() - 1).is_none()
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub(super) fn get(&self, name: &str) -> Option<&T> {
        self.position(name).map(|position| &self.list[position])
    }
}
