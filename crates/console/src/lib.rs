//! The HTTP port.
//!
//! It opens before the node recovers, so that a supervisor can tell a slow start from a dead one.

mod probes;
mod server;

pub use probes::Readiness;

/// Serves HTTP on `listener` until the future is dropped.
pub async fn serve(listener: tokio::net::TcpListener, readiness: Readiness) {
    server::run(listener, probes::routes(readiness)).await
}
