//! The HTTP port, through a socket.

use std::net::SocketAddr;

use klamm_console::Readiness;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

async fn start() -> (SocketAddr, Readiness) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, readiness) = (listener.local_addr().unwrap(), Readiness::default());
    tokio::spawn(klamm_console::serve(listener, readiness.clone()));
    (address, readiness)
}

async fn status(address: SocketAddr, path: &str) -> u16 {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await.unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await.unwrap();
    reply.split(' ').nth(1).unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_node_is_alive_before_it_is_ready() {
    let (address, readiness) = start().await;
    assert_eq!(status(address, "/healthz").await, 200);
    assert_eq!(status(address, "/readyz").await, 503);
    readiness.set(true);
    assert_eq!(status(address, "/readyz").await, 200);
    assert_eq!(status(address, "/other").await, 404);
}

#[tokio::test]
async fn stalled_clients_are_closed_and_keep_no_probe_out() {
    let (address, _) = start().await;
    let mut stalled = Vec::new();
    for _ in 0..100 {
        stalled.push(TcpStream::connect(address).await.unwrap());
    }
    assert_eq!(status(address, "/healthz").await, 200);
    stalled[0].write_all(b"GET /healthz HTTP/1.0\r\n\r\n").await.ok();
    assert_eq!(stalled[0].read(&mut [0]).await.unwrap_or(0), 0);
}
