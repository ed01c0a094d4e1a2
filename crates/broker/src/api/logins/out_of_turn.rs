//! SaslHandshake and SaslAuthenticate on a connection that needs no login, or has one that never ends.

use klamm_wire::ErrorCode;
use klamm_wire::messages::sasl_authenticate::{SaslAuthenticateRequest, SaslAuthenticateResponse};
use klamm_wire::messages::sasl_handshake::{SaslHandshakeRequest, SaslHandshakeResponse};

use crate::api::{Api, Caller};

pub(super) struct SaslHandshake;

impl Api for SaslHandshake {
    type Request = SaslHandshakeRequest;

    async fn handle(&self, _: &Caller, _: i16, _: Self::Request) -> SaslHandshakeResponse {
        SaslHandshakeResponse { error_code: ErrorCode::ILLEGAL_SASL_STATE, mechanisms: Vec::new() }
    }
}

pub(super) struct SaslAuthenticate;

impl Api for SaslAuthenticate {
    type Request = SaslAuthenticateRequest;

    async fn handle(&self, _: &Caller, _: i16, _: Self::Request) -> SaslAuthenticateResponse {
        SaslAuthenticateResponse {
            error_code: ErrorCode::ILLEGAL_SASL_STATE,
            error_message: Some("no login is under way on this connection".into()),
            ..Default::default()
        }
    }
}
