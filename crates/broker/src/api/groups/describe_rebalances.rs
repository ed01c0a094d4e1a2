//! DescribeRebalances, Klamm's own: what caused a group's recent rebalances.

use klamm_wire::ErrorCode;
use klamm_wire::messages::klamm_admin::{DescribeRebalancesRequest, DescribeRebalancesResponse};

use crate::api::{Api, Caller};
use crate::groups::Groups;

pub(super) struct DescribeRebalances(pub(super) Groups);

impl Api for DescribeRebalances {
    type Request = DescribeRebalancesRequest;

    async fn handle(
        &self,
        _: &Caller,
        _: i16,
        DescribeRebalancesRequest { group_id }: DescribeRebalancesRequest,
    ) -> DescribeRebalancesResponse {
        let found = self.0.run(&group_id, |groups, _, _| groups.rebalances(&group_id)).await;
        match found.and_then(|found| found.ok_or(ErrorCode::GROUP_ID_NOT_FOUND)) {
            Ok(rebalances) => DescribeRebalancesResponse { rebalances, ..Default::default() },
            Err(error_code) => DescribeRebalancesResponse { error_code, ..Default::default() },
        }
    }
}
