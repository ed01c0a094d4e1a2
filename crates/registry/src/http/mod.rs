//! Confluent's REST API.

mod body;
mod call;
mod present;
mod routes;

use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use self::call::Call;
use crate::error::{Error, Result};
use crate::host::Caller;
use crate::registry::Registry;

/// The first segments of the paths that [`Registry::serve`] is for.
pub const PATH_ROOTS: [&str; 7] =
    ["associations", "compatibility", "config", "contexts", "mode", "schemas", "subjects"];

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";

impl Registry {
    /// Answers a request whose path begins with one of [`PATH_ROOTS`].
    pub async fn serve(&self, caller: Arc<dyn Caller>, request: Request) -> Response {
        let (status, body) = match self.answer(caller, request).await {
            Ok(body) if body.is_empty() => (StatusCode::NO_CONTENT, body),
            Ok(body) => (StatusCode::OK, body),
            Err(Error { code, message }) => (
                StatusCode::from_u16(code.status()).expect("every code begins with a status"),
                json!({ "error_code": code as u16, "message": message }).to_string(),
            ),
        };
        // A reply holds users' text and is meant for one caller.
        let headers = [
            (CONTENT_TYPE, MEDIA_TYPE),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-store"),
        ];
        (status, headers, body).into_response()
    }

    async fn answer(&self, caller: Arc<dyn Caller>, request: Request) -> Result<String> {
        let (head, body) = request.into_parts();
        let (body, _turn) = body::receive(&head.headers, body, &self.0.large_bodies).await?;
        self.fulfil(caller, Call::new(head.method, &head.uri, body)?).await
    }
}
