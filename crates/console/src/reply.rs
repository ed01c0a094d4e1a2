//! Replies in JSON.

use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

/// A reply may hold users' text and is meant for one caller, so no browser may take it for a page
/// and no cache may keep it.
pub(crate) fn json(status: StatusCode, body: &Value) -> Response {
    let headers = [
        (CONTENT_TYPE, "application/json"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
    ];
    (status, headers, format!("{body}\n")).into_response()
}

/// In the shape that Confluent's REST APIs have, which their clients show.
pub(crate) fn error(status: StatusCode, message: &str) -> Response {
    json(status, &json!({ "error_code": status.as_u16(), "message": message }))
}
