//! Random requests, silences, failed writes and crashes, with invariants checked after each.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use klamm_coordinator::Unavailable;
use klamm_groups::{GroupSettings, Reply};
use klamm_wire::ErrorCode;

use crate::node::{Call, Node, seconds, settings};
use crate::requests::{Consumer, GROUP, REBALANCE, SESSION, subscription};

const SEEDS: u64 = 60;
const STEPS: usize = 250;
const CONSUMERS: usize = 4;
const TOPICS: [&str; 2] = ["orders", "refunds"];

struct World {
    random: Rng,
    node: Node,
    consumers: Vec<Consumer>,
    /// The requests that are waiting, and who sent each.
    waiting: BTreeMap<Call, usize>,
    /// The last acknowledged commit to each topic that is still there.
    acknowledged: BTreeMap<&'static str, i64>,
    stable_steps: usize,
}

fn new_consumer(random: &mut Rng) -> Consumer {
    let consumer = match random.u8(..4) {
        0 => Consumer::new(),
        1 => Consumer::new().version(9),
        _ => Consumer::named(["ada", "bob"][random.usize(..2)]).version(random.i16(8..=9)),
    };
    let assignors: [&[&str]; 4] =
        [&["range"], &["range", "sticky"], &["sticky", "range"], &["sticky"]];
    consumer.using(assignors[random.usize(..4)])
}

impl World {
    fn new(seed: u64) -> World {
        let mut random = Rng::with_seed(seed);
        let node = Node::with(GroupSettings {
            initial_rebalance_delay: seconds(random.u64(..2) * 3),
            members_max: random.usize(2..8),
            offsets_retention_ms: i64::MAX,
            retention_check_interval: seconds(30),
            ..settings()
        });
        let consumers = (0..CONSUMERS).map(|_| new_consumer(&mut random)).collect();
        let (waiting, acknowledged) = Default::default();
        World { random, node, consumers, waiting, acknowledged, stable_steps: 0 }
    }

    fn step(&mut self) {
        let who = self.random.usize(..CONSUMERS);
        let consumer = self.consumers[who].clone();
        let topic = TOPICS[self.random.usize(..2)];
        let node = &mut self.node;
        node.log.broken = self.random.u8(..30) == 0;
        match self.random.u8(..100) {
            0..30 => _ = self.waiting.insert(node.send_join(&consumer), who),
            30..55 => _ = self.waiting.insert(node.send_sync(&consumer.sync_request()), who),
            55..62 => {
                _ = node.try_run(|groups, step, _| {
                    groups.heartbeat(step, &consumer.heartbeat_request())
                });
            }
            62..74 => {
                let offset = self.random.i64(0..1000);
                let request = consumer.commit_request(topic, offset);
                let outcome = node
                    .try_run(|groups, step, image| groups.commit_offsets(step, image, 9, &request));
                if outcome.is_ok_and(|it| it.topics[0].partitions[0].error_code == ErrorCode::NONE)
                {
                    self.acknowledged.insert(topic, offset);
                }
            }
            74..78 => {
                _ = node
                    .try_run(|groups, step, _| groups.leave(step, GROUP, &[consumer.identity()]))
            }
            78..82 => self.consumers[who] = new_consumer(&mut self.random),
            82..84 => self.consumers[who] = consumer.with_metadata(subscription(topic)),
            84..93 => node.wait(Duration::from_millis(self.random.u64(..5_000))),
            93..96 => node.wait(if self.random.bool() { SESSION } else { REBALANCE }),
            96 => {
                if node.try_run(|groups, step, _| groups.delete_group(step, GROUP)) == Ok(Ok(())) {
                    self.acknowledged.clear();
                }
            }
            97 => {
                node.delete_topic(topic);
                node.create_topic(topic);
                node.publish();
                self.acknowledged.remove(topic);
            }
            _ => node.restart(),
        }
        node.log.broken = false;
        if node.shard.active_epoch() == Err(Unavailable::Unloaded) {
            node.restart();
        }
        self.deliver_answers();
    }

    fn deliver_answers(&mut self) {
        for (call, who) in self.waiting.extract_if(.., |call, _| !self.node.is_waiting(*call)) {
            let consumer = &mut self.consumers[who];
            let Ok(Reply::Join(response)) = &self.node.answers[&call] else { continue };
            consumer.learn(response);
            match response.error_code {
                ErrorCode::UNKNOWN_MEMBER_ID | ErrorCode::FENCED_INSTANCE_ID => {
                    consumer.join.member_id = "".into();
                }
                ErrorCode::NONE => {
                    assert!(response.protocol_name.is_some() && !response.leader.is_empty());
                    let leads = response.leader == response.member_id;
                    assert_eq!(consumer.members.contains(&consumer.id()), leads, "{response:?}");
                }
                _ => {}
            }
        }
    }

    fn check(&mut self) {
        let acknowledged: Vec<_> =
            self.acknowledged.iter().map(|(topic, offset)| format!("{topic}-0={offset}")).collect();
        let mut successor = self.node.successor();
        assert_eq!(self.node.offsets(), acknowledged, "the offsets are those acknowledged");
        assert_eq!(successor.offsets(), acknowledged, "the offsets are durable");

        let Some(live) = self.node.describe() else {
            return assert_eq!(successor.describe(), None, "a group that is gone stays gone");
        };
        let mut instances: Vec<_> =
            live.members.iter().flat_map(|it| &it.group_instance_id).collect();
        instances.sort();
        assert!(instances.is_sorted_by(|a, b| a < b), "an instance is one member: {live:?}");

        let stable = live.group_state == "Stable";
        let emptied = live.group_state == "Empty" && !live.protocol_type.is_empty();
        if stable || emptied {
            assert_eq!(self.waiting, BTreeMap::new(), "nothing waits in a group at rest");
            let oversized = live.members.len() > self.node.settings.members_max;
            assert!(oversized || successor.describe() == Some(live), "a group at rest is durable");
        }
        self.stable_steps += usize::from(stable);
    }

    /// With no more requests, every member must time out and every request be answered.
    fn fall_silent(&mut self) {
        self.node.wait(seconds(600));
        assert_eq!(self.node.answers.len(), self.node.calls, "every request is answered");
        assert!(matches!(&*self.node.state(), "Empty 0" | "Dead"), "{:?}", self.node.describe());
    }
}

#[test]
fn every_request_is_answered_once_and_replay_gives_the_live_state() {
    let mut stable_steps = 0;
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut world = World::new(seed);
        for _ in 0..STEPS {
            world.step();
            world.check();
        }
        world.fall_silent();
        stable_steps += world.stable_steps;
    }
    assert!(stable_steps > SEEDS as usize * STEPS / 20, "only {stable_steps} steps were stable");
}
