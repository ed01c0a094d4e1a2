//! The part of `klamm group describe` that says who caused each recent rebalance, and why.

use std::time::{SystemTime, UNIX_EPOCH};

use klamm_client::Rebalance;
use serde::Serialize;

use crate::output::{optional, span, table};

#[derive(Serialize)]
pub(super) struct RebalanceRow {
    /// Milliseconds since the epoch, by the coordinator's clock.
    timestamp: i64,
    generation: i32,
    member: Option<String>,
    instance_id: Option<String>,
    client_id: Option<String>,
    host: Option<String>,
    event: String,
    reason: Option<String>,
}

impl From<Rebalance> for RebalanceRow {
    fn from(Rebalance { at, generation, member, event, reason }: Rebalance) -> RebalanceRow {
        RebalanceRow {
            timestamp: at.0,
            generation,
            instance_id: member.as_ref().and_then(|it| it.instance_id.clone()),
            client_id: member.as_ref().map(|it| it.client_id.clone()),
            host: member.as_ref().map(|it| it.host.clone()),
            member: member.map(|it| it.id),
            event,
            reason,
        }
    }
}

pub(super) fn text(rebalances: &[RebalanceRow]) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let rows = rebalances.iter().map(|row| {
        [
            format!("{} ago", span(now.saturating_sub_signed(row.timestamp / 1000))),
            row.generation.to_string(),
            // A static member is known by its instance id, which outlasts its restarts.
            optional(row.instance_id.as_ref().or(row.member.as_ref())),
            optional(row.client_id.as_ref()),
            optional(row.host.as_ref()),
            match &row.reason {
                Some(reason) => format!("{}: {reason}", row.event),
                None => row.event.clone(),
            },
        ]
    });
    table(["REBALANCE", "GENERATION", "MEMBER", "CLIENT", "HOST", "CAUSE"], rows)
}
