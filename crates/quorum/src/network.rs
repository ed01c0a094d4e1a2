//! Raft's messages between members, as bytes for a [`Transport`] to carry.

use std::error::Error;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use openraft::error::{
    InstallSnapshotError, RPCError, RaftError, RemoteError, SnapshotMismatch, Unreachable,
};
use openraft::network::{Backoff, RPCOption};
use openraft::raft::{
    AppendEntriesRequest, AppendEntriesResponse, InstallSnapshotRequest, InstallSnapshotResponse,
    VoteRequest, VoteResponse,
};
use openraft::{BasicNode, RaftNetwork, RaftNetworkFactory, SnapshotSegmentId};
use prost::{Message, Oneof};

use crate::{Member, QuorumError, Raft, Types, schema};

/// How long to leave a peer alone after failing to reach it. It is well under the election
/// timeout, so that a member that restarts hears from the leader before it stands against it.
const RETRY_AFTER: Duration = Duration::from_millis(100);

/// A peer's answer, in the future.
pub type Reply = Pin<Box<dyn Future<Output = io::Result<Bytes>> + Send>>;

/// Carries messages between members. It may lose, delay and reorder them.
pub trait Transport: Send + Sync + 'static {
    /// Has the node at `address` pass `request` to [`Quorum::handle`](crate::Quorum::handle), and
    /// brings back the result. This is called on the quorum's thread, and must not block it.
    fn call(&self, address: &str, request: Bytes) -> Reply;
}

#[derive(Clone, PartialEq, Message)]
struct Request {
    /// Whoever has the address now may not be the member that the sender means.
    #[prost(message, required, tag = "1")]
    to: schema::Member,
    #[prost(message, required, tag = "2")]
    vote: schema::Vote,
    #[prost(oneof = "Call", tags = "3, 4, 5")]
    call: Option<Call>,
}

#[derive(Clone, PartialEq, Oneof)]
enum Call {
    #[prost(message, tag = "3")]
    Elect(Elect),
    #[prost(message, tag = "4")]
    Append(Append),
    #[prost(message, tag = "5")]
    Install(Install),
}

#[derive(Clone, PartialEq, Message)]
struct Elect {
    #[prost(message, optional, tag = "1")]
    last: Option<schema::LogId>,
}

#[derive(Clone, PartialEq, Message)]
struct Append {
    #[prost(message, optional, tag = "1")]
    previous: Option<schema::LogId>,
    #[prost(message, repeated, tag = "2")]
    entries: Vec<schema::Entry>,
    #[prost(message, optional, tag = "3")]
    committed: Option<schema::LogId>,
}

#[derive(Clone, PartialEq, Message)]
struct Install {
    #[prost(message, required, tag = "1")]
    meta: schema::SnapshotMeta,
    #[prost(uint64, tag = "2")]
    offset: u64,
    #[prost(bytes = "vec", tag = "3")]
    chunk: Vec<u8>,
    #[prost(bool, tag = "4")]
    done: bool,
}

#[derive(Clone, PartialEq, Message)]
struct Response {
    /// The vote was granted, the entries were appended, or the chunk was the one expected.
    #[prost(bool, tag = "1")]
    accepted: bool,
    /// The receiver's vote. It is the sender's unless the receiver knows of a later one.
    #[prost(message, required, tag = "2")]
    vote: schema::Vote,
    /// The end of a voter's log.
    #[prost(message, optional, tag = "3")]
    last: Option<schema::LogId>,
}

