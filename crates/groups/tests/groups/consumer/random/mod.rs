//! Random histories of a group in which both protocols come and go, with lost responses, crashes
//! between any two records, compaction and changing topics.

mod clients;

use std::collections::BTreeSet;
use std::time::Duration;

use clients::Client;
use fastrand::Rng;
use klamm_wire::{PartitionId, Str};

use super::readers::{Partitions, Reader};
use crate::node::{Node, seconds, settings_with};
use crate::requests::Consumer;

const SEEDS: u64 = 100;
const STEPS: usize = 200;
/// The consumer protocol asks for the last two with a pattern, alone and beside a name.
const SUBSCRIPTIONS: [&[&str]; 4] =
    [&["orders"], &["refunds"], &["orders", "refunds"], &["refunds", "orders"]];

/// An application's instance, which may be restarted with either protocol.
struct Slot {
    client: Client,
    topics: &'static [&'static str],
}

struct World {
    random: Rng,
    node: Node,
    slots: Vec<Slot>,
    /// Of ten clients that start, how many are classic.
    classic_share: u8,
    changes_topics: bool,
    may_downgrade: bool,
}

impl World {
    fn new(seed: u64) -> World {
        let mut random = Rng::with_seed(seed);
        let may_downgrade = random.u8(..4) > 0;
        let node = Node::with(settings_with(&[
            ("group.consumer.assignment.interval.ms", ["0", "1000"][random.usize(..2)]),
            ("group.consumer.assignors", ["uniform", "range"][random.usize(..2)]),
            (
                "group.consumer.migration.policy",
                ["upgrade", "bidirectional"][may_downgrade as usize],
            ),
        ]));
        let (classic_share, changes_topics) = ([0, 5, 7, 8][random.usize(..4)], random.bool());
        let slots = Vec::new();
        let mut world = World { random, node, slots, classic_share, changes_topics, may_downgrade };
        for place in 0..world.random.usize(2..5) {
            let client = world.start_client(place);
            world.slots.push(Slot { client, topics: SUBSCRIPTIONS[2] });
        }
        world
    }

    /// Every other place is for a static member.
    fn start_client(&mut self, place: usize) -> Client {
        let instance = (place % 2 == 1).then(|| format!("instance-{place}"));
        if self.random.u8(..10) < self.classic_share {
            let consumer = instance.map_or(Consumer::new().version(9), |it| Consumer::named(&it));
            return Client::classic(consumer, self.random.bool());
        }
        let mut reader = Reader::new(&format!("reader-{}", self.random.u32(..)));
        reader.request.instance_id = instance.map(Into::into);
        Client::Consumer(reader)
    }

    fn step(&mut self) {
        let place = self.random.usize(..self.slots.len());
        let (node, random, slot) = (&mut self.node, &mut self.random, &mut self.slots[place]);
        let written = node.log.batches.len();
        // The coordinator dies, and only some of what it has just written survives.
        let crash = |node: &mut Node, random: &mut Rng| {
            let recent = node.log.batches[written..].iter().map(|it| it.header().record_count);
            let lost = random.usize(..=recent.sum::<i32>() as usize);
            let records = node.log.records();
            node.log.rewrite(&records[..records.len() - lost]);
            node.restart();
        };
        match random.u8(..100) {
            0..66 => slot.client.act(node, slot.topics, |_| true),
            66..70 => slot.client.act(node, slot.topics, |_| false),
            70..77 => slot.client.act(node, slot.topics, |node| {
                crash(node, random);
                false
            }),
            77..83 => {
                if random.u8(..4) > 0 {
                    slot.client.leave(node, random.bool());
                }
                if random.u8(..3) == 0 {
                    crash(node, random);
                }
                self.slots[place].client = self.start_client(place);
            }
            83..86 => {
                slot.topics = SUBSCRIPTIONS[random.usize(..4)];
                slot.client.unsettle();
            }
            86..95 => node.wait(Duration::from_millis(random.u64(..4000))),
            95 if self.changes_topics => node.grow_topic("orders", 1),
            96 if self.changes_topics => {
                node.delete_topic("refunds");
                node.create_topic("refunds");
                // Classic consumers know topics only by name, and so would go on to the new one.
                for slot in &mut self.slots {
                    slot.client.owned().retain(|it| node.image.topic(it.topic).is_some());
                }
            }
            _ => {
                node.log.compact(random.usize(..=node.log.records().len()), random.bool());
                node.restart();
            }
        }
        self.node.publish();
    }

