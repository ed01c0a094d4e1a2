//! DescribeCluster on a controller listener, where it lists the controllers (KIP-919).

use klamm_controller::Refusal;
use klamm_metadata::settings::Address;
use klamm_metadata::{Action, Resource};
use klamm_wire::messages::describe_cluster::{
    DescribeClusterBroker, DescribeClusterRequest, DescribeClusterResponse,
};
use klamm_wire::{ErrorCode, NodeId};

use crate::api::cluster::CONTROLLERS;
use crate::api::{Api, Caller};
use crate::cluster::Seat;

pub(super) struct DescribeCluster(pub(super) Seat);

impl Api for DescribeCluster {
    type Request = DescribeClusterRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: Self::Request,
    ) -> DescribeClusterResponse {
        // Kafka keeps the controllers' addresses for those who could change the cluster.
        if let Err(Refusal { code, message }) = caller.check(Action::Alter, Resource::CLUSTER) {
            let error_message = Some(message.into());
            return DescribeClusterResponse {
                error_code: code,
                error_message,
                ..Default::default()
            };
        }
        if request.endpoint_type != CONTROLLERS {
            let message = "this is a controller's listener: connect with bootstrap.controllers, \
                           or to a broker's listener";
            return DescribeClusterResponse {
                error_code: ErrorCode::MISMATCHED_ENDPOINT_TYPE,
                error_message: Some(message.into()),
                ..Default::default()
            };
        }
        let (image, quorum) = (self.0.quorum().image(), self.0.quorum().describe());
        let controllers = quorum.voters.iter().chain(&quorum.observers).filter_map(|member| {
            let Address { host, port } = member.address.as_ref()?.parse().ok()?;
            let (broker_id, host, port) = (member.node.0, host.into(), port.into());
            Some(DescribeClusterBroker { broker_id, host, port, ..Default::default() })
        });
        DescribeClusterResponse {
            endpoint_type: CONTROLLERS,
            cluster_id: image.cluster_id().into(),
            controller_id: NodeId::to_wire(quorum.leader),
            brokers: controllers.collect(),
            cluster_authorized_operations: caller
                .operations(request.include_cluster_authorized_operations, Resource::CLUSTER),
            ..Default::default()
        }
    }
}
