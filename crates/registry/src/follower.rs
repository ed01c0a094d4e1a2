//! Keeps this node's view up to date. Nothing runs until the registry is first used.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use klamm_metadata::SCHEMAS_TOPIC;
use klamm_wire::ErrorCode;
use klamm_wire::messages::klamm_schema_log::SchemaLogPosition;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep, timeout};

use crate::error::{Result, error};
use crate::host::Store;
use crate::view::View;

/// How often the leader is asked while nobody waits. Validation learns of deletions this late.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// After this long out of touch the topic is read anew, since compaction may have dropped tombstones.
const ABSENCE_MAX: Duration = Duration::from_secs(600);

/// A view, and where in the topic it ends.
#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    pub(crate) view: Arc<View>,
    /// `None` if there is no topic.
    pub(crate) position: Option<SchemaLogPosition>,
}

pub(crate) struct Follower {
    shared: Arc<Shared>,
    task: Mutex<JoinSet<()>>,
}

struct Shared {
    store: Arc<dyn Store>,
    /// It is replaced only by one that has reached the end of the topic.
    current: ArcSwap<Snapshot>,
    /// Counts the calls of [`Follower::catch_up`]. One round with the leader answers all before it.
    asked: watch::Sender<u64>,
    answered: watch::Sender<u64>,
    /// Why the last round answered nobody.
    failure: Mutex<Option<String>>,
}

impl Follower {
    pub(crate) fn new(store: Arc<dyn Store>) -> Follower {
        let (current, asked, answered, failure) = Default::default();
        let shared = Arc::new(Shared { store, current, asked, answered, failure });
        Follower { shared, task: Mutex::default() }
    }

    pub(crate) fn view(&self) -> Arc<View> {
        self.shared.current.load().view.clone()
    }

    /// A snapshot with all that any node had acknowledged before this call.
    pub(crate) async fn catch_up(&self, patience: Duration) -> Result<Arc<Snapshot>> {
        let (shared, mut ticket) = (&self.shared, 0);
        let mut answered = shared.answered.subscribe();
        shared.asked.send_modify(|asked| {
            *asked += 1;
            ticket = *asked;
        });
        self.start();
        if timeout(patience, answered.wait_for(|&answered| answered >= ticket)).await.is_ok() {
            return Ok(shared.current.load_full());
        }
        Err(match &*shared.failure.lock() {
            Some(cause) => error!(NoLeader, "Cannot read {SCHEMAS_TOPIC} just now: {cause}"),
            None => error!(TimedOut, "Still reading {SCHEMAS_TOPIC}: try again"),
        })
    }

    /// The task ends with the runtime that first needed it, which a node may replace.
    fn start(&self) {
        let mut task = self.task.lock();
        task.try_join_next();
        if task.is_empty() {
            task.spawn(self.shared.clone().follow());
        }
    }
}

impl Shared {
    async fn follow(self: Arc<Self>) {
        let mut asked = self.asked.subscribe();
        let (mut building, mut in_touch_at) = (Snapshot::default(), Instant::now());
        loop {
            let round = *asked.borrow_and_update();
            let is_awaited = self.answered.receiver_count() > 0;
            let is_confirmed = is_awaited && self.store.confirm_leader().await;
            if in_touch_at.elapsed() > ABSENCE_MAX {
                building = Snapshot::default();
            }
            let mut outcome = self.read_to_end(&mut building, &mut in_touch_at).await;
            if outcome.is_ok() {
                self.current.store(Arc::new(building.clone()));
                if is_confirmed {
                    self.answered.send_replace(round);
                } else if is_awaited {
                    outcome = Err("no controller confirms who leads it".into());
                }
            }
            let is_owed = is_awaited && outcome.is_err();
            *self.failure.lock() = outcome.err();
            match is_owed {
                true => sleep(RETRY_PAUSE).await,
                false => _ = timeout(POLL_INTERVAL, asked.changed()).await,
            }
        }
    }

    async fn read_to_end(&self, building: &mut Snapshot, at: &mut Instant) -> Result<(), String> {
        loop {
            let page = self.store.read(building.position.clone().unwrap_or_default()).await;
            match page.error_code {
                ErrorCode::NONE => *at = Instant::now(),
                ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => {
                    *building = Snapshot::default();
                    return Ok(());
                }
                code => {
                    return Err(page.error_message.map_or(code.to_string(), |it| it.to_string()));
                }
            }
            let reason = page.read_only_because.as_deref();
            let old = if page.is_from_start { Arc::default() } else { building.view.clone() };
            building.view = if page.records.is_empty() && old.read_only_because.as_deref() == reason
            {
                old
            } else {
                let mut view = View::clone(&old);
                view.read_only_because = reason.map(Arc::from);
                let replayed = spawn_blocking(move || replay(view, &page.records));
                Arc::new(replayed.await.map_err(|error| error.to_string())?)
            };
            building.position = Some(page.next);
            if page.is_at_end {
                return Ok(());
            }
        }
    }
}

fn replay(mut view: View, records: &[u8]) -> View {
    let skipped = view.replay(records);
    if let Some((offset, cause)) = skipped.first() {
        let (count, cause) = (skipped.len(), &cause[..cause.floor_char_boundary(200)]);
        tracing::warn!(
            "the registry leaves out {count} damaged records of {SCHEMAS_TOPIC}, the first at offset \
             {offset}: {cause:?}"
        );
    }
    view
}
