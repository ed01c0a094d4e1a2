//! One run: the cluster forms, meets faults, and must recover.

use std::sync::Arc;
use std::time::Duration;

use klamm_controller::{CreateTopics, EnsureTopics, UncleanElection};
use klamm_metadata::{ImageVersion, TRANSACTIONS_TOPIC};
use klamm_replication::Acks;
use klamm_wire::NodeId;

use crate::broker::Broker;
use crate::check::Checker;
use crate::clients::{Consumer, Producer, Teller};
use crate::faults::FaultEvent;
use crate::history;
use crate::plan::{FAULTY_TIME, Plan, RECOVERY_TIME, TopicPlan, Workload};
use crate::quorum::{self, Quorum};
use crate::stage::{Event, Stage, note};

const REVIEW_INTERVAL: Duration = Duration::from_millis(500);
/// A run has some thousands, so this many means that something is going round in circles.
const EVENTS_MAX: u64 = 2_000_000;

pub(crate) struct World {
    pub(crate) plan: Plan,
    pub(crate) quorum: Quorum,
    /// In order of id, from 0.
    pub(crate) brokers: Vec<Broker>,
    pub(crate) producers: Vec<Producer>,
    pub(crate) consumers: Vec<Consumer>,
    pub(crate) tellers: Vec<Teller>,
    pub(crate) checker: Checker,
    pub(crate) is_faulty: bool,
    events: u64,
}

impl World {
    pub(crate) fn run(workload: Workload, stage: &mut Stage) {
        let mut world = World::new(workload, stage);
        world.form(stage);
        world.start_clients(stage);

        world.is_faulty = true;
        stage.within(300..1500, Event::Fault(FaultEvent::Unaimed));
        let end = stage.time() + FAULTY_TIME;
        while stage.time() < end {
            world.run_until_review(stage);
        }
        world.is_faulty = false;

        note!(stage, "faults stop");
        world.producers.iter_mut().for_each(Producer::finish);
        world.tellers.iter_mut().for_each(Teller::finish);
        while let Err((invariant, unrest)) = world.help_to_recover(stage) {
            if stage.time() > end + RECOVERY_TIME {
                return stage.violate(invariant, unrest);
            }
            world.run_until_review(stage);
        }
        note!(stage, "the cluster has recovered");
        world.check_at_rest(stage);
        stage.coverage.add("events", world.events);
    }

    fn new(workload: Workload, stage: &mut Stage) -> World {
        let plan = Plan::choose(workload, &mut stage.random);
        note!(stage, "{plan:?}");
        let settings = Arc::new(plan.settings());
        stage.after(REVIEW_INTERVAL, Event::Review);
        World {
            quorum: Quorum::start(settings.clone(), plan.nodes().collect(), stage),
            brokers: plan.nodes().map(|id| Broker::new(id, &plan, &settings, stage)).collect(),
            plan,
            producers: Vec::new(),
            consumers: Vec::new(),
            tellers: Vec::new(),
            checker: Checker::default(),
            is_faulty: false,
            events: 0,
        }
    }

    /// Waits for the brokers, and makes the topics.
    fn form(&mut self, stage: &mut Stage) {
        while self.quorum.image().brokers().len() < self.brokers.len() {
            self.step(stage);
        }
        quorum::ask(
            CreateTopics(self.plan.topics.iter().map(TopicPlan::to_request).collect()),
            stage,
        );
        let has_transfers = self.plan.workload.protocol().is_some();
        if has_transfers {
            quorum::ask(EnsureTopics(vec![TRANSACTIONS_TOPIC.into()]), stage);
        }
        let topics = self.plan.topics.len() + usize::from(has_transfers);
        while self.quorum.image().topics().len() < topics {
            self.step(stage);
            self.checker = Checker::new(&self.plan, self.quorum.image());
        }
    }

