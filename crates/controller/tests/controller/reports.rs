//! What leaders propose, and which reports are believed.

use klamm_controller::ReportReplicas;
use klamm_metadata::{Finding, Report};
use klamm_wire::{
    ErrorCode as Code, LeaderEpoch, NodeId, PartitionEpoch, PartitionId, TopicId, Uuid,
};

use crate::cluster::log_end;
use crate::{Cluster, code_of, sized};

#[test]
fn a_newcomer_is_admitted_only_if_it_is_serving_in_the_life_in_which_it_caught_up() {
    let mishaps: [fn(&mut Cluster); 4] = [
        |cluster| _ = cluster.restart(3),
        |cluster| cluster.fence(3),
        |cluster| cluster.hand_over(3),
        |cluster| cluster.fail_directory(3, 3),
    ];
    for mishap in mishaps {
        let mut cluster = Cluster::with_partition(&[1, 2, 3]);
        cluster.propose(&[2]);
        let wish = cluster.followers(&[2, 3, 4]);
        mishap(&mut cluster);
        assert_eq!(cluster.report(1, wish), Code::NONE);
        assert_eq!(cluster.sets(), "leader 1; in sync 1 2");
    }
}

#[test]
fn only_a_newcomer_needs_a_broker_epoch() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.propose(&[2]);
    cluster.report(1, Finding::InSync(vec![(NodeId(2), None), (NodeId(3), None)]));
    assert_eq!(cluster.sets(), "leader 1; in sync 1 2");
}

#[test]
fn a_late_copy_of_a_fruitless_proposal_cannot_succeed() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.fence(3);
    let proposal = cluster.news(cluster.followers(&[2, 3]));
    assert_eq!(cluster.send(1, proposal.clone()), Code::NONE);
    cluster.unfence(3);
    assert_eq!(cluster.send(1, proposal), Code::INVALID_UPDATE_VERSION);
}

#[test]
fn a_report_counts_only_from_the_right_broker_on_the_current_state() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    let old_epoch = cluster.restart(2);
    cluster.restart(2);
    cluster.propose(&[2]);
    cluster.restart(1);
    let good = cluster.news(cluster.followers(&[3]));
    let in_epoch = |epoch| Report { leader_epoch: LeaderEpoch(epoch), ..good.clone() };
    let in_state = |epoch| Report { partition_epoch: PartitionEpoch(epoch), ..good.clone() };
    let about = |topic, index| Report { partition: PartitionId { topic, index }, ..good.clone() };
    let cases = [
        (2, in_epoch(0), Code::FENCED_LEADER_EPOCH),
        (2, in_epoch(9), Code::NOT_CONTROLLER),
        (2, in_state(0), Code::INVALID_UPDATE_VERSION),
        (2, in_state(99), Code::NOT_CONTROLLER),
        (2, about(good.partition.topic, 1), Code::UNKNOWN_TOPIC_OR_PARTITION),
        (2, about(TopicId(Uuid(5)), 0), Code::UNKNOWN_TOPIC_ID),
        (3, good.clone(), Code::INVALID_REQUEST),
        (4, cluster.news(Finding::Damaged), Code::INVALID_REQUEST),
        (1, cluster.news(log_end(0, 5)), Code::INVALID_REQUEST),
    ];
    for (sender, report, code) in cases {
        assert_eq!(cluster.send(sender, report.clone()), code, "{report:?}");
    }
    let stale = ReportReplicas { broker: NodeId(2), epoch: old_epoch, reports: vec![good] };
    assert_eq!(code_of(cluster.ask(stale).remove(0)), Code::STALE_BROKER_EPOCH);
}

#[test]
fn reports_fail_separately_see_each_other_and_share_a_record() {
    let mut cluster = Cluster::new(2, &[]);
    cluster.create(sized("t", 4, 2));
    let shrink = cluster.news(Finding::InSync(Vec::new()));
    let about =
        |index| Report { partition: PartitionId { index, ..shrink.partition }, ..shrink.clone() };
    let reports = [0, 1, 2, 0].map(about).into();
    let verdicts =
        cluster.ask(ReportReplicas { broker: NodeId(1), epoch: cluster.epoch(1), reports });
    assert_eq!(
        verdicts.into_iter().map(code_of).collect::<Vec<_>>(),
        [Code::NONE, Code::INVALID_REQUEST, Code::NONE, Code::INVALID_UPDATE_VERSION]
    );
    assert_eq!(cluster.records.len(), 1);
}

#[test]
fn a_full_disk_costs_a_replica_its_place_only_if_the_minimum_is_met_without_it() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    assert_eq!(cluster.report(1, Finding::OutOfSpace), Code::NONE);
    assert_eq!(cluster.sets(), "leader 2; in sync 2 3");
    assert_eq!(cluster.report(2, Finding::OutOfSpace), Code::NOT_ENOUGH_REPLICAS);
}
