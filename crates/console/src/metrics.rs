//! `/metrics`, on the guarded port and on a port of its own.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use klamm_metrics::Metrics;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use crate::guard::Caller;
use crate::server::Server;
use crate::{Node, Readiness, probes, reply};

/// Enough for some scrapers and a supervisor. Each may hold a whole scrape in memory.
const CONNECTIONS_MAX: usize = 16;

/// Scrapes wait here and not each on a thread, so one that is abandoned meanwhile costs nothing.
static TURN: Semaphore = Semaphore::const_new(1);

/// A port that serves metrics and the probes to anyone, from before the node has started.
pub struct MetricsPort {
    /// What `/metrics` gives.
    pub metrics: Metrics,
    /// What `/readyz` answers.
    pub readiness: Readiness,
    /// The node that they are about.
    pub node: Arc<dyn Node>,
}

impl MetricsPort {
    /// Serves HTTP on `listener` until the future is dropped.
    pub async fn serve(self, listener: TcpListener) {
        let MetricsPort { metrics, readiness, node } = self;
        let routes = probes::routes(readiness).route("/metrics", get(move || scrape(metrics)));
        Server { tls: None, node }.run(listener, || routes, CONNECTIONS_MAX).await
    }
}

pub(crate) fn routes() -> Router {
    Router::new().route("/metrics", get(guarded))
}

async fn guarded(caller: Caller) -> Response {
    match caller.metrics() {
        Some(metrics) => scrape(metrics).await,
        None => {
            let message = format!(
                "metrics name every topic and group, so {} needs an ACL that allows it Describe \
                 on the cluster; or set klamm.metrics.listener",
                caller.principal()
            );
            reply::error(StatusCode::FORBIDDEN, &message)
        }
    }
}

async fn scrape(metrics: Metrics) -> Response {
    let turn = TURN.acquire().await;
    let scraped = spawn_blocking(move || {
        let _until_it_is_done = turn;
        metrics.scrape()
    });
    let Ok(Ok(text)) = scraped.await else {
        return reply::error(StatusCode::INTERNAL_SERVER_ERROR, "the scrape failed; see the log");
    };
    let headers = [
        (CONTENT_TYPE, klamm_metrics::CONTENT_TYPE),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
    ];
    (headers, text).into_response()
}
