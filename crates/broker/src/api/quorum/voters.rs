//! AddRaftVoter and RemoveRaftVoter. A directory id of zero means whichever that node has. The
//! listeners of a new voter are not read, since it gave its address when it joined as an observer.

use std::time::Duration;

use klamm_controller::Refusal;
use klamm_quorum::VoterError;
use klamm_wire::messages::add_raft_voter::{AddRaftVoterRequest, AddRaftVoterResponse};
use klamm_wire::messages::remove_raft_voter::{RemoveRaftVoterRequest, RemoveRaftVoterResponse};
use klamm_wire::{ErrorCode, NodeId, Str, Uuid};
use tokio::time::timeout;

use crate::api::cluster::error_fields;
use crate::api::{Api, Caller};
use crate::cluster::{DEFAULT_TIMEOUT, ForController, Link, Seat};

const TIMED_OUT: &str = "no controller made the change in time; it may still take effect";

pub(super) struct AddRaftVoter(pub(super) Link);
pub(super) struct RemoveRaftVoter(pub(super) Link);

impl Api for AddRaftVoter {
    type Request = AddRaftVoterRequest;

    async fn handle(&self, _: &Caller, _: i16, request: Self::Request) -> AddRaftVoterResponse {
        let asked = u64::try_from(request.timeout_ms).ok().filter(|&ms| ms > 0);
        let limit = asked.map_or(DEFAULT_TIMEOUT, Duration::from_millis);
        timeout(limit, self.0.ask(request)).await.ok().flatten().unwrap_or(AddRaftVoterResponse {
            error_code: ErrorCode::REQUEST_TIMED_OUT,
            error_message: Some(TIMED_OUT.into()),
            ..Default::default()
        })
    }
}

impl Api for RemoveRaftVoter {
    type Request = RemoveRaftVoterRequest;

    async fn handle(&self, _: &Caller, _: i16, request: Self::Request) -> RemoveRaftVoterResponse {
        let answer = timeout(DEFAULT_TIMEOUT, self.0.ask(request)).await;
        answer.ok().flatten().unwrap_or(RemoveRaftVoterResponse {
            error_code: ErrorCode::REQUEST_TIMED_OUT,
            error_message: Some(TIMED_OUT.into()),
            ..Default::default()
        })
    }
}

impl ForController for AddRaftVoterRequest {
    async fn answer(self, seat: &Seat) -> AddRaftVoterResponse {
        let add = seat.quorum().add_voter(NodeId(self.voter_id), named(self.voter_directory_id));
        let (error_code, error_message) = change(seat, self.cluster_id, add).await;
        AddRaftVoterResponse { error_code, error_message, ..Default::default() }
    }

    fn is_misdirected(response: &AddRaftVoterResponse) -> bool {
        response.error_code == ErrorCode::NOT_LEADER_OR_FOLLOWER
    }
}

impl ForController for RemoveRaftVoterRequest {
    async fn answer(self, seat: &Seat) -> RemoveRaftVoterResponse {
        let (node, directory) = (NodeId(self.voter_id), named(self.voter_directory_id));
        let remove = seat.quorum().remove_voter(node, directory);
        let (error_code, error_message) = change(seat, self.cluster_id, remove).await;
        RemoveRaftVoterResponse { error_code, error_message, ..Default::default() }
    }

    fn is_misdirected(response: &RemoveRaftVoterResponse) -> bool {
        response.error_code == ErrorCode::NOT_LEADER_OR_FOLLOWER
    }
}

fn named(directory: Uuid) -> Option<Uuid> {
    Some(directory).filter(|&directory| directory != Uuid::ZERO)
}

/// Runs `change` unless it is meant for another cluster.
async fn change(
    seat: &Seat,
    cluster_id: Option<Str>,
    change: impl Future<Output = Result<(), VoterError>>,
) -> (ErrorCode, Option<Str>) {
    let outcome = match seat.check_cluster(&cluster_id.unwrap_or_default()) {
        Ok(()) => change.await.map_err(|error| Refusal::new(error.code(), error)),
        refused => refused,
    };
    error_fields(&outcome)
}
