//! What the assignors promise, on seeded random groups.

use fastrand::Rng;
use klamm_wire::Uuid;

use super::*;

const SEEDS: u64 = 400;

#[derive(Debug)]
struct Group {
    subscriptions: Vec<BTreeSet<TopicSize>>,
    /// Each member's instance id, subscription and target.
    members: Vec<(Option<String>, usize, Partitions)>,
}

fn topic(number: u128, partitions: i32) -> TopicSize {
    TopicSize { id: TopicId(Uuid(number)), partitions }
}

impl Group {
    /// The previous targets are arbitrary: they overlap, and name partitions that do not exist.
    fn random(random: &mut Rng, subscriptions: usize) -> Group {
        let topics: Vec<_> = (0..5).map(|number| topic(number, random.i32(1..12))).collect();
        let mut subscription = |_| topics.iter().copied().filter(|_| random.bool()).collect();
        let subscriptions: Vec<_> = (0..subscriptions).map(&mut subscription).collect();
        let members = (0..subscriptions.len() + random.usize(..8)).map(|place| {
            let previous = (0..random.usize(..20)).map(|_| PartitionId {
                topic: TopicId(Uuid(random.u128(..6))),
                index: random.i32(0..12),
            });
            (None, place % subscriptions.len(), previous.collect())
        });
        Group { members: members.collect(), subscriptions }
    }

    /// Checks that each partition gets one reader, and says how many were taken from a member.
    fn assign(&mut self, assignor: Assignor) -> usize {
        let members = self.members.iter().map(|(instance, subscription, previous)| Assignee {
            instance: instance.as_deref(),
            subscription: *subscription,
            previous,
        });
        let targets = assignor.assign(&self.subscriptions, &members.collect::<Vec<_>>());
        let all: Partitions =
            self.subscriptions.iter().flatten().flat_map(|it| it.partitions()).collect();
        let mut given: Vec<_> = targets.iter().flatten().collect();
        given.sort();
        assert!(given.into_iter().eq(&all), "each partition is given once: {self:?}");
        let mut taken = 0;
        for (place, target) in targets.into_iter().enumerate() {
            assert!(target.iter().all(|it| self.reads(place, it)), "{self:?}");
            taken += self.members[place].2.difference(&target).count();
            self.members[place].2 = target;
        }
        taken
    }

    fn reads(&self, member: usize, partition: &PartitionId) -> bool {
        self.subscriptions[self.members[member].1].iter().any(|topic| topic.id == partition.topic)
    }

    fn loads(&self) -> Vec<usize> {
        self.members.iter().map(|(_, _, target)| target.len()).collect()
    }

    fn indexes(&self, member: usize, topic: TopicSize) -> Vec<i32> {
        self.members[member].2.iter().filter(|it| it.topic == topic.id).map(|it| it.index).collect()
    }
}

#[test]
fn uniform_leaves_no_move_that_would_even_the_load_and_then_moves_nothing() {
    for seed in 0..SEEDS {
        let mut group = Group::random(&mut Rng::with_seed(seed), 1 + seed as usize % 5);
        group.assign(Assignor::Uniform);
        let loads = group.loads();
        for (_, _, target) in &group.members {
            for poorer in (0..loads.len()).filter(|it| loads[*it] + 1 < target.len()) {
                assert!(!target.iter().any(|it| group.reads(poorer, it)), "seed {seed}: {group:?}");
            }
        }
        assert_eq!(group.assign(Assignor::Uniform), 0, "seed {seed}");
    }
}

#[test]
fn uniform_moves_the_least_that_it_can_among_equal_subscriptions() {
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let mut group = Group::random(&mut random, 1);
        group.assign(Assignor::Uniform);
        let total: usize = group.loads().iter().sum();
        group.members.retain(|_| random.u8(..4) > 0);
        group.members.extend((0..random.usize(1..4)).map(|_| (None, 0, Partitions::new())));
        random.shuffle(&mut group.members);

        // The least is moved if those that have the most get the spare partitions.
        let mut loads = group.loads();
        loads.sort_by(|a, b| b.cmp(a));
        let quota = |rank| total / loads.len() + usize::from(rank < total % loads.len());
        let excess = loads.iter().enumerate().map(|(rank, load)| load.saturating_sub(quota(rank)));
        assert_eq!(group.assign(Assignor::Uniform), excess.sum(), "seed {seed}");
    }
}

#[test]
fn uniform_gives_a_newcomer_some_of_each_topic() {
    let topics = [topic(1, 4), topic(2, 4)];
    let member = (None, 0, Partitions::new());
    let mut group = Group { subscriptions: vec![topics.into()], members: vec![member.clone()] };
    group.assign(Assignor::Uniform);
    group.members.push(member);
    group.assign(Assignor::Uniform);
    assert_eq!(topics.map(|topic| group.indexes(1, topic)), [[2, 3], [2, 3]]);
}

#[test]
fn range_cuts_each_topic_into_even_runs_and_topics_of_one_size_alike() {
    for seed in 0..SEEDS {
        let mut group = Group::random(&mut Rng::with_seed(seed), 1 + seed as usize % 5);
        let twins = [topic(10, 7), topic(11, 7)];
        group.subscriptions.iter_mut().step_by(2).for_each(|topics| topics.extend(twins));
        group.assign(Assignor::Range);
        for (place, (_, subscription, _)) in group.members.iter().enumerate() {
            assert_eq!(group.indexes(place, twins[0]), group.indexes(place, twins[1]));
            for topic in &group.subscriptions[*subscription] {
                let reads = |it: &&(_, usize, _)| group.subscriptions[it.1].contains(topic);
                let (size, readers) =
                    (topic.partitions as usize, group.members.iter().filter(reads).count());
                let run = group.indexes(place, *topic);
                assert!((size / readers..=size.div_ceil(readers)).contains(&run.len()), "{seed}");
                assert!(run.is_sorted_by(|a, b| a + 1 == *b), "seed {seed}: {run:?}");
            }
        }
    }
}

#[test]
fn range_gives_static_members_the_same_runs_whatever_their_member_ids() {
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let mut group = Group::random(&mut random, 1 + seed as usize % 5);
        for (place, member) in group.members.iter_mut().enumerate().skip(1) {
            member.0 = Some(format!("instance-{place}"));
        }
        group.assign(Assignor::Range);
        random.shuffle(&mut group.members);
        assert_eq!(group.assign(Assignor::Range), 0, "seed {seed}");
    }
}

#[test]
fn thousands_of_members_with_overlapping_subscriptions_are_evened_out() {
    let subscriptions =
        (0..200).map(|first| (0..10).map(|it| topic((first + it) % 200, 100)).collect());
    let members = (0..200).map(|place| (None, place, Partitions::new()));
    let mut group = Group { subscriptions: subscriptions.collect(), members: members.collect() };
    group.assign(Assignor::Uniform);
    group.members.extend((200..4000).map(|place| (None, place % 200, Partitions::new())));
    group.assign(Assignor::Uniform);
    assert!(group.loads().iter().all(|load| (3..=7).contains(load)), "{:?}", group.loads());
}
