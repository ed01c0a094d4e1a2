//! The last offset of each key, in 16 bytes a key however long the keys are.

use std::cmp::Reverse;
use std::hint::black_box;
use std::mem;
use std::ops::Range;

use klamm_wire::Offset;
use siphasher::sip128::SipHasher13;

const SLOTS_MIN: usize = 16;
/// How many keys are inserted together. Waiting for a slot to come from memory takes longer than
/// all else that is done for a record, and a processor can wait for many at once.
const QUEUED_MAX: usize = 64;

type Hash = (u64, u32);

/// Keys are known only by 96 bits of a keyed hash. Two that collided would count as one, which a
/// producer cannot arrange without the seed.
pub(super) struct OffsetMap {
    hasher: SipHasher13,
    /// Open addressing with linear probing.
    slots: Vec<Slot>,
    /// The most slots that may exist at once, counting both tables while it grows.
    slots_max: usize,
    len: usize,
    /// The first offset that was inserted.
    base: Offset,
    queued: Vec<(Hash, Offset)>,
}

/// The map had no room for the record at this offset, and has none of the later ones.
#[derive(Debug, PartialEq)]
pub(super) struct Full(pub Offset);

#[derive(Clone, Copy, Default)]
pub(super) struct Slot {
    hash_high: u64,
    hash_low: u32,
    /// The offset less `base`, plus one. It is 0 in an empty slot.
    distance: u32,
}

impl OffsetMap {
    pub(super) fn new(memory_bytes: usize, seed: [u64; 2]) -> OffsetMap {
        OffsetMap {
            hasher: SipHasher13::new_with_keys(seed[0], seed[1]),
            slots: vec![Slot::default(); SLOTS_MIN],
            slots_max: memory_bytes / size_of::<Slot>(),
            len: 0,
            base: Offset(0),
            queued: Vec::with_capacity(QUEUED_MAX),
        }
    }

    /// Offsets must rise from call to call. Call [`OffsetMap::flush`] after the last.
    pub(super) fn insert(&mut self, key: &[u8], offset: Offset) -> Result<(), Full> {
        self.queued.push((self.hash(key), offset));
        if self.queued.len() < QUEUED_MAX { Ok(()) } else { self.flush() }
    }

    pub(super) fn flush(&mut self) -> Result<(), Full> {
        let mut queued = mem::take(&mut self.queued);
        let homes = queued.iter().map(|&(hash, _)| self.slots[self.home(hash)].distance);
        black_box(homes.fold(0, u32::wrapping_add));
        let left_out = queued.drain(..).find(|&(hash, offset)| !self.place(hash, offset));
        self.queued = queued;
        left_out.map_or(Ok(()), |(_, offset)| Err(Full(offset)))
    }

    /// Says whether there was room.
    fn place(&mut self, hash: Hash, offset: Offset) -> bool {
        if self.len == 0 {
            self.base = offset;
        }
        let Ok(distance) = u32::try_from(offset - self.base + 1) else { return false };
        let mut at = self.probe(hash);
        if self.slots[at].distance == 0 {
            if self.len >= self.slots.len() / 4 * 3 && self.grow() {
                at = self.probe(hash);
            } else if self.len >= self.slots.len() / 8 * 7 {
                return false;
            }
            self.len += 1;
        }
        self.slots[at] = Slot { hash_high: hash.0, hash_low: hash.1, distance };
        true
    }

    fn get(&self, key: &[u8]) -> Option<Offset> {
        self.slots[self.probe(self.hash(key))].offset(self.base)
    }

    fn hash(&self, key: &[u8]) -> Hash {
        let hash = self.hasher.hash(key);
        (hash.h1, hash.h2 as u32)
    }

    fn home(&self, hash: Hash) -> usize {
        ((u128::from(hash.0) * self.slots.len() as u128) >> 64) as usize
    }

    /// The slot that holds `hash`, or else the empty one where it belongs.
    fn probe(&self, hash: Hash) -> usize {
        let mut at = self.home(hash);
        while self.slots[at].distance != 0 && self.slots[at].hash() != hash {
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
        at
    }

    /// Doubles, or takes all that is left if it could not double again afterwards.
    fn grow(&mut self) -> bool {
        let (len, room) = (self.slots.len(), self.slots_max.saturating_sub(self.slots.len()));
        let size = if 6 * len <= self.slots_max { 2 * len } else { room };
        if size < len + len / 4 {
            return false;
        }
        for slot in mem::replace(&mut self.slots, vec![Slot::default(); size]) {
            if slot.distance != 0 {
                let at = self.probe(slot.hash());
                self.slots[at] = slot;
            }
        }
        true
    }
}

impl Slot {
    fn hash(&self) -> Hash {
        (self.hash_high, self.hash_low)
    }

    fn offset(&self, base: Offset) -> Option<Offset> {
        self.distance.checked_sub(1).map(|distance| base + i64::from(distance))
    }
}

/// Tells which records are the last of their keys. It must be asked in the order of their offsets.
pub(super) enum Latest {
    ByKey(OffsetMap),
    /// For the records that were mapped, their offsets are enough. That saves hashing their keys
    /// again, and reading those that go. The slots are the map's own, highest offset first.
    ByOffset {
        base: Offset,
        slots: Vec<Slot>,
    },
}

impl Latest {
    /// From now on it is asked only about records that the map was shown, or never would be.
    pub(super) fn forget_keys(&mut self) {
        if let Latest::ByKey(map) = self {
            let (base, mut slots) = (map.base, mem::take(&mut map.slots));
            slots.retain(|slot| slot.distance != 0);
            slots.sort_unstable_by_key(|slot| Reverse(slot.distance));
            *self = Latest::ByOffset { base, slots };
        }
    }

    pub(super) fn is_last(&mut self, key: &[u8], offset: Offset) -> bool {
        match self {
            Latest::ByKey(map) => map.len == 0 || map.get(key).is_none_or(|last| last <= offset),
            Latest::ByOffset { .. } => !self.has_none_in(offset..offset + 1),
        }
    }

    /// Whether it can tell, without their keys, that no record in `offsets` is the last of its key.
    pub(super) fn has_none_in(&mut self, offsets: Range<Offset>) -> bool {
        let Latest::ByOffset { base, slots } = self else { return false };
        while slots.pop_if(|slot| slot.offset(*base) < Some(offsets.start)).is_some() {}
        slots.last().is_none_or(|slot| slot.offset(*base) >= Some(offsets.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fills_most_of_its_memory_and_no_more() {
        const MEMORY: usize = 100_000;
        let mut map = OffsetMap::new(MEMORY, [1, 2]);
        let Full(Offset(keys)) =
            (0_i64..).find_map(|key| map.insert(&key.to_be_bytes(), Offset(key)).err()).unwrap();
        assert!(size_of_val(&map.slots[..]) <= MEMORY);
        assert!(keys as usize > MEMORY / 32, "only {keys} keys fit");
        map.insert(&0_i64.to_be_bytes(), Offset(1 << 20)).unwrap();
        assert_eq!(map.flush(), Ok(()), "a known key needs no room");
        assert_eq!(map.get(&0_i64.to_be_bytes()), Some(Offset(1 << 20)));
        assert!((1..keys).all(|key| map.get(&key.to_be_bytes()) == Some(Offset(key))));
        assert_eq!(map.get(&keys.to_be_bytes()), None);
    }
}
