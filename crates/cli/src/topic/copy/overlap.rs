//! The records that a stopped copy wrote after its last checkpoint, which must not be sent again.
//!
//! Counting them would do, but that compaction or retention may have removed some from the source
//! since. So each is recognised by its contents.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use klamm_client::{Client, Consumer, Edge, Error, Topic};
use klamm_records::Record;
use klamm_wire::Offset;

use super::target::edges;

pub(super) struct Overlap {
    /// For each partition of the target, a fingerprint for each offset up to its end. `None`
    /// stands for a record that the target no longer has, and matches any.
    tails: Vec<VecDeque<Option<u64>>>,
    hasher: RandomState,
    /// Whether the target keeps the records' own timestamps.
    timed: bool,
}

impl Overlap {
    /// Reads the target from `written` up to `ends`.
    pub(super) async fn read(
        client: &Client,
        target: &Topic,
        written: &[Offset],
        ends: &[Offset],
    ) -> Result<Overlap, Error> {
        let tails =
            written.iter().zip(ends).map(|(from, end)| vec![None; (end.0 - from.0) as usize]);
        let tails = tails.map(VecDeque::from).collect();
        let mut overlap = Overlap { tails, hasher: RandomState::new(), timed: true };
        if written == ends {
            return Ok(overlap);
        }
        overlap.timed = !client.topic_settings(&target.name).await?.iter().any(|setting| {
            setting.name == "message.timestamp.type"
                && setting.value.as_deref() == Some("LogAppendTime")
        });
        let starts = edges(client, Edge::Start, target).await?;
        let mut consumer = Consumer::new(client);
        for (index, partition) in target.partition_names().enumerate() {
            consumer.seek_range(partition, starts[index].max(written[index])..ends[index]);
        }
        while !consumer.is_idle() {
            for fetched in consumer.poll().await? {
                let index = fetched.partition.index as usize;
                let mut records = fetched.records();
                while let Some(record) = records.next_record()?.filter(|it| it.offset < ends[index])
                {
                    let at = (record.offset.0 - written[index].0) as usize;
                    overlap.tails[index][at] = Some(overlap.fingerprint(&record));
                }
            }
        }
        Ok(overlap)
    }

    /// Whether the target's partition already has `record`, the next that is bound for it.
    pub(super) fn take(&mut self, partition: usize, record: &Record<'_>) -> bool {
        if self.tails[partition].is_empty() {
            return false;
        }
        let fingerprint = self.fingerprint(record);
        let tail = &mut self.tails[partition];
        // Any ahead of it have gone from the source. If it is not there, they all have.
        std::iter::from_fn(|| tail.pop_front()).any(|it| it.is_none_or(|it| it == fingerprint))
    }

    /// How many of the last records of the target's partition have yet to be met in the source.
    pub(super) fn left(&self, partition: usize) -> usize {
        self.tails[partition].len()
    }

    /// Gives up on the rest, once the partition that they came from has been read.
    pub(super) fn clear(&mut self) {
        self.tails.iter_mut().for_each(VecDeque::clear);
    }

    fn fingerprint(&self, record: &Record<'_>) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        (self.timed.then_some(record.timestamp.0), record.key, record.value).hash(&mut hasher);
        record.headers.clone().for_each(|header| (header.key, header.value).hash(&mut hasher));
        hasher.finish()
    }
}

#[cfg(test)]
mod tests {
    use klamm_records::{BatchBuilder, Compression};
    use klamm_wire::Timestamp;

    use super::*;

    fn with_record<T>(value: u8, visit: impl FnOnce(&Record<'_>) -> T) -> T {
        let mut builder = BatchBuilder::new(Compression::None);
        let batch = builder.push(Timestamp(1), None, Some(&[value]), &[]).build();
        visit(&batch.records().next_record().unwrap().unwrap())
    }

    /// Which of `source` are sent to a target that has `tail`, where `?` has been removed.
    fn sent(tail: &str, source: &str) -> String {
        let mut overlap = Overlap { tails: Vec::new(), hasher: RandomState::new(), timed: true };
        let tail = tail.bytes().map(|value| {
            (value != b'?').then(|| with_record(value, |record| overlap.fingerprint(record)))
        });
        overlap.tails = vec![tail.collect()];
        source.chars().filter(|it| !with_record(*it as u8, |it| overlap.take(0, it))).collect()
    }

    #[test]
    fn only_what_the_target_lacks_is_sent_whichever_side_has_lost_records() {
        assert_eq!(sent("aab", "aabab"), "ab");
        assert_eq!(sent("abc", "bde"), "de");
        assert_eq!(sent("abc", "da"), "da");
        assert_eq!(sent("??c", "abcd"), "d");
    }
}
