//! Deadlines by key.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::Monotonic;

/// At most one deadline for each key. Equal deadlines fall due in the order of their keys.
#[derive(Debug)]
pub struct Timers<K> {
    by_key: BTreeMap<K, Monotonic>,
    by_deadline: BTreeSet<(Monotonic, K)>,
}

impl<K> Default for Timers<K> {
    fn default() -> Timers<K> {
        Timers { by_key: BTreeMap::new(), by_deadline: BTreeSet::new() }
    }
}

impl<K: Ord + Clone> Timers<K> {
    /// Sets the deadline of `key`, in place of any that it had.
    pub fn set(&mut self, key: K, deadline: Monotonic) {
        match self.by_key.insert(key.clone(), deadline) {
            Some(old) if old == deadline => return,
            Some(old) => _ = self.by_deadline.remove(&(old, key.clone())),
            None => {}
        }
        self.by_deadline.insert((deadline, key));
    }

    /// Removes the deadline of `key`, and says whether it had one.
    pub fn cancel<Q: Ord + ?Sized>(&mut self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        let removed = self.by_key.remove_entry(key);
        removed.is_some_and(|(key, deadline)| self.by_deadline.remove(&(deadline, key)))
    }

    /// Whether `key` has a deadline.
    pub fn contains<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.by_key.contains_key(key)
    }

    /// Whether no key has a deadline.
    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    /// The earliest deadline.
    pub fn earliest(&self) -> Option<Monotonic> {
        self.by_deadline.first().map(|(deadline, _)| *deadline)
    }

    /// Removes the key with the earliest deadline, if that is `now` or before.
    pub fn pop_due(&mut self, now: Monotonic) -> Option<K> {
        self.earliest().filter(|deadline| *deadline <= now)?;
        let (_, key) = self.by_deadline.pop_first()?;
        self.by_key.remove(&key);
        Some(key)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_the_last_deadline_of_a_key_falls_due() {
        let at = |seconds| Monotonic(Duration::from_secs(seconds));
        let mut timers = Timers::default();
        timers.set("moved", at(1));
        timers.set("cancelled", at(2));
        timers.set("kept", at(3));
        timers.set("moved", at(4));
        assert!(timers.cancel("cancelled"));
        assert!(!timers.cancel("cancelled"));

        assert_eq!(timers.earliest(), Some(at(3)));
        assert_eq!(timers.pop_due(at(2)), None);
        assert_eq!(timers.pop_due(at(4)), Some("kept"));
        assert_eq!(timers.pop_due(at(4)), Some("moved"));
        assert!(timers.is_empty());
    }
}
