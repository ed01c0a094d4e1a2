//! ApiVersions, which lists the table that it is in.
//!
//! v3: the client names its software, and is told the levels of features. v4: a feature's lowest
//! level may be 0. v5: the client may name the cluster and node that it expects.

use std::ops::RangeInclusive;

use klamm_metadata::{Feature, Image};
use klamm_wire::messages::api_versions::{
    ApiVersion, ApiVersionsRequest, ApiVersionsResponse, FinalizedFeatureKey, SupportedFeatureKey,
};
use klamm_wire::messages::produce::ProduceRequest;
use klamm_wire::{ApiKey, ErrorCode, Message, NodeId, Request, Str};

use super::{Api, ApiTable, Caller};
use crate::cluster::Seat;

const NO_NODE: i32 = -1;
const SOFTWARE_NAMED_FROM: i16 = 3;
/// Older clients fail on a range of levels that starts at 0, so they are not shown one.
const LEVEL_0_SHOWN_FROM: i16 = 4;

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
        let image = self.seat.quorum().image();
        let is_ours =
            |cluster: &str| cluster == image.cluster_id() || image.cluster_id().is_empty();
        match (request.cluster_id, request.node_id) {
            (None, NO_NODE) => self.describe(&image, version),
            (Some(_), NO_NODE) | (None, _) => refusal(ErrorCode::INVALID_REQUEST),
            (Some(cluster), node) if is_ours(&cluster) && node == self.node.0 => {
                self.describe(&image, version)
            }
            (Some(_), _) => refusal(ErrorCode::REBOOTSTRAP_REQUIRED),
        }
    }
}

impl ApiVersions {
    fn describe(&self, image: &Image, version: i16) -> ApiVersionsResponse {
        let supported = Feature::ALL.into_iter().map(|feature| {
            let (min_version, max_version) = feature.supported().into_inner();
            SupportedFeatureKey { name: Str::from_static(feature.name()), min_version, max_version }
        });
        let supported = supported.filter(|it| it.min_version > 0 || version >= LEVEL_0_SHOWN_FROM);
        let mut response = ApiVersionsResponse {
            api_keys: self.listing.clone(),
            supported_features: supported.collect(),
            ..Default::default()
        };
        if !image.cluster_id().is_empty() {
            // Clients believe whichever node gives the highest epoch.
            response.finalized_features_epoch = image.version().0 as i64;
            response.finalized_features = finalized(image).collect();
        }
        response
    }
}

/// The features that are on.
fn finalized(image: &Image) -> impl Iterator<Item = FinalizedFeatureKey> {
    let all = Feature::ALL.into_iter().map(|feature| FinalizedFeatureKey {
        name: Str::from_static(feature.name()),
        max_version_level: image.feature(feature),
        min_version_level: image.feature(feature),
    });
    all.filter(|feature| feature.max_version_level > 0)
}

/// Letters and digits, with dots and dashes allowed inside (KIP-511).
fn is_software_label(text: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text.chars().all(|c| is_alphanumeric(c) || c == '.' || c == '-')
}
