//! Which log a replica gets, and when a log is erased.

use std::io;

use klamm_log::Operation;
use klamm_metadata::{DeletedTopic, Reassignment};
use klamm_wire::{ErrorCode, Offset};

use super::*;

fn remove_me(partition: &mut Partition) {
    hand_over(partition);
    (partition.replicas, partition.directories) = (vec![OTHER], vec![FIRST]);
}

#[test]
fn a_replica_that_is_reassigned_away_is_erased_even_if_the_node_was_down() {
    for was_down in [false, true] {
        let mut rig = Rig::replicated();
        rig.produce(&["a"]);
        if was_down {
            assert_eq!(rig.stored_in(), [FIRST]);
            rig.commit_unseen(rig.revised(remove_me));
            rig.restart();
        } else {
            rig.revise(remove_me);
        }
        assert_eq!(
            rig.host.find_by_name("orders", 0).err(),
            Some(ErrorCode::NOT_LEADER_OR_FOLLOWER)
        );
        assert_eq!(rig.stored_in(), []);
    }
}

#[test]
fn a_log_is_erased_for_a_deleted_topic_but_not_for_an_absent_one() {
    let mut rig = Rig::alone();
    rig.produce(&["a"]);
    let image = std::mem::take(&mut rig.image);
    rig.commit_unseen(vec![Record::ClusterId("test".into())]);
    rig.restart();
    assert_eq!(rig.host.find_by_id(TOPIC, 0).err(), Some(ErrorCode::UNKNOWN_TOPIC_ID));
    assert_eq!(rig.stored_in(), [FIRST]);

    rig.image = image;
    rig.commit_unseen(vec![Record::TopicDeleted(DeletedTopic {
        id: TOPIC,
        name: "orders".into(),
    })]);
    rig.restart();
    assert_eq!(rig.stored_in(), []);
}

#[test]
fn a_lone_replica_waits_for_its_directory() {
    let mut rig = Rig::alone();
    rig.produce(&["a"]);
    rig.restart_with(&[SECOND]);
    assert_eq!(rig.host.find_by_id(TOPIC, 0).err(), Some(ErrorCode::KAFKA_STORAGE_ERROR));
    assert_eq!(rig.findings(), []);
    rig.restart();
    assert_eq!(rig.values(), ["a"]);
}

#[test]
fn a_replica_on_a_failed_disk_starts_afresh_where_the_controller_says() {
    let mut rig = Rig::replicated();
    rig.produce(&["a"]);
    rig.disk(FIRST).fail_at(Some(Operation::Open), 0, io::Error::other("the disk is gone"));
    rig.host.directories().iter().for_each(|directory| directory.data.probe());
    assert_eq!((rig.host.online_directories(), rig.findings()), (vec![SECOND], vec![]));

    rig.revise(hand_over);
    rig.revise(place_in(SECOND));
    assert_eq!((rig.hosted().directory.id, rig.values().len()), (SECOND, 0));
}

#[test]
fn the_old_log_on_a_disk_that_returns_goes_once_the_replica_is_in_sync_again() {
    let mut rig = Rig::replicated();
    rig.produce(&["old"]);
    rig.commit_unseen(rig.revised(hand_over));
    rig.commit_unseen(rig.revised(place_in(SECOND)));
    rig.restart();
    assert_eq!((rig.hosted().directory.id, rig.values().len()), (SECOND, 0));
    assert_eq!(rig.stored_in(), [FIRST]);

    rig.restart();
    rig.revise(|partition| partition.in_sync.push(ME));
    assert_eq!(rig.stored_in(), []);
}

#[test]
fn the_only_copy_of_old_records_is_never_erased() {
    let mut rig = Rig::alone();
    rig.produce(&["old"]);
    rig.commit_unseen(rig.revised(place_in(SECOND)));
    rig.restart_with(&[SECOND]);
    rig.produce(&["new", "newer"]);
    rig.restart();
    assert_eq!(rig.values(), ["new", "newer"]);
    assert_eq!(rig.stored_in(), [FIRST, SECOND]);
}

