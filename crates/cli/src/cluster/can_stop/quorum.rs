//! Whether the metadata quorum can do without a node.

use std::time::{Duration, Instant};

use klamm_client::{Client, Error, Quorum};
use klamm_wire::NodeId;

use super::Reason;
use crate::output::{count, nodes};

/// An idle voter is heard from several times within this.
const ROLL_CALL_TIME: Duration = Duration::from_secs(2);
const ROLL_CALL_PAUSE: Duration = Duration::from_millis(100);

/// The quorum, and when on its leader's clock the question was asked.
///
/// A voter counts only if it has had the whole log since then. Its lag would not do: one that died
/// a moment ago has none.
pub(super) struct RollCall {
    quorum: Quorum,
    since: Option<i64>,
}

/// Waits a short while for enough voters besides `node` to be heard from.
pub(super) async fn call_roll(client: &Client, node: NodeId) -> Result<RollCall, Error> {
    let mut call = RollCall::begin(client.led_quorum().await?);
    let began = Instant::now();
    while !call.has_majority_without(node)
        && call.can_spare(node)
        && began.elapsed() < ROLL_CALL_TIME
    {
        tokio::time::sleep(ROLL_CALL_PAUSE).await;
        let quorum = client.led_quorum().await?;
        let is_same_clock = quorum.leader == call.quorum.leader;
        call = if is_same_clock { RollCall { quorum, ..call } } else { RollCall::begin(quorum) };
    }
    Ok(call)
}

impl RollCall {
    fn begin(quorum: Quorum) -> RollCall {
        RollCall { since: quorum.leading_member().and_then(|it| it.heard_at), quorum }
    }

    pub(super) fn knows(&self, node: NodeId) -> bool {
        self.quorum.voters.iter().chain(&self.quorum.observers).any(|it| it.id == node)
    }

    fn majority(&self) -> usize {
        self.quorum.voters.len() / 2 + 1
    }

    /// Whether the other voters are a majority, if all are well.
    fn can_spare(&self, node: NodeId) -> bool {
        self.quorum.voters.iter().filter(|it| it.id != node).count() >= self.majority()
    }

    /// The voters besides `node` that have or have not answered the call.
    fn others(&self, node: NodeId, answered: bool) -> Vec<NodeId> {
        let others = self.quorum.voters.iter().filter(|it| it.id != node).filter(|it| {
            let is_caught_up = self.since.is_some() && it.caught_up_at >= self.since;
            answered == (is_caught_up || Some(it.id) == self.quorum.leader)
        });
        others.map(|it| it.id).collect()
    }

    fn has_majority_without(&self, node: NodeId) -> bool {
        self.others(node, true).len() >= self.majority()
    }
}

pub(super) fn reason(call: &Result<RollCall, Error>, node: NodeId) -> Option<Reason> {
    let reason =
        |problem, remedy, lasting| Reason { problem, remedy, lasting, partitions: Vec::new() };
    let call = match call {
        Ok(call) if call.has_majority_without(node) => return None,
        Ok(call) => call,
        Err(error) => {
            let problem = format!("no majority of the voters answers: {error}");
            let remedy = "start the controllers that `klamm cluster status` shows as down".into();
            return Some(reason(problem, remedy, !error.is_retriable()));
        }
    };
    let problem = |left: usize| {
        let voters = count(call.quorum.voters.len(), "voter");
        format!(
            "the metadata quorum would have {left} of its {voters}, and needs {}",
            call.majority()
        )
    };
    Some(if call.can_spare(node) {
        let absent = nodes(&call.others(node, false));
        let remedy = format!("start {absent} if down, and wait for the metadata to be copied");
        reason(problem(call.others(node, true).len()), remedy, false)
    } else {
        let remedy = "have three voters; see `klamm cluster add-voter`".into();
        reason(problem(call.quorum.voters.len() - 1), remedy, true)
    })
}

#[cfg(test)]
mod tests {
    use klamm_client::QuorumMember;

    use super::*;

    /// Voters from 1, each last caught up at the given time. The first leads.
    fn judged(caught_up_at: &[i64], node: i32) -> Option<(String, bool)> {
        let voters = (1..).zip(caught_up_at).map(|(id, &at)| QuorumMember {
            id: NodeId(id),
            heard_at: Some(at),
            caught_up_at: Some(at),
            ..QuorumMember::default()
        });
        let quorum =
            Quorum { leader: Some(NodeId(1)), voters: voters.collect(), ..Quorum::default() };
        reason(&Ok(RollCall::begin(quorum)), NodeId(node)).map(|it| (it.remedy, it.lasting))
    }

    #[test]
    fn a_voter_that_has_not_been_heard_since_the_question_does_not_count() {
        assert_eq!(judged(&[100, 100, 101], 1), None);
        let (remedy, lasting) = judged(&[100, 100, 99], 2).unwrap();
        assert!(remedy.starts_with("start node 3 ") && !lasting, "{remedy}");
        assert_eq!(judged(&[100, 100, 99], 3), None);
        assert_eq!(judged(&[100, 100, 100, 100, 5], 1), None);
    }

    #[test]
    fn one_or_two_voters_can_spare_only_a_node_that_does_not_vote() {
        for voters in [&[100][..], &[100, 100]] {
            assert!(judged(voters, 1).is_some_and(|(_, lasting)| lasting));
            assert_eq!(judged(voters, 7), None);
        }
    }
}
