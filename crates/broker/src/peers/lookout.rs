//! Notices at once when a broker's process ends.
//!
//! The kernel closes a dead process's connections and refuses new ones. A refusal alone proves
//! nothing, since a firewall or a wrong address gives one too, so it counts only after the broker
//! has answered at that address.

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use klamm_client::{Address, Config, ConnectionError, Stream};
use klamm_metadata::Endpoint;
use klamm_wire::frame;
use klamm_wire::messages::api_versions::ApiVersionsRequest;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

/// The pause before connecting again doubles from the first of these to the second.
const PAUSES: (Duration, Duration) = (Duration::from_millis(5), Duration::from_secs(2));
/// A broker that turns this node away logs each attempt, and will until someone changes a setting.
const PAUSE_WHEN_TURNED_AWAY: Duration = Duration::from_secs(60);

/// Keeps an idle connection to one broker, until it is dropped.
pub(crate) struct Lookout {
    is_gone: Arc<AtomicBool>,
    task: AbortHandle,
}

impl Lookout {
    /// Watches the broker at `endpoint`. `alarm` is notified when the broker is gone.
    pub(crate) fn start(config: Config, endpoint: &Endpoint, alarm: Arc<Notify>) -> Lookout {
        let is_gone = Arc::<AtomicBool>::default();
        let address = Address { host: endpoint.host.clone(), port: endpoint.port };
        let task = tokio::spawn(watch(config, address, is_gone.clone(), alarm)).abort_handle();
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

async fn watch(config: Config, address: Address, is_gone: Arc<AtomicBool>, alarm: Arc<Notify>) {
    let (mut has_answered, mut has_explained, mut pause) = (false, false, PAUSES.0);
    loop {
        let greeted = timeout(config.connect_timeout, greet(&config, &address)).await;
        let is_refused = matches!(&greeted, Ok(Err(ConnectionError::Io(error)))
            if error.kind() == ErrorKind::ConnectionRefused);
        let has_ended = has_answered && is_refused;
        if !is_gone.swap(has_ended, Relaxed) && has_ended {
            alarm.notify_one();
        }
        match greeted {
            Ok(Ok(mut stream)) => {
                (has_answered, pause) = (true, PAUSES.0);
                _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
            }
            Ok(Err(error)) if !error.is_retriable() => {
                if !std::mem::replace(&mut has_explained, true) {
                    tracing::info!(
                        "if the broker at {address} dies, only its silence will show that: \
                         {error}. Give this node the brokers' inter.broker.listener.name and the \
                         settings of that listener"
                    );
                }
                sleep(PAUSE_WHEN_TURNED_AWAY).await;
            }
            _ => {}
        }
        sleep(pause).await;
        pause = (pause * 2).min(PAUSES.1);
    }
}

/// Connects, and waits for the broker to begin an answer.
async fn greet(config: &Config, address: &Address) -> Result<Stream, ConnectionError> {
    let request =
        frame::encode_request(&ApiVersionsRequest::default(), 0, 0, Some(&config.client_id))?;
    let mut stream = Stream::connect(address, config).await?;
    stream.write_all(&request).await?;
    stream.flush().await?;
    match stream.read_u16().await?.to_be_bytes() {
        klamm_tls::ALERT_START => Err(ConnectionError::WantsTls),
        _ => Ok(stream),
    }
}
