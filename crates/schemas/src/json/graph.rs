//! A schema with its references resolved, and the differences between drafts removed.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::ptr;
use std::sync::Arc;

use super::bounds::Bound;
use super::field::Edge;
use super::instance::Instance;
use super::number::Number;
use super::pattern::Pattern;
use super::types::Types;
use crate::InvalidSchema;

/// The index of a node in its graph.
pub(super) type Id = usize;

/// The schema `true`, in every graph.
pub(super) const ANY: Id = 0;
/// The schema `false`, in every graph.
pub(super) const NEVER: Id = 1;

/// All the subschemas of a schema. Every cycle passes through a property or an item.
#[derive(Debug)]
pub(super) struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) root: Id,
    /// The root's definitions, used or not.
    pub(super) definitions: BTreeMap<String, Id>,
    /// The sum of the nodes' weights.
    pub(super) weight: usize,
    /// The memory that the compiled patterns take.
    pub(super) automaton_bytes: usize,
    /// Names a pattern that cannot be matched, and so is not enforced.
    pub(super) flaw: Option<InvalidSchema>,
}

impl Graph {
    pub(super) fn root(&self) -> View<'_> {
        View { graph: self, id: self.root }
    }
}

/// One subschema.
#[derive(Debug, Default)]
pub(super) struct Node {
    pub(super) rules: Rules,
    /// What the same value must also fit: `$ref`, `allOf`, and a node for each [`Logic`].
    pub(super) all_of: Vec<Id>,
    /// A node that has this has nothing else.
    pub(super) logic: Option<Logic>,

    pub(super) properties: BTreeMap<String, Id>,
    pub(super) pattern_properties: Vec<(Arc<Pattern>, Id)>,
    pub(super) other_properties: Option<Id>,
    pub(super) unevaluated_properties: Option<Id>,
    pub(super) property_names: Option<Id>,

    pub(super) tuple: Vec<Id>,
    pub(super) other_items: Option<Id>,
    pub(super) unevaluated_items: Option<Id>,
    pub(super) contains: Option<Id>,

    /// Keywords that only describe, such as `default`.
    pub(super) notes: Vec<String>,
    /// No value of another type fits, once `all_of` and `logic` are counted.
    pub(super) possible: Types,
    /// Present if there is an `unevaluated` keyword.
    pub(super) stand_ins: Option<StandIns>,
    /// The steps that it takes to read all of this node once.
    pub(super) weight: usize,
}

/// The keywords that need no subschema.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Rules {
    pub(super) types: Types,
    /// `enum` and `const`, by [identity](super::text::identity).
    pub(super) values: Option<BTreeMap<String, Instance<'static>>>,
    pub(super) bounds: Vec<Bound>,
    pub(super) multiple_of: Option<Number>,
    pub(super) pattern: Option<Arc<Pattern>>,
    pub(super) required: BTreeSet<String>,
    /// The properties that an object must have if it has another.
    pub(super) dependencies: BTreeMap<String, BTreeSet<String>>,
    pub(super) unique_items: bool,
    /// How many items must fit [`Node::contains`].
    pub(super) contained: Contained,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Contained {
    pub(super) min: usize,
    pub(super) max: Option<usize>,
    /// Whether `unevaluatedItems` passes over them, as it does from 2020-12.
    pub(super) are_evaluated: bool,
}

/// A keyword that applies subschemas to the same value, other than all at once.
#[derive(Debug)]
pub(super) enum Logic {
    AnyOf(Vec<Id>),
    OneOf(Vec<Id>),
    Not(Id),
    If { condition: Id, then: Id, otherwise: Id },
    Dependent { property: String, schema: Id },
}

/// Plain nodes that bracket a node's `unevaluated` keywords, given that the rest of it fits.
#[derive(Clone, Copy, Debug)]
pub(super) struct StandIns {
    /// Every value that passes the keywords fits this.
    pub(super) weaker: Id,
    /// Every value that fits this passes the keywords.
    pub(super) stronger: Id,
}

impl Node {
    /// The subschemas that apply to the value itself.
    pub(super) fn edges_in_place(&self) -> Vec<(Edge<'_>, Id)> {
        let numbered = |ids: &[Id], edge: fn(usize) -> Edge<'static>| {
            ids.iter().enumerate().map(|(index, &id)| (edge(index), id)).collect()
        };
        match &self.logic {
            None => self.all_of.iter().map(|&id| (Edge::AllOf, id)).collect(),
            Some(Logic::AnyOf(branches)) => numbered(branches, Edge::AnyOf),
            Some(Logic::OneOf(branches)) => numbered(branches, Edge::OneOf),
            Some(Logic::Not(id)) => vec![(Edge::Not, *id)],
            Some(Logic::If { condition, then, otherwise }) => {
                vec![(Edge::If, *condition), (Edge::Then, *then), (Edge::Else, *otherwise)]
            }
            Some(Logic::Dependent { property, schema }) => vec![(Edge::With(property), *schema)],
        }
    }

    /// The subschemas that apply to the value's properties, their names, or its items.
    pub(super) fn edges_inward(&self) -> impl Iterator<Item = (Edge<'_>, Id)> {
        let single = [
            (Edge::OtherProperties, self.other_properties),
            (Edge::UnevaluatedProperties, self.unevaluated_properties),
            (Edge::Names, self.property_names),
            (Edge::OtherItems, self.other_items),
            (Edge::UnevaluatedItems, self.unevaluated_items),
            (Edge::Contains, self.contains),
        ];
        (self.properties.iter().map(|(name, &id)| (Edge::Property(name), id)))
            .chain(self.pattern_properties.iter().map(|(it, id)| (Edge::Pattern(&it.text), *id)))
            .chain(self.tuple.iter().enumerate().map(|(index, &id)| (Edge::Item(index), id)))
            .chain(single.into_iter().filter_map(|(edge, id)| Some((edge, id?))))
    }

    pub(super) fn edges(&self) -> impl Iterator<Item = (Edge<'_>, Id)> {
        self.edges_in_place().into_iter().chain(self.edges_inward())
    }

    /// Whether it asks for nothing but what [`Self::all_of`] does.
    pub(super) fn only_refers(&self) -> bool {
        self.logic.is_none()
            && self.rules == Rules::default()
            && self.edges_inward().next().is_none()
    }

    /// Whether it plainly admits everything.
    pub(super) fn is_any(&self) -> bool {
        self.all_of.is_empty() && self.only_refers()
    }

    /// Whether it plainly admits nothing.
    pub(super) fn is_never(&self) -> bool {
        self.possible.is_empty()
    }

    /// The schema of the item at `index`.
    pub(super) fn item(&self, index: usize) -> Option<Id> {
        self.tuple.get(index).copied().or(self.other_items)
    }
}

/// A node with the way to its subschemas. Two are equal if they are the same node.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    graph: &'a Graph,
    id: Id,
}

impl<'a> View<'a> {
    /// Another node of the same graph.
    pub(super) fn at(self, id: Id) -> Self {
        Self { id, ..self }
    }

    /// As dereferencing, but for as long as the graph lives.
    pub(super) fn node(self) -> &'a Node {
        &self.graph.nodes[self.id]
    }

    fn key(self) -> (Id, *const Graph) {
        (self.id, ptr::from_ref(self.graph))
    }
}

impl Deref for View<'_> {
    type Target = Node;
    fn deref(&self) -> &Node {
        self.node()
    }
}

impl PartialEq for View<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for View<'_> {}

impl PartialOrd for View<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for View<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl Hash for View<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}
