// Written by `cargo xtask codegen`. Do not edit.

//! The DescribeClientQuotas API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 48, versions = 0..=1, flexible_from = 1)]
pub struct DescribeClientQuotasRequest {
    pub components: Vec<ComponentData>,
    pub strict: bool,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ComponentData {
    pub entity_type: Str,
    pub match_type: i8,
    #[wire(default = empty())] pub r#match: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=1, flexible_from = 1)]
pub struct DescribeClientQuotasResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
    #[wire(default = empty())] pub entries: Option<Vec<EntryData>>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct EntryData {
    pub entity: Vec<EntityData>,
    pub values: Vec<ValueData>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct EntityData {
    pub entity_type: Str,
    #[wire(default = empty())] pub entity_name: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct ValueData {
    pub key: Str,
    pub value: f64,
}
