//! A group as one record, and back.

use bytes::Bytes;
use klamm_coordinator::Record;
use klamm_wire::Timestamp;
use klamm_wire::messages::group_records::{GroupMetadataValue, MemberMetadata};

use super::members::{Member, Protocol, Terms};
use super::{ClassicGroup, State, text};
use crate::history::Cause;
use crate::record::classic_record;
use crate::{Name, Step, name};

impl ClassicGroup {
    /// The record of the group as it stands at `now`. Of each member's protocols, only the chosen
    /// one is stored.
    pub(crate) fn record(&self, now: Timestamp) -> Record {
        let members = self.members.iter().map(|member| MemberMetadata {
            member_id: text(&member.id),
            group_instance_id: member.instance.as_ref().map(text),
            client_id: (*member.client_id).into(),
            client_host: (*member.client_host).into(),
            rebalance_timeout: member.terms.rebalance_timeout_ms,
            session_timeout: member.terms.session_timeout_ms,
            subscription: member.metadata(self.protocol.as_deref()),
            assignment: member.assignment.clone(),
        });
        let stored = GroupMetadataValue {
            protocol_type: self.protocol_type.as_ref().map(text).unwrap_or_default(),
            generation: self.generation,
            protocol: self.protocol.as_ref().map(text),
            leader: self.leader.as_ref().map(text),
            current_state_timestamp: now.0,
            members: members.collect(),
        };
        classic_record(&self.id, Some(&stored))
    }

    pub(crate) fn erase(&self, step: &mut Step) {
        step.write_each([classic_record(&self.id, None)]);
    }

    /// The inverse of [`ClassicGroup::record`]. Nothing times out until [`ClassicGroup::resume`].
    pub(crate) fn restore(id: Name, stored: &GroupMetadataValue) -> ClassicGroup {
        let mut group = ClassicGroup::new(id);
        let since = Some(Timestamp(stored.current_state_timestamp)).filter(|at| at.0 >= 0);
        group.state = if stored.members.is_empty() { State::Empty(since) } else { State::Stable };
        group.generation = stored.generation;
        group.protocol_type = Some(name(&stored.protocol_type)).filter(|name| !name.is_empty());
        group.protocol = stored.protocol.as_ref().map(name);
        group.leader = stored.leader.as_ref().map(name);
        for member in &stored.members {
            let protocol = Protocol {
                name: group.protocol.clone().unwrap_or_default(),
                metadata: Bytes::copy_from_slice(&member.subscription),
            };
            group.members.insert(Member {
                id: name(&member.member_id),
                instance: member.group_instance_id.as_ref().map(name),
                client_id: (*member.client_id).into(),
                client_host: (*member.client_host).into(),
                terms: Terms {
                    session_timeout_ms: member.session_timeout,
                    rebalance_timeout_ms: member.rebalance_timeout,
                    protocols: vec![protocol],
                },
                assignment: Bytes::copy_from_slice(&member.assignment),
                is_new: false,
            });
        }
        group.subscribed = group.read_subscriptions();
        group
    }

    pub(crate) fn resume(&mut self, step: &mut Step, members_max: usize) {
        self.take_over(step, Cause::event("the coordinator moved during a rebalance", None));
        let excess = self.members.iter().nth(members_max).map(|member| member.id.clone());
        if let Some(member) = excess {
            self.rebalance(step, self.blame(&member, "is beyond group.max.size", None));
        }
    }
}
