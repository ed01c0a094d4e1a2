//! The uniform assignor: as even as the subscriptions allow, and with as few moves as that takes.
//!
//! Members keep what they can. What has no owner goes to the least loaded reader. Then partitions
//! move from the most loaded holders to the least loaded readers, until no member has a partition
//! that a member with two fewer could read. With equal subscriptions that takes one round, and no
//! even assignment moves less.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::mem;

use klamm_wire::PartitionId;

use super::{Assignee, Partitions, Pool};

/// Bounds the work for subscriptions that overlap in a long chain, along which load seeps one link
/// in each round. The next assignment carries on from where this one stopped.
const ROUNDS_MAX: usize = 32;

/// A pool, and who has what of it.
struct Shares {
    pool: Pool,
    /// The last of a member's list is the first that it gives away.
    held: BTreeMap<usize, Vec<PartitionId>>,
    unowned: Vec<PartitionId>,
}

pub(super) fn assign(mut pools: Vec<Pool>, members: &[Assignee<'_>]) -> Vec<Partitions> {
    // What few members can take is placed first, and the rest then fills in around it.
    pools.sort_by_key(|pool| pool.readers.len());
    let mut loads = vec![0; members.len()];
    let mut pools = keep_previous(pools, members, &mut loads);
    pools.iter_mut().for_each(|shares| shares.place_unowned(&mut loads));
    for _ in 0..ROUNDS_MAX {
        // Pools with many readers go first, since they have the most places to shed load to.
        if pools.iter_mut().rev().map(|shares| shares.level(&mut loads)).sum::<usize>() == 0 {
            break;
        }
    }
    let mut targets = vec![Partitions::new(); members.len()];
    for (member, partitions) in pools.into_iter().flat_map(|shares| shares.held) {
        targets[member].extend(partitions);
    }
    targets
}

fn keep_previous(pools: Vec<Pool>, members: &[Assignee<'_>], loads: &mut [usize]) -> Vec<Shares> {
    let previous = members.iter().enumerate().flat_map(|(place, member)| {
        member.previous.iter().map(move |partition| (*partition, place))
    });
    let owners: BTreeMap<PartitionId, usize> = previous.collect();
    let share_out = |pool: Pool| {
        let (mut held, mut unowned) = (BTreeMap::<usize, Vec<_>>::new(), Vec::new());
        for partition in pool.topics.iter().flat_map(|topic| topic.partitions()) {
            match owners.get(&partition).filter(|it| pool.readers.binary_search(it).is_ok()) {
                Some(&owner) => {
                    held.entry(owner).or_default().push(partition);
                    loads[owner] += 1;
                }
                None => unowned.push(partition),
            }
        }
        // So that a member gives away some of each topic, and not the whole of one.
        held.values_mut().for_each(|kept| kept.sort_by_key(|partition| partition.index));
        Shares { pool, held, unowned }
    };
    pools.into_iter().map(share_out).collect()
}

impl Shares {
    fn place_unowned(&mut self, loads: &mut [usize]) {
        if self.unowned.is_empty() {
            return;
        }
        let mut takers = self.takers(loads);
        for partition in mem::take(&mut self.unowned) {
            self.give_to_least_loaded(partition, &mut takers, loads);
        }
    }

    /// Evens out the pool's readers as far as its partitions can, and says how many moved.
    ///
    /// The highest load only falls and the lowest only rises, so no member both gives and takes,
    /// and neither heap need hear of the other's changes.
    fn level(&mut self, loads: &mut [usize]) -> usize {
        let holders = self.held.iter().filter(|(_, partitions)| !partitions.is_empty());
        let mut givers: BinaryHeap<_> = holders.map(|(&it, _)| (loads[it], it)).collect();
        let (mut takers, mut moves) = (self.takers(loads), 0);
        while let Some((load, giver)) = givers.pop()
            && takers.peek().is_some_and(|Reverse((least, _))| least + 1 < load)
        {
            let Some(partition) = self.held.get_mut(&giver).and_then(Vec::pop) else { continue };
            loads[giver] -= 1;
            givers.push((loads[giver], giver));
            self.give_to_least_loaded(partition, &mut takers, loads);
            moves += 1;
        }
        moves
    }

    fn takers(&self, loads: &[usize]) -> BinaryHeap<Reverse<(usize, usize)>> {
        self.pool.readers.iter().map(|&reader| Reverse((loads[reader], reader))).collect()
    }

    fn give_to_least_loaded(
        &mut self,
        partition: PartitionId,
        takers: &mut BinaryHeap<Reverse<(usize, usize)>>,
        loads: &mut [usize],
    ) {
        let mut least = takers.peek_mut().expect("a pool has a reader");
        let Reverse((load, taker)) = &mut *least;
        *load += 1;
        loads[*taker] += 1;
        self.held.entry(*taker).or_default().push(partition);
    }
}
