// Written by `cargo xtask codegen`. Do not edit.

//! The DescribeUserScramCredentials API.

use super::prelude::*;

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(key = 50, versions = 0..=0, flexible_from = 0)]
pub struct DescribeUserScramCredentialsRequest {
    #[wire(default = empty())] pub users: Option<Vec<UserName>>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct UserName {
    pub name: Str,
}

#[derive(Clone, Debug, PartialEq, Wire)]
#[wire(versions = 0..=0, flexible_from = 0)]
pub struct DescribeUserScramCredentialsResponse {
    pub throttle_time_ms: i32,
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
    pub results: Vec<DescribeUserScramCredentialsResult>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct DescribeUserScramCredentialsResult {
    pub user: Str,
    pub error_code: ErrorCode,
    #[wire(default = empty())] pub error_message: Option<Str>,
    pub credential_infos: Vec<CredentialInfo>,
}

#[derive(Clone, Debug, PartialEq, Wire)]
pub struct CredentialInfo {
    pub mechanism: i8,
    pub iterations: i32,
}