    fn start_clients(&mut self, stage: &mut Stage) {
        for id in self.checker.partitions() {
            let state = self.quorum.image().partition(id).expect("it was created");
            note!(stage, "{} is {}", self.checker.name(id), history::describe(state));
            let topic = &self.quorum.image().topic(id.topic).expect("it was created").name;
            let Some(plan) = self.plan.topics.iter().find(|it| *it.name == **topic) else {
                continue;
            };
            let second = [Some(Acks::InSync), Some(Acks::Leader), None][stage.random.usize(..3)];
            for acks in [Acks::InSync].into_iter().chain(second).filter(|_| !self.plan.is_alone()) {
                self.producers.push(Producer::start(self.producers.len(), id, acks, plan, stage));
            }
            let is_isolated = self.checker.follows_contents(id);
            self.consumers.push(Consumer::start(self.consumers.len(), id, is_isolated, stage));
        }
        let Some(protocol) = self.plan.workload.protocol() else { return };
        let partitions = Vec::from_iter(self.consumers.iter().map(|consumer| consumer.partition));
        // A third teller has the transactional id of the first.
        for number in 0..stage.random.usize(2..=3) {
            let names = (number, number % 2);
            self.tellers.push(Teller::start(names, protocol, partitions.clone(), stage));
        }
    }

    pub(crate) fn broker(&self, id: NodeId) -> &Broker {
        &self.brokers[id.0 as usize]
    }

    fn run_until_review(&mut self, stage: &mut Stage) {
        while !self.step(stage) {}
        self.check_candidates(stage);
    }

    /// Handles one event, and says whether it was a review.
    fn step(&mut self, stage: &mut Stage) -> bool {
        self.events += 1;
        assert!(self.events < EVENTS_MAX, "the run does not end");
        let World { quorum, checker, .. } = self;
        match stage.next_event() {
            Event::Broker(id, event) => {
                self.brokers[id.0 as usize].handle(event, quorum, checker, stage);
            }
            Event::Quorum(event) => {
                if let Some(unclean_elections) = quorum.handle(event, stage) {
                    self.note_commit(&unclean_elections, stage);
                }
            }
            Event::Producer(number, event) => {
                self.producers[number].handle(event, quorum.image(), checker, stage);
            }
            Event::Consumer(number, event) => {
                self.consumers[number].handle(event, quorum.image(), checker, stage);
            }
            Event::Teller(number, event) => {
                self.tellers[number].handle(event, quorum.image(), checker, stage);
            }
            Event::Fault(event) => self.handle_fault(event, stage),
            Event::Review => {
                stage.after(REVIEW_INTERVAL, Event::Review);
                return true;
            }
        }
        while let Some(moment) = stage.moments.pop() {
            self.take_aim(moment, stage);
        }
        false
    }

    fn note_commit(&mut self, unclean_elections: &[UncleanElection], stage: &mut Stage) {
        let image = self.quorum.image();
        let (before, _) = self.quorum.entry(ImageVersion(image.version().0 - 1));
        let (_, delta) = self.quorum.entry(image.version());
        for &id in &delta.changed_partitions {
            let Some((before, after)) = before.partition(id).zip(image.partition(id)) else {
                continue;
            };
            let is_unclean = unclean_elections.iter().any(|election| {
                election.index == id.index && *election.topic == self.topic_name(id)
            });
            history::note_change((id, self.checker.name(id)), before, after, is_unclean, stage);
            if is_unclean {
                self.checker.note_unclean_election(id, stage);
            }
        }
        let brokers = &self.brokers;
        self.checker.note_image(
            image,
            |state, node| brokers[node.0 as usize].health(state, image),
            stage,
        );
        self.check_candidates(stage);
    }

    fn check_candidates(&self, stage: &mut Stage) {
        for id in self.checker.partitions() {
            let state = self.quorum.image().partition(id).expect("topics are never deleted");
            for &node in state.in_sync.iter().chain(&state.eligible) {
                if let Some(replica) = self.broker(node).replica(id) {
                    self.checker.check_candidate(node, &replica, stage);
                }
            }
        }
    }
}
