// Written by `cargo xtask codegen`. Do not edit.

//! The AlterClientQuotas API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 49, versions = 0..=1, flexible_from = 1)]
pub struct AlterClientQuotasRequest {
    pub entries: Vec<EntryData>,
    pub validate_only: bool,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct EntryData {
    pub entity: Vec<EntityData>,
    pub ops: Vec<OpData>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct EntityData {
    pub entity_type: Str,
    #[wire(default = empty())] pub entity_name: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct OpData {
    pub key: Str,
    pub value: f64,
    pub remove: bool,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=1, flexible_from = 1)]
pub struct AlterClientQuotasResponse {
    pub throttle_time_ms: i32,
    pub entries: Vec<EntryResult>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct EntryResult {
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
    pub entity: Vec<EntityData>,
}
