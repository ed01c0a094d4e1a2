//! The controller's decisions, on images built by replaying them.

mod brokers;
mod configs;
mod placement;
mod topics;

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_controller::{Controller, Draft, NewTopic, Refusal, Registration};
use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{Change, Entry, Image, Origin, Partition, Record, Topic};
use klamm_wire::{BrokerEpoch, ErrorCode, NodeId, Uuid};

struct Cluster {
    controller: Controller,
    image: Image,
}

impl Cluster {
    /// Brokers 1 to `brokers`, with no racks.
    fn new(brokers: i32, settings: &[(&str, &str)]) -> Cluster {
        let controller = Controller::new(broker_settings(settings), BTreeSet::new(), 7);
        let mut cluster = Cluster { controller, image: Image::default() };
        for id in 1..=brokers {
            cluster.restart(id);
        }
        cluster
    }

    /// Decides, and commits through the stored form as the quorum does.
    fn run<T>(&mut self, decide: impl FnOnce(&mut Draft) -> T) -> T {
        let mut draft = self.controller.draft(&self.image);
        let reply = decide(&mut draft);
        let changes = vec![Change { origin: Origin::default(), records: draft.finish().0 }];
        let entry = Entry { decided_on: self.image.version(), changes }.to_bytes();
        self.image = self.image.replay(&Entry::from_bytes(&entry).unwrap()).unwrap().unwrap().0;
        reply
    }

    /// The code with which `decide` is refused, having recorded nothing.
    #[track_caller]
    fn refused<T>(&mut self, decide: impl FnOnce(&mut Draft) -> Result<T, Refusal>) -> ErrorCode {
        let mut draft = self.controller.draft(&self.image);
        let refusal = decide(&mut draft).err().expect("it should be refused");
        assert_eq!(draft.finish().0, []);
        refusal.code
    }

    fn restart(&mut self, id: i32) -> BrokerEpoch {
        let incarnation = Uuid(self.image.version().0.into());
        self.run(|draft| draft.register_broker(Registration { incarnation, ..registration(id) }))
            .unwrap()
    }

    fn epoch(&self, id: i32) -> BrokerEpoch {
        self.image.broker(NodeId(id)).unwrap().epoch
    }

    fn fence(&mut self, id: i32) {
        let mut broker = Arc::unwrap_or_clone(self.image.broker(NodeId(id)).unwrap().clone());
        broker.fenced = true;
        self.image.apply(&Record::Broker(broker)).unwrap();
    }

    fn create(&mut self, topic: NewTopic) -> Arc<Topic> {
        self.run(|draft| draft.create_topics(&[topic])).remove(0).unwrap()
    }

    fn first_partition(&self, topic: &str) -> &Partition {
        self.image.topic_named(topic).unwrap().partition(0).unwrap()
    }
}

fn broker_settings(pairs: &[(&str, &str)]) -> Arc<BrokerSettings> {
    Arc::new(BrokerSettings::from_pairs(pairs.iter().copied()).unwrap())
}

fn registration(id: i32) -> Registration {
    let directories = vec![Uuid(id as u128)];
    Registration { id: NodeId(id), directories, ..Registration::default() }
}

fn nodes(ids: &[i32]) -> Vec<NodeId> {
    ids.iter().copied().map(NodeId).collect()
}

fn named(name: &str) -> NewTopic {
    NewTopic { name: name.into(), ..NewTopic::default() }
}

fn sized(name: &str, partitions: i32, replicas: i16) -> NewTopic {
    NewTopic { partitions: Some(partitions), replication_factor: Some(replicas), ..named(name) }
}

fn assigned(name: &str, assignments: &[(i32, &[i32])]) -> NewTopic {
    let assignments = assignments.iter().map(|&(index, ids)| (index, nodes(ids))).collect();
    NewTopic { assignments, ..named(name) }
}
