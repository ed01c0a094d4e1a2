//! Whether a value fits a schema, within a budget and a fixed depth of stack.

use super::broken::Broken;
use super::budget::Budget;
use super::field::Edge;
use super::graph::{Id, Logic, Rules, View};
use super::instance::{Instance, Items, Member, Members, Part, Shape};
use super::number::Number;
use super::text::identity;
use super::types::Types;
use crate::report::brief;

/// The subschemas that may be open at once: a few for each level of the deepest record.
const NESTING_MAX: usize = 600;

type Verdict<'a> = Result<(), Broken<'a>>;

pub(super) struct Validator<'a> {
    budget: &'a Budget,
    nesting: usize,
    /// The way to the value being checked. A failure leaves it there.
    path: Vec<Edge<'a>>,
    /// Whether an `unevaluated` keyword waits to hear what is evaluated of this value.
    is_tracking: bool,
    /// The positions of those properties or items.
    evaluated: Vec<usize>,
}

impl<'a> Validator<'a> {
    pub(super) fn new(budget: &'a Budget) -> Self {
        Self { budget, nesting: 0, path: Vec::new(), is_tracking: false, evaluated: Vec::new() }
    }

    /// The first rule that `value` breaks, and where.
    pub(super) fn check(
        mut self,
        schema: View<'a>,
        value: Part<'_>,
    ) -> Result<(), (String, Broken<'a>)> {
        self.node(schema, value).map_err(|broken| {
            (self.path.iter().fold("$".to_owned(), |path, edge| format!("{path}{edge}")), broken)
        })
    }

    /// As [`Self::fits`], for a value that a schema lists.
    pub(super) fn admits(&mut self, schema: View<'a>, listed: &Instance<'_>) -> bool {
        self.budget.spend(listed.size()) && self.fits(schema, listed.root())
    }

    /// As [`Self::check`], but a failure leaves no trace.
    fn fits(&mut self, schema: View<'a>, value: Part<'_>) -> bool {
        let (steps, evaluated) = (self.path.len(), self.evaluated.len());
        let fits = self.node(schema, value).is_ok();
        if !fits {
            self.path.truncate(steps);
            self.evaluated.truncate(evaluated);
        }
        fits
    }

