//! ApiVersions, which lists the table that it is in.
//!
//! v3: the client names its software. v5: it may name the cluster and node that it expects.

use std::ops::RangeInclusive;

use klamm_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use klamm_wire::messages::produce::ProduceRequest;
use klamm_wire::{ApiKey, ErrorCode, Message, NodeId, Request};

use super::{Api, ApiTable, Caller};
use crate::cluster::Seat;

const SOFTWARE_NAMED_FROM: i16 = 3;

struct ApiVersions {
    /// A controller listens before it knows its cluster.
    seat: Seat,
    node: NodeId,
    listing: Vec<ApiVersion>,
}

/// Completes the table: an API added later would be served but not listed.
pub(crate) fn register_last(table: &mut ApiTable, seat: &Seat, node: NodeId) {
    let mut listing: Vec<_> = table.versions().map(advertised).chain([own_versions()]).collect();
    listing.sort_by_key(|api| api.api_key);
    table.add(ApiVersions { seat: seat.clone(), node, listing });
}

/// The answer to a version of this API that is too new, to be sent as version 0. It tells the
/// client which versions to try instead.
pub(crate) fn unsupported_version() -> ApiVersionsResponse {
    ApiVersionsResponse {
        api_keys: vec![own_versions()],
        ..refusal(ErrorCode::UNSUPPORTED_VERSION)
    }
}

fn own_versions() -> ApiVersion {
    advertised((ApiVersionsRequest::KEY, ApiVersionsRequest::VERSIONS))
}

fn advertised((key, versions): (ApiKey, RangeInclusive<i16>)) -> ApiVersion {
    // Like Kafka, claim the removed Produce versions: older librdkafka stops compressing without.
    let min_version = if key == ProduceRequest::KEY { 0 } else { *versions.start() };
    ApiVersion { api_key: key.0, min_version, max_version: *versions.end() }
}

fn refusal(error_code: ErrorCode) -> ApiVersionsResponse {
    ApiVersionsResponse { error_code, ..Default::default() }
}

impl Api for ApiVersions {
    type Request = ApiVersionsRequest;

    async fn handle(
        &self,
        _: &Caller,
        version: i16,
        request: Self::Request,
    ) -> ApiVersionsResponse {
        let software = [&request.client_software_name, &request.client_software_version];
        if version >= SOFTWARE_NAMED_FROM && !software.iter().all(|text| is_software_label(text)) {
            return refusal(ErrorCode::INVALID_REQUEST);
        }
        match (request.cluster_id, NodeId::from_wire(request.node_id)) {
            (Some(_), None) | (None, Some(_)) => refusal(ErrorCode::INVALID_REQUEST),
            (Some(cluster), Some(node))
                if self.seat.check_cluster(&cluster).is_err() || node != self.node =>
            {
                refusal(ErrorCode::REBOOTSTRAP_REQUIRED)
            }
            _ => ApiVersionsResponse { api_keys: self.listing.clone(), ..Default::default() },
        }
    }
}

/// Letters and digits, with dots and dashes allowed inside (KIP-511).
fn is_software_label(text: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text.chars().all(|c| is_alphanumeric(c) || c == '.' || c == '-')
}
