//! Accepting connections, within bounds that `axum::serve` does not set.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use klamm_tls::{Accepted, Acceptor};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};

use crate::Node;
use crate::connections::{Connections, Standing};

const HEADER_BYTES_MAX: usize = 32 << 10;
/// It runs from the end of the last reply, so it also closes a connection that is idle.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);

/// The other end of a connection. Each of its requests carries this.
#[derive(Clone)]
pub(crate) struct Peer {
    pub(crate) address: SocketAddr,
    /// The user that its certificate names.
    pub(crate) certified: Option<String>,
    pub(crate) standing: Standing,
}

#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) tls: Option<Acceptor>,
    pub(crate) node: Arc<dyn Node>,
}

impl Server {
    /// The routes are made for the first connection, so a node that has none is spared their memory.
    pub(crate) async fn run(
        self,
        mut listener: TcpListener,
        routes: impl FnOnce() -> Router,
        connections_max: usize,
    ) {
        let routes = LazyLock::new(routes);
        let mut connections = Connections::new(connections_max);
        loop {
            let (socket, mut address) = Listener::accept(&mut listener).await;
            // ACLs name an IPv4 client in its own form, also if it came to an IPv6 socket.
            address.set_ip(address.ip().to_canonical());
            let peer = Peer { address, certified: None, standing: Standing::default() };
            let (standing, routes) = (peer.standing.clone(), Router::clone(&routes));
            connections.add(standing, self.clone().open(routes, socket, peer)).await;
        }
    }

    async fn open(self, routes: Router, socket: TcpStream, peer: Peer) {
        _ = socket.set_nodelay(true);
        let Some(tls) = &self.tls else { return Server::answer(routes, socket, peer).await };
        match tls.accept(socket).await {
            Ok(Accepted { stream, user }) => {
                Server::answer(routes, stream, Peer { certified: user, ..peer }).await
            }
            Err(error) => self.node.note_failed_handshake(peer.address, error),
        }
    }

    async fn answer(routes: Router, stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer) {
        let routes = TowerToHyperService::new(routes);
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer.clone());
            routes.call(request)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(HEADER_BYTES_MAX)
            .serve_connection(TokioIo::new(stream), service);
        // An error is the client's own, and it has been told if it could be.
        _ = connection.await;
    }
}
