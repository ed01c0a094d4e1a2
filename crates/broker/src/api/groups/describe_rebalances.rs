//! DescribeRebalances, Klamm's own: what caused a group's recent rebalances.

use klamm_metadata::Action;
use klamm_wire::ErrorCode;
use klamm_wire::messages::klamm_admin::{DescribeRebalancesRequest, DescribeRebalancesResponse};

use super::check_group;
use crate::api::{Api, Caller};
use crate::groups::Groups;

pub(super) struct DescribeRebalances(pub(super) Groups);

impl Api for DescribeRebalances {
    type Request = DescribeRebalancesRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        DescribeRebalancesRequest { group_id }: DescribeRebalancesRequest,
    ) -> DescribeRebalancesResponse {
        let found = async {
            check_group(caller, Action::Describe, &group_id)?;
            self.0.run(&group_id, |groups, _, _| groups.rebalances(&group_id)).await
        };
        match found.await.and_then(|found| found.ok_or(ErrorCode::GROUP_ID_NOT_FOUND)) {
            Ok(rebalances) => DescribeRebalancesResponse { rebalances, ..Default::default() },
            Err(error_code) => DescribeRebalancesResponse { error_code, ..Default::default() },
        }
    }
}
