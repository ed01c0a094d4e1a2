//! Copies audit events from the metadata to their topic, on the node that leads it.
//!
//! The metadata lets go of an event only once the topic has committed it. A record's key is its
//! event's number, from which a new leader learns where the last one stopped, so that each event is
//! written once.

use std::time::Duration;

use klamm_controller::{AuditRelayed, Refusal};
use klamm_log::Origin;
use klamm_metadata::{AUDIT_TOPIC, AuditLine, AuditQueue, Image};
use klamm_records::{BatchBuilder, Compression, batches};
use klamm_wire::{ErrorCode, LeaderEpoch, PartitionId};
use tokio::time::sleep;

use super::{ReplicaHandle, Replicas};
use crate::cluster::{Controller, Images};
use crate::fatal::AbortOnPanic;

/// A batch takes no more events once it has this many bytes.
const BATCH_BYTES: usize = 256 << 10;
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// The log tells of a failure that has lasted for this many tries.
const FAILURES_TO_WARN: u32 = 60;

pub(super) async fn run(replicas: Replicas, images: Images, controller: Controller) {
    let _guard = AbortOnPanic;
    let mut failures = 0;
    loop {
        let image = images.load();
        let Err(refusal) = relay(&replicas, &image, &controller).await else {
            failures = 0;
            if images.pass(&image).await {
                continue;
            }
            return;
        };
        failures += 1;
        if failures == FAILURES_TO_WARN {
            tracing::warn!(
                "audit events wait in the metadata until {AUDIT_TOPIC} takes them: {refusal}"
            );
        }
        sleep(RETRY_PAUSE).await;
    }
}

async fn relay(replicas: &Replicas, image: &Image, controller: &Controller) -> Result<(), Refusal> {
    if image.audit_queue().is_empty() {
        return Ok(());
    }
    let Some(topic) = image.topic_named(AUDIT_TOPIC) else {
        return controller.ensure_internal_topic(AUDIT_TOPIC).await;
    };
    // An image that shows this leadership has every event that an earlier leader can have written.
    let id = PartitionId { topic: topic.id, index: 0 };
    let led = image.partition(id).filter(|state| state.leader == Some(controller.node()));
    let Some((state, replica)) = led.zip(replicas.get(id)) else { return Ok(()) };
    let copied = copy(image.audit_queue(), &replica, state.leader_epoch).await;
    let relayed = copied.map_err(|code| Refusal::new(code, "its leader cannot commit them"))?;
    controller.run(controller.own_terms(), AuditRelayed(relayed)).await
}

/// Writes one batch, and gives the number below which every event is committed.
async fn copy(
    queue: &AuditQueue,
    replica: &ReplicaHandle,
    epoch: LeaderEpoch,
) -> Result<u64, ErrorCode> {
    let last = last_number(replica).await?;
    let waiting = queue.first()..queue.end();
    let mut next =
        last.filter(|last| waiting.contains(last)).map_or(waiting.start, |last| last + 1);
    let mut batch = BatchBuilder::new(Compression::None);
    for (number, event) in queue.iter().skip((next - waiting.start) as usize) {
        let line = serde_json::to_vec(&AuditLine::new(number, event)).expect("it has no map");
        batch.push(event.origin.at, Some(number.to_string().as_bytes()), Some(&line), &[]);
        next = number + 1;
        if batch.uncompressed_size() >= BATCH_BYTES {
            break;
        }
    }
    let end = match batch.is_empty() {
        true => replica.replica.log().offsets().end,
        false => replica.append_internal(batch.build(), Origin::Coordinator, epoch)?,
    };
    replica.committed(epoch, end).await.map(|()| next)
}

/// The number of the last event in the log, committed or not.
async fn last_number(replica: &ReplicaHandle) -> Result<Option<u64>, ErrorCode> {
    let last_offset = replica.replica.log().offsets().end + -1;
    let bytes = replica.read_from(last_offset).await.map_err(|error| error.code())?;
    let mut last = None;
    for batch in batches(bytes.as_deref().unwrap_or_default()) {
        let mut records = batch.map_err(|_| ErrorCode::CORRUPT_MESSAGE)?.records();
        while let Some(record) = records.next_record().map_err(|_| ErrorCode::CORRUPT_MESSAGE)? {
            last = record.key.and_then(|key| str::from_utf8(key).ok()?.parse().ok());
        }
    }
    Ok(last)
}
