//! What is known of the values that a writer can put in one place.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::Value;

use crate::json::bounds::{Limit, Side};
use crate::json::budget::Budget;
use crate::json::graph::{Logic, View};
use crate::json::instance::Instance;
use crate::json::number::Number;
use crate::json::types::Types;
use crate::json::validate::Validator;

/// How many cases a writer is split into for its unions, and for its conditions. What is left
/// undecided only makes a proof harder to find.
const CASES_FOR_UNIONS: usize = 128;
const CASES_FOR_CONDITIONS: usize = 8;

static NULL_AND_BOOLEANS: LazyLock<[Instance<'static>; 3]> =
    LazyLock::new(|| [Value::Null, Value::Bool(false), Value::Bool(true)].map(Instance::of));

/// The values that have one of `types`, fit all of `parts`, and fit none of `excluded`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Writer<'a> {
    pub(super) types: Types,
    /// With each node, this holds those in its `all_of`.
    parts: BTreeSet<View<'a>>,
    pub(super) excluded: BTreeSet<View<'a>>,
    /// The parts that offer a choice of which no branch is among the parts yet. Unions come last.
    undecided: Vec<View<'a>>,
}

impl<'a> Writer<'a> {
    pub(super) fn and(mut self, schema: View<'a>, budget: &Budget) -> Self {
        let mut waiting = vec![schema];
        while let Some(part) = waiting.pop() {
            if !budget.spend(2) || part.is_any() || !self.parts.insert(part) {
                continue;
            }
            self.types = self.types & part.possible;
            let stand_in = part.stand_ins.map(|stand_ins| stand_ins.weaker);
            waiting.extend(part.all_of.iter().copied().chain(stand_in).map(|id| part.at(id)));
            match part.logic {
                Some(Logic::AnyOf(_) | Logic::OneOf(_)) => self.undecided.push(part),
                Some(Logic::If { .. }) => self.undecided.insert(0, part),
                Some(Logic::Not(id)) => _ = self.excluded.insert(part.at(id)),
                Some(Logic::Dependent { .. }) | None => {}
            }
        }
        self
    }

    pub(super) fn and_not(mut self, schema: View<'a>) -> Self {
        self.excluded.insert(schema);
        self
    }

    pub(super) fn only(&self, types: Types) -> Self {
        Self { types: self.types & types, ..self.clone() }
    }

    /// A writer that allows at least as much, and is cheaper to copy.
    pub(super) fn without_exclusions(&self) -> Self {
        let (parts, undecided) = (self.parts.clone(), self.undecided.clone());
        Self { types: self.types, parts, excluded: BTreeSet::new(), undecided }
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = View<'a>> {
        self.parts.iter().copied()
    }

    /// The steps that it takes to copy or hash this.
    pub(super) fn size(&self) -> usize {
        1 + self.parts.len() + self.excluded.len()
    }

    pub(super) fn is_any(&self) -> bool {
        self.parts.is_empty()
    }

    /// Writers that together allow the same, each having taken some of the choices.
    pub(super) fn cases(&self, budget: &Budget) -> Vec<Self> {
        let (mut cases, mut waiting) = (Vec::new(), vec![self.clone()]);
        while let Some(mut case) = waiting.pop().filter(|case| budget.spend(case.size())) {
            if case.types.is_empty() {
                continue;
            }
            let count = cases.len() + waiting.len();
            let choice = case.undecided.pop_if(|choice| match &choice.logic {
                Some(Logic::AnyOf(branches) | Logic::OneOf(branches)) => {
                    count <= 1 || count + branches.len() <= CASES_FOR_UNIONS
                }
                _ => count + 2 <= CASES_FOR_CONDITIONS,
            });
            match choice {
                Some(choice) => waiting.extend(case.split(choice, budget).into_iter().rev()),
                None => cases.push(case),
            }
        }
        cases
    }

    fn split(&self, choice: View<'a>, budget: &Budget) -> Vec<Self> {
        let taking = |id| self.clone().and(choice.at(id), budget);
        match &choice.logic {
            Some(Logic::AnyOf(branches)) if budget.spend(branches.len() * self.size()) => {
                branches.iter().map(|&id| taking(id)).collect()
            }
            Some(Logic::OneOf(branches))
                if budget.spend(branches.len() * (self.size() + branches.len())) =>
            {
                let case = |(taken, &id)| {
                    let others = branches.iter().enumerate().filter(|&(index, _)| index != taken);
                    others.fold(taking(id), |case, (_, &other)| case.and_not(choice.at(other)))
                };
                branches.iter().enumerate().map(case).collect()
            }
            Some(Logic::If { condition, then, otherwise }) => vec![
                taking(*condition).and(choice.at(*then), budget),
                taking(*otherwise).and_not(choice.at(*condition)),
            ],
            _ => Vec::new(),
        }
    }

    /// All that the writer allows, if it can be listed.
    pub(super) fn values(&self, budget: &'a Budget) -> Option<Vec<&'a Instance<'a>>> {
        let listed = self.parts().filter_map(|part| part.node().rules.values.as_ref());
        let mut values = match listed.min_by_key(|values| values.len()) {
            Some(values) => Vec::from_iter(values.values()),
            None if (self.types - Types::NULL - Types::BOOLEAN).is_empty() => {
                Vec::from_iter(&*NULL_AND_BOOLEANS)
            }
            None => return None,
        };
        let mut validator = Validator::new(budget);
        values.retain(|value| {
            budget.spend(1)
                && self.types.meets(Types::of(value.root().shape()))
                && self.parts().all(|part| validator.admits(part, value))
                && !self.excluded.iter().any(|&other| validator.admits(other, value))
        });
        Some(values)
    }

    /// The limits on the writer's numbers, or on the size of its values of one other type.
    pub(super) fn limits(&self, types: Types) -> Vec<Limit> {
        let bounds = self.parts().flat_map(|part| &part.node().rules.bounds);
        let mut limits = Vec::from_iter(
            bounds.filter(|bound| bound.keyword.types.meets(types)).map(|bound| bound.limit()),
        );
        let size = |side, count| Limit { side, value: Number::count(count) };
        match types {
            Types::STRING => limits.push(size(Side::AtLeast, 0)),
            Types::ARRAY => {
                let contained = self.parts().map(|part| part.rules.contained.min);
                limits.push(size(Side::AtLeast, contained.max().unwrap_or(0)));
                let closed =
                    self.parts().filter(|it| it.other_items.is_some_and(|id| it.at(id).is_never()));
                limits.extend(closed.map(|part| size(Side::AtMost, part.tuple.len())));
            }
            Types::OBJECT => {
                let required = self.parts().map(|part| part.rules.required.len());
                limits.push(size(Side::AtLeast, required.max().unwrap_or(0)));
                let closed = self.parts().filter(|part| {
                    part.pattern_properties.is_empty()
                        && part.other_properties.is_some_and(|id| part.at(id).is_never())
                });
                limits.extend(closed.map(|part| size(Side::AtMost, part.properties.len())));
            }
            _ if !self.types.meets(Types::FRACTION) => {
                limits = limits.into_iter().map(Limit::for_integers).collect();
            }
            _ => {}
        }
        limits
    }

    pub(super) fn requires(&self, name: &str, budget: &Budget) -> bool {
        self.parts().any(|part| budget.spend_on(name) && part.rules.required.contains(name))
    }
}
