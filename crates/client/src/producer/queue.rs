//! One partition's unacknowledged batches, and the rules that keep them in order.
//!
//! A batch gets its sequence number when it is sealed and keeps it, so a broker can tell a resend
//! from a new batch. After any failure everything unacknowledged is sent again from the front, and
//! replies to earlier sends are ignored.

use std::collections::VecDeque;

use bytes::Bytes;
use klamm_records::{BatchBuilder, BatchView, Compression, CorruptBatch, Header, sequence_after};
use klamm_wire::{ProducerEpoch, ProducerId, Timestamp};

/// A broker recognises a resend of only this many of a producer's latest batches.
const IN_FLIGHT_MAX: usize = 5;
/// The most that a record's lengths and deltas, or a header's lengths, add to its bytes.
const FRAMING_BYTES_MAX: usize = 32;

/// A record to write.
#[derive(Clone, Copy, Debug)]
pub struct NewRecord<'a> {
    /// The caller's name for it, such as a line number, which an error gives back.
    pub tag: u64,
    /// When it happened.
    pub timestamp: Timestamp,
    /// Its key, which picks its partition.
    pub key: Option<&'a [u8]>,
    /// Its value.
    pub value: Option<&'a [u8]>,
    /// Its headers.
    pub headers: &'a [Header<'a>],
}

impl NewRecord<'_> {
    /// At least its size in a batch.
    pub(super) fn size_bound(&self) -> usize {
        let size = |key: Option<&[u8]>, value: Option<&[u8]>| {
            FRAMING_BYTES_MAX + key.map_or(0, <[u8]>::len) + value.map_or(0, <[u8]>::len)
        };
        let headers = self.headers.iter().map(|header| size(Some(header.key), header.value));
        size(self.key, self.value) + headers.sum::<usize>()
    }
}

/// What all of a producer's batches have in common.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stamp {
    pub(super) id: ProducerId,
    pub(super) epoch: ProducerEpoch,
    pub(super) compression: Compression,
}

/// Names one send of one batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ticket {
    round: u64,
    base_sequence: i32,
}

/// Records, and the memory that they were charged for.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Load {
    pub(super) tags: Vec<u64>,
    pub(super) charge_bytes: usize,
}

#[derive(Debug)]
struct Open {
    builder: BatchBuilder,
    load: Load,
}

#[derive(Debug)]
struct Sealed {
    base_sequence: i32,
    bytes: Bytes,
    load: Load,
}

impl Open {
    fn new(stamp: Stamp) -> Open {
        Open { builder: BatchBuilder::new(stamp.compression), load: Load::default() }
    }

    fn push(&mut self, record: &NewRecord<'_>) {
        self.builder.push(record.timestamp, record.key, record.value, record.headers);
        self.load.tags.push(record.tag);
        self.load.charge_bytes += record.size_bound();
    }

    fn seal(mut self, stamp: Stamp, base_sequence: i32) -> Sealed {
        let batch = self.builder.set_producer(stamp.id, stamp.epoch, base_sequence).build();
        Sealed { base_sequence, bytes: batch.to_bytes(), load: self.load }
    }
}

impl Sealed {
    fn next_sequence(&self) -> i32 {
        sequence_after(self.base_sequence, self.load.tags.len() as i32)
    }

    /// Two batches with the same records under the same sequence numbers.
    fn halves(&self, stamp: Stamp) -> Result<[Sealed; 2], CorruptBatch> {
        let mut halves = [Open::new(stamp), Open::new(stamp)];
        let mut records = BatchView::parse(&self.bytes)?.records();
        let mut tags = self.load.tags.iter().enumerate();
        while let (Some(record), Some((at, &tag))) = (records.next_record()?, tags.next()) {
            let headers: Vec<_> = record.headers.collect();
            let (timestamp, key, value) = (record.timestamp, record.key, record.value);
            let half = &mut halves[usize::from(at >= self.load.tags.len() / 2)];
            half.push(&NewRecord { tag, timestamp, key, value, headers: &headers });
        }
        let [first, second] = halves;
        let first = first.seal(stamp, self.base_sequence);
        let second = second.seal(stamp, first.next_sequence());
        Ok([first, second])
    }
}

