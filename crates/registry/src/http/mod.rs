//! Confluent's REST API.

mod call;
mod present;
mod routes;

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::Request;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tokio::time::timeout;

use self::call::Call;
use crate::error::{Error, Result, error, refuse};
use crate::host::Caller;
use crate::limits::BODY_BYTES;
use crate::registry::Registry;

/// The first segments of the paths that [`Registry::serve`] is for.
pub const PATH_ROOTS: [&str; 7] =
    ["associations", "compatibility", "config", "contexts", "mode", "schemas", "subjects"];

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
/// Any connection may hold a body of this many bytes. Larger ones take turns.
const SMALL_BODY_BYTES: u64 = 64 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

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
        let size = body.size_hint();
        if size.lower() > BODY_BYTES as u64 {
            return Err(too_large());
        }
        let _turn = match size.upper() {
            Some(..=SMALL_BODY_BYTES) => None,
            _ => timeout(BODY_TIMEOUT, self.0.large_bodies.acquire()).await.map(Some).map_err(
                |_| error!(TimedOut, "Too many large requests are under way: try again"),
            )?,
        };
        let body = receive(&head.headers, body).await?;
        self.fulfil(caller, Call::new(head.method, &head.uri, body)?).await
    }
}

async fn receive(headers: &HeaderMap, body: Body) -> Result<bytes::Bytes> {
    let bytes = timeout(BODY_TIMEOUT, to_bytes(body, BODY_BYTES)).await;
    let bytes = bytes.map_err(|_| error!(SlowBody, "The body took over {BODY_TIMEOUT:?}"))?;
    let bytes = bytes.map_err(|_| too_large())?;
    // A page of any site can have a browser send a form or a plain text, but not JSON.
    let is_json = headers.get(CONTENT_TYPE).map_or(!headers.contains_key(ORIGIN), |value| {
        let essence = value.to_str().unwrap_or_default().split(';').next().unwrap_or_default();
        let essence = essence.trim().to_ascii_lowercase();
        essence.ends_with("json") || essence == "application/octet-stream"
    });
    if !bytes.is_empty() && !is_json {
        refuse!(NotJson, "Send the header Content-Type: {MEDIA_TYPE}");
    }
    Ok(bytes)
}

fn too_large() -> Error {
    error!(TooLarge, "The body of a request has to be whole, and at most {BODY_BYTES} bytes")
}
