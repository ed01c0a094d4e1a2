//! Record batches, sound and spoiled.

use bytes::Bytes;
use klamm_records::{BatchBuilder, Compression, HEADER_BYTES, Header};
use klamm_wire::Timestamp;

use super::*;

/// No batch is larger.
pub(super) const BYTES_MAX: i32 = 500;

const DAY_MS: i64 = 86_400_000;

// Where the fields of a batch's header start.
const LENGTH: usize = 8;
const LEADER_EPOCH: usize = 12;
const MAGIC: usize = 16;
const CHECKSUM: usize = 17;
const ATTRIBUTES: usize = 21;
const LAST_OFFSET_DELTA: usize = 23;
const MAX_TIMESTAMP: usize = 35;
const RECORD_COUNT: usize = 57;

/// A few records in any codec. Some lack a key or are stamped far from now, which a topic may refuse.
pub(super) fn records(play: &Play<'_>) -> BatchBuilder {
    let dice = &play.dice;
    let codec = if dice.flip() { Compression::None } else { dice.pick(&Compression::ALL) };
    let mut builder = BatchBuilder::new(codec);
    for _ in 0..dice.among(1..=4) {
        let time = play.time();
        let time =
            if dice.percent(3) { dice.pick(&[time + DAY_MS, time - DAY_MS / 4, -1]) } else { time };
        let key = dice.mostly(Some(dice.pick(&["k", "key", ""])), &[None]);
        let value = dice.percent(90).then(|| "v".repeat(dice.pick(&[0, 1, 10, 60])));
        let header = Header { key: b"h", value: dice.flip().then_some(b"value") };
        let headers = &[header; 2][..dice.pick(&[0, 0, 1, 2])];
        builder.push(
            Timestamp(time),
            key.map(str::as_bytes),
            value.as_deref().map(str::as_bytes),
            headers,
        );
    }
    builder
}

/// The batch with one thing wrong, or at least unusual. Two faults make Kafka fail on the whole
/// request, while Klamm would store the other batches, so only one that `is_alone` gets those.
pub(super) fn spoiled(dice: &Dice, batch: &[u8], is_alone: bool) -> Bytes {
    let flags = batch[ATTRIBUTES + 1];
    let count = i32::from(batch[RECORD_COUNT + 3]);
    let is_compressed = flags & 0b111 != 0;
    // Never null, to which Kafka gives no answer at all.
    match dice.below(19) {
        0 | 1 => Bytes::new(),
        2 => batch[..dice.pick(&[5, 20, HEADER_BYTES, batch.len() - 1])].to_vec().into(),
        3 if !is_compressed => [batch, batch].concat().into(),
        4 => [batch, &[0; 3]].concat().into(),
        5 => overwritten(batch, CHECKSUM, &[0; 4]).into(),
        6 => overwritten(
            batch,
            LENGTH,
            &dice.pick(&[-1_i32, 0, if is_alone { 30 } else { 13 }]).to_be_bytes(),
        )
        .into(),
        7 => forged(batch, 0, &dice.pick(&[7_i64, -1]).to_be_bytes()),
        8 => forged(batch, LEADER_EPOCH, &7_i32.to_be_bytes()),
        9 => forged(batch, MAGIC, &[dice.pick(&[3, 255])]),
        10 if is_alone => forged(batch, ATTRIBUTES + 1, &[flags | 0b111]),
        // The flags for the broker's time, a transaction, a marker and compaction's deadline.
        11 | 12 => {
            forged(batch, ATTRIBUTES + 1, &[flags ^ dice.pick(&[1 << 3, 1 << 4, 1 << 5, 1 << 6])])
        }
        13 => forged(batch, LAST_OFFSET_DELTA, &dice.pick(&[count, -1]).to_be_bytes()),
        14 => forged(batch, RECORD_COUNT, &dice.pick(&[count + 1, 0, -1]).to_be_bytes()),
        15 => forged(batch, MAX_TIMESTAMP, &dice.pick(&[-1, i64::MAX]).to_be_bytes()),
        16 => {
            let count = dice.pick(&[count + 1, count - 1]);
            let batch = overwritten(batch, LAST_OFFSET_DELTA, &(count - 1).to_be_bytes());
            forged(&batch, RECORD_COUNT, &count.to_be_bytes())
        }
        17 if is_compressed => forged(batch, HEADER_BYTES, &[0xff; 8]),
        _ => BatchBuilder::new(Compression::None).build().to_bytes(),
    }
}

fn overwritten(batch: &[u8], at: usize, with: &[u8]) -> Vec<u8> {
    [&batch[..at], with, &batch[at + with.len()..]].concat()
}

/// Overwrites some bytes, and makes the checksum right again.
fn forged(batch: &[u8], at: usize, with: &[u8]) -> Bytes {
    let batch = overwritten(batch, at, with);
    overwritten(&batch, CHECKSUM, &crc32c::crc32c(&batch[ATTRIBUTES..]).to_be_bytes()).into()
}
