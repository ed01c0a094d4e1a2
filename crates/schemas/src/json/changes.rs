//! How two versions differ, field by field. Moving a part behind a reference is no change.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use foldhash::HashSet;

use super::budget::{Budget, steps_for};
use super::field::{Edge, Field, Fields};
use super::graph::{ANY, Contained, Graph, Logic, Rules, View};
use super::text::quoted;
use super::types::Types;
use crate::{Change, ChangeKind};

/// What a version says of one field.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Version<'a> {
    schemas: Vec<View<'a>>,
    is_required: bool,
}

type Children<'a> = BTreeMap<Edge<'a>, Version<'a>>;

pub(super) fn between(old: &Graph, new: &Graph) -> Vec<Change> {
    let budget = Budget::new(1_000_000 + 50 * (old.weight + new.weight));
    let mut walk = Walk {
        budget: &budget,
        fields: Fields::default(),
        waiting: VecDeque::new(),
        seen: HashSet::default(),
        changes: Vec::new(),
    };
    let whole = |schema| Version { schemas: vec![schema], is_required: false };
    walk.waiting.push_back((Field::ROOT, whole(old.root()), whole(new.root())));
    walk.drain();
    // Last, so that a change in a definition is named by a field that uses it.
    let [before, after] = [old, new].map(|graph| {
        let named = graph.definitions.iter();
        named.map(|(name, &id)| (Edge::Definition(name), whole(graph.root().at(id)))).collect()
    });
    walk.pair(Field::ROOT, before, after);
    walk.drain();
    if budget.is_spent() {
        let [from, to] = ["more", "more, too intricate to list"].map(str::to_owned);
        walk.changes.push(Change { field: "$".to_owned(), kind: ChangeKind::Changed { from, to } });
    }
    walk.changes
}

struct Walk<'a> {
    budget: &'a Budget,
    fields: Fields<'a>,
    waiting: VecDeque<(Field, Version<'a>, Version<'a>)>,
    seen: HashSet<(Version<'a>, Version<'a>)>,
    changes: Vec<Change>,
}

impl<'a> Walk<'a> {
    fn drain(&mut self) {
        while let Some((field, old, new)) = self.waiting.pop_front() {
            if self.budget.spend(10) && self.seen.insert((old.clone(), new.clone())) {
                let ((from, before), (to, after)) = (self.describe(&old), self.describe(&new));
                if from != to {
                    self.note(field, ChangeKind::Changed { from, to });
                }
                self.pair(field, before, after);
            }
        }
    }

    fn pair(&mut self, parent: Field, before: Children<'a>, mut after: Children<'a>) {
        for (edge, old) in before {
            let field = self.fields.child(parent, edge);
            match after.remove(&edge) {
                Some(new) => self.waiting.push_back((field, old, new)),
                None => self.note(field, ChangeKind::Removed(self.describe(&old).0)),
            }
        }
        for (edge, new) in after {
            let field = self.fields.child(parent, edge);
            self.note(field, ChangeKind::Added(self.describe(&new).0));
        }
    }

    fn note(&mut self, field: Field, kind: ChangeKind) {
        if !self.budget.is_spent() {
            let field = self.fields.name(field);
            self.budget.spend_on(&field);
            self.changes.push(Change { field, kind });
        }
    }

    /// The field's own keywords in words, and the fields inside it.
    fn describe(&self, version: &Version<'a>) -> (String, Children<'a>) {
        let (mut types, mut words, mut children) = (Types::ALL, Vec::new(), Children::new());
        let (mut waiting, mut seen) = (VecDeque::from(version.schemas.clone()), BTreeSet::new());
        while let Some(schema) = waiting.pop_front() {
            let notes: usize = schema.notes.iter().map(|note| steps_for(note)).sum();
            if !seen.insert(schema) || !self.budget.spend(4 * (schema.weight + notes)) {
                continue;
            }
            let node = schema.node();
            types = types & node.possible;
            words.extend(in_words(&node.rules).into_iter().chain(node.notes.iter().cloned()));
            if let Some(Logic::Not(ANY)) = node.logic {
                continue;
            }
            for (edge, id) in node.edges() {
                match edge {
                    Edge::AllOf => waiting.push_back(schema.at(id)),
                    Edge::OtherProperties | Edge::OtherItems if schema.at(id).is_never() => {
                        let what = if edge == Edge::OtherItems { "items" } else { "properties" };
                        words.push(format!("no other {what}"));
                    }
                    _ => children.entry(edge).or_default().schemas.push(schema.at(id)),
                }
            }
            for name in &node.rules.required {
                children.entry(Edge::Property(name)).or_default().is_required = true;
            }
        }
        words.splice(0..0, version.is_required.then(|| "required".to_owned()));
        words.insert(0, types.to_string());
        (words.join(", "), children)
    }
}

fn in_words(rules: &Rules) -> Vec<String> {
    let mut words: Vec<String> = rules.bounds.iter().map(ToString::to_string).collect();
    if let Some(values) = &rules.values {
        words.push(format!("enum [{}]", Vec::from_iter(values.keys().cloned()).join(", ")));
    }
    words.extend(rules.multiple_of.map(|divisor| format!("multipleOf {divisor}")));
    words.extend(rules.pattern.iter().map(|pattern| format!("pattern {:?}", pattern.text)));
    words.extend(rules.unique_items.then(|| "uniqueItems".to_owned()));
    let Contained { min, max, .. } = rules.contained;
    words.extend((min > 0).then(|| format!("minContains {min}")));
    words.extend(max.map(|max| format!("maxContains {max}")));
    for (name, needed) in &rules.dependencies {
        let needed = Vec::from_iter(needed.iter().map(|name| quoted(name))).join(" and ");
        words.push(format!("{} needs {needed}", quoted(name)));
    }
    words
}
