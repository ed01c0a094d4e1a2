// Written by `cargo xtask codegen`. Do not edit.

//! The SaslHandshake API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 17, versions = 0..=1)]
pub struct SaslHandshakeRequest {
    pub mechanism: Str,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=1)]
pub struct SaslHandshakeResponse {
    pub error_code: ErrorCode,
    pub mechanisms: Vec<Str>,
}
