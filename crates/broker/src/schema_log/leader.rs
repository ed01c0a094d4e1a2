//! ReadSchemaLog and AppendSchemaLog, which are Klamm's own. Only nodes may send them.

use std::sync::Arc;
use std::time::Duration;

use klamm_controller::Refusal;
use klamm_metadata::{SCHEMAS_TOPIC, Topic, why_registry_is_read_only};
use klamm_records::Batch;
use klamm_replication::{Asker, OffsetQuery, ReplicaError};
use klamm_wire::messages::klamm_schema_log::{
    AppendSchemaLogRequest, AppendSchemaLogResponse, ReadSchemaLogRequest, ReadSchemaLogResponse,
    SchemaLogPosition,
};
use klamm_wire::{ErrorCode, LeaderEpoch, Offset, PartitionId};
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep_until, timeout};

use super::{PATIENCE, append_response, read_response};
use crate::api::{Api, Caller};
use crate::clock;
use crate::replicas::{ReplicaHandle, Replicas};

/// How long other nodes' appends wait for one that has lost a race to decide again.
const TURN: Duration = Duration::from_secs(2);

/// Serves `_schemas` to the nodes' registries, whenever this node leads it.
#[derive(Clone)]
pub(super) struct Leader {
    replicas: Replicas,
    /// Appends take turns, so that a node that decides slowly is not overtaken for ever. Their
    /// safety does not depend on that.
    turns: Arc<tokio::sync::Mutex<()>>,
    kept: Arc<Mutex<Option<KeptTurn>>>,
}

struct KeptTurn {
    node: i32,
    until: Instant,
    turn: OwnedMutexGuard<()>,
}

impl Leader {
    pub(super) fn new(replicas: Replicas) -> Leader {
        Leader { replicas, turns: Arc::default(), kept: Arc::default() }
    }

    pub(super) async fn read(
        &self,
        request: &ReadSchemaLogRequest,
    ) -> Result<ReadSchemaLogResponse, Refusal> {
        let ReadSchemaLogRequest { leader_epoch, from } = request;
        let ((topic, handle), epoch) = (self.find()?, Some(LeaderEpoch(*leader_epoch)));
        let (replica, log) = (&handle.replica, handle.replica.log());
        // A new leader refuses this until it has committed all that the last one can have.
        let latest = replica.find_offset(OffsetQuery::Latest, Asker::Consumer, epoch);
        let end = latest.map_err(refusal)?.map_or(Offset(0), |latest| latest.offset);
        let last_epoch = |offset: Offset| LeaderEpoch::to_wire(log.epoch_of(offset + -1));
        let (start, asked) = (log.offsets().start, Offset(from.offset));
        let is_from_start = from.topic_id != topic.id.0
            || !(start..=end).contains(&asked)
            || last_epoch(asked) != from.last_epoch;
        let first = if is_from_start { start } else { asked };
        let (records, next) = handle.read_between(first, end).await.map_err(refusal)?;
        Ok(ReadSchemaLogResponse {
            is_from_start,
            is_at_end: next >= end || records.is_empty(),
            records,
            next: SchemaLogPosition {
                topic_id: topic.id.0,
                leader_epoch: *leader_epoch,
                offset: next.0,
                last_epoch: last_epoch(next),
            },
            read_only_because: why_registry_is_read_only(&topic).map(Into::into),
            ..Default::default()
        })
    }

    pub(super) async fn append(&self, request: &AppendSchemaLogRequest) -> Result<(), Refusal> {
        let node = request.node_id;
        let kept = self.kept.lock().take_if(|kept| kept.node == node);
        if request.batch.is_empty() {
            return Ok(());
        }
        let turn = match kept {
            Some(kept) => kept.turn,
            None => self.turns.clone().lock_owned().await,
        };
        let appended = self.append_in_turn(request).await;
        if appended.as_ref().is_err_and(|it| it.code == ErrorCode::OFFSET_OUT_OF_RANGE) {
            let (kept, until) = (self.kept.clone(), Instant::now() + TURN);
            *kept.lock() = Some(KeptTurn { node, until, turn });
            tokio::spawn(async move {
                sleep_until(until).await;
                kept.lock().take_if(|kept| kept.until <= until);
            });
        }
        appended
    }

    async fn append_in_turn(&self, request: &AppendSchemaLogRequest) -> Result<(), Refusal> {
        let (at, (topic, handle)) = (&request.at, self.find()?);
        if let Some(reason) = why_registry_is_read_only(&topic) {
            return Err(Refusal::new(ErrorCode::POLICY_VIOLATION, reason));
        }
        if at.topic_id != topic.id.0 {
            return Err(refusal(ReplicaError::NotLeader));
        }
        let batch = Batch::from_trusted(request.batch.clone())
            .map_err(|error| Refusal::new(ErrorCode::CORRUPT_MESSAGE, error))?;
        let epoch = LeaderEpoch(at.leader_epoch);
        let ticket = handle.replica.append_at(batch, epoch, Offset(at.offset), clock::now());
        handle.directory.write_staged();
        match ticket {
            Ok(ticket) => handle.committed(epoch, ticket.end).await.map_err(|code| {
                let message = format_args!("its leader could not commit the change: {code}");
                Refusal::new(ErrorCode::REQUEST_TIMED_OUT, message)
            }),
            Err(error @ ReplicaError::OutOfRange { end, .. }) => {
                // The sender can decide again only once it can read what came first.
                let committed = handle.committed(epoch, end).await;
                committed
                    .map_err(|code| Refusal::new(code, "its leader cannot commit anything"))?;
                Err(refusal(error))
            }
            Err(error) => Err(refusal(error)),
        }
    }

    fn find(&self) -> Result<(Arc<Topic>, ReplicaHandle), Refusal> {
        let topic = self.replicas.host().image().topic_named(SCHEMAS_TOPIC).cloned();
        let found = topic.and_then(|topic| {
            let handle = self.replicas.get(PartitionId { topic: topic.id, index: 0 })?;
            Some((topic, handle))
        });
        found.ok_or_else(|| refusal(ReplicaError::NotLeader))
    }
}

fn refusal(error: ReplicaError) -> Refusal {
    Refusal::new(error.code(), error)
}

pub(super) struct ReadSchemaLog(pub(super) Leader);

impl Api for ReadSchemaLog {
    type Request = ReadSchemaLogRequest;

    async fn handle(&self, caller: &Caller, _: i16, asked: Self::Request) -> ReadSchemaLogResponse {
        read_response(match caller.check_peer("ReadSchemaLog") {
            Ok(()) => self.0.read(&asked).await,
            Err(refusal) => Err(refusal),
        })
    }
}

pub(super) struct AppendSchemaLog(pub(super) Leader);

impl Api for AppendSchemaLog {
    type Request = AppendSchemaLogRequest;

    async fn handle(
        &self,
        caller: &Caller,
        _: i16,
        request: Self::Request,
    ) -> AppendSchemaLogResponse {
        let append = async {
            caller.check_peer("AppendSchemaLog")?;
            timeout(PATIENCE, self.0.append(&request)).await.unwrap_or_else(|_| Err(super::late()))
        };
        append_response(append.await)
    }
}
