//! Members that lose their disks, move, come and go.

use klamm_quorum::{Options, Progress, VoterError};
use klamm_wire::{NodeId, Uuid};

use crate::cluster::{Cluster, address, bootstrap_servers, linger, patiently, until, voters};

fn ids(members: &[Progress]) -> Vec<i32> {
    members.iter().map(|member| member.node.0).collect()
}

async fn add_when_ready(cluster: &Cluster, id: i32) {
    let leader = cluster.node(cluster.leader().await.0);
    let is_ready = |it: &Progress| it.node == NodeId(id) && it.last_caught_up.is_some();
    until("it to catch up", || leader.describe().observers.iter().any(is_ready).then_some(()))
        .await;
    leader.add_voter(NodeId(id), Some(cluster.node(id).member().directory)).await.unwrap();
}

#[tokio::test]
async fn each_voter_in_turn_is_wiped_and_gets_its_vote_back() {
    let cluster = Cluster::of_three().await;
    for host in 1..=3 {
        cluster.wipe(host).await;
        let kept_data =
            Options { cluster_id: Some("ours".into()), holds_data: true, ..cluster.options(host) };
        cluster.start_with(host, if host == 2 { kept_data } else { cluster.options(host) }).await;
        patiently(cluster.node(host).has_its_vote()).await;
    }
    cluster.voters_become(&[1, 2, 3]).await;
    cluster.reach(&[1, 2, 3], "first").await;
    let leader = cluster.node(cluster.leader().await.0);
    until("the lost logs to be dropped", || leader.describe().observers.is_empty().then_some(()))
        .await;
    assert_eq!(leader.founders().len(), 3);
    cluster.finish().await;
}

#[tokio::test]
async fn a_wiped_voter_does_not_count_towards_a_majority() {
    let cluster = Cluster::of_three().await;
    cluster.wipe(1).await;
    cluster.kill(2).await;
    cluster.start(1).await;
    until("the leader to go", || cluster.seen_leader(3).is_none().then_some(())).await;
    linger().await;
    assert_eq!((cluster.seen_leader(1), cluster.seen_leader(3)), (None, None));
    cluster.start(2).await;
    cluster.voters_become(&[1, 2, 3]).await;
    cluster.finish().await;
}

#[tokio::test]
async fn a_broker_comes_back_with_its_log_or_without_and_is_forgotten_on_request() {
    let cluster = Cluster::of_three().await;
    cluster.start_with(4, cluster.broker(4)).await;
    cluster.agree_on("second").await;
    cluster.node(4).hand_over().await;
    cluster.kill(4).await;
    cluster.start_with(4, cluster.broker(4)).await;
    cluster.reach(&[4], "second").await;
    cluster.kill(4).await;
    // It remembers the voters.
    cluster.start_with(4, Options { seeds: bootstrap_servers(&[9]), ..cluster.broker(4) }).await;
    cluster.reach(&[4], "second").await;
    cluster.wipe(4).await;
    let broker = cluster.start_with(4, cluster.broker(4)).await;
    cluster.reach(&[4], "second").await;

    let leader = cluster.node(cluster.leader().await.0);
    let observer = until("its progress to show", || {
        let description = leader.describe();
        let [observer] = &description.observers[..] else { return None };
        let is_level = observer.log_end == Some(description.committed);
        (is_level && observer.last_caught_up.is_some()).then(|| observer.clone())
    });
    let observer = observer.await;
    assert_eq!((observer.directory, observer.address), (broker.member().directory, None));
    assert_eq!(leader.add_voter(NodeId(4), None).await, Err(VoterError::NotController(NodeId(4))));

    cluster.kill(4).await;
    leader.forget(NodeId(4)).await.unwrap();
    assert_eq!(leader.describe().observers, []);
    cluster.finish().await;
}

