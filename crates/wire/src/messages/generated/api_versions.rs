// Written by `cargo xtask codegen`. Do not edit.

//! The ApiVersions API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 18, versions = 0..=5, flexible_from = 3)]
pub struct ApiVersionsRequest {
    #[wire(versions = 3..)] pub client_software_name: Str,
    #[wire(versions = 3..)] pub client_software_version: Str,
    #[wire(versions = 5..)] pub cluster_id: Option<Str>,
    #[wire(versions = 5.., default = -1)] pub node_id: i32,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=5, flexible_from = 3)]
pub struct ApiVersionsResponse {
    pub error_code: ErrorCode,
    pub api_keys: Vec<ApiVersion>,
    #[wire(versions = 1..)] pub throttle_time_ms: i32,
    #[wire(versions = 3.., tag = 0)] pub supported_features: Vec<SupportedFeatureKey>,
    #[wire(versions = 3.., tag = 1, default = -1)] pub finalized_features_epoch: i64,
    #[wire(versions = 3.., tag = 2)] pub finalized_features: Vec<FinalizedFeatureKey>,
    #[wire(versions = 3.., tag = 3)] pub zk_migration_ready: bool,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ApiVersion {
    pub api_key: i16,
    pub min_version: i16,
    pub max_version: i16,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct SupportedFeatureKey {
    pub name: Str,
    pub min_version: i16,
    pub max_version: i16,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct FinalizedFeatureKey {
    pub name: Str,
    pub max_version_level: i16,
    pub min_version_level: i16,
}
