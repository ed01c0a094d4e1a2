//! Transactions. The version of a request chooses between the classic protocol and KIP-890's.

use std::sync::Mutex;

use klamm_wire::messages::add_offsets_to_txn::*;
use klamm_wire::messages::add_partitions_to_txn::*;
use klamm_wire::messages::describe_producers::{self, DescribeProducersRequest};
use klamm_wire::messages::describe_transactions::DescribeTransactionsRequest;
use klamm_wire::messages::end_txn::*;
use klamm_wire::messages::init_producer_id::*;
use klamm_wire::messages::list_transactions::ListTransactionsRequest;
use klamm_wire::messages::produce::ProduceRequest;
use klamm_wire::messages::txn_offset_commit::*;
use klamm_wire::messages::write_txn_markers::*;

use super::produce::{Producer, STRANGER, Targets};
use super::*;

pub(super) const STEPS: &[Step] = &[
    step::<EndTxnRequest>(2, |play| init(play, play.dice.below(play.transactors.len()))),
    step::<AddPartitionsToTxnRequest>(3, |play| act(play, add_any_partitions)),
    step::<EndTxnRequest>(9, |play| act(play, write)),
    step::<AddOffsetsToTxnRequest>(1, |play| act(play, add_any_group)),
    step::<EndTxnRequest>(4, |play| act(play, commit_offsets)),
    step::<EndTxnRequest>(6, |play| act(play, end)),
    step::<WriteTxnMarkersRequest>(1, write_markers),
    step::<DescribeProducersRequest>(3, describe_producers),
    step::<DescribeTransactionsRequest>(3, describe),
    step::<ListTransactionsRequest>(2, list),
];

/// Kafka verifies the writes that arrive together as one, and gives them all the error codes of
/// one's version. So plays take turns.
static VERIFYING: Mutex<()> = Mutex::new(());

/// A transactional id, and its producer once it has one.
#[derive(Clone)]
pub(super) struct Transactor {
    name: Str,
    producer: Producer,
    /// Whether it mostly keeps to the versions in which each transaction has its own epoch.
    bumps_epoch: bool,
}

pub(super) fn all(prefix: &str) -> Vec<Transactor> {
    let transactors =
        [("classic", false), ("bumping", true)].map(|(suffix, bumps_epoch)| Transactor {
            name: format!("{prefix}{suffix}").into(),
            producer: Producer::new(-1, -1),
            bumps_epoch,
        });
    transactors.into()
}

impl Transactor {
    /// Its name, id and epoch, of which one may be wrong.
    fn claim(&self, play: &Play<'_>) -> (Str, i64, i16) {
        let (name, Producer { id, epoch, .. }) = (self.name.clone(), self.producer.clone());
        match play.dice.below(30) {
            0 => (play.dice.pick(&[Str::new(), play.name("unknown")]), id, epoch),
            1 => (name, play.dice.pick(&[STRANGER, -1]), epoch),
            2 | 3 => (name, id, epoch - 1),
            4 => (name, id, play.dice.pick(&[epoch + 1, epoch - 2])),
            _ => (name, id, epoch),
        }
    }

    /// A version of its own protocol, mostly. KIP-890's starts at `first_bumping`.
    fn version<R: Request>(&self, play: &Play<'_>, first_bumping: i16) -> i16 {
        if self.bumps_epoch != play.dice.rarely() {
            play.version_in::<R>(first_bumping..)
        } else {
            play.version_in::<R>(*R::VERSIONS.start()..first_bumping)
        }
    }
}

/// Has one of the transactors do something, once it has a producer id.
fn act(play: &mut Play<'_>, action: fn(&mut Play<'_>, &mut Transactor) -> Played) -> Played {
    let index = play.dice.below(play.transactors.len());
    let mut transactor = play.transactors[index].clone();
    if transactor.producer.id < 0 {
        return init(play, index);
    }
    action(play, &mut transactor)?;
    play.transactors[index] = transactor;
    Ok(())
}

/// Waits until the markers of a transaction that is ending are written.
fn settle(play: &mut Play<'_>, name: &Str) -> Played {
    let request = DescribeTransactionsRequest { transactional_ids: vec![name.clone()] };
    let settled = play.client.probe_until(&request, |response| {
        !response.transaction_states[0].transaction_state.starts_with("Prepare")
    });
    settled.map(drop)
}

fn is_open(play: &mut Play<'_>, name: Str) -> io::Result<bool> {
    let described =
        play.client.probe(&DescribeTransactionsRequest { transactional_ids: vec![name] })?;
    Ok(described.transaction_states[0].transaction_state == "Ongoing")
}

/// The name to write under. Klamm does not verify a partition twice, so would take a wrong one
/// in an open transaction.
fn name_for_write(play: &mut Play<'_>, transactor: &Transactor) -> io::Result<Str> {
    let is_open = is_open(play, transactor.name.clone())?;
    Ok(if is_open { transactor.name.clone() } else { transactor.claim(play).0 })
}

