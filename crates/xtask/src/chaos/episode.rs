//! One bout of harm, from a whole cluster back to a whole cluster.
//!
//! So at most one disk has been wiped at any time, which is fewer than `min.insync.replicas`.

use std::fmt;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use fastrand::Rng;

use super::fault::Fault;
use super::rig::Rig;
use crate::cluster::IDS;

/// A write that waits this long for a node that was stopped with notice counts as failed.
const ROLLING_PAUSE_MAX: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(super) enum Kind {
    /// SIGKILL
    Kill,
    /// SIGKILL again and again, while the node starts or soon after
    CrashLoop,
    /// SIGKILL to every node
    Blackout,
    /// SIGSTOP
    Freeze,
    /// SIGTERM and a restart for each node in turn
    Roll,
    /// Nothing passes between a node and the others, while clients still reach it
    Isolate,
    /// Nothing from the other nodes reaches a node
    Deaf,
    /// Nothing that a node sends arrives, not even at clients
    Mute,
    /// A node can call the others, but they cannot call it
    Firewall,
    /// Nothing passes between two nodes, while the third reaches both
    Split,
    /// SIGKILL, and a restart with an empty disk
    Wipe,
    /// A disk is below its reserve
    LowDisk,
    /// A disk refuses every write
    FullDisk,
    /// Overlapping faults on one node after another, of which one may be a wipe
    Storm,
}

impl Kind {
    pub(super) fn fills_a_disk(self) -> bool {
        matches!(self, Self::LowDisk | Self::FullDisk)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.to_possible_value().expect("none is hidden").get_name())
    }
}

pub(super) struct Outcome {
    pub(super) hit_quorum_leader: bool,
    /// The longest that a write waited.
    pub(super) pause: Duration,
    /// From the end of the harm until the cluster was whole.
    pub(super) recovery: Duration,
    /// Whether a node that came to no harm fell out of sync.
    pub(super) hurt_bystander: bool,
}

pub(super) fn run(kind: Kind, rig: &mut Rig, random: &mut Rng) -> Result<Outcome> {
    // The first is the victim, and half of the time it leads the quorum.
    let leader = rig.cluster.quorum_leader()?;
    let mut order: Vec<_> = IDS.into_iter().filter(|&id| id != leader).collect();
    random.shuffle(&mut order);
    order.insert(if random.bool() { 0 } else { random.usize(1..=2) }, leader);
    let victim = order[0];
    let harmed = match kind {
        Kind::Blackout | Kind::Roll | Kind::Storm => &order[..],
        Kind::Split => &order[..2],
        _ => &order[..1],
    };
    rig.note(format_args!("node {leader} leads the quorum"));

    match kind {
        Kind::Kill => ride_out(Fault::Kill, victim, rig, random),
        Kind::CrashLoop => crash_loop(victim, rig, random),
        Kind::Blackout => blackout(&order, rig, random),
        Kind::Freeze => ride_out(Fault::Freeze, victim, rig, random),
        Kind::Roll => roll(&order, rig),
        Kind::Isolate => ride_out(Fault::Isolate, victim, rig, random),
        Kind::Deaf => ride_out(Fault::Deaf, victim, rig, random),
        Kind::Mute => ride_out(Fault::Mute, victim, rig, random),
        Kind::Firewall => ride_out(Fault::Firewall, victim, rig, random),
        Kind::Split => split(victim, order[1], rig, random),
        Kind::Wipe => ride_out(Fault::Wipe, victim, rig, random),
        Kind::LowDisk => low_disk(victim, rig, random),
        Kind::FullDisk => ride_out(Fault::FullDisk, victim, rig, random),
        Kind::Storm => storm(&order, rig, random),
    }?;

    let healed = Instant::now();
    rig.await_whole()?;
    let recovery = healed.elapsed();
    rig.await_writes()?;
    let seen = rig.take_seen();
    let pause = seen.pause;
    rig.note(format_args!("whole after {recovery:.1?}; writes paused for {pause:.1?}"));
    ensure!(kind != Kind::Roll || pause < ROLLING_PAUSE_MAX, "a write waited for {pause:.1?}");
    let bystander = seen.behind.iter().find(|id| !harmed.contains(id));
    if let Some(id) = bystander {
        rig.note(format_args!("node {id} came to no harm, but fell out of sync"));
    }
    let hit_quorum_leader = harmed.contains(&leader);
    Ok(Outcome { hit_quorum_leader, pause, recovery, hurt_bystander: bystander.is_some() })
}

