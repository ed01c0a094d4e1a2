//! What can be done to one node, and how it is undone.

use anyhow::{Context, Result, ensure};

use super::disk;
use super::network::{Cut, Party};
use super::rig::Rig;
use crate::cluster::IDS;

/// The episodes' kinds of the same names describe these.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    Kill,
    Stop,
    Freeze,
    Isolate,
    Deaf,
    Mute,
    Firewall,
    SplitFrom(i32),
    Wipe,
    LowDisk,
    FullDisk,
}

impl Fault {
    pub(super) fn inflict(self, id: i32, rig: &mut Rig) -> Result<()> {
        rig.note(format_args!("node {id}: {self:?}"));
        let node = rig.cluster.node(id);
        match self {
            Self::Kill => node.kill(),
            Self::Stop => node.stop(),
            Self::Freeze => node.freeze(),
            Self::Isolate | Self::Deaf | Self::Mute | Self::Firewall | Self::SplitFrom(_) => {
                rig.network.cut(id, self.cuts(id));
                Ok(())
            }
            Self::Wipe => node.kill().and_then(|()| disk::wipe(&node.data_directory())),
            Self::LowDisk => rig.disk(id).shrink(disk::RESERVE_BYTES / 2),
            Self::FullDisk => {
                rig.may_give_up = Some(id);
                rig.disk(id).fill()
            }
        }
        .with_context(|| format!("node {id}"))
    }

    /// Does not wait for a node to serve, since that may take the healing of another.
    pub(super) fn heal(self, id: i32, rig: &mut Rig) -> Result<()> {
        rig.note(format_args!("node {id}: end of {self:?}"));
        match self {
            Self::Kill | Self::Stop | Self::Wipe => rig.cluster.node(id).launch(),
            Self::Freeze => rig.cluster.node(id).thaw(),
            Self::Isolate | Self::Deaf | Self::Mute | Self::Firewall | Self::SplitFrom(_) => {
                rig.network.mend(id);
                Ok(())
            }
            Self::LowDisk => {
                let free_bytes = rig.disk(id).free_bytes()?;
                ensure!(free_bytes < disk::RESERVE_BYTES, "the disk had {free_bytes} bytes free");
                rig.disk(id).make_room()
            }
            // A directory whose write has failed stays offline until a restart.
            Self::FullDisk => {
                rig.disk(id).make_room()?;
                rig.restart_after_disk_failure(id)
            }
        }
        .with_context(|| format!("node {id}"))
    }

    fn cuts(self, id: i32) -> Vec<Cut> {
        let victim = Party::Node(id);
        let others = IDS.into_iter().filter(|&other| other != id).map(Party::Node);
        let inward = |other| Cut::Bytes { from: other, to: victim };
        let outward = |other| Cut::Bytes { from: victim, to: other };
        match self {
            Self::Isolate => others.flat_map(|other| [inward(other), outward(other)]).collect(),
            Self::Deaf => others.map(inward).collect(),
            Self::Mute => others.chain([Party::Client]).map(outward).collect(),
            Self::Firewall => others.map(|other| Cut::Calls { from: other, to: victim }).collect(),
            Self::SplitFrom(other) => vec![inward(Party::Node(other)), outward(Party::Node(other))],
            _ => Vec::new(),
        }
    }
}
