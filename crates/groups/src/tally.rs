//! Counting how many members have something in common.

use std::borrow::Borrow;
use std::collections::BTreeMap;

/// How often each key has been added and not removed. No count is zero.
#[derive(Debug)]
pub(crate) struct Tally<K>(BTreeMap<K, usize>);

impl<K> Default for Tally<K> {
    fn default() -> Tally<K> {
        Tally(BTreeMap::new())
    }
}

impl<K: Ord> Tally<K> {
    /// Says whether this is the first of its kind.
    pub(crate) fn add(&mut self, key: K) -> bool {
        let count = self.0.entry(key).or_default();
        *count += 1;
        *count == 1
    }

    /// Says whether that was the last of its kind.
    pub(crate) fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        let count = self.0.get_mut(key).expect("only what was added is removed");
        *count -= 1;
        *count == 0 && self.0.remove(key).is_some()
    }

    pub(crate) fn count<Q: Ord + ?Sized>(&self, key: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        self.0.get(key).copied().unwrap_or(0)
    }

    /// The first of the equal keys that were added.
    pub(crate) fn get(&self, key: &K) -> Option<&K> {
        self.0.get_key_value(key).map(|(first, _)| first)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.keys()
    }
}
