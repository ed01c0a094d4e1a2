//! Whether two subschemas say the same, references followed.
//!
//! Most of a new version is unchanged. This spares those parts the search for a proof, which
//! would not always find one.

use foldhash::{HashMap, HashSet};

use crate::json::budget::Budget;
use crate::json::graph::View;

/// Each pair is remembered, in three places.
const STEPS_PER_PAIR: usize = 16;

type Pair<'a> = (View<'a>, View<'a>);

pub(super) struct Sameness<'a> {
    budget: &'a Budget,
    known: HashMap<Pair<'a>, bool>,
}

impl<'a> Sameness<'a> {
    pub(super) fn new(budget: &'a Budget) -> Self {
        Self { budget, known: HashMap::default() }
    }

    pub(super) fn same(&mut self, left: View<'a>, right: View<'a>) -> bool {
        if !self.budget.spend(1) || left.weight != right.weight {
            return false;
        }
        if let Some(&known) = self.known.get(&(left, right)) {
            return known;
        }
        // Each pair, with the index of the one that led to it.
        let mut reached = vec![((left, right), None)];
        let mut seen = HashSet::from_iter([(left, right)]);
        let mut next = 0;
        while let Some(&(pair, _)) = reached.get(next) {
            let Some(children) = self.children(pair) else {
                let mut differing = Some(next);
                while let Some(index) = differing {
                    self.known.insert(reached[index].0, false);
                    differing = reached[index].1;
                }
                return false;
            };
            let unseen = children.into_iter().filter(|&child| seen.insert(child));
            reached.extend(unseen.map(|child| (child, Some(next))));
            next += 1;
        }
        self.known.extend(reached.into_iter().map(|(pair, _)| (pair, true)));
        true
    }

    /// The pairs that must be the same for this one to be. None if it differs by itself.
    fn children(&self, (left, right): Pair<'a>) -> Option<Vec<Pair<'a>>> {
        if let Some(&known) = self.known.get(&(left, right)) {
            return known.then(Vec::new);
        }
        let agree = left.weight == right.weight
            && self.budget.spend(STEPS_PER_PAIR + left.weight)
            && left.rules == right.rules
            // An empty `anyOf` has no edges to tell it by.
            && left.logic.is_some() == right.logic.is_some()
            && left.edges().map(|(edge, _)| edge).eq(right.edges().map(|(edge, _)| edge));
        let pairs = || left.edges().zip(right.edges());
        agree.then(|| pairs().map(|((_, a), (_, b))| (left.at(a), right.at(b))).collect())
    }
}
