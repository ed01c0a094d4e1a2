//! The range assignor: each topic is cut into one run of partitions for each of its readers.
//!
//! Topics with the same readers and the same size are cut alike, so that a member has the same keys
//! of all of them and can join them. Static members are taken in the order of their instance ids,
//! so they keep their runs across restarts.

use super::{Assignee, Partitions, Pool};

pub(super) fn assign(pools: Vec<Pool>, members: &[Assignee<'_>]) -> Vec<Partitions> {
    let mut targets = vec![Partitions::new(); members.len()];
    for Pool { topics, mut readers } in pools {
        readers.sort_by_key(|&it| (members[it].instance.is_none(), members[it].instance));
        for topic in topics {
            let size = topic.partitions as usize;
            let (share, spare) = (size / readers.len(), size % readers.len());
            let mut partitions = topic.partitions();
            for (rank, &reader) in readers.iter().take(size).enumerate() {
                targets[reader].extend(partitions.by_ref().take(share + usize::from(rank < spare)));
            }
        }
    }
    targets
}
