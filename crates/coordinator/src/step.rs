//! What one operation writes and answers.

use klamm_records::{Batch, BatchBuilder, Compression};
use klamm_wire::{Now, ProducerEpoch, ProducerId};

use crate::{Record, Versioned};

/// No more is compressed than this many times the largest batch, which bounds the work of a refusal.
const COMPRESSION_RATIO_MAX: usize = 16;

/// How a shard's records are batched.
#[derive(Clone, Copy, Debug)]
pub struct BatchRules {
    /// The codec of every batch.
    pub compression: Compression,
    /// The largest batch, once compressed, that an operation may write as a whole.
    pub bytes_max: usize,
}

/// A producer with an open transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Producer {
    /// Its id.
    pub id: ProducerId,
    /// The epoch of the transaction.
    pub epoch: ProducerEpoch,
}

/// A request that is waiting for its answer. It cannot be copied, so it is answered at most once.
#[derive(Debug)]
#[must_use = "the request waits until its ticket is answered"]
pub struct Ticket(pub(crate) u64);

/// Records that must be written together do not fit in one batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the records are over {bytes_max} bytes, the max.message.bytes of the internal topic")]
pub struct TooLarge {
    bytes_max: usize,
}

/// Collects the effects of one operation, whose waiting requests are answered with an `R`.
///
/// The operation may treat what it writes as written. If the append then fails, the shard throws
/// away the machine and the answers alike.
pub struct Step<R> {
    now: Now,
    rules: BatchRules,
    pub(crate) batches: Vec<Batch>,
    /// Whether all of `batches` may be lost to a power cut, even once they are committed.
    pub(crate) is_dispensable: bool,
    pub(crate) answers: Vec<(Ticket, R)>,
}

impl<R> Step<R> {
    pub(crate) fn new(now: Now, rules: BatchRules) -> Step<R> {
        Step { now, rules, batches: Vec::new(), is_dispensable: true, answers: Vec::new() }
    }

    /// The time of the operation.
    pub fn now(&self) -> Now {
        self.now
    }

    /// The largest batch that [`Step::write`] makes.
    pub fn batch_bytes_max(&self) -> usize {
        self.rules.bytes_max
    }

    /// Writes `records` as one batch, so that either all of them survive a crash or none.
    ///
    /// If they are too large it writes none, and takes no more from the iterator than show that.
    pub fn write(&mut self, records: impl IntoIterator<Item = Record>) -> Result<(), TooLarge> {
        self.write_batch(None, records)
    }

    /// Like [`Step::write`], for records that count only if `producer`'s transaction commits.
    pub fn write_in_transaction(
        &mut self,
        producer: Producer,
        records: impl IntoIterator<Item = Record>,
    ) -> Result<(), TooLarge> {
        self.write_batch(Some(producer), records)
    }

    fn write_batch(
        &mut self,
        transaction: Option<Producer>,
        records: impl IntoIterator<Item = Record>,
    ) -> Result<(), TooLarge> {
        let BatchRules { compression, bytes_max } = self.rules;
        let hopeless = match compression {
            Compression::None => bytes_max,
            _ => bytes_max.saturating_mul(COMPRESSION_RATIO_MAX),
        };
        let mut builder = self.fill(&mut records.into_iter(), hopeless);
        if builder.is_empty() {
            return Ok(());
        }
        if let Some(Producer { id, epoch }) = transaction {
            // As in Kafka, every such batch has sequence 0, which the log does not check.
            builder.set_producer(id, epoch, 0).set_transactional();
        }
        let batch = (builder.uncompressed_size() <= hopeless).then(|| builder.build());
        let batch = batch.filter(|batch| batch.size() <= bytes_max);
        self.batches.push(batch.ok_or(TooLarge { bytes_max })?);
        self.is_dispensable = false;
        Ok(())
    }

    /// Writes any number of small records, in order. A crash may keep only the first of them.
    pub fn write_each(&mut self, records: impl IntoIterator<Item = Record>) {
        let before = self.batches.len();
        self.write_dispensable(records);
        self.is_dispensable &= self.batches.len() == before;
    }

    /// Like [`Step::write_each`], for records that only spare the next coordinator some work. A log
    /// that is synced for every other record need not be for these.
    pub fn write_dispensable(&mut self, records: impl IntoIterator<Item = Record>) {
        let mut records = records.into_iter().peekable();
        while records.peek().is_some() {
            // A batch passes its mark by one record, for which the other half is room enough.
            let batch = self.fill(&mut records, self.rules.bytes_max / 2);
            self.batches.push(batch.build());
        }
    }

    /// Answers a waiting request, once all that this step writes is committed.
    pub fn answer(&mut self, ticket: Ticket, reply: R) {
        self.answers.push((ticket, reply));
    }

    /// Takes records until they run out or the batch is larger than `mark`.
    fn fill(&self, records: &mut impl Iterator<Item = Record>, mark: usize) -> BatchBuilder {
        let mut batch = BatchBuilder::new(self.rules.compression);
        for Record { key, value } in records {
            let value = value.as_ref().map(Versioned::to_vec);
            batch.push(self.now.wall, Some(&key.to_vec()), value.as_deref(), &[]);
            if batch.uncompressed_size() > mark {
                break;
            }
        }
        batch
    }
}
