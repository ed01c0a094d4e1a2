//! Accepting connections, within bounds that `axum::serve` does not set.

use std::collections::VecDeque;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, JoinSet};

/// Past this the oldest connection is closed. Clients that stall can then neither use up the files
/// that the logs need nor keep a probe out.
const CONNECTIONS_MAX: usize = 32;
const HEADER_BYTES_MAX: usize = 32 << 10;
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) async fn run(mut listener: TcpListener, routes: Router) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(HEADER_BYTES_MAX);
    let (mut connections, mut by_age) = (JoinSet::new(), VecDeque::<AbortHandle>::new());
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        while connections.try_join_next().is_some() {}
        by_age.retain(|connection| !connection.is_finished());
        if by_age.len() >= CONNECTIONS_MAX
            && let Some(oldest) = by_age.pop_front()
        {
            oldest.abort();
            // Its socket is closed only once the task has run again.
            connections.join_next().await;
        }
        let service = TowerToHyperService::new(routes.clone());
        by_age.push_back(connections.spawn(http.serve_connection(TokioIo::new(stream), service)));
    }
}
