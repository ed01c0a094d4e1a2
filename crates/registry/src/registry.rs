//! Carries out decisions: catch up, decide, audit, append, and again if another change came first.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use klamm_metadata::SCHEMAS_TOPIC;
use klamm_records::{BatchBuilder, Compression};
use klamm_wire::{ErrorCode, Timestamp};
use tokio::sync::{Mutex, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use crate::error::{Result, error, refuse};
use crate::follower::{Follower, Snapshot};
use crate::host::{Caller, Store};
use crate::record::Record;
use crate::view::View;
use crate::visit::{Change, Decision, Visit};

/// How long a request waits for the topic's leader, or for it to take a change. An election takes
/// less, and so does fencing a silent node.
const PATIENCE: Duration = Duration::from_secs(4);
/// How long it waits if this node has an answer that only a deletion could have outdated.
const BRIEF_PATIENCE: Duration = Duration::from_secs(1);
/// The longest that a request takes in all.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// The threads, and with them the memory, that parsing, comparing and listing may take.
const WORKERS: usize = 2;
/// The requests with large bodies that are held at one time.
const LARGE_BODIES: usize = 8;

/// One node's registry. It costs nothing until it is used. Clones share it.
#[derive(Clone)]
pub struct Registry(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    store: Arc<dyn Store>,
    follower: Follower,
    /// This node's changes go one at a time, so that they do not outdate each other.
    writing: Mutex<()>,
    workers: Arc<Semaphore>,
    pub(crate) large_bodies: Semaphore,
}

/// Something that a caller wants.
pub(crate) trait Wish: Send + Sync + 'static {
    type Answer: Send + 'static;

    fn decide(&self, visit: Visit<'_>) -> Result<Decision<Self::Answer>>;

    /// Whether deciding takes so little that it needs no other thread.
    fn is_light(&self) -> bool;

    /// Whether an answer, if there is one, stays true until somebody deletes the schema. Clients then
    /// get it even while the topic has no leader.
    fn is_lasting(&self) -> bool;
}

/// What one request has done so far towards its change.
#[derive(Default)]
struct Attempts {
    audited: Option<crate::Intent>,
    /// Whether the leader keeps other nodes waiting for this one.
    has_turn: bool,
    failing_since: Option<Instant>,
}

impl Registry {
    /// A registry that keeps its state in `store`.
    pub fn new(store: impl Store) -> Registry {
        let store: Arc<dyn Store> = Arc::new(store);
        Registry(Arc::new(Shared {
            follower: Follower::new(store.clone()),
            store,
            writing: Mutex::default(),
            workers: Arc::new(Semaphore::new(WORKERS)),
            large_bodies: Semaphore::new(LARGE_BODIES),
        }))
    }

    /// What this node knows now, at no cost. It is empty until the first [`Registry::catch_up`] or
    /// request, and from then on about a second behind at most, while the topic has a leader.
    pub fn view(&self) -> Arc<View> {
        self.0.follower.view()
    }

    /// A view with all that any node had acknowledged before this call. Calls that wait together
    /// share one question to the leader. It fails after a few seconds without one.
    pub async fn catch_up(&self) -> Result<Arc<View>> {
        Ok(self.0.follower.catch_up(PATIENCE).await?.view.clone())
    }

    pub(crate) async fn fulfil<W: Wish>(
        &self,
        caller: Arc<dyn Caller>,
        wish: W,
    ) -> Result<W::Answer> {
        let outcome = timeout(REQUEST_TIMEOUT, self.0.fulfil(&caller, &Arc::new(wish))).await;
        outcome.map_err(|_| error!(TimedOut, "The request timed out, and may yet take effect"))?
    }
}

impl Shared {
    async fn fulfil<W: Wish>(&self, caller: &Arc<dyn Caller>, wish: &Arc<W>) -> Result<W::Answer> {
        let patience = if wish.is_lasting() { BRIEF_PATIENCE } else { PATIENCE };
        let mut snapshot = match self.follower.catch_up(patience).await {
            Err(_) if wish.is_lasting() => {
                match self.decide(self.follower.view(), caller, wish).await {
                    Ok(Decision { answer, change: None }) => return Ok(answer),
                    _ => self.follower.catch_up(PATIENCE - BRIEF_PATIENCE).await?,
                }
            }
            snapshot => snapshot?,
        };
        let (mut attempts, mut writing) = (Attempts::default(), None);
        loop {
            let (answer, change) = match self.decide(snapshot.view.clone(), caller, wish).await {
                Ok(Decision { answer, change: Some(change) }) => (answer, change),
                settled => {
                    if attempts.has_turn {
                        self.store.append(Default::default(), Bytes::new()).await;
                    }
                    return settled.map(|decision| decision.answer);
                }
            };
            if attempts.audited.as_ref() != Some(&change.intent) {
                caller.begin(&change.intent).await.map_err(|cause| {
                    error!(StoreFailed, "Nothing changed, as it could not be audited: {cause}")
                })?;
                attempts.audited = Some(change.intent.clone());
            }
            if writing.is_none() {
                writing = Some(self.writing.lock().await);
            }
            if self.append(&snapshot, &change, &mut attempts).await? {
                return Ok(answer);
            }
            snapshot = self.follower.catch_up(PATIENCE).await?;
        }
    }

    async fn decide<W: Wish>(
        &self,
        view: Arc<View>,
        caller: &Arc<dyn Caller>,
        wish: &Arc<W>,
    ) -> Result<Decision<W::Answer>> {
        if wish.is_light() {
            return wish.decide(Visit { view: &view, caller: &**caller, is_awaited: &|| true });
        }
        // The work goes on for a while if the client leaves, so it holds its own permit.
        let permit = self.workers.clone().acquire_owned().await;
        let (caller, wish) = (caller.clone(), wish.clone());
        let waiting = Arc::new(());
        let waiter = Arc::downgrade(&waiting);
        let decided = spawn_blocking(move || {
            let _permit = permit;
            let is_awaited = &|| waiter.strong_count() > 0;
            wish.decide(Visit { view: &view, caller: &*caller, is_awaited })
        });
        decided.await.map_err(|_| error!(StoreFailed, "The request failed: see the node's log"))?
    }

    /// Says whether `change` is committed. If not, the request has to be decided again.
    async fn append(
        &self,
        on: &Snapshot,
        change: &Change,
        attempts: &mut Attempts,
    ) -> Result<bool> {
        let Some(position) = on.position.clone() else {
            let created = self.store.create().await;
            created
                .map_err(|cause| error!(StoreFailed, "Cannot create {SCHEMAS_TOPIC}: {cause}"))?;
            return Ok(false);
        };
        let response = self.store.append(position, batch_of(&change.records)).await;
        let cause = response.error_message.unwrap_or_default();
        attempts.has_turn = response.error_code == ErrorCode::OFFSET_OUT_OF_RANGE;
        if response.error_code == ErrorCode::NONE || attempts.has_turn {
            return Ok(!attempts.has_turn);
        }
        let is_late = attempts.failing_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE;
        match response.error_code {
            ErrorCode::REQUEST_TIMED_OUT if is_late || !change.is_repeatable => refuse!(
                TimedOut,
                "The change to {SCHEMAS_TOPIC} may or may not have been made, as {cause}"
            ),
            _ if is_late => refuse!(StoreFailed, "Cannot write {SCHEMAS_TOPIC}: {cause}"),
            _ => sleep(RETRY_PAUSE).await,
        }
        Ok(false)
    }
}

/// One batch, so that a change is committed whole or not at all.
fn batch_of(records: &[Record]) -> Bytes {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let (mut batch, now) =
        (BatchBuilder::new(Compression::None), Timestamp(now.as_millis() as i64));
    for (key, value) in records.iter().map(Record::encode) {
        batch.push(now, Some(key.as_bytes()), value.as_deref().map(str::as_bytes), &[]);
    }
    batch.build().to_bytes()
}
