//! OffsetDelete. Partitions fail separately.

use klamm_wire::messages::offset_delete::{OffsetDeleteRequest, OffsetDeleteResponse};

use crate::api::{Api, Caller};
use crate::groups::Groups;

pub(super) struct OffsetDelete(pub(super) Groups);

impl Api for OffsetDelete {
    type Request = OffsetDeleteRequest;

    async fn handle(
        &self,
        _: &Caller,
        _: i16,
        request: OffsetDeleteRequest,
    ) -> OffsetDeleteResponse {
        let deleted = self.0.run(&request.group_id, |groups, step, image| {
            groups.delete_offsets(step, image, &request)
        });
        match deleted.await.flatten() {
            Ok(topics) => OffsetDeleteResponse { topics, ..Default::default() },
            Err(error_code) => OffsetDeleteResponse { error_code, ..Default::default() },
        }
    }
}
