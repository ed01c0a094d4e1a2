//! Leaders that die, are cut off or step aside, and followers that must not unseat them.

use klamm_quorum::ProposeError;

use crate::cluster::{Cluster, linger, patiently, until};
use crate::{entry, setting, value};

#[tokio::test]
async fn the_others_carry_on_without_the_leader_and_it_catches_up() {
    let cluster = Cluster::of_three().await;
    cluster.start_with(4, cluster.broker(4)).await;
    for round in ["second", "third", "fourth"] {
        let (leader, _) = cluster.leader().await;
        cluster.kill(leader).await;
        cluster.agree_on(round).await;
        cluster.start(leader).await;
        cluster.reach(&[leader], round).await;
    }
    cluster.finish().await;
}

#[tokio::test]
async fn a_new_leader_has_replayed_all_that_it_inherited() {
    let cluster = Cluster::of_three().await;
    for host in 1..=3 {
        cluster.kill(host).await;
    }
    cluster.start_all(&[1, 2]).await;
    let (mut one, mut two) = (cluster.node(1).leader(), cluster.node(2).leader());
    let leads = |it: &Option<klamm_quorum::Leader>| it.as_ref().is_some_and(|it| it.is_self);
    let leader = patiently(async {
        tokio::select! {
            _ = one.wait_for(leads) => 1,
            _ = two.wait_for(leads) => 2,
        }
    });
    assert_eq!(value(&cluster.node(leader.await).image()), "first");
    cluster.finish().await;
}

#[tokio::test]
async fn a_leader_that_is_cut_off_or_deaf_gives_up_and_its_proposal_fails() {
    let cluster = Cluster::of_three().await;
    cluster.start_with(4, cluster.broker(4)).await;
    for can_send in [false, true] {
        let (old, _) = cluster.leader().await;
        let others = cluster.hosts_but(old);
        match can_send {
            true => others.iter().for_each(|&other| cluster.cut(other, old)),
            false => cluster.isolate(old),
        }
        let node = cluster.node(old);
        let proposed = patiently(node.propose(&entry(&node.image(), setting("lost")))).await;
        assert_eq!(proposed, Err(ProposeError::NotLeader));
        assert!(cluster.seen_leader(old).is_none_or(|leader| !leader.is_self));

        let text = format!("without a leader that can send: {can_send}");
        cluster.set(&others, &text).await;
        let successor = cluster.leader_of(&others).await;
        cluster.heal();
        cluster.reach(&[old], &text).await;
        assert_eq!(cluster.leader().await, successor);
    }
    cluster.finish().await;
}

#[tokio::test]
async fn a_leader_that_can_call_out_but_cannot_be_called_gives_way() {
    let cluster = Cluster::of_three().await;
    cluster.start_with(4, cluster.broker(4)).await;
    let (old, _) = cluster.leader().await;
    cluster.firewall(old);
    cluster.set(&cluster.hosts_but(old), "second").await;
    cluster.heal();
    cluster.reach(&[old], "second").await;
    cluster.finish().await;
}

#[tokio::test]
async fn a_follower_in_trouble_unseats_nobody() {
    let cluster = Cluster::of_three().await;
    let reign @ (leader, term) = cluster.leader().await;
    let (follower, other) = (leader % 3 + 1, (leader + 1) % 3 + 1);
    let cut_off = [(leader, follower), (follower, leader), (other, follower), (follower, other)];
    let deaf = [(leader, follower), (other, follower)];
    let from_the_leader_alone = [(leader, follower), (follower, leader)];
    for cuts in [&cut_off[..], &deaf, &from_the_leader_alone] {
        cuts.iter().for_each(|&(from, to)| cluster.cut(from, to));
        until("it to notice", || cluster.seen_leader(follower).is_none().then_some(())).await;
        linger().await;
        assert_eq!(cluster.node(follower).describe().term, term);
        cluster.heal();
        assert_eq!(cluster.leader().await, reign);
    }
    cluster.kill(follower).await;
    cluster.start(follower).await;
    cluster.reach(&[follower], "first").await;
    assert_eq!(cluster.leader().await, reign);
    cluster.finish().await;
}

#[tokio::test]
async fn the_voter_with_the_longer_log_wins() {
    let cluster = Cluster::of_three().await;
    let (leader, _) = cluster.leader().await;
    let [ahead, behind] = cluster.hosts_but(leader)[..] else { unreachable!() };
    cluster.kill(behind).await;
    cluster.agree_on("second").await;
    cluster.kill(leader).await;
    cluster.start(behind).await;
    assert_eq!(cluster.leader().await.0, ahead);
    cluster.reach(&[behind], "second").await;
    cluster.finish().await;
}

#[tokio::test]
async fn a_leader_that_hands_over_is_succeeded_while_it_still_runs() {
    let cluster = Cluster::of_three().await;
    cluster.start_with(4, cluster.broker(4)).await;
    let (old, _) = cluster.leader().await;
    cluster.node(old).hand_over().await;
    assert_ne!(cluster.leader().await.0, old);
    cluster.agree_on("second").await;
    cluster.finish().await;
}
