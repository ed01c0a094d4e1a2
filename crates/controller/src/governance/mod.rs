//! Rules and teams: changing them, and holding topics to them.

mod alter;
mod judge;

use std::sync::Arc;

use klamm_metadata::{Record, TeamBytes};
use klamm_wire::{BrokerEpoch, NodeId};
use serde::{Deserialize, Serialize};

pub use alter::{AlterGovernance, RULES_MAX, TEAMS_MAX};
pub(crate) use judge::Judge;
pub(crate) use klamm_security::Shape;

use crate::brokers::check_broker_epoch;
use crate::{Draft, Operation, Refusal};

/// Says how large the teams' partitions are that one broker leads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReportTeamBytes {
    /// The broker.
    pub broker: NodeId,
    /// Its registration.
    pub epoch: BrokerEpoch,
    /// The sizes.
    pub bytes: TeamBytes,
}

impl Operation for ReportTeamBytes {
    const NAME: &'static str = "ReportTeamBytes";
    const IS_ADMINISTRATIVE: bool = false;
    type Outcome = Result<(), Refusal>;

    fn decide(self, draft: &mut Draft<'_>) -> Self::Outcome {
        let ReportTeamBytes { broker, epoch, bytes } = self;
        // What a fenced broker led is counted by its new leaders.
        let is_fenced = check_broker_epoch(&draft.image, broker, epoch)?.fenced;
        if !is_fenced && bytes != *draft.image.teams().report_of(broker) {
            draft.record(Record::TeamBytes { broker, bytes: Arc::new(bytes) });
        }
        Ok(())
    }
}
