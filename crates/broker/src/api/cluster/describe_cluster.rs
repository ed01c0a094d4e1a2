//! DescribeCluster. v1: the client says whether it wants brokers or controllers. v2: fenced brokers.

use klamm_metadata::Resource;
use klamm_wire::messages::describe_cluster::{
    DescribeClusterBroker, DescribeClusterRequest, DescribeClusterResponse,
};
use klamm_wire::{ErrorCode, NodeId, Str};

use super::view::Reachable;
use crate::api::{Api, Caller};
use crate::cluster::Images;

// The types of endpoint.
const BROKERS: i8 = 1;
pub(crate) const CONTROLLERS: i8 = 2;

pub(super) struct DescribeCluster {
    pub(super) node: NodeId,
    pub(super) images: Images,
}

impl Api for DescribeCluster {
    type Request = DescribeClusterRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: DescribeClusterRequest,
    ) -> DescribeClusterResponse {
        let refuse = |error_code, message: String| DescribeClusterResponse {
            error_code,
            error_message: Some(message.into()),
            ..Default::default()
        };
        match request.endpoint_type {
            BROKERS => {}
            CONTROLLERS => {
                let message = "this is a broker's listener: connect with bootstrap.servers, not bootstrap.controllers";
                return refuse(ErrorCode::MISMATCHED_ENDPOINT_TYPE, message.into());
            }
            other => {
                return refuse(
                    ErrorCode::UNSUPPORTED_ENDPOINT_TYPE,
                    format!("there is no endpoint type {other}"),
                );
            }
        }
        let image = self.images.load();
        let shown =
            image.brokers().filter(|broker| !broker.fenced || request.include_fenced_brokers);
        let brokers = shown.filter_map(|broker| {
            let endpoint = broker.endpoint(&caller.listener)?;
            Some(DescribeClusterBroker {
                broker_id: broker.id.0,
                host: endpoint.host.as_str().into(),
                port: endpoint.port.into(),
                rack: broker.rack.as_deref().map(Str::from),
                is_fenced: broker.fenced,
            })
        });
        DescribeClusterResponse {
            cluster_id: image.cluster_id().into(),
            controller_id: Reachable::through(&caller.listener, &image).admin_broker(self.node).0,
            brokers: brokers.collect(),
            cluster_authorized_operations: caller
                .operations(request.include_cluster_authorized_operations, Resource::CLUSTER),
            ..DescribeClusterResponse::default()
        }
    }
}