#[tokio::test]
async fn a_voter_moves_though_only_its_own_settings_say_so() {
    let cluster = Cluster::of_three().await;
    cluster.kill(3).await;
    let seeds = [voters(&[1, 2]), vec![(Some(NodeId(3)), address(7))]].concat();
    cluster.start_with(7, Options { address: Some(address(7)), seeds, ..cluster.options(3) }).await;
    cluster.agree_on("second").await;
    for host in [1, 2] {
        cluster.kill(host).await;
        cluster.agree_on(&format!("without {host}")).await;
        cluster.start(host).await;
    }
    cluster.finish().await;
}

#[tokio::test]
async fn all_the_voters_move_at_once() {
    for seeds in [bootstrap_servers(&[11, 12, 13]), bootstrap_servers(&[11])] {
        let cluster = Cluster::of_three().await;
        for host in 1..=3 {
            cluster.kill(host).await;
        }
        for id in 1..=3 {
            let (address, seeds) = (Some(address(10 + id)), seeds.clone());
            cluster.start_with(10 + id, Options { address, seeds, ..cluster.options(id) }).await;
        }
        cluster.reach(&[11, 12, 13], "first").await;
        cluster.finish().await;
    }
}

#[tokio::test]
async fn a_controller_that_is_no_seed_votes_only_on_request() {
    let cluster = Cluster::of_three().await;
    cluster.start(4).await;
    cluster.agree_on("second").await;
    patiently(cluster.node(4).has_its_vote()).await;
    linger().await;
    assert_eq!(ids(&cluster.node(4).describe().observers), [4]);
    add_when_ready(&cluster, 4).await;
    cluster.voters_become(&[1, 2, 3, 4]).await;
    cluster.finish().await;
}

#[tokio::test]
async fn leaders_remove_themselves_down_to_one_and_stay_removed() {
    let cluster = Cluster::of_three().await;
    let mut left = vec![1, 2, 3];
    while left.len() > 1 {
        let (leader, _) = cluster.leader_of(&left).await;
        cluster.node(leader).remove_voter(NodeId(leader), None).await.unwrap();
        left.retain(|&host| host != leader);
        cluster.voters_become(&left).await;
    }
    let (last, removed) = (left[0], cluster.hosts_but(left[0]));
    cluster.wipe(removed[0]).await;
    cluster.start(removed[0]).await;
    cluster.agree_on("second").await;
    linger().await;
    let leader = cluster.node(last);
    assert_eq!(ids(&leader.describe().observers), removed);
    let refused = leader.remove_voter(NodeId(last), None).await;
    assert_eq!(refused, Err(VoterError::LastVoter(NodeId(last))));

    for id in removed {
        add_when_ready(&cluster, id).await;
    }
    cluster.voters_become(&[1, 2, 3]).await;
    cluster.finish().await;
}

#[tokio::test]
async fn changes_that_make_no_sense_or_would_stop_the_quorum_are_refused() {
    let cluster = Cluster::of_three().await;
    cluster.start(4).await;
    let (host, _) = cluster.leader().await;
    let (live, dead) = (host % 3 + 1, (host + 1) % 3 + 1);
    let (leader, id) = (cluster.node(host), NodeId(live));
    assert_eq!(cluster.node(live).remove_voter(id, None).await, Err(VoterError::NotLeader));
    assert_eq!(leader.add_voter(id, None).await, Err(VoterError::AlreadyVoter(id)));
    assert_eq!(leader.add_voter(NodeId(9), None).await, Err(VoterError::NotJoined(NodeId(9))));
    assert_eq!(leader.remove_voter(id, Some(Uuid(7))).await, Err(VoterError::NotVoter(id)));
    assert_eq!(leader.forget(id).await, Err(VoterError::StillVoter(id)));

    cluster.kill(dead).await;
    cluster.kill(4).await;
    linger().await;
    assert_eq!(leader.add_voter(NodeId(4), None).await, Err(VoterError::NotCaughtUp(NodeId(4))));
    assert_eq!(leader.remove_voter(id, None).await, Err(VoterError::NoMajority));
    leader.remove_voter(NodeId(dead), None).await.unwrap();
    assert_eq!(ids(&leader.describe().observers), [dead, 4]);
    cluster.finish().await;
}
