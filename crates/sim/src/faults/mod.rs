//! Chooses what goes wrong, where and when.
//!
//! Replication bugs live in windows of a few milliseconds, which faults at random times would
//! seldom hit. So besides those, faults are aimed at the [`Moment`]s that open such windows.

mod machines;
mod messages;
mod operator;

use klamm_wire::{NodeId, PartitionId};

use crate::plan::pick;
use crate::stage::{Event, Stage, note};
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Kill,
    /// A kill or a power cut in the middle of the disk's work, which may be recovery.
    Crash,
    PowerCut,
    /// Of several brokers at once.
    Blackout,
    Wipe,
    /// Removes one log's files behind the back of its data directory.
    EraseLog,
    FailDisk,
    StallDisk,
    FillDisk,
    Freeze,
    Restart,
    /// A broker from some or all others, in one direction or both.
    Isolate,
    Delay,
    Flaky,
    DeposeController,
    Reassign,
    CancelReassignment,
    Drain,
    /// Forgets a broker that is down, which then comes back.
    Unregister,
    SetReplication,
    SetMinInSync,
    ElectPreferred,
    MoveDirectory,
    DeleteRecords,
}

impl Fault {
    pub(crate) const ALL: [Fault; 24] = [
        Fault::Kill,
        Fault::Crash,
        Fault::PowerCut,
        Fault::Blackout,
        Fault::Wipe,
        Fault::EraseLog,
        Fault::FailDisk,
        Fault::StallDisk,
        Fault::FillDisk,
        Fault::Freeze,
        Fault::Restart,
        Fault::Isolate,
        Fault::Delay,
        Fault::Flaky,
        Fault::DeposeController,
        Fault::Reassign,
        Fault::CancelReassignment,
        Fault::Drain,
        Fault::Unregister,
        Fault::SetReplication,
        Fault::SetMinInSync,
        Fault::ElectPreferred,
        Fault::MoveDirectory,
        Fault::DeleteRecords,
    ];
}

/// Something that has just happened to a partition.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Moment {
    /// Its followers may not know yet that the batch is committed.
    Acknowledged(PartitionId),
    Elected(PartitionId),
    /// Its leader is about to send a proposal to admit this follower.
    Proposing(PartitionId, NodeId),
    Admitted(PartitionId),
    BelowMinimum(PartitionId),
    Truncated(PartitionId, NodeId),
    /// A producer has asked this partition's coordinator to end a transaction.
    Ending(PartitionId),
    /// A transaction's verdict or marker is in its log, and not yet committed.
    Decided(PartitionId),
    /// A reassignment or a move between directories has begun.
    Moving(PartitionId),
}

#[derive(Clone, Copy)]
pub(crate) enum FaultEvent {
    Unaimed,
    /// At this broker, or else at the leader of the time.
    Strike(Fault, PartitionId, Option<NodeId>),
}

impl World {
    pub(crate) fn take_aim(&mut self, moment: Moment, stage: &mut Stage) {
        use Fault::{CancelReassignment, Crash, Isolate, Kill, PowerCut, Wipe};
        // One moment in `odds` is taken, within `delay`, and half of those by its worst fault.
        let (id, victim, odds, delay, worst) = match moment {
            Moment::Acknowledged(id) => (id, None, 50, 0..1, [Kill, PowerCut]),
            Moment::Elected(id) => (id, None, 4, 0..12, [Kill, Isolate]),
            Moment::Proposing(id, follower) => (id, Some(follower), 5, 0..3, [Wipe, PowerCut]),
            Moment::Admitted(id) => (id, None, 5, 0..8, [Kill, Kill]),
            Moment::BelowMinimum(id) => (id, None, 4, 0..1500, [Wipe, PowerCut]),
            Moment::Truncated(id, follower) => {
                (id, stage.random.bool().then_some(follower), 3, 0..3, [Kill, PowerCut])
            }
            Moment::Ending(id) => (id, None, 40, 0..20, [Kill, PowerCut]),
            Moment::Decided(id) => (id, None, 100, 0..8, [Kill, Isolate]),
            Moment::Moving(id) => (id, None, 2, 0..30, [CancelReassignment, Crash]),
        };
        if !self.is_faulty || !stage.one_in(odds) {
            return;
        }
        note!(stage, "a fault is aimed at {}", self.checker.name(id));
        stage.count("faults aimed at a moment");
        match (moment, self.state(id).leader) {
            (Moment::Proposing(..), Some(leader)) => messages::hold_reports(leader, stage),
            (Moment::Ending(_), Some(leader)) => messages::cut_followers(leader, &self.plan, stage),
            _ => {}
        }
        self.provoke_writes(id, stage);
        let faults = if stage.random.bool() { &worst[..] } else { &self.plan.faults };
        let strike = FaultEvent::Strike(pick(&mut stage.random, faults), id, victim);
        stage.within(delay, Event::Fault(strike));
    }

