//! Notices at once when a broker's process ends.
//!
//! The kernel closes a dead process's connections and refuses new ones. A refusal alone proves
//! nothing, since a firewall or a wrong address gives one too, so it counts only after the broker
//! has answered at that address.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use klamm_metadata::Endpoint;
use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::{NodeId, frame};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use super::{CONNECT_TIMEOUT, client_config};

/// The pause before connecting again doubles from the first of these to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(5), Duration::from_secs(2));

/// Keeps an idle connection to one broker, until it is dropped.
pub(crate) struct Lookout {
    is_gone: Arc<AtomicBool>,
    task: AbortHandle,
}

impl Lookout {
    /// Has `node` watch the broker at `endpoint`. `alarm` is notified when the broker is gone.
    pub(crate) fn start(node: NodeId, endpoint: Endpoint, alarm: Arc<Notify>) -> Lookout {
        let is_gone = Arc::<AtomicBool>::default();
        let task = tokio::spawn(watch(node, endpoint, is_gone.clone(), alarm)).abort_handle();
        Lookout { is_gone, task }
    }

    /// Whether the broker has answered before, and its port now refuses connections.
    pub(crate) fn is_gone(&self) -> bool {
        self.is_gone.load(Relaxed)
    }
}

impl Drop for Lookout {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn watch(node: NodeId, endpoint: Endpoint, is_gone: Arc<AtomicBool>, alarm: Arc<Notify>) {
    let (mut has_answered, mut pause) = (false, PAUSES.0);
    loop {
        let greeted = timeout(CONNECT_TIMEOUT, greet(node, &endpoint)).await;
        let is_refused =
            matches!(&greeted, Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused);
        let has_ended = has_answered && is_refused;
        if !is_gone.swap(has_ended, Relaxed) && has_ended {
            alarm.notify_one();
        }
        if let Ok(Ok(mut stream)) = greeted {
            (has_answered, pause) = (true, PAUSES.0);
            _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
        }
        sleep(pause).await;
        pause = (pause * 2).min(PAUSES.1);
    }
}

/// Connects, and waits for the broker to begin an answer.
async fn greet(node: NodeId, endpoint: &Endpoint) -> io::Result<TcpStream> {
    let client_id = client_config(node).client_id;
    let request = frame::encode_request(&ApiVersionsRequest::default(), 0, 0, Some(&client_id));
    let mut stream = TcpStream::connect((endpoint.host.as_str(), endpoint.port)).await?;
    stream.write_all(&request.map_err(io::Error::other)?).await?;
    stream.read_u8().await?;
    Ok(stream)
}
