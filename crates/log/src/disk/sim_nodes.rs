//! The files and directories of the simulated disk, and what a power cut does to them.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;

/// A write is torn only between sectors.
const SECTOR_BYTES: usize = 512;

#[derive(Clone)]
pub(super) enum Node {
    File(Arc<Mutex<Cached<Vec<u8>>>>),
    Directory(Arc<Mutex<Cached<Names>>>),
}

pub(super) type Names = BTreeMap<String, Node>;

/// Contents that change in steps, each of which may or may not reach the platter.
pub(super) trait Contents: Clone + Default {
    type Change: Clone;

    fn apply(&mut self, change: Self::Change);
}

/// What a process sees, what the platter holds, and the changes between the two.
pub(super) struct Cached<T: Contents> {
    pub current: T,
    durable: T,
    unsynced: Vec<T::Change>,
}

impl<T: Contents> Default for Cached<T> {
    fn default() -> Cached<T> {
        Cached { current: T::default(), durable: T::default(), unsynced: Vec::new() }
    }
}

impl<T: Contents> Cached<T> {
    pub(super) fn change(&mut self, change: T::Change) {
        self.current.apply(change.clone());
        self.unsynced.push(change);
    }

    pub(super) fn sync(&mut self) {
        mem::take(&mut self.unsynced).into_iter().for_each(|change| self.durable.apply(change));
    }

    /// As Linux does after a failed fsync: the changes stay visible, and are never written.
    pub(super) fn abandon_unsynced(&mut self) {
        self.unsynced.clear();
    }

    fn lose_power(&mut self, random: &mut Rng) {
        let kept_of_four = [0, 0, 2, 3, 4][random.usize(..5)];
        self.unsynced.retain(|_| random.u8(..4) < kept_of_four);
        self.sync();
        self.current = self.durable.clone();
    }
}

#[derive(Clone)]
pub(super) enum FileChange {
    Write { position: usize, bytes: Vec<u8> },
    SetLen(usize),
}

impl FileChange {
    /// Splits a write at one of the sector boundaries inside it.
    fn tear(self, random: &mut Rng) -> Vec<FileChange> {
        let FileChange::Write { position, mut bytes } = self else { return vec![self] };
        let cut = (position + random.usize(..=bytes.len())).next_multiple_of(SECTOR_BYTES);
        let rest = bytes.split_off((cut - position).min(bytes.len()));
        vec![
            FileChange::Write { position, bytes },
            FileChange::Write { position: cut, bytes: rest },
        ]
    }
}

impl Contents for Vec<u8> {
    type Change = FileChange;

    fn apply(&mut self, change: FileChange) {
        let extend_to = |file: &mut Vec<u8>, len: usize| {
            file.extend_from_slice(&vec![0; len.saturating_sub(file.len())]);
        };
        match change {
            FileChange::Write { bytes, .. } if bytes.is_empty() => {}
            FileChange::Write { position, bytes } => {
                extend_to(self, position + bytes.len());
                self[position..][..bytes.len()].copy_from_slice(&bytes);
            }
            FileChange::SetLen(len) => {
                extend_to(self, len);
                self.truncate(len);
            }
        }
    }
}

/// A creation, a removal, or with both names an atomic rename.
#[derive(Clone)]
pub(super) struct NameChange {
    pub node: Node,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl Contents for Names {
    type Change = NameChange;

    fn apply(&mut self, NameChange { node, from, to }: NameChange) {
        if let Some(from) = from.filter(|from| self.get(from).is_some_and(|old| old.is(&node))) {
            self.remove(&from);
        }
        self.extend(to.map(|to| (to, node)));
    }
}

impl Node {
    fn is(&self, other: &Node) -> bool {
        match (self, other) {
            (Node::File(this), Node::File(other)) => Arc::ptr_eq(this, other),
            (Node::Directory(this), Node::Directory(other)) => Arc::ptr_eq(this, other),
            _ => false,
        }
    }

    pub(super) fn bytes_used(&self) -> u64 {
        match self {
            Node::File(file) => file.lock().current.len() as u64,
            Node::Directory(names) => names.lock().current.values().map(Node::bytes_used).sum(),
        }
    }

    pub(super) fn sync_all(&self) {
        match self {
            Node::File(file) => file.lock().sync(),
            Node::Directory(names) => {
                let mut names = names.lock();
                names.sync();
                names.current.values().for_each(Node::sync_all);
            }
        }
    }

    pub(super) fn lose_power(&self, random: &mut Rng) {
        match self {
            Node::File(file) => {
                let mut file = file.lock();
                let unsynced = mem::take(&mut file.unsynced);
                file.unsynced = unsynced.into_iter().flat_map(|write| write.tear(random)).collect();
                file.lose_power(random);
            }
            Node::Directory(names) => {
                let mut names = names.lock();
                names.lose_power(random);
                names.current.values().for_each(|node| node.lose_power(random));
            }
        }
    }
}