/// Passes a peer's request to `raft`, which is running as `member`.
pub(crate) async fn handle(
    raft: &Raft,
    member: Member,
    request: Bytes,
) -> Result<Bytes, QuorumError> {
    let request = Request::decode(request).map_err(|e| QuorumError::BadMessage(e.to_string()))?;
    let (to, vote) = (Member::from(request.to), request.vote.into());
    if to != member {
        return Err(QuorumError::BadMessage(format!("it is for node {to}, and this is {member}")));
    }
    let (accepted, vote, last) = match request.call {
        Some(Call::Elect(Elect { last })) => {
            let request = VoteRequest { vote, last_log_id: last.map(Into::into) };
            let response = raft.vote(request).await.map_err(QuorumError::stopped)?;
            (response.vote_granted, response.vote, response.last_log_id)
        }
        Some(Call::Append(Append { previous, entries, committed })) => {
            let request = AppendEntriesRequest {
                vote,
                prev_log_id: previous.map(Into::into),
                entries: entries.into_iter().map(Into::into).collect(),
                leader_commit: committed.map(Into::into),
            };
            match raft.append_entries(request).await.map_err(QuorumError::stopped)? {
                AppendEntriesResponse::HigherVote(higher) => (false, higher, None),
                response => (response.is_success(), vote, None),
            }
        }
        Some(Call::Install(Install { meta, offset, chunk, done })) => {
            let request =
                InstallSnapshotRequest { vote, meta: meta.into(), offset, data: chunk, done };
            match raft.install_snapshot(request).await {
                Ok(response) => (true, response.vote, None),
                Err(RaftError::APIError(InstallSnapshotError::SnapshotMismatch(_))) => {
                    (false, vote, None)
                }
                Err(RaftError::Fatal(error)) => return Err(QuorumError::stopped(error)),
            }
        }
        None => return Err(QuorumError::BadMessage("it is of an unknown kind".into())),
    };
    Ok(Response { accepted, vote: vote.into(), last: last.map(Into::into) }.encode_to_vec().into())
}

/// The transport, if this member has peers.
pub(crate) struct Network(pub(crate) Option<Arc<dyn Transport>>);

impl RaftNetworkFactory<Types> for Network {
    type Network = Peer;

    async fn new_client(&mut self, member: Member, node: &BasicNode) -> Peer {
        Peer { transport: self.0.clone(), member, address: node.addr.clone() }
    }
}

pub(crate) struct Peer {
    transport: Option<Arc<dyn Transport>>,
    member: Member,
    address: String,
}

type CallResult<T, E = RaftError<Member>> = Result<T, RPCError<Member, BasicNode, E>>;

impl Peer {
    async fn call<E: Error>(&self, vote: crate::Vote, call: Call) -> CallResult<Response, E> {
        let request = Request { to: self.member.into(), vote: vote.into(), call: Some(call) };
        let response = async {
            let transport = self.transport.as_ref().ok_or(io::ErrorKind::NotConnected)?;
            let response = transport.call(&self.address, request.encode_to_vec().into()).await?;
            Response::decode(response).map_err(io::Error::other)
        };
        response.await.map_err(|error| Unreachable::new(&error).into())
    }
}

impl RaftNetwork<Types> for Peer {
    async fn vote(
        &mut self,
        request: VoteRequest<Member>,
        _: RPCOption,
    ) -> CallResult<VoteResponse<Member>> {
        let call = Call::Elect(Elect { last: request.last_log_id.map(Into::into) });
        let Response { accepted, vote, last } = self.call(request.vote, call).await?;
        Ok(VoteResponse {
            vote: vote.into(),
            vote_granted: accepted,
            last_log_id: last.map(Into::into),
        })
    }

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> CallResult<AppendEntriesResponse<Member>> {
        let call = Call::Append(Append {
            previous: request.prev_log_id.map(Into::into),
            entries: request.entries.iter().map(Into::into).collect(),
            committed: request.leader_commit.map(Into::into),
        });
        let response = self.call(request.vote, call).await?;
        Ok(match response.vote.into() {
            _ if response.accepted => AppendEntriesResponse::Success,
            vote if vote == request.vote => AppendEntriesResponse::Conflict,
            higher => AppendEntriesResponse::HigherVote(higher),
        })
    }

    async fn install_snapshot(
        &mut self,
        request: InstallSnapshotRequest<Types>,
        _: RPCOption,
    ) -> CallResult<InstallSnapshotResponse<Member>, RaftError<Member, InstallSnapshotError>> {
        let InstallSnapshotRequest { vote, meta, offset, data, done } = request;
        let call = Call::Install(Install { meta: (&meta).into(), offset, chunk: data, done });
        let response = self.call(vote, call).await?;
        if response.accepted {
            return Ok(InstallSnapshotResponse { vote: response.vote.into() });
        }
        // The peer restarted part of the way through. This error makes openraft begin again.
        let at = |offset| SnapshotSegmentId { id: meta.snapshot_id.clone(), offset };
        let mismatch = SnapshotMismatch { expect: at(0), got: at(offset) };
        Err(RemoteError::new(self.member, RaftError::APIError(mismatch.into())).into())
    }

    fn backoff(&self) -> Backoff {
        Backoff::new(std::iter::repeat(RETRY_AFTER))
    }
}