fn init(play: &mut Play<'_>, index: usize) -> Played {
    let is_open = is_open(play, play.transactors[index].name.clone())?;
    let (dice, transactor) = (&play.dice, &play.transactors[index]);
    // Kafka would let a fenced producer abort its successor's transaction.
    let (name, id, epoch) = match is_open {
        true => (transactor.name.clone(), transactor.producer.id, transactor.producer.epoch),
        false => transactor.claim(play),
    };
    let is_bump = dice.percent(40) && transactor.producer.id >= 0;
    let request = InitProducerIdRequest {
        transactional_id: Some(if name.is_empty() { name } else { transactor.name.clone() }),
        transaction_timeout_ms: dice.mostly(dice.pick(&[LONG_MS, 900_000]), &[0, -1, 900_001]),
        producer_id: if is_bump { id } else { -1 },
        producer_epoch: if is_bump { epoch } else { -1 },
    };
    let (name, version) = (transactor.name.clone(), play.version::<InitProducerIdRequest>());
    play.transactors[index].producer.open.clear();
    let mut response = play.client.ask(version, &request)?;
    settle(play, &name)?;
    // While it aborts the open transaction, Kafka has the client wait, and Klamm the request.
    if response.as_ref().is_some_and(|it| it.error_code == ErrorCode::CONCURRENT_TRANSACTIONS) {
        play.client.retract();
        response = play.client.ask(version, &request)?;
    }
    if let Some(response) = response.filter(|response| response.error_code == ErrorCode::NONE) {
        play.client.learn(Invented::Producer, response.producer_id);
        let producer = &mut play.transactors[index].producer;
        (producer.id, producer.epoch) = (response.producer_id, response.producer_epoch);
    }
    Ok(())
}

fn add_any_partitions(play: &mut Play<'_>, transactor: &mut Transactor) -> Played {
    let version = play.version_in::<AddPartitionsToTxnRequest>(play.dice.pick(&[0, 4])..);
    add_partitions(play, transactor, version, &produce::targets(play))
}

fn add_partitions(
    play: &mut Play<'_>,
    transactor: &Transactor,
    version: i16,
    targets: &Targets,
) -> Played {
    let topics = targets.iter().map(|(topic, partitions)| AddPartitionsToTxnTopic {
        name: topic.name.clone(),
        partitions: partitions.clone(),
    });
    let (topics, (name, producer_id, producer_epoch)) =
        (Vec::from_iter(topics), transactor.claim(play));

    let request = AddPartitionsToTxnRequest {
        transactions: vec![AddPartitionsToTxnTransaction {
            transactional_id: name.clone(),
            producer_id,
            producer_epoch,
            verify_only: play.dice.flip(),
            topics: topics.clone(),
        }],
        v3_and_below_transactional_id: name,
        v3_and_below_producer_id: producer_id,
        v3_and_below_producer_epoch: producer_epoch,
        v3_and_below_topics: topics,
    };
    play.client.ask(version, &request).map(drop)
}

fn write(play: &mut Play<'_>, transactor: &mut Transactor) -> Played {
    let (version, targets) =
        (transactor.version::<ProduceRequest>(play, 12), produce::targets(play));
    if !transactor.bumps_epoch && play.dice.percent(75) {
        add_partitions(
            play,
            transactor,
            play.version_in::<AddPartitionsToTxnRequest>(..4),
            &targets,
        )?;
    }
    let name = name_for_write(play, transactor)?;
    let _turn = VERIFYING.lock();
    produce::send(play, version, &targets, Some(&mut transactor.producer), Some(name))
}

fn add_any_group(play: &mut Play<'_>, transactor: &mut Transactor) -> Played {
    add_group(play, transactor, groups::anyone(play).group_id)
}

fn add_group(play: &mut Play<'_>, transactor: &Transactor, group_id: Str) -> Played {
    let (transactional_id, producer_id, producer_epoch) = transactor.claim(play);
    play.compare(&AddOffsetsToTxnRequest {
        transactional_id,
        producer_id,
        producer_epoch,
        group_id,
    })
}

fn commit_offsets(play: &mut Play<'_>, transactor: &mut Transactor) -> Played {
    let identity = groups::anyone(play);
    if !transactor.bumps_epoch && play.dice.percent(80) {
        add_group(play, transactor, identity.group_id.clone())?;
    }
    let Play { dice, catalog, .. } = &*play;
    let topics = catalog.several(dice, |topic| {
        let partitions = topic.several_partitions(dice).into_iter().map(|partition_index| {
            let position = groups::offsets::position(dice, partition_index);
            TxnOffsetCommitRequestPartition {
                partition_index,
                committed_offset: position.committed_offset,
                committed_leader_epoch: position.committed_leader_epoch,
                committed_metadata: position.committed_metadata,
            }
        });
        TxnOffsetCommitRequestTopic {
            partitions: partitions.collect(),
            name: topic.name,
            topic_id: topic.id,
        }
    });
    let (_, producer_id, producer_epoch) = transactor.claim(play);
    let request = TxnOffsetCommitRequest {
        transactional_id: name_for_write(play, transactor)?,
        group_id: identity.group_id,
        producer_id,
        producer_epoch,
        generation_id_or_member_epoch: identity.epoch,
        member_id: identity.member_id,
        group_instance_id: identity.instance_id,
        topics,
    };
    let _turn = VERIFYING.lock();
    play.client.ask(transactor.version::<TxnOffsetCommitRequest>(play, 5), &request)?;
    groups::sweep(play, &request.group_id)
}

