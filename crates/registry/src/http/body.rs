//! Receiving the body of a request, within bounds of size, time and memory.

use std::future::poll_fn;
use std::pin::Pin;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_TYPE, ORIGIN};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::MEDIA_TYPE;
use crate::error::{Result, error, refuse};
use crate::limits::BODY_BYTES;

/// Any connection may hold a body of this many bytes. Larger ones take turns.
const SMALL_BYTES: usize = 64 << 10;
/// This much of a body that is too large is read and dropped. Most clients send all before they
/// read, and would see only a broken connection.
const DROPPED_BYTES_MAX: usize = 128 << 20;
const TIMEOUT: Duration = Duration::from_secs(10);

/// A body, and its turn if it is a large one.
type Received<'a> = (Vec<u8>, Option<SemaphorePermit<'a>>);

pub(super) async fn receive<'a>(
    headers: &HeaderMap,
    body: Body,
    turns: &'a Semaphore,
) -> Result<Received<'a>> {
    let received = timeout(TIMEOUT, gather(body, turns)).await;
    let received = received.map_err(|_| error!(SlowBody, "The body took over {TIMEOUT:?}"))??;
    if !received.0.is_empty() && !is_json(headers) {
        refuse!(NotJson, "Send the header Content-Type: {MEDIA_TYPE}");
    }
    Ok(received)
}

async fn gather(mut body: Body, turns: &Semaphore) -> Result<Received<'_>> {
    let ((mut bytes, mut turn), mut size) = (Received::default(), 0);
    while size <= DROPPED_BYTES_MAX
        && let Some(frame) = poll_fn(|cx| Pin::new(&mut body).poll_frame(cx)).await
    {
        let frame = frame.map_err(|cause| error!(BadRequest, "The body broke off: {cause}"))?;
        let data = frame.into_data().unwrap_or_default();
        size += data.len();
        if size > BODY_BYTES {
            (bytes, turn) = Received::default();
            continue;
        }
        if size > SMALL_BYTES && turn.is_none() {
            turn = turns.acquire().await.ok();
        }
        bytes.extend_from_slice(&data);
    }
    if size > BODY_BYTES {
        refuse!(TooLarge, "A request may have {BODY_BYTES} bytes: split the schema by references");
    }
    Ok((bytes, turn))
}

/// A page of any site can have a browser send a form or a plain text, but not JSON.
fn is_json(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).map_or(!headers.contains_key(ORIGIN), |value| {
        let essence = value.to_str().unwrap_or_default().split(';').next().unwrap_or_default();
        let essence = essence.trim().to_ascii_lowercase();
        essence.ends_with("json") || essence == "application/octet-stream"
    })
}
