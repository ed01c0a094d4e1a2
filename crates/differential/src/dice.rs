//! The choices of a seed.

use std::cell::RefCell;
use std::ops::RangeInclusive;

/// A seeded generator that the closures which build a request can share.
pub(crate) struct Dice(RefCell<fastrand::Rng>);

impl Dice {
    pub(crate) fn new(seed: u64) -> Dice {
        Dice(RefCell::new(fastrand::Rng::with_seed(seed)))
    }

    pub(crate) fn fork(&self) -> Dice {
        Dice(RefCell::new(self.0.borrow_mut().fork()))
    }

    pub(crate) fn among(&self, range: RangeInclusive<i64>) -> i64 {
        self.0.borrow_mut().i64(range)
    }

    pub(crate) fn below(&self, limit: usize) -> usize {
        self.among(0..=limit as i64 - 1) as usize
    }

    pub(crate) fn percent(&self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub(crate) fn flip(&self) -> bool {
        self.percent(50)
    }

    /// How often each field is odd: seldom enough that most requests have one fault or none.
    pub(crate) fn rarely(&self) -> bool {
        self.percent(7)
    }

    pub(crate) fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub(crate) fn mostly<T: Clone>(&self, usual: T, odd: &[T]) -> T {
        if self.rarely() { self.pick(odd) } else { usual }
    }

    /// Mostly one item, at times two or three, and now and then none.
    pub(crate) fn several<T>(&self, item: impl FnMut() -> T) -> Vec<T> {
        let count = if self.percent(2) { 0 } else { self.pick(&[1, 1, 1, 2, 2, 3]) };
        std::iter::repeat_with(item).take(count).collect()
    }

    /// Several items, of which two rarely have the same key.
    pub(crate) fn several_by<T, K: PartialEq>(
        &self,
        item: impl FnMut() -> T,
        key: impl Fn(&T) -> K,
    ) -> Vec<T> {
        let items = self.several(item);
        if self.rarely() { items } else { without_repeats(items, key) }
    }
}

pub(crate) fn without_repeats<T, K: PartialEq>(items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut kept: Vec<T> = Vec::new();
    for item in items {
        if kept.iter().all(|earlier| key(earlier) != key(&item)) {
            kept.push(item);
        }
    }
    kept
}
