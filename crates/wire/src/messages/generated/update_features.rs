// Written by `cargo xtask codegen`. Do not edit.

//! The UpdateFeatures API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 57, versions = 0..=2, flexible_from = 0)]
pub struct UpdateFeaturesRequest {
    #[wire(default = 60000)] pub timeout_ms: i32,
    pub feature_updates: Vec<FeatureUpdateKey>,
    #[wire(versions = 1..)] pub validate_only: bool,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct FeatureUpdateKey {
    pub feature: Str,
    pub max_version_level: i16,
    #[wire(versions = 0..=0)] pub allow_downgrade: bool,
    #[wire(versions = 1.., default = 1)] pub upgrade_type: i8,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=2, flexible_from = 0)]
pub struct UpdateFeaturesResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
    #[wire(versions = 0..=1)] pub results: Vec<UpdatableFeatureResult>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct UpdatableFeatureResult {
    pub feature: Str,
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
}
