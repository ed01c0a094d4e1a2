//! What a host tells the controller, and how often.

use klamm_metadata::{LogEnd, Survivor};
use klamm_wire::{ErrorCode, LeaderEpoch, Offset};

use super::*;

fn await_survivor(partition: &mut Partition) {
    (partition.leader, partition.in_sync) = (None, Vec::new());
    partition.survivors = vec![Survivor { node: ME, log_end: None }];
}

#[test]
fn a_report_is_repeated_until_it_is_accepted_and_anew_for_each_state() {
    let mut rig = Rig::replicated();
    rig.produce(&["a", "b"]);
    rig.commit_unseen(rig.revised(await_survivor));
    rig.restart();
    let poll = |rig: &Rig| rig.host.poll_reports(rig.now.monotonic, Waker::noop());
    let [report] = poll(&rig).try_into().unwrap();
    let end = Finding::LogEnd(LogEnd { epoch: Some(LeaderEpoch(0)), offset: Offset(2) });
    assert_eq!((&report.finding, poll(&rig)), (&end, vec![]));

    rig.host.handle_verdict(&report, Err(ErrorCode::NOT_CONTROLLER));
    rig.now.monotonic = rig.host.poll_deadline().unwrap();
    assert_eq!(poll(&rig), std::slice::from_ref(&report));
    rig.host.handle_verdict(&report, Ok(()));
    rig.pass(5000);
    assert_eq!((poll(&rig), rig.host.poll_deadline()), (vec![], None));

    rig.revise(|_| ());
    let [renewed] = poll(&rig).try_into().unwrap();
    assert!(renewed.partition_epoch > report.partition_epoch && renewed.finding == end);
    rig.revise(hand_over);
    rig.pass(5000);
    assert_eq!(poll(&rig), []);
}

#[test]
fn a_proposal_to_drop_a_follower_is_repeated_until_the_state_changes() {
    let mut rig = Rig::replicated();
    rig.produce(&["a"]);
    assert_eq!(rig.findings(), []);
    for millis in [45_000, 1000] {
        rig.pass(millis);
        assert_eq!(rig.findings(), [Finding::InSync(vec![])]);
    }
    rig.revise(|partition| partition.in_sync = vec![ME]);
    rig.pass(45_000);
    assert_eq!(rig.findings(), []);
}

#[test]
fn a_damaged_log_is_rebuilt_only_when_nothing_depends_on_it() {
    let mut rig = Rig::replicated();
    rig.produce(&["a", "b"]);
    rig.damage();
    rig.commit_unseen(rig.revised(hand_over));
    rig.restart();
    assert_eq!(rig.findings(), [Finding::Damaged], "a proposal to admit it may be in flight");

    let still_needed: [fn(&mut Partition); 3] = [
        |partition| partition.in_sync.push(ME),
        |partition| (partition.in_sync, partition.eligible) = (vec![OTHER], vec![ME]),
        |partition| {
            await_survivor(partition);
            partition.eligible.clear();
        },
    ];
    for change in still_needed {
        rig.revise(|partition| {
            change(partition);
            partition.leader_epoch.0 += 1;
        });
        assert_eq!(rig.findings(), [Finding::Damaged]);
    }
    assert_eq!(
        rig.disk(FIRST).open(SEGMENT.as_ref(), OpenMode::Existing).unwrap().stat().unwrap().len,
        20
    );

    rig.revise(hand_over);
    assert_eq!((rig.findings(), rig.hosted().replica.log().failure()), (vec![], None));
    assert_eq!(rig.stored_in(), []);
}

#[test]
fn an_operator_can_give_up_a_damaged_only_copy() {
    let mut rig = Rig::alone();
    rig.produce(&["lost"]);
    rig.damage();
    rig.disk(FIRST).remove_dir_all(LOG.as_ref()).unwrap();
    rig.restart();
    assert_eq!(rig.findings(), [Finding::Damaged]);

    rig.stop(None);
    rig.disk(FIRST).remove_file("/data/checkpoint".as_ref()).unwrap();
    rig.restart();
    rig.produce(&["new"]);
    assert_eq!((rig.findings(), rig.values()), (vec![], vec!["new".to_owned()]));
}

#[test]
fn damage_that_a_read_finds_is_reported_and_makes_the_stop_unclean() {
    let mut rig = Rig::alone();
    rig.produce(&["a"]);
    rig.stop(None);
    rig.restart();
    let moved_away = Path::new(LOG).join("elsewhere");
    rig.disk(FIRST).rename(SEGMENT.as_ref(), &moved_away).unwrap();
    let limits = ReadLimits { upto: Offset(1), max_bytes: 1000, at_least_one: true };
    rig.hosted().replica.log().read(Offset(0), limits).unwrap_err();
    assert_eq!(rig.findings(), [Finding::Damaged]);

    rig.stop(Some(BrokerEpoch(5)));
    rig.disk(FIRST).rename(&moved_away, SEGMENT.as_ref()).unwrap();
    rig.restart();
    assert_eq!((rig.host.clean_epoch(), rig.values()), (None, vec!["a".to_owned()]));
}

#[test]
fn a_full_disk_is_reported_only_while_it_refuses_batches_and_another_replica_can_go_on() {
    let mut rig = Rig::replicated();
    rig.disk(FIRST).set_free_bytes(1 << 20);
    for _ in 0..2 {
        rig.try_produce("key", "value").unwrap_err();
        assert_eq!(rig.findings(), [Finding::OutOfSpace]);
        rig.try_produce("key", "value").unwrap_err();
        assert_eq!(rig.findings(), []);
        rig.pass(1000);
        assert_eq!(rig.findings(), []);
    }
    rig.revise(|partition| partition.in_sync = vec![ME]);
    rig.try_produce("key", "value").unwrap_err();
    assert_eq!(rig.findings(), []);
}
