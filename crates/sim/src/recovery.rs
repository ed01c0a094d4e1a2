//! What it means to have recovered, and the little that an operator may do towards it.

use klamm_controller::{DrainBroker, ElectLeaders};
use klamm_log::Offsets;
use klamm_metadata::{Drain, Partition};
use klamm_replication::Replica;
use klamm_wire::{NodeId, PartitionId};

use crate::Invariant;
use crate::check::Broken;
use crate::clients::Teller;
use crate::history::describe;
use crate::quorum::ask;
use crate::stage::Stage;
use crate::world::World;

impl World {
    /// Mends disks and undoes drains, and says what is not yet at rest.
    pub(crate) fn help_to_recover(&mut self, stage: &mut Stage) -> Result<(), Broken> {
        self.brokers.iter_mut().for_each(|broker| broker.mend(stage));
        for broker in self.quorum.image().brokers().filter(|broker| broker.drain != Drain::None) {
            ask(DrainBroker { broker: broker.id, drain: Drain::None }, stage);
        }
        for id in self.checker.partitions() {
            if self.checker.is_excused(id) && self.state(id).leader.is_none() && stage.one_in(4) {
                self.accept_loss(id, stage);
            }
        }

        let image = self.quorum.image();
        if let Some(broker) = self.brokers.iter().find(|broker| !broker.is_well(image)) {
            return Err((
                Invariant::TheClusterRecovers,
                format!("broker {} is not serving", broker.id),
            ));
        }
        for id in self.checker.partitions() {
            self.check_is_at_rest(id).map_err(|(invariant, unrest)| {
                let (name, state) = (self.checker.name(id), describe(self.state(id)));
                (invariant, format!("{name}: {unrest}; it is {state}{}", self.describe_logs(id)))
            })?;
        }
        match self.checker.is_any_excused() || self.tellers.iter().all(Teller::is_finished) {
            true => Ok(()),
            false => Err((Invariant::TheClusterRecovers, "a teller is stuck".into())),
        }
    }

    /// Only a partition that may have lost every copy needs an operator for this.
    fn accept_loss(&mut self, id: PartitionId, stage: &mut Stage) {
        let replicas = &self.state(id).replicas;
        let is_damaged =
            |&node| self.broker(node).replica(id).is_some_and(|it| it.log().is_damaged());
        if replicas.iter().all(is_damaged) {
            return self.replace_disks(replicas[0], stage);
        }
        let partitions = Some(vec![(self.topic_name(id), vec![id.index])]);
        ask(ElectLeaders { unclean: true, partitions }, stage);
    }

    fn describe_logs(&self, id: PartitionId) -> String {
        let describe = |(node, replica): (NodeId, Replica)| {
            let Offsets { start, end, .. } = replica.log().offsets();
            format!("; {node} has {start}..{end}, committed to {}", replica.high_watermark())
        };
        self.replicas(id).into_iter().map(describe).collect()
    }

    fn check_is_at_rest(&self, id: PartitionId) -> Result<(), (Invariant, &'static str)> {
        let require = |holds: bool, otherwise| {
            holds.then_some(()).ok_or((Invariant::TheClusterRecovers, otherwise))
        };
        let state = self.state(id);
        require(state.leader.is_some(), "it has no leader")?;
        require(state.in_sync.len() == state.replicas.len(), "a replica is out of sync")?;
        require(state.reassignment.is_none(), "its reassignment has not ended")?;
        require(state.directory_moves.is_empty(), "a move between directories has not ended")?;
        require(state.leader == Some(state.replicas[0]), "its preferred replica does not lead")?;

        let mut producers = self.producers.iter().filter(|producer| producer.partition == id);
        require(producers.all(|producer| producer.is_finished()), "a producer is stuck")?;
        let replicas = self.replicas(id);
        let holders = replicas.iter().map(|(node, _)| node);
        let are_assigned = holders.clone().all(|node| state.replicas.contains(node));
        require(are_assigned, "a broker keeps a replica that is not its own")?;
        require(holders.len() == state.replicas.len(), "a broker lacks its replica")?;
        let end = replicas[0].1.log().offsets().end;
        for (_, replica) in &replicas {
            require(replica.log().offsets().end == end, "its logs end at different offsets")?;
            require(replica.high_watermark() == end, "a high watermark is behind its log")?;
        }
        if replicas.iter().any(|(_, replica)| replica.last_stable_offset() < end) {
            // Where records were lost, it may take an operator to abort the transaction.
            let hanging = (Invariant::NoTransactionHangs, "a transaction stays open");
            return self.checker.is_any_excused().then_some(()).ok_or(hanging);
        }
        let mut consumers = self.consumers.iter().filter(|consumer| consumer.partition == id);
        require(consumers.all(|consumer| consumer.furthest >= end), "a consumer is stuck")
    }

    pub(crate) fn check_at_rest(&mut self, stage: &mut Stage) {
        for id in self.checker.partitions() {
            let replicas = self.replicas(id);
            self.checker.check_at_rest(id, &replicas, stage);
        }
        self.checker.check_transfers(stage);
        if !self.tellers.is_empty() {
            stage.count(match self.checker.is_any_excused() {
                true => "seeds whose transactions are excused",
                false => "seeds whose transactions are held to the promise",
            });
        }
    }

    /// The partition in the latest metadata.
    pub(crate) fn state(&self, id: PartitionId) -> &Partition {
        self.quorum.image().partition(id).expect("topics are never deleted")
    }

    pub(crate) fn topic_name(&self, id: PartitionId) -> String {
        self.quorum.image().topic(id.topic).expect("topics are never deleted").name.to_string()
    }

    fn replicas(&self, id: PartitionId) -> Vec<(NodeId, Replica)> {
        self.brokers.iter().filter_map(|broker| Some((broker.id, broker.replica(id)?))).collect()
    }
}
