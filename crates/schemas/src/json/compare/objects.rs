//! Claims about objects: their properties, content models and dependencies.

use std::collections::BTreeSet;

use super::{Proof, Writer};
use crate::json::field::{Edge, Field};
use crate::json::graph::{Logic, View};
use crate::json::pattern::Pattern;
use crate::json::text::quoted;
use crate::json::types::Types;

impl<'a> Proof<'a> {
    pub(super) fn objects(&mut self, reader: View<'a>, writer: &Writer<'a>, field: Field) {
        let node = reader.node();
        let mut names = BTreeSet::from_iter(node.properties.keys());
        if node.other_properties.is_some() || !node.pattern_properties.is_empty() {
            for part in writer.parts().filter(|part| self.budget.spend(part.weight)) {
                names.extend(part.node().properties.keys());
            }
        }
        for name in names {
            if !self.is_over() {
                self.named_property(reader, writer, name, field);
            }
        }
        for (pattern, id) in &node.pattern_properties {
            self.pattern_property(pattern, reader.at(*id), writer, field);
        }
        if let Some(others) = node.other_properties {
            self.other_properties(reader, reader.at(others), writer, field);
        }
        self.required(reader, writer, field);
        self.dependencies(reader, writer, field);
        if let Some(id) = node.property_names {
            let theirs = writer.parts().filter_map(|part| Some(part.at(part.property_names?)));
            let field = self.fields.child(field, Edge::Names);
            self.claim(reader.at(id), self.writer(theirs).only(Types::STRING), field);
        }
    }

    /// The subschemas that one node applies to the property `name`.
    fn schemas_of(&self, object: View<'a>, name: &str) -> Vec<View<'a>> {
        if !self.budget.spend_on(name) {
            return Vec::new();
        }
        let patterns = object.pattern_properties.iter();
        let matching = patterns.filter(|(pattern, _)| pattern.is_match(name, self.budget));
        let mut ids = Vec::from_iter(object.properties.get(name).copied());
        ids.extend(matching.map(|&(_, id)| id));
        ids.extend(object.other_properties.filter(|_| ids.is_empty()));
        ids.into_iter().map(|id| object.at(id)).collect()
    }

    /// What `writer` can put in the property `name`.
    pub(super) fn property(&self, writer: &Writer<'a>, name: &str) -> Writer<'a> {
        self.writer(writer.parts().flat_map(|part| self.schemas_of(part, name)))
    }

    fn named_property(&mut self, reader: View<'a>, writer: &Writer<'a>, name: &'a str, at: Field) {
        let field = self.fields.child(at, Edge::Property(name));
        let written = self.property(writer, name);
        let is_added = !writer.parts().any(|part| part.properties.contains_key(name));
        let is_removed = !reader.properties.contains_key(name);
        for schema in self.schemas_of(reader, name) {
            if !is_added && !is_removed {
                self.claim(schema, written.clone(), field);
                continue;
            }
            if self.holds(schema, &written) {
                continue;
            }
            let (kind, problem, remedy) = match is_added {
                true if written.is_any() => (
                    "PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL",
                    "the reader constrains this property, but the writer's object is open and \
                     may hold anything under its name",
                    "give the property the schema {}; others can be added only to an object \
                     whose writer has \"additionalProperties\": false",
                ),
                true => (
                    "PROPERTY_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL",
                    "the reader's property takes less than the writer's additionalProperties or \
                     patternProperties allow under its name",
                    "let the property take all that those allow",
                ),
                false if schema.is_never() => (
                    "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL",
                    "the writer has this property, and the reader's closed object does not",
                    "keep the property in the reader, or let it take additionalProperties",
                ),
                false => (
                    "PROPERTY_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL",
                    "the writer has this property, and the reader's additionalProperties or \
                     patternProperties do not take all of its values",
                    "keep the property in the reader, or widen those",
                ),
            };
            self.refuse(kind, field, || (problem.to_owned(), remedy.to_owned()));
        }
    }

    /// For each part of `writer` that constrains every property, the schemas of which one applies
    /// to a name that no part declares, and that matches only patterns for which `may_match`.
    fn undeclared(
        &self,
        writer: &Writer<'a>,
        may_match: impl Fn(&Pattern) -> bool,
    ) -> Vec<Vec<View<'a>>> {
        let choices = writer.parts().filter_map(|part| {
            let others = part.other_properties.filter(|_| self.budget.spend(part.weight))?;
            let patterns = part.pattern_properties.iter().filter(|(it, _)| may_match(it));
            Some(patterns.map(|&(_, id)| id).chain([others]).map(|id| part.at(id)).collect())
        });
        choices.collect()
    }

    fn takes_undeclared(&mut self, schema: View<'a>, parts: &[Vec<View<'a>>]) -> bool {
        self.holds(schema, &Writer::default())
            || (parts.iter())
                .any(|part| part.iter().all(|&one| self.holds(schema, &self.writer([one]))))
    }

