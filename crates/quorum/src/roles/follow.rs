//! Following a leader, for as long as it is heard from.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use openraft::raft::AppendEntriesRequest;
use tokio::time::{sleep, timeout};

use super::{TICK, join};
use crate::member::Voters;
use crate::node::Node;
use crate::peers::messages::{Call, Collect, Letter, Outcome};
use crate::peers::{self, CallError};
use crate::{LogId, Member, QuorumError, Vote};

/// After this much silence a member dials the leader, to see whether its process is gone.
const SUSPICION: Duration = Duration::from_millis(350);
/// If that is not certain, the leader has this many more ticks.
const SILENT_TICKS_MAX: u32 = 6;
/// How often a voter checks that it can call the leader, and how long it waits for the answer.
const PROBE_PAUSE: Duration = Duration::from_millis(300);
const PROBE_TIMEOUT: Duration = Duration::from_millis(700);
/// Enough for the largest letter on a slow network. It is the beats that watch the leader.
const COLLECT_TIMEOUT: Duration = Duration::from_secs(120);

/// Returns when the leader is lost.
pub(super) async fn follow(node: &Node, reign: Vote) {
    let leader = reign.leader_id.node_id;
    let (id, term) = (leader.node, reign.leader_id.term);
    tracing::info!("node {id} leads the metadata quorum in term {term}");
    *node.undialable.lock() = None;
    let attend = async {
        if node.options.address.is_none() {
            return tokio::select! {
                error = collect(node, leader, true) => error,
                error = collect(node, leader, false) => error,
            };
        }
        // The leader may have reached this member before it could ask to join.
        while !join::announce(node, leader).await {
            sleep(2 * TICK).await;
        }
        pending().await
    };
    let error = tokio::select! {
        error = attend => error,
        never = probe(node, leader), if node.options.address.is_some() => match never {},
        error = silence(node, reign) => error,
    };
    tracing::warn!("lost the metadata quorum's leader, node {id}: {error}");
    node.leave(reign);
}

/// Beats show only that the leader can call out. Brokers must also be able to call it.
async fn probe(node: &Node, leader: Member) -> Infallible {
    let mut has_failed = false;
    loop {
        sleep(PROBE_PAUSE).await;
        if node.membership().membership().has_voter(node.member) {
            let fails = node.peers.call(leader, Call::Hello(()), PROBE_TIMEOUT).await.is_err();
            *node.undialable.lock() = (fails && has_failed).then_some(leader);
            has_failed = fails;
        }
    }
}

async fn silence(node: &Node, reign: Vote) -> CallError {
    let mut beats = node.beat.subscribe();
    let run_out = async || {
        for _ in 0..SILENT_TICKS_MAX {
            sleep(TICK).await;
        }
        CallError::Failed("it has fallen silent".into())
    };
    loop {
        while timeout(SUSPICION, beats.changed()).await.is_ok() {
            // Its address may have changed.
            node.show_leader(Some(reign));
        }
        tokio::select! {
            biased;
            _ = beats.changed() => {}
            error = departure(node, reign) => return error,
            error = run_out() => return error,
        }
    }
}

/// Returns once it is certain that the leader no longer leads.
async fn departure(node: &Node, reign: Vote) -> CallError {
    let Some(address) = node.peers.address_of(reign.leader_id.node_id) else {
        return pending().await;
    };
    loop {
        match node.peers.hello(&address).await {
            Err(error @ CallError::Absent(_)) => return error,
            Ok((_, status)) if status.reign != Some(reign.into()) => {
                return CallError::Absent("it no longer leads".into());
            }
            _ => sleep(TICK).await,
        }
    }
}

/// Takes the leader's calls from one of its mailboxes. Each answer asks for the next letter.
async fn collect(node: &Node, leader: Member, beats: bool) -> CallError {
    let mut answer = None;
    loop {
        let collect = Call::Collect(Collect { beats, answer: answer.take() });
        match node.peers.call(leader, collect, COLLECT_TIMEOUT).await {
            Ok((_, Outcome::Letter(Letter { id, body }))) => {
                match peers::handle(node, body).await {
                    Ok(body) => answer = Some(Letter { id, body }),
                    Err(error) => return CallError::Failed(error.to_string()),
                }
            }
            Ok((_, Outcome::Done(()))) => {}
            Ok(_) => return CallError::unexpected(),
            Err(error) => return error,
        }
    }
}

/// Passes a beat on to Raft when it has news. The leader announces each commit at once, but only
/// once, and a member that restarts has forgotten how much of its log is committed.
pub(crate) async fn learn_commits(node: Arc<Node>) -> QuorumError {
    let mut beats = node.beat.subscribe();
    loop {
        beats.changed().await.expect("the node holds the sender");
        let Some(beat) = *beats.borrow_and_update() else { continue };
        let (vote, committed) = (Vote::from(beat.reign), beat.committed.map(LogId::from));
        if committed > node.last_applied() && committed <= node.log.last() {
            let heartbeat = AppendEntriesRequest {
                vote,
                prev_log_id: committed,
                entries: Vec::new(),
                leader_commit: committed,
            };
            if let Some(fatal) =
                node.raft.append_entries(heartbeat).await.err().and_then(|it| it.into_fatal())
            {
                return fatal.into();
            }
        }
    }
}