#[derive(Debug)]
pub(super) struct Queue {
    stamp: Stamp,
    open: Option<Open>,
    sealed: VecDeque<Sealed>,
    next_sequence: i32,
    /// How many batches at the front of `sealed` were sent in this round.
    in_flight: usize,
    /// Rises with each failure.
    round: u64,
    /// Whether the leader has just shown that it knows this producer's sequence.
    ///
    /// A broker lets a producer that it does not know start anywhere. Were two batches in flight
    /// and the first refused for a passing reason, the second would be written ahead of it.
    established: bool,
    /// Whether there has been a failure since the last acknowledgement.
    troubled: bool,
}

impl Queue {
    pub(super) fn new(stamp: Stamp) -> Queue {
        Queue {
            stamp,
            open: None,
            sealed: VecDeque::new(),
            next_sequence: 0,
            in_flight: 0,
            round: 0,
            established: false,
            troubled: false,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_none() && self.sealed.is_empty()
    }

    pub(super) fn is_troubled(&self) -> bool {
        self.troubled
    }

    /// Adds a record. Returns whether it started a batch, which may give the sender work.
    pub(super) fn push(&mut self, record: &NewRecord<'_>, batch_bytes_max: usize) -> bool {
        let size = self.open.as_ref().map_or(0, |open| open.builder.uncompressed_size());
        if size + record.size_bound() > batch_bytes_max {
            self.seal();
        }
        let starts = self.open.is_none();
        self.open.get_or_insert_with(|| Open::new(self.stamp)).push(record);
        starts
    }

    fn seal(&mut self) {
        if let Some(open) = self.open.take() {
            let sealed = open.seal(self.stamp, self.next_sequence);
            self.next_sequence = sealed.next_sequence();
            self.sealed.push_back(sealed);
        }
    }

    /// The next batch to send, if one may go now.
    ///
    /// A batch that is not full waits only while another is in flight, so batches grow with the
    /// load and an idle producer adds no delay.
    pub(super) fn next_send(&mut self) -> Option<(Ticket, Bytes)> {
        if self.sealed.is_empty() {
            self.seal();
        }
        let window = if self.established { IN_FLIGHT_MAX } else { 1 };
        let batch = self.sealed.get(self.in_flight).filter(|_| self.in_flight < window)?;
        self.in_flight += 1;
        Some((
            Ticket { round: self.round, base_sequence: batch.base_sequence },
            batch.bytes.clone(),
        ))
    }

    /// How many unacknowledged batches are ahead of `ticket`'s, if its reply still counts.
    pub(super) fn position(&self, ticket: Ticket) -> Option<usize> {
        let mut sent = self.sealed.iter().take(self.in_flight);
        sent.position(|batch| batch.base_sequence == ticket.base_sequence)
            .filter(|_| ticket.round == self.round)
    }

    /// Drops an acknowledged batch, and those ahead of it: the broker took them first.
    pub(super) fn acknowledge(&mut self, ticket: Ticket) -> impl Iterator<Item = Load> {
        let count = self.position(ticket).map_or(0, |position| position + 1);
        if count > 0 {
            self.in_flight -= count;
            self.troubled = false;
            // The broker may forget a producer that falls idle.
            self.established = self.sealed.len() > count || self.open.is_some();
        }
        self.sealed.drain(..count).map(|batch| batch.load)
    }

    /// Starts a new round, in which every unacknowledged batch is sent again.
    pub(super) fn rewind(&mut self) {
        self.round += 1;
        self.in_flight = 0;
        self.established = false;
        self.troubled = !self.is_empty();
    }

    /// The tags of the oldest unacknowledged batch.
    pub(super) fn front_tags(&self) -> &[u64] {
        let open = self.open.as_ref().map(|open| &open.load);
        self.sealed.front().map(|batch| &batch.load).or(open).map_or(&[], |load| &load.tags)
    }

    /// Halves the oldest batch and rewinds. Returns the size that was too large, or `None` if the
    /// batch is a single record.
    pub(super) fn split_front(&mut self) -> Option<usize> {
        let whole = self.sealed.pop_front_if(|batch| batch.load.tags.len() > 1)?;
        let [first, second] = whole.halves(self.stamp).expect("this producer built the batch");
        self.sealed.push_front(second);
        self.sealed.push_front(first);
        self.rewind();
        Some(whole.load.charge_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue() -> Queue {
        let (id, epoch) = (ProducerId(7), ProducerEpoch(0));
        Queue::new(Stamp { id, epoch, compression: Compression::Lz4 })
    }

    fn push(queue: &mut Queue, tag: u64, batch_bytes_max: usize) {
        let (timestamp, value) = (Timestamp(1), Some(&tag.to_be_bytes()[..]));
        queue.push(&NewRecord { tag, timestamp, key: None, value, headers: &[] }, batch_bytes_max);
    }

    /// A partition that treats sequence numbers as a broker does.
    #[derive(Default)]
    struct Broker {
        log: Vec<u64>,
        /// The first and the next sequence number of the latest batches.
        recent: VecDeque<(i32, i32)>,
    }

    impl Broker {
        fn append(&mut self, bytes: &[u8]) -> bool {
            let batch = BatchView::parse(bytes).unwrap();
            let first = batch.header().base_sequence;
            let range = (first, first + batch.header().record_count);
            if self.recent.contains(&range) {
                return true;
            }
            if self.recent.back().is_some_and(|(_, next)| *next != first) {
                return false;
            }
            let mut records = batch.records();
            while let Some(record) = records.next_record().unwrap() {
                self.log.push(u64::from_be_bytes(record.value.unwrap().try_into().unwrap()));
            }
            self.recent.push_back(range);
            self.recent.drain(..self.recent.len().saturating_sub(5));
            true
        }
    }

    #[test]
    fn refusals_and_lost_or_reordered_replies_leave_every_record_once_and_in_order() {
        const RECORDS: u64 = 120;
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut queue, mut broker) = (queue(), Broker::default());
            let (mut tags, mut acknowledged, mut replies) = (0..RECORDS, Vec::new(), Vec::new());
            while !(tags.is_empty() && queue.is_empty()) {
                tags.by_ref().take(random.usize(..12)).for_each(|tag| push(&mut queue, tag, 130));
                while let Some((ticket, bytes)) = queue.next_send() {
                    let (refused, lost) = (random.u8(..8) == 0, random.u8(..8) == 0);
                    replies.push((ticket, !refused && broker.append(&bytes) && !lost));
                }
                random.shuffle(&mut replies);
                match replies.pop() {
                    Some((ticket, true)) => {
                        acknowledged.extend(queue.acknowledge(ticket).flat_map(|load| load.tags));
                    }
                    Some((ticket, false)) if queue.position(ticket).is_some() => queue.rewind(),
                    _ => {}
                }
                assert!(broker.log.starts_with(&acknowledged), "seed {seed}");
            }
            assert_eq!(broker.log, Vec::from_iter(0..RECORDS), "seed {seed}");
            assert_eq!(acknowledged, broker.log, "seed {seed}");
        }
    }

    #[test]
    fn one_batch_is_in_flight_until_the_first_is_acknowledged_and_then_five() {
        let mut queue = queue();
        (0..10).for_each(|tag| push(&mut queue, tag, 0));
        let (first, _) = queue.next_send().unwrap();
        assert_eq!(queue.next_send(), None);
        assert_eq!(queue.acknowledge(first).count(), 1);
        assert_eq!(std::iter::from_fn(|| queue.next_send()).count(), 5);
    }

    #[test]
    fn a_split_keeps_records_sequences_and_charges() {
        let (mut queue, mut broker) = (queue(), Broker::default());
        (0..3).for_each(|tag| push(&mut queue, tag, usize::MAX));
        queue.next_send().unwrap();
        push(&mut queue, 3, usize::MAX);

        assert_eq!(queue.split_front(), Some(3 * 40));
        assert_eq!((queue.split_front(), queue.front_tags()), (None, &[0][..]));
        let mut charged = 0;
        while let Some((ticket, bytes)) = queue.next_send() {
            assert!(broker.append(&bytes));
            charged += queue.acknowledge(ticket).map(|load| load.charge_bytes).sum::<usize>();
        }
        assert_eq!((broker.log, charged), (vec![0, 1, 2, 3], 4 * 40));
    }
}
