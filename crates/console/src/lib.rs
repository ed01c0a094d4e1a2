//! The HTTP port.
//!
//! It opens before the node recovers, so that a supervisor can tell a slow start from a dead one.
//! Every route but the probes is behind the logins and ACLs of the node's Kafka listeners.
//!
//! | Part | Job |
//! |---|---|
//! | `guard`, `sessions`, `other_sites` | Say who asks, and keep other sites out |
//! | `visit` | Gives each request a turn, and a client with the visitor's rights |
//! | `api` | The admin API, which presents what `insight` and that client give |
//! | `pages` | The console. It calls the API's handlers, so it can do nothing that a program cannot |
//! | `parts` | The tables, forms and charts that pages are made of |

mod api;
mod connections;
mod credentials;
mod guard;
mod metrics;
mod name;
mod node;
mod other_sites;
mod pages;
mod parts;
mod policy;
mod probes;
mod problem;
mod reply;
mod schemas;
mod server;
mod sessions;
mod visit;

use std::sync::Arc;

use axum::middleware::{from_fn, from_fn_with_state};
use klamm_insight::doctor::Thresholds;
use klamm_tls::Acceptor;
use tokio::net::TcpListener;

pub use metrics::MetricsPort;
pub use node::{Login, LoginError, LoginFuture, Node, Schemes, Visitor};
pub use policy::Policy;
pub use probes::Readiness;

use crate::guard::Guard;
use crate::sessions::Sessions;
use crate::visit::Desk;

/// All that the port is served with.
pub struct Port {
    /// Who is let in.
    pub policy: Policy,
    /// What judges them.
    pub node: Arc<dyn Node>,
    /// What `/readyz` answers.
    pub readiness: Readiness,
    /// Present for HTTPS.
    pub tls: Option<Acceptor>,
    /// Past this many connections, a new one closes another.
    pub connections_max: usize,
    /// Where the findings that it shows draw their lines.
    pub thresholds: Thresholds,
}

impl Port {
    /// Serves HTTP on `listener` until the future is dropped.
    pub async fn serve(self, listener: TcpListener) {
        let Port { policy, node, readiness, tls, connections_max, thresholds } = self;
        let port = listener.local_addr().map_or(0, |address| address.port());
        let sessions = Sessions::new(port, tls.is_some());
        let guard = Arc::new(Guard { policy, node: node.clone(), sessions });
        let routes = || {
            let admit = from_fn_with_state(guard.clone(), guard::admit);
            let turn = from_fn_with_state(Desk::new(thresholds), visit::take_turn);
            let pages = pages::routes().route_layer(turn.clone()).route_layer(admit.clone());
            let guarded = api::routes()
                .route_layer(turn)
                .merge(schemas::routes())
                .merge(metrics::routes())
                .route_layer(admit);
            (probes::routes(readiness).merge(guarded))
                .merge(pages::framed(pages, guard))
                .layer(from_fn(pages::land))
        };
        server::Server { tls, node }.run(listener, routes, connections_max).await
    }
}
