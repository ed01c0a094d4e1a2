// Written by `cargo xtask codegen`. Do not edit.

//! The SaslAuthenticate API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 36, versions = 0..=2, flexible_from = 2)]
pub struct SaslAuthenticateRequest {
    pub auth_bytes: Bytes,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=2, flexible_from = 2)]
pub struct SaslAuthenticateResponse {
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
    pub auth_bytes: Bytes,
    #[wire(versions = 1..)] pub session_lifetime_ms: i64,
}