    fn pattern_property(
        &mut self,
        pattern: &'a Pattern,
        schema: View<'a>,
        writer: &Writer<'a>,
        at: Field,
    ) {
        let field = self.fields.child(at, Edge::Pattern(&pattern.text));
        let mut same = Vec::new();
        for part in writer.parts().filter(|part| self.budget.spend(part.weight)) {
            let patterns = part.pattern_properties.iter().filter(|(other, _)| **other == *pattern);
            same.extend(patterns.map(|&(_, id)| part.at(id)));
        }
        if !same.is_empty() {
            return self.claim(schema, self.writer(same), field);
        }
        let parts = self.undeclared(writer, |other| other.may_overlap(pattern));
        if !self.takes_undeclared(schema, &parts) {
            self.refuse("ADDITIONAL_PROPERTIES_NARROWED", field, || {
                (
                    "the reader constrains these properties more than the writer does".to_owned(),
                    "drop the pattern from the reader's patternProperties".to_owned(),
                )
            });
        }
    }

    fn other_properties(
        &mut self,
        reader: View<'a>,
        schema: View<'a>,
        writer: &Writer<'a>,
        at: Field,
    ) {
        let field = self.fields.child(at, Edge::OtherProperties);
        let own = BTreeSet::from_iter(reader.pattern_properties.iter().map(|(it, _)| &it.text));
        let parts = self.undeclared(writer, |pattern| !own.contains(&pattern.text));
        if let [part] = &parts[..]
            && let [theirs] = part[..]
            && !theirs.is_any()
            && !schema.is_never()
        {
            return self.claim(schema, self.writer([theirs]), field);
        }
        if !self.takes_undeclared(schema, &parts) {
            let (kind, takes) = match schema.is_never() {
                true => ("ADDITIONAL_PROPERTIES_REMOVED", "none"),
                false => ("ADDITIONAL_PROPERTIES_NARROWED", "fewer"),
            };
            self.refuse(kind, field, || {
                (
                    format!(
                        "the writer allows undeclared properties, and the reader takes {takes}"
                    ),
                    "keep the writer's additionalProperties and patternProperties".to_owned(),
                )
            });
        }
    }

    fn required(&mut self, reader: View<'a>, writer: &Writer<'a>, at: Field) {
        for name in &reader.node().rules.required {
            if writer.requires(name, self.budget) {
                continue;
            }
            let has_default = reader.properties.get(name).is_some_and(|&id| {
                reader.at(id).notes.iter().any(|note| note.starts_with("default "))
            });
            let is_new = !writer.parts().any(|part| part.properties.contains_key(name))
                && !self.property(writer, name).is_any();
            let kind = match (is_new, has_default) {
                (true, true) => "REQUIRED_PROPERTY_WITH_DEFAULT_ADDED_TO_UNOPEN_CONTENT_MODEL",
                (true, false) => "REQUIRED_PROPERTY_ADDED_TO_UNOPEN_CONTENT_MODEL",
                (false, true) => "REQUIRED_ATTRIBUTE_WITH_DEFAULT_ADDED",
                (false, false) => "REQUIRED_ATTRIBUTE_ADDED",
            };
            let field = self.fields.child(at, Edge::Property(name));
            self.refuse(kind, field, || {
                let note = if has_default { " (validators do not fill in a default)" } else { "" };
                (
                    format!("the reader requires this property, and the writer may omit it{note}"),
                    format!("leave {} out of the reader's required", quoted(name)),
                )
            });
        }
    }

    fn dependencies(&mut self, reader: View<'a>, writer: &Writer<'a>, at: Field) {
        let budget = self.budget;
        for (name, needed) in &reader.node().rules.dependencies {
            if self.is_empty(&self.property(writer, name)) {
                continue;
            }
            let theirs = writer.parts().filter_map(|it| it.node().rules.dependencies.get(name));
            let theirs = Vec::from_iter(theirs);
            let missing = needed.iter().find(|&other| {
                other != name
                    && !writer.requires(other, budget)
                    && !theirs.iter().any(|list| list.contains(other))
            });
            let Some(missing) = missing else { continue };
            let kind = match theirs.first() {
                None => "DEPENDENCY_ARRAY_ADDED",
                Some(list) if list.is_subset(needed) => "DEPENDENCY_ARRAY_EXTENDED",
                Some(_) => "DEPENDENCY_ARRAY_CHANGED",
            };
            let field = self.fields.child(at, Edge::Property(name));
            self.refuse(kind, field, || {
                let missing = quoted(missing);
                (
                    format!("with this property the reader requires {missing}, unlike the writer"),
                    format!("leave {missing} out of the reader's dependency"),
                )
            });
        }
    }

    pub(super) fn dependent_schema(
        &mut self,
        name: &'a str,
        schema: View<'a>,
        writer: &Writer<'a>,
        at: Field,
    ) {
        if self.is_empty(&self.property(writer, name)) {
            return;
        }
        let (mut with, mut is_added) = (writer.only(Types::OBJECT), true);
        for part in writer.parts() {
            if let Some(Logic::Dependent { property, schema }) = &part.logic
                && property == name
            {
                (with, is_added) = (with.and(part.at(*schema), self.budget), false);
            }
        }
        if !is_added {
            self.claim(schema, with, at);
        } else if !self.holds(schema, &with) {
            let field = self.fields.child(at, Edge::Property(name));
            self.refuse("DEPENDENCY_SCHEMA_ADDED", field, || {
                (
                    "with this property the reader asks more of the object than the writer"
                        .to_owned(),
                    "drop the reader's dependent schema".to_owned(),
                )
            });
        }
    }
}
