//! Committed offsets.

use klamm_wire::messages::offset_commit::*;
use klamm_wire::messages::offset_delete::*;
use klamm_wire::messages::offset_fetch::*;

use super::*;
use crate::dice::without_repeats;

pub(in crate::play) const STEPS: &[Step] = &[
    step::<OffsetCommitRequest>(7, commit),
    step::<OffsetFetchRequest>(7, fetch),
    step::<OffsetDeleteRequest>(2, delete),
];

/// What to commit for a partition.
pub(in crate::play) fn position(dice: &Dice, partition_index: i32) -> OffsetCommitRequestPartition {
    let [longest, too_long] = [4_096, 4_097].map(|bytes| text(&"m".repeat(bytes)));
    OffsetCommitRequestPartition {
        partition_index,
        committed_offset: dice.mostly(dice.among(0..=99), &[-1, -5, i64::MAX]),
        committed_leader_epoch: dice.mostly(dice.pick(&[-1, 0]), &[7, -2]),
        committed_metadata: dice
            .mostly(dice.pick(&[None, text(""), text("né")]), &[longest, too_long]),
    }
}

fn commit(play: &mut Play<'_>) -> Played {
    commit_as(play, anyone(play))
}

pub(super) fn commit_as(play: &mut Play<'_>, identity: Identity) -> Played {
    let Play { dice, catalog, .. } = &*play;
    let topics = catalog.several(dice, |topic| OffsetCommitRequestTopic {
        partitions: topic
            .several_partitions(dice)
            .into_iter()
            .map(|at| position(dice, at))
            .collect(),
        name: topic.name,
        topic_id: topic.id,
    });
    let request = OffsetCommitRequest {
        group_id: identity.group_id,
        generation_id_or_member_epoch: identity.epoch,
        member_id: identity.member_id,
        group_instance_id: identity.instance_id,
        retention_time_ms: dice.mostly(-1, &[86_400_000]),
        topics,
    };
    // Members of the consumer protocol need version 9.
    let version = play.version_in::<OffsetCommitRequest>(dice.pick(&[0, 0, 9])..);
    play.client.ask(version, &request)?;
    sweep(play, &request.group_id)
}

fn fetch(play: &mut Play<'_>) -> Played {
    let Play { dice, catalog, .. } = &*play;
    let version = play.version_in::<OffsetFetchRequest>(dice.pick(&[0, 0, 8])..);
    let group = || {
        let (identity, is_member) = (anyone(play), dice.percent(40));
        let topics = catalog.several(dice, |topic| OffsetFetchRequestTopics {
            partition_indexes: topic.several_partitions(dice),
            name: topic.name,
            topic_id: topic.id,
        });
        OffsetFetchRequestGroup {
            group_id: dice.mostly(identity.group_id, &[play.name("unknown")]),
            member_id: is_member.then_some(identity.member_id),
            member_epoch: if is_member { identity.epoch } else { -1 },
            topics: (version < 2 || dice.flip()).then_some(topics),
        }
    };
    let (only, groups) =
        (group(), without_repeats(dice.several(group), |group| group.group_id.clone()));
    let topics = only.topics.map(|topics| {
        let topics = topics.into_iter();
        topics
            .map(|it| OffsetFetchRequestTopic {
                name: it.name,
                partition_indexes: it.partition_indexes,
            })
            .collect()
    });
    let request =
        OffsetFetchRequest { group_id: only.group_id, topics, groups, require_stable: dice.flip() };
    play.client.ask(version, &request).map(drop)
}

fn delete(play: &mut Play<'_>) -> Played {
    let Play { dice, catalog, .. } = &*play;
    let topics = catalog.several(dice, |topic| {
        let indexes = topic.several_partitions(dice).into_iter();
        let partitions =
            indexes.map(|partition_index| OffsetDeleteRequestPartition { partition_index });
        OffsetDeleteRequestTopic { partitions: partitions.collect(), name: topic.name }
    });
    let group_id = dice.mostly(anyone(play).group_id, &[Str::new(), play.name("unknown")]);
    play.compare(&OffsetDeleteRequest { group_id, topics })
}
