//! How a classic group appears in DescribeGroups and ListGroups.

use klamm_wire::Str;
use klamm_wire::messages::describe_groups::{DescribedGroup, DescribedGroupMember};
use klamm_wire::messages::list_groups::ListedGroup;

use super::{ClassicGroup, State, text};

pub(crate) const GROUP_TYPE: &str = "classic";
pub(crate) const STATE_NAMES: [&str; 4] =
    ["Empty", "PreparingRebalance", "CompletingRebalance", "Stable"];

impl ClassicGroup {
    pub(crate) fn state_name(&self) -> &'static str {
        let [empty, preparing, completing, stable] = STATE_NAMES;
        match self.state {
            State::Empty(_) => empty,
            State::Preparing(_) => preparing,
            State::Completing => completing,
            State::Stable => stable,
        }
    }

    /// The protocol and the members' metadata are shown only while the group is stable.
    pub(crate) fn describe(&self) -> DescribedGroup {
        let protocol = self.protocol.as_deref().filter(|_| self.state == State::Stable);
        let members = self.members.iter().map(|member| DescribedGroupMember {
            member_id: text(&member.id),
            group_instance_id: member.instance.as_ref().map(text),
            client_id: (*member.client_id).into(),
            client_host: (*member.client_host).into(),
            member_metadata: member.metadata(protocol),
            member_assignment: member.assignment.clone(),
        });
        let ListedGroup { group_id, protocol_type, group_state, .. } = self.summarise();
        DescribedGroup {
            group_id,
            group_state,
            protocol_type,
            protocol_data: protocol.unwrap_or("").into(),
            members: members.collect(),
            ..Default::default()
        }
    }

    pub(crate) fn summarise(&self) -> ListedGroup {
        ListedGroup {
            group_id: text(&self.id),
            protocol_type: self.protocol_type.as_ref().map(text).unwrap_or_default(),
            group_state: Str::from_static(self.state_name()),
            group_type: Str::from_static(GROUP_TYPE),
        }
    }
}