fn millis(random: &mut Rng, range: Range<u64>) -> Duration {
    Duration::from_millis(random.u64(range))
}

/// The fault lasts until the other two nodes have dropped the victim, and take writes without it.
fn ride_out(fault: Fault, victim: i32, rig: &mut Rig, random: &mut Rng) -> Result<()> {
    outlast(fault, victim, rig)?;
    rig.watch(millis(random, 0..1000))?;
    fault.heal(victim, rig)
}

fn outlast(fault: Fault, victim: i32, rig: &mut Rig) -> Result<()> {
    fault.inflict(victim, rig)?;
    rig.await_behind(&[victim])?;
    rig.await_writes()
}

/// Half of the time, the node must also start on that disk.
fn low_disk(victim: i32, rig: &mut Rig, random: &mut Rng) -> Result<()> {
    outlast(Fault::LowDisk, victim, rig)?;
    if random.bool() {
        Fault::Kill.inflict(victim, rig)?;
        Fault::Kill.heal(victim, rig)?;
        rig.cluster.node(victim).await_serving()?;
    }
    rig.watch(millis(random, 500..2000))?;
    Fault::LowDisk.heal(victim, rig)
}

/// Either of the two may be the one that is dropped.
fn split(victim: i32, other: i32, rig: &mut Rig, random: &mut Rng) -> Result<()> {
    let fault = Fault::SplitFrom(other);
    fault.inflict(victim, rig)?;
    rig.await_behind(&[victim, other])?;
    rig.await_writes()?;
    rig.watch(millis(random, 0..1000))?;
    fault.heal(victim, rig)
}

fn crash_loop(victim: i32, rig: &mut Rig, random: &mut Rng) -> Result<()> {
    for _ in 0..random.u8(3..7) {
        Fault::Kill.inflict(victim, rig)?;
        Fault::Kill.heal(victim, rig)?;
        let longest = if random.bool() { 100 } else { 1200 };
        rig.sleep(millis(random, 0..longest))?;
    }
    Ok(())
}

/// The nodes die far enough apart that their logs differ, and come back in any order.
fn blackout(order: &[i32], rig: &mut Rig, random: &mut Rng) -> Result<()> {
    let mut order = order.to_vec();
    for &id in &order {
        Fault::Kill.inflict(id, rig)?;
        rig.sleep(millis(random, 0..300))?;
    }
    random.shuffle(&mut order);
    for &id in &order {
        Fault::Kill.heal(id, rig)?;
        rig.sleep(millis(random, 0..1000))?;
    }
    Ok(())
}

fn roll(order: &[i32], rig: &mut Rig) -> Result<()> {
    for &id in order {
        rig.await_whole()?;
        Fault::Stop.inflict(id, rig)?;
        rig.await_writes()?;
        Fault::Stop.heal(id, rig)?;
    }
    Ok(())
}

/// Each fault begins while the one before is still in force, and ends after the next has begun. The
/// last hits the first's node again, before that has had time to recover.
fn storm(order: &[i32], rig: &mut Rig, random: &mut Rng) -> Result<()> {
    let mut faults = [Fault::Kill, Fault::Freeze, Fault::Isolate, Fault::Deaf, Fault::Mute];
    random.shuffle(&mut faults);
    if random.bool() {
        faults[random.usize(..3)] = Fault::Wipe;
    }
    let mut in_force: Option<(Fault, i32)> = None;
    for (&fault, &victim) in faults[..4].iter().zip(order.iter().cycle()) {
        fault.inflict(victim, rig)?;
        if let Some((earlier, its_victim)) = in_force.replace((fault, victim)) {
            rig.sleep(millis(random, 0..1000))?;
            earlier.heal(its_victim, rig)?;
        }
        rig.sleep(millis(random, 300..5000))?;
    }
    let (fault, victim) = in_force.expect("there was a fault");
    fault.heal(victim, rig)
}
