//! Produce, by plain and idempotent producers, and for the transactional ones.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use klamm_records::{BatchHeader, sequence_after};
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::produce::*;
use klamm_wire::{Message, ProducerEpoch, ProducerId, Uuid};

use super::*;
use crate::dice::without_repeats;

pub(super) const STEPS: &[Step] = &[
    step::<ProduceRequest>(9, plain),
    step::<ProduceRequest>(12, idempotent),
    step::<ProduceRequest>(1, to_internal_topic),
    step::<InitProducerIdRequest>(1, init),
];

/// A producer id that no broker has given out.
pub(super) const STRANGER: i64 = 1 << 40;

/// From this version, a transactional batch adds its partition to the transaction.
const IMPLICIT_FROM: i16 = 12;

/// Producer ids, each with a partition.
pub(super) type Offers = BTreeSet<(i64, (Uuid, i32))>;

#[derive(Clone)]
pub(super) struct Producer {
    pub(super) id: i64,
    pub(super) epoch: i16,
    /// The batches that each partition has accepted.
    accepted: BTreeMap<(Uuid, i32), Vec<Bytes>>,
    /// The partitions that surely have its transaction open.
    pub(super) open: BTreeSet<(Uuid, i32)>,
}

impl Producer {
    pub(super) fn new(id: i64, epoch: i16) -> Producer {
        Producer { id, epoch, accepted: BTreeMap::new(), open: BTreeSet::new() }
    }

    /// Its next batch, mostly, or else a resend or one out of line.
    fn batch(&self, play: &Play<'_>, partition: (Uuid, i32), is_transactional: bool) -> Bytes {
        let dice = &play.dice;
        let accepted = self.accepted.get(&partition).map_or(&[][..], Vec::as_slice);
        // Kafka would await for ever a stale batch that came first in a later transaction.
        let must_be_next =
            is_transactional && !accepted.is_empty() && !self.open.contains(&partition);
        if !accepted.is_empty() && !must_be_next && dice.percent(15) {
            // A broker remembers five.
            return dice.pick(&accepted[accepted.len().saturating_sub(6)..]);
        }
        let last = accepted.last().and_then(|batch| BatchHeader::parse(batch).ok());
        let (epoch, next) = match last {
            Some(last) if last.producer_epoch.0 >= self.epoch => {
                (last.producer_epoch.0, sequence_after(last.last_sequence(), 1))
            }
            _ => (self.epoch, 0),
        };
        // Kafka compares a refused transactional batch with later ones as if sequences did not wrap.
        let (steps, leaps): (&[_], &[_]) = match is_transactional {
            true => (&[1, 5], &[0]),
            false => (&[1, 5, -1], &[0, -1, i32::MAX - 1]),
        };
        let (epoch, sequence) = match dice.below(if is_transactional { 50 } else { 25 }) {
            _ if must_be_next => (epoch, next),
            0 => (epoch, sequence_after(next, dice.pick(steps))),
            1 => (0.max(epoch - 1), dice.pick(&[next, 0])),
            2 => (epoch + 1, dice.pick(&[next, 0, 0])),
            3 => (epoch, dice.pick(leaps)),
            _ => (epoch, next),
        };
        // Kafka keeps the protocol of a refused first batch, and judges the next one by it.
        let is_judged_as_classic =
            accepted.is_empty() && play.classic_offers.contains(&(self.id, partition));
        let sequence = if is_judged_as_classic { 0 } else { sequence };
        let mut builder = batch::records(play);
        builder.set_producer(ProducerId(self.id), ProducerEpoch(epoch), sequence);
        if is_transactional {
            builder.set_transactional();
        }
        builder.build().to_bytes()
    }

    fn note_accepted(&mut self, partition: (Uuid, i32), batch: Bytes) {
        let accepted = self.accepted.entry(partition).or_default();
        if !accepted.contains(&batch) {
            accepted.push(batch);
            self.open.insert(partition);
        }
    }
}

fn init(play: &mut Play<'_>) -> Played {
    let dice = &play.dice;
    let (producer_id, producer_epoch) =
        dice.pick(&[(-1, -1), (-1, -1), (STRANGER, 3), (STRANGER, -1), (-1, 0)]);
    let transaction_timeout_ms = dice.pick(&[-1, 0, i32::MAX]);
    let request = InitProducerIdRequest {
        transactional_id: None,
        transaction_timeout_ms,
        producer_id,
        producer_epoch,
    };
    let response = play.ask(&request)?.filter(|response| response.error_code == ErrorCode::NONE);
    if let Some(response) = response {
        play.client.learn(Invented::Producer, response.producer_id);
        play.producers.push(Producer::new(response.producer_id, response.producer_epoch));
    }
    Ok(())
}

