//! Groups, whose coordinator may be any broker and may change.

use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;

use super::*;

impl Cluster {
    /// Waits until a node that is serving coordinates the group.
    #[track_caller]
    pub(crate) fn coordinator(&self, group: &Str) -> &Node {
        self.serving_coordinator(&find_coordinator_request(group))
    }

    /// The same for the one key, of any type, that `request` names.
    #[track_caller]
    pub(crate) fn serving_coordinator(&self, request: &FindCoordinatorRequest) -> &Node {
        retry("a serving coordinator", || {
            let found = only(self.any().ask(request).coordinators);
            let is_serving = settled(found.error_code).is_ok() && self[found.node_id].is_serving();
            if is_serving { Ok(&self[found.node_id]) } else { Err(found) }
        })
    }

    /// Commits an offset in partition 0.
    #[track_caller]
    pub(crate) fn commit(&self, member: &Member, topic: &Topic, offset: i64) {
        retry("a commit", || {
            settled(self.coordinator(&member.group).connect().commit(member, topic, offset))
        });
    }

    /// The group's offset in partition 0.
    #[track_caller]
    pub(crate) fn committed(&self, group: &Str, topic: &Topic) -> i64 {
        retry("the group's offsets", || {
            let mut client = self.coordinator(group).connect();
            let group = only(client.ask_at(9, &offset_fetch_request(group, topic)).groups);
            settled(group.error_code).map(|()| only(only(group.topics).partitions).committed_offset)
        })
    }
}