    fn spend(&self, steps: usize) -> Verdict<'a> {
        if self.budget.spend(steps) { Ok(()) } else { Err(Broken::Unchecked) }
    }

    fn node(&mut self, schema: View<'a>, value: Part<'_>) -> Verdict<'a> {
        if self.nesting == NESTING_MAX {
            self.budget.exhaust();
        }
        self.spend(2)?;
        self.nesting += 1;
        let was_tracking = self.is_tracking;
        let verdict = match &schema.node().logic {
            Some(logic) => self.logic(schema, logic, value),
            None => self.keywords(schema, value),
        };
        self.is_tracking = was_tracking;
        self.nesting -= 1;
        verdict
    }

    fn keywords(&mut self, schema: View<'a>, value: Part<'_>) -> Verdict<'a> {
        self.rules(&schema.node().rules, value)?;
        let start = self.evaluated.len();
        self.is_tracking |= schema.stand_ins.is_some();
        match value.shape() {
            Shape::Object(members) => self.properties(schema, members)?,
            Shape::Array(items) => self.items(schema, items)?,
            _ => {}
        }
        for &part in &schema.node().all_of {
            self.node(schema.at(part), value)?;
        }
        if schema.stand_ins.is_some() { self.unevaluated(schema, value, start) } else { Ok(()) }
    }

    fn rules(&self, rules: &'a Rules, value: Part<'_>) -> Verdict<'a> {
        let shape = value.shape();
        let found = Types::of(shape);
        if !rules.types.meets(found) {
            return Err(Broken::Type { expected: rules.types, found });
        }
        if let Some(values) = &rules.values {
            require(values.contains_key(&self.identity(value)?), Broken::Values)?;
        }
        for bound in rules.bounds.iter().filter(|bound| bound.keyword.types.meets(found)) {
            let measure = match shape {
                Shape::Number(number) => Number::of(number),
                Shape::String(text) if self.budget.spend_on(text) => {
                    Number::count(text.chars().count())
                }
                Shape::Array(items) => Number::count(items.len()),
                Shape::Object(members) => Number::count(members.len()),
                _ => return Err(Broken::Unchecked),
            };
            require(bound.limit().admits(measure), Broken::Bound(bound))?;
        }
        match (shape, rules.multiple_of, &rules.pattern) {
            (Shape::Number(number), Some(divisor), _) => {
                self.spend(40)?;
                require(Number::of(number).is_multiple_of(divisor), Broken::MultipleOf(divisor))
            }
            (Shape::String(text), _, Some(pattern)) => {
                require(pattern.is_match(text, self.budget), Broken::Pattern(&pattern.text))
            }
            (Shape::Array(items), ..) if rules.unique_items => {
                let identities = items.iter().map(|item| self.identity(item));
                let mut identities = identities.collect::<Result<Vec<_>, _>>()?;
                self.spend(items.len() * items.len().max(1).ilog2() as usize)?;
                identities.sort_unstable();
                require(identities.windows(2).all(|pair| pair[0] != pair[1]), Broken::Duplicates)
            }
            (Shape::Object(members), ..) => self.presence(rules, members),
            _ => Ok(()),
        }
    }

    fn identity(&self, value: Part<'_>) -> Result<String, Broken<'a>> {
        let text = identity(value);
        let steps = match value.shape() {
            Shape::Array(_) | Shape::Object(_) => text.len(),
            _ => text.len() / 8,
        };
        self.spend(4 + steps).map(|()| text)
    }

    fn presence(&self, rules: &'a Rules, members: Members<'_>) -> Verdict<'a> {
        let has = |name: &str| self.budget.spend_on(name) && members.has(name);
        if let Some(name) = rules.required.iter().find(|name| !has(name)) {
            return Err(Broken::Missing(name));
        }
        for (present, needed) in rules.dependencies.iter().filter(|(name, _)| has(name)) {
            if let Some(missing) = needed.iter().find(|name| !has(name)) {
                return Err(Broken::Dependency { present, missing });
            }
        }
        Ok(())
    }

    /// Checks a part of the value, which has its own account of what is evaluated.
    fn inner(&mut self, schema: View<'a>, edge: Edge<'a>, value: Part<'_>) -> Verdict<'a> {
        let (was_tracking, evaluated) = (self.is_tracking, self.evaluated.len());
        self.is_tracking = false;
        self.path.push(edge);
        let verdict = self.node(schema, value);
        self.is_tracking = was_tracking;
        self.evaluated.truncate(evaluated);
        verdict.map(|()| _ = self.path.pop())
    }

    fn mark(&mut self, position: usize) {
        if self.is_tracking && self.budget.spend(8) {
            self.evaluated.push(position);
        }
    }

    fn properties(&mut self, schema: View<'a>, members: Members<'_>) -> Verdict<'a> {
        let node = schema.node();
        if node.properties.is_empty()
            && node.pattern_properties.is_empty()
            && node.other_properties.or(node.property_names).is_none()
        {
            return Ok(());
        }
        for (position, Member { name, key, value }) in members.iter().enumerate() {
            require(self.budget.spend_on(name), Broken::Unchecked)?;
            if let Some(names) = node.property_names {
                self.inner(schema.at(names), Edge::Names, key)?;
            }
            let mut is_evaluated = false;
            if let Some((name, &id)) = node.properties.get_key_value(name) {
                self.inner(schema.at(id), Edge::Property(name), value)?;
                is_evaluated = true;
            }
            for (pattern, id) in &node.pattern_properties {
                if pattern.is_match(name, self.budget) {
                    self.inner(schema.at(*id), Edge::Pattern(&pattern.text), value)?;
                    is_evaluated = true;
                }
            }
            if !is_evaluated {
                let Some(others) = node.other_properties else { continue };
                self.undeclared(schema.at(others), name, value)?;
            }
            self.mark(position);
        }
        Ok(())
    }

    /// Unless the object is closed, the name is a key of a map: data, which no message quotes.
    fn undeclared(&mut self, schema: View<'a>, name: &str, value: Part<'_>) -> Verdict<'a> {
        if schema.is_never() {
            return Err(Broken::Undeclared(brief(name)));
        }
        self.inner(schema, Edge::OtherProperties, value)
    }

    fn items(&mut self, schema: View<'a>, items: Items<'_>) -> Verdict<'a> {
        for (position, item) in items.iter().enumerate() {
            let Some(id) = schema.item(position) else { break };
            self.inner(schema.at(id), Edge::Item(position), item)?;
            self.mark(position);
        }
        let Some(contains) = schema.contains else { return Ok(()) };
        let (wanted, steps, mut count) = (schema.rules.contained, self.path.len(), 0);
        for (position, item) in items.iter().enumerate() {
            self.spend(1)?;
            if self.inner(schema.at(contains), Edge::Contains, item).is_ok() {
                count += 1;
                if wanted.are_evaluated {
                    self.mark(position);
                }
            }
            self.path.truncate(steps);
        }
        match wanted.max {
            Some(max) if count > max => Err(Broken::TooManyContained(max)),
            _ => require(count >= wanted.min, Broken::TooFewContained(wanted.min)),
        }
    }

    /// Checks what nothing has marked since `start`.
    fn unevaluated(&mut self, schema: View<'a>, value: Part<'_>, start: usize) -> Verdict<'a> {
        let mut marked = self.evaluated[start..].to_vec();
        self.spend(marked.len())?;
        marked.sort_unstable();
        let is_left = |position: &usize| marked.binary_search(position).is_err();
        match (value.shape(), schema.unevaluated_properties, schema.unevaluated_items) {
            (Shape::Object(members), Some(id), _) => {
                for (position, member) in members.iter().enumerate().filter(|it| is_left(&it.0)) {
                    self.undeclared(schema.at(id), member.name, member.value)?;
                    self.mark(position);
                }
            }
            (Shape::Array(items), _, Some(id)) => {
                for (position, item) in items.iter().enumerate().filter(|it| is_left(&it.0)) {
                    self.inner(schema.at(id), Edge::Item(position), item)?;
                    self.mark(position);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn logic(&mut self, schema: View<'a>, logic: &'a Logic, value: Part<'_>) -> Verdict<'a> {
        match logic {
            Logic::AnyOf(branches) => self.alternatives(schema, branches, false, value),
            Logic::OneOf(branches) => self.alternatives(schema, branches, true, value),
            Logic::Not(id) => require(!self.fits(schema.at(*id), value), Broken::Not),
            Logic::If { condition, then, otherwise } => {
                let branch = if self.fits(schema.at(*condition), value) { then } else { otherwise };
                self.node(schema.at(*branch), value)
            }
            Logic::Dependent { property, schema: id } => {
                let applies = self.budget.spend_on(property)
                    && matches!(value.shape(), Shape::Object(members) if members.has(property));
                if applies { self.node(schema.at(*id), value) } else { Ok(()) }
            }
        }
    }

    fn alternatives(
        &mut self,
        schema: View<'a>,
        branches: &[Id],
        only_one: bool,
        value: Part<'_>,
    ) -> Verdict<'a> {
        self.spend(branches.len() / 4)?;
        let found = Types::of(value.shape());
        let mut viable =
            branches.iter().map(|&id| schema.at(id)).filter(|it| it.possible.meets(found));
        // With one branch for the type, as for a nullable field, its own complaint says most.
        if viable.clone().nth(1).is_none() {
            return viable.next().map_or(Err(Broken::NoAlternative), |only| self.node(only, value));
        }
        let mut fitting = 0;
        for branch in viable {
            fitting += usize::from(self.fits(branch, value));
            match fitting {
                2 if only_one => return Err(Broken::SeveralAlternatives),
                1 if !only_one && !self.is_tracking => break,
                _ => {}
            }
        }
        require(fitting > 0, Broken::NoAlternative)
    }
}

fn require(holds: bool, otherwise: Broken<'_>) -> Verdict<'_> {
    if holds { Ok(()) } else { Err(otherwise) }
}
