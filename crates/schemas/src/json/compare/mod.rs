//! Whether every value that a writer's schema allows fits a reader's.
//!
//! This is a search for a proof, and what it cannot prove is refused. A *claim* says that a reader's
//! subschema admits all that a [`Writer`] allows, and rests on claims about their parts. A claim
//! that comes up again is taken as true. That is induction on the value's size, since a schema
//! leads back to itself only through a property or an item.

mod arrays;
mod logic;
mod objects;
mod sameness;
mod scalars;
mod writer;

use std::collections::VecDeque;
use std::mem;

use foldhash::{HashMap, HashSet};

use self::sameness::Sameness;
use self::writer::Writer;
use super::budget::Budget;
use super::field::{Field, Fields};
use super::graph::{Graph, View};
use super::types::Types;
use crate::Incompatibility;
use crate::limits::INCOMPATIBILITIES;

const STEPS: usize = 3_000_000;
const STEPS_PER_WEIGHT: usize = 100;
/// A step can leave some 20 bytes behind, and references make any weight cheap to come by.
const STEPS_MAX: usize = 12_000_000;
/// The attempts that may be open at once. Only they take stack.
const ATTEMPTS_MAX: usize = 50;

pub(super) fn cannot_read(reader: &Graph, writer: &Graph) -> Vec<Incompatibility> {
    let steps = STEPS + STEPS_PER_WEIGHT * (reader.weight + writer.weight);
    let budget = Budget::new(steps.min(STEPS_MAX));
    let mut proof = Proof {
        budget: &budget,
        sameness: Sameness::new(&budget),
        fields: Fields::default(),
        waiting: VecDeque::new(),
        assumed: HashSet::default(),
        trail: Vec::new(),
        refuted: HashSet::default(),
        emptiness: HashMap::default(),
        attempts: 0,
        has_failed: false,
        reasons: Vec::new(),
    };
    proof.claim(reader.root(), proof.writer([writer.root()]), Field::ROOT);
    proof.drain();
    if budget.is_spent() {
        proof.reasons.push(Incompatibility {
            kind: "TOO_COMPLEX",
            field: "$".to_owned(),
            problem: "the schemas combine in too many ways to be compared".to_owned(),
            remedy: "nest anyOf, oneOf and allOf less deeply, or change less in one version"
                .to_owned(),
        });
    }
    proof.reasons
}

type Claim<'a> = (View<'a>, Writer<'a>);

struct Proof<'a> {
    budget: &'a Budget,
    sameness: Sameness<'a>,
    fields: Fields<'a>,
    /// What the innermost attempt, or else the whole proof, has yet to show.
    waiting: VecDeque<(Claim<'a>, Field)>,
    /// The claims that are shown or waiting.
    assumed: HashSet<Claim<'a>>,
    /// The same in order, so that an attempt that fails can withdraw all that may rest on it.
    trail: Vec<Claim<'a>>,
    refuted: HashSet<Claim<'a>>,
    emptiness: HashMap<Writer<'a>, bool>,
    attempts: usize,
    /// Whether the innermost attempt has failed.
    has_failed: bool,
    reasons: Vec<Incompatibility>,
}

impl<'a> Proof<'a> {
    /// A writer that must fit all of `schemas`.
    fn writer(&self, schemas: impl IntoIterator<Item = View<'a>>) -> Writer<'a> {
        schemas.into_iter().fold(Writer::default(), |all, schema| all.and(schema, self.budget))
    }

    /// Adds to what must be shown.
    fn claim(&mut self, reader: View<'a>, writer: Writer<'a>, field: Field) {
        if reader.is_any() || writer.types.is_empty() || !self.budget.spend(20 + writer.size()) {
            return;
        }
        let claim = (reader, writer);
        if self.attempts > 0 && self.refuted.contains(&claim) {
            self.has_failed = true;
        } else if self.assumed.insert(claim.clone()) {
            self.trail.push(claim.clone());
            self.waiting.push_back((claim, field));
        }
    }

    /// Attempts a claim that may fail without being a reason by itself.
    fn holds(&mut self, reader: View<'a>, writer: &Writer<'a>) -> bool {
        if self.attempts == ATTEMPTS_MAX {
            self.budget.exhaust();
        }
        if !self.budget.spend(1) {
            return false;
        }
        let outer = (mem::take(&mut self.waiting), mem::take(&mut self.has_failed));
        let start = self.trail.len();
        self.attempts += 1;
        self.claim(reader, writer.clone(), Field::ROOT);
        self.drain();
        self.attempts -= 1;
        let holds = !self.has_failed;
        if !holds {
            for claim in self.trail.drain(start..) {
                self.assumed.remove(&claim);
            }
            self.refuted.insert((reader, writer.clone()));
        }
        (self.waiting, self.has_failed) = outer;
        holds
    }

    fn is_over(&self) -> bool {
        self.has_failed || self.reasons.len() == INCOMPATIBILITIES || self.budget.is_spent()
    }

    /// Gives up on the current claim. `explain` gives the problem and the remedy.
    fn refuse(
        &mut self,
        kind: &'static str,
        field: Field,
        explain: impl FnOnce() -> (String, String),
    ) {
        if self.attempts > 0 {
            self.has_failed = true;
        } else if !self.is_over() && self.budget.spend(100) {
            let (problem, remedy) = explain();
            let reason = Incompatibility { kind, field: self.fields.name(field), problem, remedy };
            if !self.reasons.contains(&reason) {
                self.reasons.push(reason);
            }
        }
    }

    fn drain(&mut self) {
        while !self.is_over()
            && let Some(((reader, writer), field)) = self.waiting.pop_front()
        {
            self.show(reader, &writer, field);
        }
    }

    fn show(&mut self, reader: View<'a>, writer: &Writer<'a>, field: Field) {
        if writer.parts().any(|part| self.sameness.same(reader, part)) {
            return;
        }
        if let Some(values) = writer.values(self.budget) {
            return self.values(reader, values, field);
        }
        let stand_in = reader.stand_ins.map(|stand_ins| stand_ins.stronger);
        for part in reader.all_of.iter().copied().chain(stand_in) {
            if self.budget.spend(1) {
                self.claim(reader.at(part), writer.clone(), field);
            }
        }
        if reader.only_refers() {
            return;
        }
        for case in writer.cases(self.budget) {
            if self.is_over() || !self.budget.spend(reader.weight) {
                break;
            }
            if let Some(values) = case.values(self.budget) {
                self.values(reader, values, field);
            } else if !self.is_empty(&case) {
                self.keywords(reader, &case, field);
            }
        }
    }

    fn keywords(&mut self, reader: View<'a>, writer: &Writer<'a>, field: Field) {
        if let Some(logic) = &reader.node().logic {
            return self.logic(reader, logic, writer, field);
        }
        self.scalars(reader, writer, field);
        let shared = writer.types & reader.rules.types;
        if shared.meets(Types::OBJECT) {
            self.objects(reader, writer, field);
        }
        if shared.meets(Types::ARRAY) {
            self.arrays(reader, writer, field);
        }
    }
}