#[test]
fn a_log_that_was_moved_by_hand_is_served_once_the_controller_agrees() {
    for remaining in [&[FIRST, SECOND][..], &[SECOND]] {
        let mut rig = Rig::alone();
        rig.produce(&["a", "b"]);
        rig.stop(Some(BrokerEpoch(5)));
        rig.copy_by_hand();
        rig.disk(FIRST).remove_dir_all(LOG.as_ref()).unwrap();

        // A stop before the controller has heard of it must not lose track of it.
        for _ in 0..2 {
            rig.stop(None);
            rig.restart_with(remaining);
            assert!(rig.host.get(PARTITION).is_none());
            assert_eq!(rig.findings(), [Finding::Moved(SECOND)]);
        }
        rig.revise(place_in(SECOND));
        rig.produce(&["c"]);
        assert_eq!(rig.values(), ["a", "b", "c"]);
        rig.stop(Some(BrokerEpoch(6)));
        rig.restart_with(remaining);
        assert_eq!(rig.host.clean_epoch(), Some(BrokerEpoch(6)));
    }
}

#[test]
fn a_log_that_was_moved_without_the_records_in_the_journal_is_not_taken_for_whole() {
    let mut rig = Rig::alone();
    rig.produce(&["stored"]);
    rig.stop(None);
    rig.restart();
    rig.produce(&["in the journal"]);
    rig.copy_by_hand();
    rig.disk(FIRST).remove_dir_all(LOG.as_ref()).unwrap();
    rig.restart();
    assert_eq!(rig.findings(), [Finding::Damaged]);
    assert_eq!(rig.stored_in(), [SECOND]);
}

#[test]
fn a_stop_is_clean_only_if_it_was_for_every_directory_and_nothing_is_missing() {
    let epoch = Some(BrokerEpoch(5));
    let after = |stop: fn(&Rig)| {
        let mut rig = Rig::alone();
        rig.produce(&["a"]);
        stop(&rig);
        rig.restart();
        let first_start = rig.host.clean_epoch();
        rig.restart();
        assert_eq!(rig.host.clean_epoch(), None, "a kill follows the clean stop");
        first_start
    };
    assert_eq!(after(|rig| rig.stop(Some(BrokerEpoch(5)))), epoch);
    assert_eq!(after(|_| ()), None);
    assert_eq!(after(Rig::damage), None);
    assert_eq!(
        after(|rig| rig.host.directories()[0].data.close_in_epoch(Some(BrokerEpoch(5))).unwrap()),
        None
    );
}

#[test]
fn a_leader_that_restarts_below_its_minimum_still_shows_what_was_committed() {
    let mut rig = Rig::replicated();
    rig.revise(|partition| partition.in_sync = vec![ME]);
    rig.produce(&["a", "b"]);
    rig.revise(|partition| partition.min_in_sync = 2);
    rig.produce(&["uncommitted"]);
    rig.stop(None);
    rig.restart();
    assert_eq!((rig.hosted().replica.high_watermark(), rig.values().len()), (Offset(2), 3));
}

#[test]
fn a_replica_is_synced_in_the_background_while_no_other_protects_it() {
    let mut rig = Rig::alone();
    let is_synced = |rig: &Rig| rig.hosted().replica.config().log.unreplicated;
    assert!(is_synced(&rig));
    rig.revise(|partition| {
        (partition.replicas, partition.directories) = (vec![ME, OTHER], vec![FIRST, FIRST]);
        partition.reassignment = Some(Reassignment { original: vec![ME], target: vec![ME, OTHER] });
    });
    assert!(is_synced(&rig));
    rig.revise(|partition| partition.reassignment = None);
    assert!(!is_synced(&rig));

    rig.produce(&["a"]);
    rig.revise(|partition| (partition.replicas, partition.directories) = (vec![ME], vec![FIRST]));
    rig.maintain();
    rig.disk(FIRST).lose_power();
    rig.restart();
    assert_eq!(rig.values(), ["a"]);
}

#[test]
fn a_transaction_log_is_synced_for_every_record_while_it_has_no_other_replica() {
    for (replicas, flush_messages) in [(&[ME][..], Some(1)), (&[ME, OTHER], None)] {
        let mut rig = Rig::seeded(1, replicas);
        let id = TopicId(Uuid(78));
        let mut states = PartitionStates::default();
        states.insert(0, rig.image.partition(PARTITION).unwrap());
        let topic = Record::Topic { id, name: klamm_metadata::TRANSACTIONS_TOPIC.into() };
        rig.commit(vec![topic, Record::Partitions { topic: id, states }]);
        let hosted = rig.host.get(PartitionId { topic: id, index: 0 }).unwrap();
        assert_eq!(hosted.replica.config().log.flush_messages, flush_messages);
        assert_eq!(rig.hosted().replica.config().log.flush_messages, None);
    }
}
