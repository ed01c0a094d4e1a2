//! An idempotent producer for one topic.
//!
//! Each partition gets its records once and in order, with `acks=all`, through lost replies,
//! restarts and changes of leader. The first record that cannot be written stops the producer, so
//! no partition ever has a gap in what it was given.

mod buffer;
mod queue;
mod sender;

use std::sync::Arc;
use std::time::Duration;

use klamm_records::Compression;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::{ProducerEpoch, ProducerId};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use self::buffer::Buffer;
pub use self::queue::NewRecord;
use self::queue::Stamp;
use self::sender::Sender;
use crate::{Client, Error, Route, Topic};

/// How to write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProducerConfig {
    /// How batches are compressed.
    pub compression: Compression,
    /// The size of a full batch before compression. It shrinks if the topic's limit is lower.
    pub batch_bytes_max: usize,
    /// How much may await acknowledgement before [`Producer::send`] waits.
    pub buffer_bytes_max: usize,
    /// How long writes are retried while they fail in a way that may pass.
    pub delivery_timeout: Duration,
}

impl Default for ProducerConfig {
    fn default() -> ProducerConfig {
        ProducerConfig {
            compression: Compression::None,
            batch_bytes_max: 256 << 10,
            buffer_bytes_max: 16 << 20,
            delivery_timeout: Duration::from_secs(120),
        }
    }
}

/// A record was not acknowledged, and the producer has stopped.
#[derive(Clone, Debug, thiserror::Error)]
#[error("record {tag} was not acknowledged")]
pub struct ProduceError {
    /// The [`NewRecord::tag`] of the record at fault, or else of the first in its batch.
    pub tag: u64,
    /// Why. If this is retriable, time ran out, and the record may have been written.
    #[source]
    pub cause: Error,
}

#[derive(Debug)]
struct Shared {
    buffer: Mutex<Buffer>,
    /// Wakes the sender.
    work: Notify,
    /// Wakes the caller.
    progress: Notify,
}

/// Writes records to one topic. Dropping it abandons whatever is not yet acknowledged.
#[derive(Debug)]
pub struct Producer {
    shared: Arc<Shared>,
    buffer_bytes_max: usize,
    sender: AbortHandle,
}

impl Producer {
    /// Gets a producer id and starts the task that sends.
    pub async fn start(
        client: &Client,
        topic: &Topic,
        config: &ProducerConfig,
    ) -> Result<Producer, Error> {
        let client = client.with_own_connections();
        let request = InitProducerIdRequest { transactional_id: None, ..Default::default() };
        // Any broker would do. One at an advertised address shows early if those are wrong.
        let stamp = client.call(Route::Controller, &request, |response| {
            response.error_code.into_result()?;
            Ok(Stamp {
                id: ProducerId(response.producer_id),
                epoch: ProducerEpoch(response.producer_epoch),
                compression: config.compression,
            })
        });
        let shared = Arc::new(Shared {
            buffer: Mutex::new(Buffer::new(stamp.await?, topic, config.batch_bytes_max)),
            work: Notify::new(),
            progress: Notify::new(),
        });
        let retry = client.retry_for(config.delivery_timeout);
        let sender = Sender::new(client, topic.name.clone(), retry);
        let sender = tokio::spawn(sender.run(shared.clone())).abort_handle();
        Ok(Producer { shared, buffer_bytes_max: config.buffer_bytes_max, sender })
    }

    /// Queues a record, waiting for room if need be. If this is cancelled, it queues nothing.
    ///
    /// A keyed record goes to the partition that Java's producer would pick. The others go to one
    /// partition until they have filled a batch, and then to the next.
    pub async fn send(&mut self, record: &NewRecord<'_>) -> Result<(), ProduceError> {
        let room = self.buffer_bytes_max.saturating_sub(record.size_bound());
        if self.until(|buffer| buffer.held_bytes <= room).await?.push(record) {
            self.shared.work.notify_one();
        }
        Ok(())
    }

    /// Waits until every record so far is acknowledged.
    pub async fn flush(&mut self) -> Result<(), ProduceError> {
        self.until(|buffer| buffer.held_bytes == 0).await.map(drop)
    }

    /// Returns if the producer stops, for a caller that has nothing to send for now.
    pub async fn stopped(&mut self) -> ProduceError {
        loop {
            if let Err(error) = self.until(|_| false).await {
                return error;
            }
        }
    }

    /// How many records brokers have acknowledged.
    pub fn acknowledged(&self) -> u64 {
        self.shared.buffer.lock().acknowledged
    }

    async fn until(
        &mut self,
        ready: impl Fn(&Buffer) -> bool,
    ) -> Result<MutexGuard<'_, Buffer>, ProduceError> {
        loop {
            {
                let buffer = self.shared.buffer.lock();
                match &buffer.failure {
                    Some(failure) => return Err(failure.clone()),
                    None if ready(&buffer) => return Ok(buffer),
                    None => {}
                }
            }
            self.shared.progress.notified().await;
        }
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.sender.abort();
    }
}
