// Written by `cargo xtask codegen`. Do not edit.

//! The DeleteTopics API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 20, versions = 1..=6, flexible_from = 4)]
pub struct DeleteTopicsRequest {
    #[wire(versions = 6..)] pub topics: Vec<DeleteTopicState>,
    #[wire(versions = 1..=5)] pub topic_names: Vec<Str>,
    pub timeout_ms: i32,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct DeleteTopicState {
    pub name: Option<Str>,
    pub topic_id: Uuid,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 1..=6, flexible_from = 4)]
pub struct DeleteTopicsResponse {
    pub throttle_time_ms: i32,
    pub responses: Vec<DeletableTopicResult>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct DeletableTopicResult {
    #[wire(nullable = 6.., default = empty())] pub name: Option<Str>,
    #[wire(versions = 6..)] pub topic_id: Uuid,
    pub error_code: ErrorCode,
    #[wire(versions = 5..)] pub error_message: Option<Str>,
}
