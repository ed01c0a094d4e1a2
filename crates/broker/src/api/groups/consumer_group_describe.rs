//! ConsumerGroupDescribe. v1: each member's protocol. Groups fail separately, and a classic one is
//! not found, which tells Kafka's tools to try DescribeGroups.

use std::sync::Arc;

use klamm_groups::{Refusal, check_consumer_protocol};
use klamm_metadata::settings::BrokerSettings;
use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_describe::{
    ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, DescribedGroup,
};

use super::{ALL_GROUP_OPERATIONS, without_repeats};
use crate::api::{Api, Caller};
use crate::groups::Groups;

pub(super) struct ConsumerGroupDescribe {
    pub(super) groups: Groups,
    pub(super) settings: Arc<BrokerSettings>,
}

impl Api for ConsumerGroupDescribe {
    type Request = ConsumerGroupDescribeRequest;

    async fn handle(
        &self,
        _: &Caller,
        _: i16,
        request: ConsumerGroupDescribeRequest,
    ) -> ConsumerGroupDescribeResponse {
        let mut groups = Vec::new();
        for group_id in without_repeats(request.group_ids, |id| id) {
            groups.push(match self.describe(&group_id).await {
                Ok(group) if request.include_authorized_operations => {
                    DescribedGroup { authorized_operations: ALL_GROUP_OPERATIONS, ..group }
                }
                Ok(group) => group,
                Err(Refusal { code: error_code, message }) => {
                    let error_message = message.map(Into::into);
                    DescribedGroup { group_id, error_code, error_message, ..Default::default() }
                }
            });
        }
        ConsumerGroupDescribeResponse { groups, ..Default::default() }
    }
}

impl ConsumerGroupDescribe {
    async fn describe(&self, group_id: &str) -> Result<DescribedGroup, Refusal> {
        check_consumer_protocol(&self.settings, &self.groups.image())?;
        if group_id.is_empty() {
            return Err(ErrorCode::INVALID_GROUP_ID.into());
        }
        self.groups.run(group_id, |groups, _, _| groups.describe_consumer_group(group_id)).await?
    }
}
