//! The topic `_schemas`, as a schema registry on any node needs it: a log that it can read to the
//! committed end, and append to if nothing has come since. The records mean nothing here.

mod leader;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_client::Address;
use klamm_controller::Refusal;
use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{Image, SCHEMAS_TOPIC};
use klamm_wire::messages::klamm_schema_log::{
    AppendSchemaLogRequest, AppendSchemaLogResponse, ReadSchemaLogRequest, ReadSchemaLogResponse,
    SchemaLogPosition,
};
use klamm_wire::{ErrorCode, LeaderEpoch, NodeId, Request};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::sleep;

use self::leader::{AppendSchemaLog, Leader, ReadSchemaLog};
use crate::api::ApiTable;
use crate::cluster::{Controller, Images, Member};
use crate::peers::Peers;
use crate::replicas::Replicas;

/// The longest that one read or append takes.
const PATIENCE: Duration = Duration::from_secs(10);

/// A node's way to `_schemas`, which is open while it serves clients. Clones share it, and its
/// futures may run on any runtime.
#[derive(Clone, Default)]
pub struct SchemaLog(Arc<Mutex<Option<Arc<OpenSchemaLog>>>>);

/// What a [`SchemaLog`] needs of a node that serves.
pub(crate) struct OpenSchemaLog {
    /// Only tasks of this runtime may touch a log, since a node that stops waits for no others.
    runtime: Handle,
    settings: Arc<BrokerSettings>,
    images: Images,
    controller: Controller,
    peers: Peers,
    here: Leader,
}

/// Who leads the topic, and in which epoch.
type Leadership = (NodeId, LeaderEpoch);

impl SchemaLog {
    /// With `None` it closes, and lets go of the node's parts.
    pub(crate) fn set(&self, open: Option<OpenSchemaLog>) {
        *self.0.lock() = open.map(Arc::new);
    }

    /// Makes sure that the next read goes to no leader that was deposed before this call, and says
    /// whether it could.
    pub async fn confirm_leader(&self) -> bool {
        let confirmed = self.run(|open| async move {
            let image = open.images.load();
            let first = image.topic_named(SCHEMAS_TOPIC).and_then(|topic| topic.partition(0));
            Ok(open.controller.catch_up().await || first.is_some_and(|it| it.replicas.len() == 1))
        });
        confirmed.await.unwrap_or(false)
    }

    /// Makes the topic as Klamm's own, unless there is one.
    pub async fn create(&self) -> Result<(), String> {
        let created = self
            .run(|open| async move { open.controller.ensure_internal_topic(SCHEMAS_TOPIC).await });
        created.await.map_err(|refusal| refusal.message)
    }

    /// The committed records that follow `from`.
    pub async fn read(&self, from: SchemaLogPosition) -> ReadSchemaLogResponse {
        let read = self.run(|open| async move {
            let leadership = leadership(&open.images.load())?;
            let request = ReadSchemaLogRequest { leader_epoch: leadership.1.0, from };
            open.ask(leadership, &request, open.here.read(&request)).await
        });
        read_response(read.await)
    }

    /// Appends `batch` if the log still ends `at`. An empty one gives up this node's turn.
    pub async fn append(&self, at: SchemaLogPosition, batch: Bytes) -> AppendSchemaLogResponse {
        let appended = self.run(|open| async move {
            let request = AppendSchemaLogRequest { node_id: open.settings.node_id.0, at, batch };
            let here = async { Ok(append_response(open.here.append(&request).await)) };
            open.ask(leadership(&open.images.load())?, &request, here).await
        });
        appended.await.unwrap_or_else(|refusal| append_response(Err(refusal)))
    }

    async fn run<T, F>(&self, work: impl FnOnce(Arc<OpenSchemaLog>) -> F) -> Result<T, Refusal>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Refusal>> + Send + 'static,
    {
        let stopped = || Refusal::new(ErrorCode::REQUEST_TIMED_OUT, "this node is not serving");
        let open = self.0.lock().clone().ok_or_else(stopped)?;
        open.runtime.clone().spawn(work(open)).await.map_err(|_| stopped())?
    }
}

impl OpenSchemaLog {
    /// Also adds the APIs through which other nodes reach this one.
    pub(crate) fn new(
        apis: &mut ApiTable,
        settings: &Arc<BrokerSettings>,
        member: &Member,
        replicas: &Replicas,
    ) -> OpenSchemaLog {
        let here = Leader::new(replicas.clone());
        apis.add(ReadSchemaLog(here.clone()));
        apis.add(AppendSchemaLog(here.clone()));
        OpenSchemaLog {
            runtime: Handle::current(),
            settings: settings.clone(),
            images: member.images.clone(),
            controller: member.controller.clone(),
            peers: Peers::new(member.to_brokers.clone()),
            here,
        }
    }

    /// Has the leader answer `request`, which `here` does if that is this node.
    async fn ask<R: Request>(
        &self,
        asked: Leadership,
        request: &R,
        here: impl Future<Output = Result<R::Response, Refusal>>,
    ) -> Result<R::Response, Refusal> {
        let (node, mut image) = (asked.0, self.images.load());
        let listener = &self.settings.membership.inter_broker_listener;
        let endpoint = image.broker(node).and_then(|broker| broker.peer_endpoint(listener));
        let address = endpoint.map(|it| Address { host: it.host.clone(), port: it.port });
        let answer = async {
            if node == self.settings.node_id {
                return here.await;
            }
            let address = address.ok_or_else(leaderless)?.to_string();
            self.peers.ask(&address, request).await.map_err(|error| {
                let message = format_args!("its leader, node {node}, did not answer: {error}");
                Refusal::new(ErrorCode::REQUEST_TIMED_OUT, message)
            })
        };
        // A leader that is frozen or cut off never answers.
        let replaced = async {
            while leadership(&image).is_ok_and(|it| it.0 == node) && self.images.pass(&image).await
            {
                image = self.images.load();
            }
        };
        tokio::select! {
            biased;
            answer = answer => answer,
            () = replaced => Err(late()),
            () = sleep(PATIENCE) => Err(late()),
        }
    }
}

fn leadership(image: &Image) -> Result<Leadership, Refusal> {
    let first = image.topic_named(SCHEMAS_TOPIC).and_then(|topic| topic.partition(0));
    let first = first.ok_or_else(|| Refusal::unknown_topic(SCHEMAS_TOPIC))?;
    Ok((first.leader.ok_or_else(leaderless)?, first.leader_epoch))
}

fn leaderless() -> Refusal {
    Refusal::new(ErrorCode::LEADER_NOT_AVAILABLE, "it has no leader")
}

fn late() -> Refusal {
    Refusal::new(ErrorCode::REQUEST_TIMED_OUT, "its leader did not answer in time")
}

fn read_response(read: Result<ReadSchemaLogResponse, Refusal>) -> ReadSchemaLogResponse {
    read.unwrap_or_else(|Refusal { code, message }| ReadSchemaLogResponse {
        error_code: code,
        error_message: Some(message.into()),
        ..Default::default()
    })
}

fn append_response(appended: Result<(), Refusal>) -> AppendSchemaLogResponse {
    let refusal = appended.err();
    AppendSchemaLogResponse {
        error_code: refusal.as_ref().map_or(ErrorCode::NONE, |refusal| refusal.code),
        error_message: refusal.map(|refusal| refusal.message.into()),
    }
}
