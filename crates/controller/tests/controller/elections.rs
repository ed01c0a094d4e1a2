//! Preferred and unclean elections.

use klamm_controller::{Duty, ElectLeaders};
use klamm_metadata::Drain;
use klamm_wire::{ErrorCode as Code, NodeId};

use crate::cluster::log_end;
use crate::{Cluster, assigned, code_of, nodes, sized};

const UNCLEAN: &str = "unclean.leader.election.enable";

/// Only broker 3 is live, and it fell behind long ago.
fn with_only_a_stale_replica() -> Cluster {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.propose(&[2]);
    cluster.fence(1);
    cluster.fence(2);
    assert_eq!(cluster.sets(), "eligible 1 2");
    cluster
}

#[test]
fn the_preferred_replica_is_elected_only_if_it_is_in_sync_and_not_drained() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    assert_eq!([false, true].map(|it| cluster.elect(it)), [Code::ELECTION_NOT_NEEDED; 2]);
    cluster.restart(1);
    assert_eq!(cluster.elect(false), Code::PREFERRED_LEADER_NOT_AVAILABLE);
    cluster.catch_up();
    cluster.drain(1, Drain::Leaders);
    assert_eq!(cluster.elect(false), Code::PREFERRED_LEADER_NOT_AVAILABLE);
    cluster.drain(1, Drain::None);
    assert_eq!(cluster.elect(false), Code::NONE);
    assert_eq!(cluster.sets(), "leader 1; in sync 1 2 3");
}

#[test]
fn an_election_for_all_leaves_out_what_needs_none_and_one_by_name_does_not() {
    let mut cluster = Cluster::new(2, &[]);
    cluster.create(assigned("t", &[(0, &[1, 2]), (1, &[2, 1])]));
    cluster.fence(2);
    let mut codes = |partitions| -> Vec<_> {
        let results = cluster.ask(ElectLeaders { unclean: false, partitions });
        results.into_iter().flat_map(|it| it.1).map(|(index, it)| (index, code_of(it))).collect()
    };
    assert_eq!(codes(None), [(1, Code::PREFERRED_LEADER_NOT_AVAILABLE)]);
    let unknown = Code::UNKNOWN_TOPIC_OR_PARTITION;
    assert_eq!(
        codes(Some(vec![("t".into(), vec![0, -1]), ("absent".into(), vec![7])])),
        [(0, Code::ELECTION_NOT_NEEDED), (-1, unknown), (7, unknown)]
    );
}

#[test]
fn a_stale_replica_leads_only_on_request_or_by_the_setting_and_is_warned_of() {
    let permits: [fn(&mut Cluster) -> Code; 2] =
        [|it| it.elect(true), |it| it.set(UNCLEAN, "TRUE")];
    for permit in permits {
        let mut cluster = with_only_a_stale_replica();
        assert!(!cluster.perform(Duty::ApplySettings));
        assert_eq!(permit(&mut cluster), Code::NONE);
        assert_eq!(cluster.sets(), "leader 3; in sync 3");
        let [election] = &cluster.unclean_elections[..] else { panic!("there was one") };
        assert!(election.to_string().starts_with("broker 3 leads t-0 by an unclean election"));
    }
}

#[test]
fn an_unclean_election_needs_a_live_replica() {
    let mut cluster = with_only_a_stale_replica();
    cluster.fence(3);
    assert_eq!(cluster.elect(true), Code::ELIGIBLE_LEADERS_NOT_AVAILABLE);
}

#[test]
fn an_unclean_election_prefers_a_survivor() {
    let mut cluster = with_only_a_stale_replica();
    cluster.restart(2);
    cluster.reassign(Some(&[3, 2, 1]));
    cluster.elect(true);
    assert_eq!(cluster.sets(), "leader 2; in sync 2");
}

#[test]
fn the_setting_does_not_cut_a_clean_recovery_short() {
    let mut cluster = Cluster::with_partition(&[1, 2, 3]);
    cluster.set(UNCLEAN, "true");
    for id in [1, 2, 3] {
        cluster.restart(id);
    }
    cluster.report(2, log_end(0, 5));
    cluster.report(3, log_end(0, 6));
    assert_eq!((cluster.state().leader, cluster.unclean_elections.len()), (Some(NodeId(3)), 0));
}

#[test]
fn the_setting_never_lets_an_empty_disk_erase_a_copy_that_may_return() {
    let mut cluster = Cluster::with_partition(&[1, 2]);
    cluster.set(UNCLEAN, "true");
    cluster.fence(2);
    cluster.restart_on(1, &[10]);
    assert_eq!(cluster.state().leader, None);
    cluster.unfence(2);
    assert_eq!(cluster.sets(), "leader 2; in sync 2");
}

#[test]
fn leadership_returns_in_bounded_steps_and_only_to_the_brokers_named() {
    let mut cluster = Cluster::new(2, &[]);
    cluster.create(sized("t", 5000, 2));
    cluster.restart(1);
    cluster.catch_up();
    assert!(!cluster.perform(Duty::RebalanceLeaders(nodes(&[2]))));
    for led in [2000, 2500] {
        assert!(cluster.perform(Duty::RebalanceLeaders(nodes(&[1, 2]))));
        assert_eq!(cluster.partitions("t").filter(|it| it.leader == Some(NodeId(1))).count(), led);
    }
    assert!(!cluster.perform(Duty::RebalanceLeaders(nodes(&[1, 2]))));
}
