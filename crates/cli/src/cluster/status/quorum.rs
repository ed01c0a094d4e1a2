//! The metadata quorum's part of the status.

use klamm_client::{Quorum, QuorumMember};
use klamm_wire::NodeId;
use serde::Serialize;

use crate::output::{list, optional, span, table};

#[derive(Serialize)]
pub(super) struct QuorumStatus {
    leader: Option<NodeId>,
    epoch: Option<i32>,
    voters: Vec<VoterRow>,
}

#[derive(Serialize)]
struct VoterRow {
    id: NodeId,
    address: Option<String>,
    /// How many entries of the metadata log it lacks.
    lag: Option<i64>,
    silent_ms: Option<u64>,
}

/// How long ago the leader last heard from `member`.
pub(super) fn silent_ms(quorum: &Quorum, member: &QuorumMember) -> Option<u64> {
    Some((quorum.leading_member()?.heard_at? - member.heard_at?).max(0) as u64)
}

impl QuorumStatus {
    pub(super) fn of(quorum: &Quorum) -> QuorumStatus {
        let end = quorum.leading_member().and_then(|it| it.log_end);
        let voters = quorum.voters.iter().map(|voter| VoterRow {
            id: voter.id,
            address: voter.listener.as_ref().map(|(_, address)| address.to_string()),
            lag: end.zip(voter.log_end).map(|(end, own)| (end - own).max(0)),
            silent_ms: silent_ms(quorum, voter),
        });
        let epoch = quorum.leader.map(|_| quorum.epoch);
        QuorumStatus { leader: quorum.leader, epoch, voters: voters.collect() }
    }

    pub(super) fn summary(&self) -> String {
        let voters = list(self.voters.iter().map(|it| it.id));
        match (self.leader, self.voters.len()) {
            (Some(leader), _) => format!("node {leader} leads voters {voters}"),
            (None, 0) => "no answer, so perhaps no leader".into(),
            (None, count) => format!(
                "no leader: nothing can change or fail over until {} of voters {voters} are up",
                count / 2 + 1
            ),
        }
    }

    pub(super) fn table(&self) -> Option<String> {
        let rows = self.voters.iter().map(|it| {
            [
                it.id.to_string(),
                optional(it.address.as_ref()),
                optional(it.lag),
                optional(it.silent_ms.map(|ms| format!("{} ago", span(ms / 1000)))),
            ]
        });
        (!self.voters.is_empty()).then(|| table(["VOTER", "ADDRESS", "LAG", "HEARD"], rows))
    }
}
