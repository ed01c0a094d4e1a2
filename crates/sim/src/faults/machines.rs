//! The faults that damage copies. Unless the plan is reckless, one that would damage more than a
//! partition can bear becomes a mere kill.

use klamm_controller::UnregisterBroker;
use klamm_wire::{NodeId, PartitionId};

use crate::quorum::ask;
use crate::stage::Stage;
use crate::world::World;

type Copy = (PartitionId, NodeId);

impl World {
    pub(super) fn cut_power(&mut self, victims: &[NodeId], stage: &mut Stage) {
        for &victim in victims {
            let is_allowed = self.damage(self.unsynced_copies(victim), stage);
            let broker = &mut self.brokers[victim.0 as usize];
            if is_allowed { broker.lose_power(stage) } else { broker.kill(stage) }
        }
    }

    pub(super) fn black_out(&mut self, stage: &mut Stage) {
        let mut victims: Vec<_> = self.plan.nodes().collect();
        stage.random.shuffle(&mut victims);
        victims.truncate(stage.random.usize(2..=victims.len() + 2));
        self.cut_power(&victims, stage);
        if stage.random.bool() {
            self.quorum.depose(stage);
        }
    }

    /// The power goes too, if that does no damage.
    pub(super) fn crash_at_disk(&mut self, victim: NodeId, stage: &mut Stage) {
        let partitions = self.checker.partitions();
        let loses_power = partitions.into_iter().all(|id| self.checker.syncs_every_record(id));
        self.brokers[victim.0 as usize].any_disk(stage).crash_soon(loses_power, stage);
    }

    pub(super) fn wipe(&mut self, victim: NodeId, stage: &mut Stage) {
        let only = stage.random.bool().then(|| stage.random.usize(..self.plan.directories));
        let is_allowed = self.damage(self.copies(victim, only), stage);
        let broker = &mut self.brokers[victim.0 as usize];
        if is_allowed { broker.wipe(only, stage) } else { broker.kill(stage) }
    }

    /// Gives up a damaged log that is a partition's only copy, whatever else that costs.
    pub(crate) fn replace_disks(&mut self, node: NodeId, stage: &mut Stage) {
        for (id, node) in self.copies(node, None) {
            self.checker.note_damage(id, node, stage);
        }
        self.brokers[node.0 as usize].wipe(None, stage);
    }

    pub(super) fn erase_log(&mut self, id: PartitionId, victim: NodeId, stage: &mut Stage) {
        let is_allowed = self.damage(vec![(id, victim)], stage);
        let (broker, name) = (&mut self.brokers[victim.0 as usize], self.checker.name(id));
        if is_allowed { broker.erase_log(name, stage) } else { broker.kill(stage) }
    }

    pub(super) fn fail_disk(&mut self, victim: NodeId, stage: &mut Stage) {
        let disk = stage.random.usize(..self.plan.directories);
        let is_allowed = self.damage(self.copies(victim, Some(disk)), stage);
        let broker = &mut self.brokers[victim.0 as usize];
        if is_allowed { broker.fail_disk(disk, stage) } else { broker.kill(stage) }
    }

    /// That tells the controller not to wait for the broker's copies, so they count as damaged.
    pub(super) fn unregister(&mut self, stage: &mut Stage) {
        let fenced = self.quorum.image().brokers().find(|broker| broker.fenced);
        if let Some(node) = fenced.map(|broker| broker.id)
            && self.damage(self.copies(node, None), stage)
        {
            ask(UnregisterBroker(node), stage);
        }
    }

    /// Counts all of `copies` as damaged, or says that they must be left alone.
    fn damage(&mut self, copies: Vec<Copy>, stage: &mut Stage) -> bool {
        let is_bearable = copies.iter().all(|&(id, node)| self.checker.can_bear(id, node));
        if is_bearable || self.plan.is_reckless {
            copies.into_iter().for_each(|(id, node)| self.checker.note_damage(id, node, stage));
        }
        is_bearable || self.plan.is_reckless
    }

    /// The copies that are on one disk of `node` or are moving to it, or all that it has.
    fn copies(&self, node: NodeId, disk: Option<usize>) -> Vec<Copy> {
        let is_there = |&id: &PartitionId| {
            let state = self.state(id);
            let is_on = |disk| self.broker(node).disk(disk).holds(state, node);
            state.replicas.contains(&node) && disk.is_none_or(is_on)
        };
        self.checker.partitions().into_iter().filter(is_there).map(|id| (id, node)).collect()
    }

    /// The copies that a power cut may rob of records that they have vouched for.
    fn unsynced_copies(&self, node: NodeId) -> Vec<Copy> {
        let mut copies = self.copies(node, None);
        let is_clean = self.broker(node).has_stopped_cleanly();
        copies.retain(|&(id, _)| !is_clean && !self.checker.syncs_every_record(id));
        copies
    }
}
