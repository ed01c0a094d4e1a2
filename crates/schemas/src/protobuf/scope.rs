//! The messages that a file or a message holds, while they are being printed.
//!
//! A payload selects a message by its position among them, and the messages that maps and groups
//! imply have positions too. So the others are printed between those fields, each in its place.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};

use super::descriptor::Node;

pub(super) struct Scope<'a> {
    /// Its full name, with a dot before each part.
    pub(super) name: String,
    /// The messages of the maps and groups that are still to come.
    implied: HashMap<&'a str, Node<'a>>,
    implied_so_far: usize,
    /// The other messages still to come, each with the number of implied ones before it.
    declared: VecDeque<(usize, Node<'a>)>,
}

impl<'a> Scope<'a> {
    /// `fields` includes the extensions that are declared here.
    pub(super) fn new(name: String, messages: Vec<Node<'a>>, fields: &[Node<'a>]) -> Self {
        let (implied, declared) = (HashMap::default(), VecDeque::new());
        let mut scope = Self { name, implied, implied_so_far: 0, declared };
        let claims = fields.iter().filter_map(|&it| Some((scope.claim(it)?, is_group(it))));
        let claims = HashSet::from_iter(claims);
        for message in messages {
            let is_entry = message.options().is_some_and(|it| it.flag("map_entry"));
            if claims.contains(&(message.name(), !is_entry)) {
                scope.implied.insert(message.name(), message);
            } else {
                scope.declared.push_back((scope.implied.len(), message));
            }
        }
        scope
    }

    /// The name of the message that `field` implies, if it can be a map or a group of this scope.
    fn claim(&self, field: Node<'a>) -> Option<&'a str> {
        let full = field.text("type_name");
        let simple =
            full.strip_prefix(&self.name).and_then(|it| it.strip_prefix('.')).unwrap_or(full);
        let can_be_map = field.number("label") == Label::Repeated as i32
            && field.text("extendee").is_empty()
            && simple == camel_case(&format!("_{}_entry", field.name()));
        (can_be_map || is_group(field)).then_some(simple)
    }

    pub(super) fn implies_message(&self, field: Node<'a>) -> bool {
        self.claim(field).is_some_and(|name| self.implied.contains_key(name))
    }

    /// The message of a map or a group. Each is given once.
    pub(super) fn take_implied(&mut self, field: Node<'a>) -> Option<Node<'a>> {
        let message = self.implied.remove(self.claim(field)?)?;
        self.implied_so_far += 1;
        Some(message)
    }

    /// The next message that must be printed before another is implied.
    pub(super) fn take_due(&mut self) -> Option<Node<'a>> {
        let is_due = |(before, _): &mut (usize, _)| *before <= self.implied_so_far;
        self.declared.pop_front_if(is_due).map(|(_, message)| message)
    }

    pub(super) fn take_next(&mut self) -> Option<Node<'a>> {
        self.declared.pop_front().map(|(_, message)| message)
    }
}

pub(super) fn is_group(field: Node<'_>) -> bool {
    field.number("type") == Type::Group as i32
}

/// A field's name in JSON, unless it says otherwise.
pub(super) fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut joined = words.next().unwrap_or_default().to_owned();
    for word in words {
        let mut letters = word.chars();
        joined.extend(letters.next().map(|it| it.to_ascii_uppercase()).into_iter().chain(letters));
    }
    joined
}