fn end(play: &mut Play<'_>, transactor: &mut Transactor) -> Played {
    let (transactional_id, producer_id, producer_epoch) = transactor.claim(play);
    let mut request = EndTxnRequest {
        transactional_id,
        producer_id,
        producer_epoch,
        committed: play.dice.flip(),
    };
    let version = transactor.version::<EndTxnRequest>(play, 5);
    transactor.producer.open.clear();
    // At times again, as if the answer was lost, and perhaps with the other outcome.
    for _ in 0..play.dice.pick(&[1, 1, 1, 2]) {
        let response = play.client.ask(version, &request)?.unwrap_or_default();
        settle(play, &transactor.name)?;
        if response.error_code == ErrorCode::NONE && response.producer_id >= 0 {
            transactor.producer.epoch = response.producer_epoch;
        }
        request.committed ^= play.dice.percent(30);
    }
    Ok(())
}

/// As an administrator ends a hung transaction. A higher epoch of the producer or the coordinator
/// would fence the real coordinator's marker, so only a producer without one gets those.
fn write_markers(play: &mut Play<'_>) -> Played {
    let dice = &play.dice;
    let producer = &play.transactors[dice.below(play.transactors.len())].producer;
    let (producer_id, producer_epoch, coordinator_epoch) = if producer.id < 0 || dice.flip() {
        (STRANGER, dice.pick(&[0, 1, 2, 5]), dice.pick(&[-1, 0, 3]))
    } else {
        (producer.id, producer.epoch - dice.pick(&[0, 0, 1]), dice.pick(&[0, 0, -1]))
    };
    let topics = produce::targets(play).into_iter().map(|(topic, partition_indexes)| {
        WritableTxnMarkerTopic { name: topic.name, partition_indexes }
    });
    let marker = WritableTxnMarker {
        producer_id,
        producer_epoch,
        // Only Kafka lets an operator commit.
        transaction_result: dice.percent(25) && play.client.next_user != Some(rights::OPERATOR),
        topics: topics.collect(),
        coordinator_epoch,
        transaction_version: dice.pick(&[0, 1, 2]),
    };
    play.transactors.iter_mut().for_each(|transactor| transactor.producer.open.clear());
    play.compare(&WriteTxnMarkersRequest { markers: vec![marker] })
}

fn describe_producers(play: &mut Play<'_>) -> Played {
    let Play { dice, catalog, .. } = &*play;
    let topics = catalog.several(dice, |topic| describe_producers::TopicRequest {
        partition_indexes: topic.several_partitions(dice),
        name: topic.name,
    });
    play.compare(&DescribeProducersRequest { topics })
}

fn describe(play: &mut Play<'_>) -> Played {
    let name = || play.dice.pick(&play.transactors).claim(play).0;
    play.compare(&DescribeTransactionsRequest {
        transactional_ids: play.dice.several_by(name, Str::clone),
    })
}

fn list(play: &mut Play<'_>) -> Played {
    let dice = &play.dice;
    let states = ["Ongoing", "Empty", "CompleteCommit", "CompleteAbort", "Dead", "ongoing", "Odd"];
    let state_filters = dice.several(|| dice.pick(&states).into());
    let producer_id_filters = dice.several(|| dice.pick(&play.transactors).claim(play).1);
    let patterns = [".*-classic", ".*", "classic", "", "("];
    play.compare(&ListTransactionsRequest {
        state_filters: if dice.flip() { state_filters } else { Vec::new() },
        producer_id_filters: if dice.percent(30) { producer_id_filters } else { Vec::new() },
        duration_filter: dice.pick(&[-1, -1, -1, -5, 86_400_000]),
        transactional_id_pattern: dice.flip().then(|| dice.pick(&patterns).into()),
    })
}

/// Aborts what is open, which would otherwise hold up the coordinators' own logs.
pub(super) fn tidy(play: &mut Play<'_>) -> Played {
    for transactor in play.transactors.clone().iter().filter(|it| it.producer.id >= 0) {
        let transactional_id = Some(transactor.name.clone());
        play.client.probe(&InitProducerIdRequest {
            transactional_id,
            transaction_timeout_ms: LONG_MS,
            ..default()
        })?;
        settle(play, &transactor.name)?;
    }
    Ok(())
}