    pub(crate) fn handle_fault(&mut self, event: FaultEvent, stage: &mut Stage) {
        match event {
            _ if !self.is_faulty => {}
            FaultEvent::Unaimed => {
                let id = pick(&mut stage.random, &self.checker.partitions());
                let victim = pick(&mut stage.random, &self.state(id).replicas);
                let fault = pick(&mut stage.random, &self.plan.faults);
                self.provoke_writes(id, stage);
                stage.within(0..8, Event::Fault(FaultEvent::Strike(fault, id, Some(victim))));
                stage.within(0..self.plan.fault_gap_ms, Event::Fault(FaultEvent::Unaimed));
            }
            FaultEvent::Strike(fault, id, victim) => {
                let state = self.state(id);
                let any = pick(&mut stage.random, &state.replicas);
                let victim = victim.or(state.leader).unwrap_or(any);
                note!(stage, "FAULT {fault:?} for {} on {victim}", self.checker.name(id));
                stage.count("faults");
                self.strike(fault, id, victim, stage);
            }
        }
    }

    /// A fault matters most while a batch is on its way.
    fn provoke_writes(&mut self, id: PartitionId, stage: &mut Stage) {
        let producers = self.producers.iter_mut().filter(|producer| producer.partition == id);
        producers.for_each(|producer| producer.write(stage));
    }

    fn strike(&mut self, fault: Fault, id: PartitionId, victim: NodeId, stage: &mut Stage) {
        let broker = &mut self.brokers[victim.0 as usize];
        match fault {
            Fault::Kill => broker.kill(stage),
            Fault::Crash => self.crash_at_disk(victim, stage),
            Fault::PowerCut => self.cut_power(&[victim], stage),
            Fault::Blackout => self.black_out(stage),
            Fault::Wipe => self.wipe(victim, stage),
            Fault::EraseLog => self.erase_log(id, victim, stage),
            Fault::FailDisk => self.fail_disk(victim, stage),
            Fault::StallDisk => broker.any_disk(stage).stall(stage),
            Fault::FillDisk => broker.any_disk(stage).fill(stage),
            Fault::Freeze => broker.freeze(stage),
            Fault::Restart => broker.begin_to_stop(stage),
            Fault::Isolate => messages::isolate(victim, &self.plan, stage),
            Fault::Delay => messages::delay(victim, stage),
            Fault::Flaky => messages::make_flaky(stage),
            Fault::DeposeController => self.quorum.depose(stage),
            Fault::Reassign => self.reassign(id, stage),
            Fault::CancelReassignment => self.cancel_reassignment(id, stage),
            Fault::Drain => self.toggle_drain(victim, stage),
            Fault::Unregister => self.unregister(stage),
            Fault::SetReplication => self.set_replication(id, stage),
            Fault::SetMinInSync => self.set_min_in_sync(id, stage),
            Fault::ElectPreferred => operator::elect_preferred(stage),
            Fault::MoveDirectory => self.move_directory(id, victim, stage),
            Fault::DeleteRecords => self.delete_records(id, stage),
        }
    }
}