    /// The group's members, and whether it is a consumer group.
    fn members(&mut self) -> (BTreeSet<Str>, bool) {
        match self.node.consumer_group() {
            Some(group) => (group.members.into_iter().map(|it| it.member_id).collect(), true),
            None => {
                let members = self.node.describe().into_iter().flat_map(|group| group.members);
                (members.map(|it| it.member_id).collect(), false)
            }
        }
    }

    /// Checks that no two members read a partition, and gives all that are read. A client that has
    /// been removed has been silent for so long that it has stopped by itself.
    fn read_partitions(&mut self) -> Partitions {
        let (members, _) = self.members();
        let mut read = Partitions::new();
        for Slot { client, .. } in &mut self.slots {
            if !members.contains(&client.id()) {
                client.owned().clear();
            }
            for partition in client.owned().iter() {
                assert!(read.insert(*partition), "{partition:?} has two readers");
            }
        }
        read
    }

    fn check_durability(&mut self) {
        let Some(live) = self.node.consumer_group() else { return };
        let mut successor = self.node.successor();
        successor.log.compact(usize::MAX, self.random.bool());
        successor.restart();
        assert_eq!(successor.consumer_group(), Some(live), "the compacted log holds the group");
    }

    /// With no more faults, every partition must come to be read and the group to rest.
    fn converge(&mut self) {
        if self.changes_topics {
            self.slots.iter_mut().for_each(|slot| slot.client.unsettle());
        }
        for _ in 0..40 {
            for place in 0..self.slots.len() {
                let slot = &mut self.slots[place];
                slot.client.act(&mut self.node, slot.topics, |_| true);
                self.read_partitions();
            }
            self.node.wait(seconds(1));
        }
        let topics = self.slots.iter().flat_map(|slot| slot.topics);
        let topics = topics.map(|name| self.node.image.topic_named(name).unwrap());
        let subscribed: Partitions = (topics.flat_map(|topic| {
            (0..topic.partition_count()).map(|index| PartitionId { topic: topic.id, index })
        }))
        .collect();
        assert_eq!(self.read_partitions(), subscribed, "every partition is read");

        let (members, is_consumer_group) = self.members();
        assert_eq!(members, self.slots.iter().map(|slot| slot.client.id()).collect());
        let state = if is_consumer_group { self.node.standing() } else { self.node.state() };
        assert!(state.starts_with("Stable"), "{state}");
        let is_classic = |slot: &Slot| matches!(slot.client, Client::Classic(_));
        if self.may_downgrade {
            assert_eq!(self.slots.iter().all(is_classic), !is_consumer_group);
        }
    }

    /// With no more requests, the group must expire and leave no record behind.
    fn fall_silent(&mut self) {
        self.node.wait(seconds(1200));
        self.node.log.compact(usize::MAX, false);
        assert_eq!(self.node.log.records(), []);
    }
}

#[test]
fn no_partition_has_two_readers_and_every_one_comes_to_have_one() {
    let mut conversions = 0;
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut world = World::new(seed);
        for step in 0..STEPS {
            let (members, was_consumer_group) = world.members();
            world.step();
            world.read_partitions();
            if step % 8 == 0 {
                world.check_durability();
            }
            conversions +=
                usize::from(!members.is_empty() && world.members().1 != was_consumer_group);
        }
        world.converge();
        world.fall_silent();
    }
    assert!(conversions > SEEDS as usize, "only {conversions} live groups were converted");
}