fn plain(play: &mut Play<'_>) -> Played {
    // The versions before 3 are advertised, and close the connection.
    let oldest = if play.dice.flip() { 0 } else { *ProduceRequest::VERSIONS.start() };
    let version = play.version_in::<ProduceRequest>(oldest..);
    let targets = targets(play);
    send(play, version, &targets, None, None)
}

fn to_internal_topic(play: &mut Play<'_>) -> Played {
    let records = Some(batch::records(play).build().to_bytes());
    let partition_data = vec![PartitionProduceData { index: 0, records }];
    let topic_data = vec![TopicProduceData {
        name: catalog::Topic::internal().name,
        partition_data,
        ..default()
    }];
    let request = ProduceRequest { acks: -1, timeout_ms: LONG_MS, topic_data, ..default() };
    play.client.ask(play.version_in::<ProduceRequest>(7..13), &request).map(drop)
}

fn idempotent(play: &mut Play<'_>) -> Played {
    if play.producers.is_empty() {
        play.producers.push(Producer::new(STRANGER, 1));
        return init(play);
    }
    let index = play.dice.below(play.producers.len().min(3));
    let mut producer = play.producers[index].clone();
    let (version, targets) = (play.version_in::<ProduceRequest>(3..), targets(play));
    send(play, version, &targets, Some(&mut producer), None)?;
    play.producers[index] = producer;
    Ok(())
}

/// Topics, each with some of its partitions. None is there twice: Kafka would drop one of the two.
pub(super) type Targets = Vec<(catalog::Topic, Vec<i32>)>;

pub(super) fn targets(play: &Play<'_>) -> Targets {
    let Play { dice, catalog, .. } = play;
    let targets = catalog.several(dice, |topic| {
        let partitions = without_repeats(topic.several_partitions(dice), |&index| index);
        (topic, partitions)
    });
    without_repeats(targets, |target| target.0.name.clone())
}

pub(super) fn send(
    play: &mut Play<'_>,
    version: i16,
    targets: &Targets,
    producer: Option<&mut Producer>,
    transactional_id: Option<Str>,
) -> Played {
    let (dice, is_by_id) = (&play.dice, version >= 13);
    let usual_acks = if producer.is_some() { -1 } else { dice.pick(&[-1, 1, 1, 0]) };
    // Which of two faults is named is of no account, so wrong acks come only with sound batches.
    let is_acks_valid = version < 7 || transactional_id.is_some() || dice.percent(96);
    let acks = if is_acks_valid { dice.mostly(usual_acks, &[1]) } else { dice.pick(&[2, -2]) };
    let mut offered = Vec::new();
    let mut topic_data = Vec::new();
    for (topic, indexes) in targets {
        let id = play.catalog.resolve(topic, is_by_id).map_or(Uuid::ZERO, |known| known.id);
        let partition_data = indexes.iter().map(|&index| {
            let batch = match &producer {
                Some(producer) => producer.batch(play, (id, index), transactional_id.is_some()),
                None => batch::records(play).build().to_bytes(),
            };
            let is_spoiled = is_acks_valid && dice.percent(if producer.is_some() { 2 } else { 15 });
            offered.push((topic, (id, index), batch.clone()));
            let records = Some(if is_spoiled {
                batch::spoiled(dice, &batch, targets.len() * indexes.len() == 1)
            } else {
                batch
            });
            PartitionProduceData { index, records }
        });
        let (name, partition_data) = (topic.name.clone(), partition_data.collect());
        topic_data.push(TopicProduceData { name, topic_id: topic.id, partition_data });
    }

    if let Some(producer) = producer.as_ref().filter(|_| transactional_id.is_some())
        && version < IMPLICIT_FROM
    {
        play.classic_offers
            .extend(offered.iter().map(|(_, partition, _)| (producer.id, *partition)));
    }
    let request = ProduceRequest { transactional_id, acks, timeout_ms: LONG_MS, topic_data };
    if acks == 0 {
        return play.client.tell(version, &request).map(drop);
    }

    let responses = play.client.ask(version, &request)?.unwrap_or_default().responses;
    let Some(producer) = producer else { return Ok(()) };
    for (topic, partition, batch) in offered {
        let is_accepted = responses
            .iter()
            .filter(|it| if is_by_id { it.topic_id == topic.id } else { it.name == topic.name })
            .flat_map(|it| &it.partition_responses)
            .any(|it| it.index == partition.1 && it.error_code == ErrorCode::NONE);
        if is_accepted {
            producer.note_accepted(partition, batch);
        }
    }
    Ok(())
}
