//! The relay in front of one listener.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};

use super::{Cut, Cuts, Party};

/// How often a relay looks whether its node has begun to listen.
const PROBE_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct Relay {
    node: Party,
    front: SocketAddr,
    back: SocketAddr,
    cuts: watch::Receiver<Cuts>,
}

impl Relay {
    pub(super) fn new(
        node: i32,
        front: SocketAddr,
        back: SocketAddr,
        cuts: watch::Receiver<Cuts>,
    ) -> Arc<Self> {
        Arc::new(Self { node: Party::Node(node), front, back, cuts })
    }

    /// Listens only while the node does, since a refused connection is how its peers know that it
    /// is dead.
    pub(super) async fn run(self: Arc<Self>) {
        loop {
            tokio::time::sleep(PROBE_INTERVAL).await;
            if self.node_listens().await {
                match TcpListener::bind(self.front).await {
                    Ok(listener) => self.accept(listener).await,
                    Err(error) => eprintln!("A relay cannot listen at {}: {error}", self.front),
                }
            }
        }
    }

    async fn node_listens(&self) -> bool {
        TcpStream::connect(self.back).await.is_ok()
    }

    async fn accept(self: &Arc<Self>, listener: TcpListener) {
        let (orphan, mut orphans) = mpsc::unbounded_channel();
        loop {
            tokio::select! {
                Ok((mut caller, _)) = listener.accept() => {
                    let (relay, orphan) = (self.clone(), orphan.clone());
                    tokio::spawn(async move {
                        // However it ended, the other end is closed in turn.
                        let _ = relay.carry(&mut caller).await;
                        if !relay.node_listens().await {
                            let _ = orphan.send(caller);
                        }
                    });
                }
                // The listener closes first, so that the caller's next try is refused.
                _caller = orphans.recv() => return drop(listener),
            }
        }
    }

    async fn carry(&self, caller: &mut TcpStream) -> io::Result<()> {
        let mut node = TcpStream::connect(self.back).await?;
        caller.set_nodelay(true)?;
        node.set_nodelay(true)?;
        let mut unasked = [0];
        let opening = tokio::select! {
            opening = read_through_client_id(caller) => opening?,
            // A node says nothing first, so this is its end of the connection closing.
            _ = node.peek(&mut unasked) => return Ok(()),
        };
        let party = identify(&opening[CLIENT_ID_START..]);
        let calls = Cut::Calls { from: party, to: self.node };
        let (requests, replies) =
            (Cut::Bytes { from: party, to: self.node }, Cut::Bytes { from: self.node, to: party });
        let ((from_caller, to_caller), (from_node, to_node)) = (caller.split(), node.split());
        tokio::select! {
            ended = self.pump(AsyncReadExt::chain(&opening[..], from_caller), to_node, [calls, requests]) => ended,
            ended = self.pump(from_node, to_caller, [calls, replies]) => ended,
        }
    }

    /// Copies until `source` ends, except while one of `stoppers` is in force. That holds back the
    /// news of its end too.
    async fn pump(
        &self,
        mut source: impl AsyncRead + Unpin,
        mut sink: impl AsyncWrite + Unpin,
        stoppers: [Cut; 2],
    ) -> io::Result<()> {
        let (mut cuts, mut buffer) = (self.cuts.clone(), vec![0; 64 << 10]);
        loop {
            let read = source.read(&mut buffer).await;
            let is_open = |cuts: &Cuts| !cuts.values().flatten().any(|cut| stoppers.contains(cut));
            cuts.wait_for(is_open).await.map_err(io::Error::other)?;
            match read? {
                0 => return Ok(()),
                bytes => sink.write_all(&buffer[..bytes]).await?,
            }
        }
    }
}

/// Before a request's client id come its size, API key, version and correlation id, and the id's
/// length.
const CLIENT_ID_START: usize = 14;

async fn read_through_client_id(caller: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut opening = vec![0; CLIENT_ID_START];
    caller.read_exact(&mut opening).await?;
    let length = i16::from_be_bytes([opening[CLIENT_ID_START - 2], opening[CLIENT_ID_START - 1]]);
    opening.resize(CLIENT_ID_START + usize::try_from(length).unwrap_or(0), 0);
    caller.read_exact(&mut opening[CLIENT_ID_START..]).await?;
    Ok(opening)
}

fn identify(client_id: &[u8]) -> Party {
    let node = || str::from_utf8(client_id).ok()?.strip_prefix("klamm-node-")?.parse().ok();
    node().map_or(Party::Client, Party::Node)
}
