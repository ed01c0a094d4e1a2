//! A team's budget of bytes, and `klamm apply`, across brokers.

use klamm_metadata::Team;
use klamm_wire::messages::klamm_governance::{AlterGovernanceRequest, DescribeGovernanceRequest};

use crate::harness::*;

#[test]
fn a_teams_bytes_are_summed_over_leaders_and_counted_once_across_a_failover() {
    let mut cluster = Cluster::start(3, &[]);
    let (name, prefixes) = ("a".into(), ["a.".into()].into());
    let team = Team { name, prefixes, bytes_max: Some(25_000), ..default() };
    let request = AlterGovernanceRequest { teams: vec![(&team).into()], ..default() };
    assert_eq!(cluster.any().ask(&request).error_code, ErrorCode::NONE);
    let topic = cluster.any().create(&create_request("a.x", 3, &[]));
    let (large, small) = (batch(&[&"x".repeat(10_000)]), batch(&["x"]));
    let await_bytes = |cluster: &Cluster, batches: usize| {
        let expected = (batches * large.len()) as i64;
        wait_until("every broker to show the team's size", || {
            let shown =
                cluster.brokers().map(|it| only(it.ask(&DescribeGovernanceRequest {}).teams).bytes);
            let shown = Vec::from_iter(shown);
            assert!(shown.iter().all(|&bytes| bytes <= expected), "{shown:?} is over {expected}");
            shown.iter().all(|&bytes| bytes == expected)
        });
    };
    cluster.await_in_sync(&topic);
    (0..2).for_each(|index| _ = cluster.produce_batch(&topic, index, &large));
    await_bytes(&cluster, 2);

    let lost = cluster.leader(&topic, 0);
    cluster[lost].kill();
    cluster.await_partition(&topic, 0, "a new leader", |it| ![lost, -1].contains(&it.leader_id));
    await_bytes(&cluster, 2);
    cluster.produce_batch(&topic, 2, &large);
    await_bytes(&cluster, 3);
    let leader = &cluster[cluster.leader(&topic, 0)];
    assert_eq!(leader.connect().try_append(&topic, &small), Err(ErrorCode::POLICY_VIOLATION));
}

#[test]
fn apply_changes_the_number_of_replicas() {
    let (cluster, directory) = (Cluster::start(3, &[]), tempfile::tempdir().unwrap());
    let apply = |replicas: i32, flags: &str| {
        let file = directory.path().join("cluster.yaml");
        std::fs::write(&file, format!("topics: {{t: {{partitions: 2, replicas: {replicas}}}}}"))
            .unwrap();
        cluster.klamm(&format!("apply {flags}")).arg(file).output().unwrap().status.success()
    };
    assert!(apply(1, "--yes") && apply(3, "--yes") && apply(3, "--dry-run --exit-code"));
    cluster.await_partitions("t", "three replicas", |all| {
        all.iter().all(|it| it.isr_nodes.len() == 3)
    });
    assert!(!apply(2, "--prune"), "fewer replicas take consent");
}
