//! ConsumerGroupDescribe. v1: each member's protocol. Groups fail separately, and a classic one is
//! not found, which tells Kafka's tools to try DescribeGroups.

use std::sync::Arc;

use klamm_groups::{Refusal, check_consumer_protocol};
use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{Action, Resource};
use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_describe::{
    ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, DescribedGroup,
};

use super::{check_group, without_repeats};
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
        caller: &Caller,
        _: i16,
        request: ConsumerGroupDescribeRequest,
    ) -> ConsumerGroupDescribeResponse {
        let (mut groups, is_asked) = (Vec::new(), request.include_authorized_operations);
        for group_id in without_repeats(request.group_ids, |id| id) {
            groups.push(match self.describe(caller, &group_id).await {
                Ok(group) => DescribedGroup {
                    authorized_operations: caller.operations(is_asked, Resource::group(&group_id)),
                    ..group
                },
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
    async fn describe(&self, caller: &Caller, group_id: &str) -> Result<DescribedGroup, Refusal> {
        check_consumer_protocol(&self.settings, &self.groups.image())?;
        check_group(caller, Action::Describe, group_id)?;
        if group_id.is_empty() {
            return Err(ErrorCode::INVALID_GROUP_ID.into());
        }
        let found =
            self.groups.run(group_id, |groups, _, _| groups.describe_consumer_group(group_id));
        let group = found.await??;
        if !topics_of(&group).all(|name| caller.may(Action::Describe, Resource::topic(name))) {
            let message =
                "The group has described topic(s) that the client is not authorized to describe.";
            let code = ErrorCode::TOPIC_AUTHORIZATION_FAILED;
            return Err(Refusal { code, message: Some(message.into()) });
        }
        Ok(group)
    }
}

/// The topics that its members have or are to get.
fn topics_of(group: &DescribedGroup) -> impl Iterator<Item = &str> {
    let assignments = group.members.iter().flat_map(|it| [&it.assignment, &it.target_assignment]);
    assignments.flat_map(|it| &it.topic_partitions).map(|topic| &*topic.topic_name)
}
