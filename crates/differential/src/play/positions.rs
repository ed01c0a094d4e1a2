//! Finding and moving positions in a log.

use klamm_wire::messages::delete_records::*;
use klamm_wire::messages::list_offsets::*;
use klamm_wire::messages::offset_for_leader_epoch::*;

use super::catalog::Topic;
use super::*;

pub(super) const STEPS: &[Step] = &[
    step::<ListOffsetsRequest>(8, list),
    step::<OffsetForLeaderEpochRequest>(2, end_of_epoch),
    step::<DeleteRecordsRequest>(2, delete),
];

/// An offset within the log, mostly.
pub(super) fn offset_in(
    play: &mut Play<'_>,
    topic: &Topic,
    partition_index: i32,
) -> io::Result<i64> {
    let partitions = vec![ListOffsetsPartition { partition_index, timestamp: -1, ..default() }];
    let topics = vec![ListOffsetsTopic { name: topic.name.clone(), partitions }];
    let request = ListOffsetsRequest { replica_id: -1, topics, timeout_ms: LONG_MS, ..default() };
    let end = play.client.probe(&request)?.topics[0].partitions[0].offset.max(0);
    let usual = play.dice.pick(&[0, play.dice.among(0..=end), play.dice.among(0..=end), end]);
    Ok(play.dice.mostly(usual, &[end + 1, -1, -2, i64::MAX]))
}

/// What a client takes the leader's epoch to be. On one node it is always 0.
pub(super) fn leader_epoch(dice: &Dice) -> i32 {
    dice.mostly(dice.pick(&[-1, 0]), &[1, -2])
}

pub(super) fn isolation_level(dice: &Dice) -> i8 {
    if dice.percent(1) { 2 } else { dice.pick(&[0, 1]) }
}

fn list(play: &mut Play<'_>) -> Played {
    let Play { dice, catalog, .. } = &*play;
    let topics = catalog.several(dice, |topic| {
        let partitions = topic.several_partitions(dice).into_iter().map(|partition_index| {
            let usual =
                if dice.flip() { play.time() } else { dice.pick(&[-1, -1, -2, -3, -3, -4]) };
            ListOffsetsPartition {
                partition_index,
                current_leader_epoch: leader_epoch(dice),
                timestamp: dice.mostly(usual, &[0, -5, -6, -7, i64::MAX]),
            }
        });
        ListOffsetsTopic { partitions: partitions.collect(), name: topic.name }
    });
    play.compare(&ListOffsetsRequest {
        replica_id: dice.mostly(-1, &[-2, 9]),
        isolation_level: isolation_level(dice),
        topics,
        timeout_ms: LONG_MS,
    })
}

fn end_of_epoch(play: &mut Play<'_>) -> Played {
    let Play { dice, catalog, .. } = &*play;
    let topics = catalog.several(dice, |topic| {
        let partitions = topic.several_partitions(dice).into_iter().map(|partition| {
            let (current_leader_epoch, leader_epoch) =
                (leader_epoch(dice), dice.pick(&[0, 0, 1, -1, -2]));
            OffsetForLeaderPartition { partition, current_leader_epoch, leader_epoch }
        });
        OffsetForLeaderTopic { partitions: partitions.collect(), topic: topic.name }
    });
    play.compare(&OffsetForLeaderEpochRequest { replica_id: dice.pick(&[-1, -2, 9]), topics })
}

fn delete(play: &mut Play<'_>) -> Played {
    let mut topics = Vec::new();
    for (topic, indexes) in produce::targets(play) {
        let mut partitions = Vec::new();
        for partition_index in indexes {
            let offset = offset_in(play, &topic, partition_index)?;
            partitions.push(DeleteRecordsPartition { partition_index, offset });
        }
        topics.push(DeleteRecordsTopic { name: topic.name, partitions });
    }
    play.compare(&DeleteRecordsRequest { topics, timeout_ms: LONG_MS })
}
