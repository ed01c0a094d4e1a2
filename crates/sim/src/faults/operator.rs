//! What an operator asks for, with no regard for what else is going on.

use klamm_controller::{
    AlterConfigs, ConfigChange, ConfigResource, DrainBroker, ElectLeaders, MoveDirectories,
    Reassign, SetReplication,
};
use klamm_metadata::Drain;
use klamm_metadata::settings::{Edit, Operation};
use klamm_wire::{NodeId, Offset, PartitionId};

use crate::broker::BrokerEvent;
use crate::network::Place;
use crate::plan::pick;
use crate::quorum::ask;
use crate::stage::{Event, Stage};
use crate::world::World;

impl World {
    pub(super) fn reassign(&self, id: PartitionId, stage: &mut Stage) {
        let mut target: Vec<_> = self.plan.nodes().collect();
        stage.random.shuffle(&mut target);
        let usual = self.state(id).replication_factor();
        target.truncate(pick(&mut stage.random, &[usual, usual, 2, 3]));
        self.retarget(id, Some(target), stage);
    }

    /// With none under way, it starts one, at which the next fault may be aimed.
    pub(super) fn cancel_reassignment(&self, id: PartitionId, stage: &mut Stage) {
        match self.state(id).reassignment {
            Some(_) => self.retarget(id, None, stage),
            None => self.reassign(id, stage),
        }
    }

    fn retarget(&self, id: PartitionId, target: Option<Vec<NodeId>>, stage: &mut Stage) {
        let partitions = vec![(self.topic_name(id), id.index, target)];
        ask(Reassign { partitions, allow_replication_factor_change: true }, stage);
    }

    pub(super) fn toggle_drain(&self, victim: NodeId, stage: &mut Stage) {
        let drain = pick(&mut stage.random, &[Drain::Leaders, Drain::Replicas]);
        let drained = self.quorum.image().brokers().find(|broker| broker.drain != Drain::None);
        match drained.filter(|_| !stage.one_in(3)) {
            Some(drained) => ask(DrainBroker { broker: drained.id, drain: Drain::None }, stage),
            None => ask(DrainBroker { broker: victim, drain }, stage),
        }
    }

    pub(super) fn set_replication(&self, id: PartitionId, stage: &mut Stage) {
        let replication_factor = pick(&mut stage.random, &[1, 2, 3, 3, 4]);
        ask(SetReplication { topic: self.topic_name(id), replication_factor }, stage);
    }

    pub(super) fn set_min_in_sync(&self, id: PartitionId, stage: &mut Stage) {
        let operation = match stage.random.u8(..4) {
            0 => Operation::Delete,
            count => Operation::Set(count.to_string()),
        };
        let change =
            ConfigChange::Edit(vec![Edit { name: "min.insync.replicas".into(), operation }]);
        ask(AlterConfigs(vec![(ConfigResource::Topic(self.topic_name(id)), change)]), stage);
    }

    /// Naming the directory that the replica is in cancels a move.
    pub(super) fn move_directory(&self, id: PartitionId, broker: NodeId, stage: &mut Stage) {
        let state = self.state(id);
        let wants_own = state.directory_move_on(broker).is_some();
        let Some(registered) = self.quorum.image().broker(broker) else { return };
        let mut targets = registered.directories.iter().copied();
        if let Some(target) =
            targets.find(|&it| (state.directory_on(broker) == Some(it)) == wants_own)
        {
            ask(MoveDirectories { broker, moves: vec![(id, target)] }, stage);
        }
    }

    pub(super) fn delete_records(&self, id: PartitionId, stage: &mut Stage) {
        if self.checker.is_compacted(id) {
            return;
        }
        let producers = self.producers.iter().filter(|producer| producer.partition == id);
        let needs = producers.filter_map(|producer| producer.needs_records_from());
        let most = needs.chain(self.tellers.iter().map(|it| it.needs_records_from(id))).min();
        let most = most.unwrap_or_default().0;
        let below = Offset(stage.random.i64(most / 2..=most));
        if let Some(leader) = self.state(id).leader {
            let request = Event::Broker(leader, BrokerEvent::DeleteRecords(id, below));
            stage.send(Place::Clients, Place::Broker(leader), request);
        }
    }
}

pub(super) fn elect_preferred(stage: &mut Stage) {
    ask(ElectLeaders { unclean: false, partitions: None }, stage);
}
