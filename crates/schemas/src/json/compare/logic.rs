//! Claims about `anyOf`, `oneOf`, `not`, `if` and dependent schemas.

use super::{Proof, Writer};
use crate::json::field::Field;
use crate::json::graph::{Id, Logic, View};
use crate::json::types::Types;

/// How deep in required properties a contradiction is looked for.
const CONTRADICTION_DEPTH: usize = 3;

impl<'a> Proof<'a> {
    pub(super) fn logic(
        &mut self,
        reader: View<'a>,
        logic: &'a Logic,
        writer: &Writer<'a>,
        field: Field,
    ) {
        match logic {
            Logic::AnyOf(branches) | Logic::OneOf(branches) => {
                for one in writer.types.each() {
                    self.union(reader, branches, &writer.only(one), field);
                }
            }
            Logic::Not(id) => {
                if !self.avoids(writer, reader.at(*id)) {
                    self.refuse("NOT_TYPE_EXTENDED", field, || {
                        (
                            "the reader's not may forbid values that the writer allows".to_owned(),
                            "forbid no more than the writer does".to_owned(),
                        )
                    });
                }
            }
            Logic::If { condition, then, otherwise } => {
                let [condition, then, otherwise] =
                    [condition, then, otherwise].map(|id| reader.at(*id));
                self.condition(condition, then, otherwise, writer, field);
            }
            Logic::Dependent { property, schema } => {
                self.dependent_schema(property, reader.at(*schema), writer, field);
            }
        }
    }

    /// `writer` has one type.
    fn union(&mut self, reader: View<'a>, branches: &[Id], writer: &Writer<'a>, field: Field) {
        if let Some(values) = writer.values(self.budget) {
            return self.values(reader, values, field);
        }
        if self.is_over() || self.is_empty(writer) {
            return;
        }
        let branches = branches.iter().map(|&id| reader.at(id));
        let mut viable = Vec::from_iter(branches.filter(|it| it.possible.meets(writer.types)));
        if viable.len() > 1 {
            viable.retain(|&branch| !self.avoids(writer, branch));
        }
        let types = writer.types;
        match viable[..] {
            [] => self.refuse("SUM_TYPE_NARROWED", field, || {
                (
                    format!("the reader lacks one of the writer's alternatives ({types})"),
                    "keep each of the writer's alternatives in the reader".to_owned(),
                )
            }),
            [only] => self.claim(only, writer.clone(), field),
            _ if !viable.iter().any(|&branch| self.holds(branch, writer)) => {
                self.refuse("COMBINED_TYPE_SUBSCHEMAS_CHANGED", field, || {
                    (
                        format!("the reader narrows one of the writer's alternatives ({types})"),
                        "keep each of the writer's alternatives, or a looser form of it".to_owned(),
                    )
                });
            }
            _ if matches!(reader.logic, Some(Logic::OneOf(_))) => {
                self.refuse("COMBINED_TYPE_SUBSCHEMAS_CHANGED", field, || {
                    (
                        format!(
                            "a value of the writer's ({types}) may fit several alternatives \
                             of the reader's oneOf, which then refuses it"
                        ),
                        "use anyOf, or tell them apart by a required property with a const"
                            .to_owned(),
                    )
                });
            }
            _ => {}
        }
    }

    fn condition(
        &mut self,
        condition: View<'a>,
        then: View<'a>,
        otherwise: View<'a>,
        writer: &Writer<'a>,
        field: Field,
    ) {
        let mut met = writer.clone().and(condition, self.budget);
        let mut unmet = writer.clone().and_not(condition);
        for part in writer.parts() {
            if let Some(Logic::If { condition: theirs, then, otherwise }) = part.logic
                && self.sameness.same(condition, part.at(theirs))
            {
                met = met.and(part.at(then), self.budget);
                unmet = unmet.and(part.at(otherwise), self.budget);
            }
        }
        if !then.is_any() && !self.avoids(writer, condition) {
            self.claim(then, met, field);
        }
        if !otherwise.is_any() && !self.holds(condition, writer) {
            self.claim(otherwise, unmet, field);
        }
    }

    /// True only if nothing that `writer` allows fits `schema`.
    fn avoids(&mut self, writer: &Writer<'a>, schema: View<'a>) -> bool {
        if !self.budget.spend(1) || !schema.possible.meets(writer.types) {
            return true;
        }
        if self.is_empty(&writer.without_exclusions().and(schema, self.budget)) {
            return true;
        }
        let fitting = self.writer([schema]).only(writer.types);
        writer.excluded.iter().any(|&excluded| self.sameness.same(excluded, schema))
            || writer.excluded.iter().any(|&excluded| self.holds(excluded, &fitting))
            || fitting.excluded.iter().any(|&excluded| self.holds(excluded, writer))
    }

    /// True only if `writer` allows nothing.
    pub(super) fn is_empty(&mut self, writer: &Writer<'a>) -> bool {
        self.is_empty_within(writer, CONTRADICTION_DEPTH)
    }

    fn is_empty_within(&mut self, writer: &Writer<'a>, depth: usize) -> bool {
        if writer.types.is_empty() || !self.budget.spend(writer.size()) {
            return true;
        }
        if let Some(&known) = self.emptiness.get(writer) {
            return known;
        }
        let is_empty =
            writer.cases(self.budget).iter().all(|case| match case.values(self.budget) {
                Some(values) => values.is_empty(),
                None => case.types.each().all(|one| self.contradicts(case, one, depth)),
            });
        self.emptiness.insert(writer.clone(), is_empty);
        is_empty
    }

    /// True only if `writer` allows nothing of the type `one`.
    fn contradicts(&mut self, writer: &Writer<'a>, one: Types, depth: usize) -> bool {
        let limits = writer.limits(one);
        if !self.budget.spend(limits.len() * limits.len())
            || limits.iter().any(|limit| limits.iter().any(|other| limit.excludes(*other)))
        {
            return true;
        }
        one == Types::OBJECT
            && depth > 0
            && writer.parts().flat_map(|part| &part.node().rules.required).any(|name| {
                let property = self.property(writer, name);
                self.is_empty_within(&property, depth - 1)
            })
    }
}
