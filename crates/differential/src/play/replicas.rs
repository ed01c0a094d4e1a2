//! Directories, reassignments and elections, as far as one node with one directory goes.

use klamm_wire::messages::alter_partition_reassignments::*;
use klamm_wire::messages::alter_replica_log_dirs::*;
use klamm_wire::messages::describe_log_dirs::*;
use klamm_wire::messages::elect_leaders::*;
use klamm_wire::messages::list_partition_reassignments::*;

use super::*;

pub(super) const STEPS: &[Step] = &[
    step::<DescribeLogDirsRequest>(2, describe_directories),
    step::<AlterReplicaLogDirsRequest>(1, move_replicas),
    step::<AlterPartitionReassignmentsRequest>(1, reassign),
    step::<ListPartitionReassignmentsRequest>(1, list_reassignments),
    step::<ElectLeadersRequest>(1, elect),
];

fn describe_directories(play: &mut Play<'_>) -> Played {
    let Play { dice, catalog, .. } = &*play;
    let topics = catalog.several(dice, |topic| DescribableLogDirTopic {
        partitions: topic.several_partitions(dice),
        topic: topic.name,
    });
    play.compare(&DescribeLogDirsRequest { topics: dice.percent(80).then_some(topics) })
}

fn move_replicas(play: &mut Play<'_>) -> Played {
    let Play { dice, catalog, .. } = &*play;
    let own = cluster::own(play, Invented::Directory);
    let path = dice.pick(&[own.clone(), own, "/no/such/directory".into(), "relative".into()]);

    let topics = catalog.several(dice, |topic| AlterReplicaLogDirTopic {
        partitions: topic.several_partitions(dice),
        name: topic.name,
    });
    play.compare(&AlterReplicaLogDirsRequest { dirs: vec![AlterReplicaLogDir { path, topics }] })
}

fn reassign(play: &mut Play<'_>) -> Played {
    let Play { dice, catalog, .. } = &*play;
    let topics = catalog.several(dice, |topic| {
        let partitions = topic.several_partitions(dice).into_iter().map(|partition_index| {
            let replicas = dice.percent(75).then(|| topics::broker_ids(dice));
            ReassignablePartition { partition_index, replicas }
        });
        ReassignableTopic { partitions: partitions.collect(), name: topic.name }
    });
    play.compare(&AlterPartitionReassignmentsRequest {
        timeout_ms: LONG_MS,
        allow_replication_factor_change: dice.flip(),
        topics,
    })
}

fn list_reassignments(play: &mut Play<'_>) -> Played {
    let Play { dice, catalog, .. } = &*play;
    let topics = catalog.several(dice, |topic| ListPartitionReassignmentsTopics {
        partition_indexes: topic.several_partitions(dice),
        name: topic.name,
    });
    let topics = dice.percent(80).then_some(topics);
    play.compare(&ListPartitionReassignmentsRequest { timeout_ms: LONG_MS, topics })
}

fn elect(play: &mut Play<'_>) -> Played {
    let Play { dice, catalog, .. } = &*play;
    let topics = catalog.several(dice, |topic| TopicPartitions {
        partitions: topic.several_partitions(dice),
        topic: topic.name,
    });
    play.compare(&ElectLeadersRequest {
        election_type: dice.mostly(dice.pick(&[0, 1]), &[2, -1]),
        topic_partitions: dice.percent(85).then_some(topics),
        timeout_ms: LONG_MS,
    })
}
