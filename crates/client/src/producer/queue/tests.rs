use klamm_records::BatchView;
use klamm_wire::{ProducerId, Timestamp};

use super::*;

fn identity(id: i64, epoch: i16) -> Identity {
    Identity { id: ProducerId(id), epoch: ProducerEpoch(epoch) }
}

fn queue() -> Queue {
    Queue::new(identity(7, 0), 0)
}

fn push(queue: &mut Queue, tag: u64, bytes_max: usize) {
    let (timestamp, value) = (Timestamp(1), Some(&tag.to_be_bytes()[..]));
    let record = NewRecord { tag, timestamp, key: None, value, headers: &[] };
    queue.push(&record, Shape { compression: Compression::Lz4, bytes_max });
}

fn numbers(bytes: &[u8]) -> Vec<u64> {
    let (mut records, mut numbers) = (BatchView::parse(bytes).unwrap().records(), Vec::new());
    while let Some(record) = records.next_record().unwrap() {
        numbers.push(u64::from_be_bytes(record.value.unwrap().try_into().unwrap()));
    }
    numbers
}

/// A partition that treats epochs and sequence numbers as a broker does.
#[derive(Default)]
struct Broker {
    log: Vec<u64>,
    epoch: i16,
    /// The first and the next sequence number of the latest batches.
    recent: VecDeque<(i32, i32)>,
}

impl Broker {
    fn append(&mut self, bytes: &[u8]) -> bool {
        let header = *BatchView::parse(bytes).unwrap().header();
        let (epoch, first) = (header.producer_epoch.0, header.base_sequence);
        let range = (first, first + header.record_count);
        if epoch == self.epoch && self.recent.contains(&range) {
            return true;
        }
        let expected = self.recent.back().map(|last| if epoch == self.epoch { last.1 } else { 0 });
        if epoch < self.epoch || expected.is_some_and(|expected| expected != first) {
            return false;
        }
        if epoch > self.epoch {
            self.recent.clear();
        }
        self.epoch = epoch;
        self.log.extend(numbers(bytes));
        self.recent.push_back(range);
        self.recent.drain(..self.recent.len().saturating_sub(5));
        true
    }
}

#[test]
fn bad_records_and_lost_or_reordered_replies_leave_every_good_record_once_and_in_order() {
    const RECORDS: u64 = 120;
    for seed in 0..200 {
        let is_bad = |tag: u64| seed % 2 == 1 && (tag + seed) % 23 < 2;
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut queue, mut broker) = (queue(), Broker::default());
        let (mut tags, mut acknowledged, mut replies) = (0..RECORDS, Vec::new(), Vec::new());
        while !(tags.is_empty() && queue.is_empty()) {
            tags.by_ref().take(random.usize(..12)).for_each(|tag| push(&mut queue, tag, 130));
            while let Some((ticket, bytes)) = queue.next_send() {
                let (refused, lost) = (random.u8(..8) == 0, random.u8(..8) == 0);
                let bad = numbers(&bytes).into_iter().any(is_bad);
                let written = !refused && !bad && broker.append(&bytes);
                replies.push((ticket, written && !lost, bad && !lost));
            }
            random.shuffle(&mut replies);
            match replies.pop() {
                Some((ticket, true, _)) => {
                    acknowledged.extend(queue.acknowledge(ticket).flat_map(|load| load.tags));
                }
                Some((ticket, _, true)) if queue.position(ticket) == Some(0) => {
                    queue.remove_from_front(|_, record| is_bad(record.tag));
                }
                Some((ticket, ..)) if queue.position(ticket).is_some() => queue.rewind(),
                _ => {}
            }
            assert!(broker.log.starts_with(&acknowledged), "seed {seed}");
        }
        let good = Vec::from_iter((0..RECORDS).filter(|tag| !is_bad(*tag)));
        assert_eq!((&broker.log, &acknowledged), (&good, &good), "seed {seed}");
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

    queue.split_front(1);
    assert_eq!(queue.front().unwrap().tags, [0]);
    let mut charged = 0;
    while let Some((ticket, bytes)) = queue.next_send() {
        assert!(broker.append(&bytes));
        charged += queue.acknowledge(ticket).map(|load| load.charge_bytes).sum::<usize>();
    }
    assert_eq!((broker.log, charged), (vec![0, 1, 2, 3], 4 * 40));
}

#[test]
fn after_the_last_epoch_nothing_is_sent_until_there_is_a_new_id() {
    let mut queue = Queue::new(identity(7, i16::MAX), 0);
    (0..2).for_each(|tag| push(&mut queue, tag, usize::MAX));
    queue.next_send().unwrap();
    queue.remove_from_front(|at, _| at == 0);
    assert!(queue.is_nameless() && queue.next_send().is_none());

    queue.rename(identity(8, 0));
    let (_, bytes) = queue.next_send().unwrap();
    let header = *BatchView::parse(&bytes).unwrap().header();
    assert_eq!((header.producer_id, header.base_sequence), (Some(ProducerId(8)), 0));
    assert_eq!(numbers(&bytes), [1]);
}
