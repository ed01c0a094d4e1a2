//! OffsetCommit. v2 to v4: the client's own retention. v6: leader epochs. v7: static members.
//! v9: member epochs, and GROUP_ID_NOT_FOUND. v10: topic ids. Partitions fail separately.

use klamm_groups::commit_refusal;
use klamm_wire::messages::offset_commit::{OffsetCommitRequest, OffsetCommitResponse};

use crate::api::{Api, Caller};
use crate::groups::Groups;

pub(super) struct OffsetCommit(pub(super) Groups);

impl Api for OffsetCommit {
    type Request = OffsetCommitRequest;

    async fn handle(
        &self,
        _: &Caller,
        version: i16,
        request: OffsetCommitRequest,
    ) -> OffsetCommitResponse {
        let commit = self.0.run(&request.group_id, |groups, step, image| {
            groups.commit_offsets(step, image, version, &request)
        });
        commit.await.unwrap_or_else(|code| commit_refusal(&self.0.image(), version, &request, code))
    }
}
