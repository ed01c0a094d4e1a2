//! Which replicas a node has, on which disk, and what it tells the controller about them.
//!
//! Everything here follows from the image and from the logs on disk, so a restart at any point
//! loses no decision.

mod configs;
mod directory;
mod lookup;
mod moves;
mod outbox;
mod placement;
mod retired;
mod spares;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Waker;

use klamm_metadata::settings::BrokerSettings;
use klamm_metadata::{Delta, Finding, Image, Report};
use klamm_wire::{BrokerEpoch, ErrorCode, Monotonic, PartitionId, TopicId, Uuid};
use parking_lot::{Mutex, RwLock};

use directory::Troubles;
pub use directory::{Directory, OpenedDirectory};
pub use lookup::Hosted;
use lookup::Table;
pub use moves::FutureLog;
use moves::MoveQueue;
use outbox::Outbox;
use placement::{Placement, Slot};
use spares::Spare;

use crate::Switchboard;

/// All of one node's replicas. Clones share it.
#[derive(Clone)]
pub struct Host(Arc<Shared>);

struct Shared {
    settings: Arc<BrokerSettings>,
    board: Switchboard,
    directories: Vec<Arc<Directory>>,
    troubles: Arc<Troubles>,
    /// Taken before any replica's lock, and before `table`.
    state: Mutex<State>,
    /// What requests see. It is never held while a replica is changed.
    table: RwLock<Table>,
}

#[derive(Default)]
struct State {
    image: Arc<Image>,
    /// Every partition that has a replica or a log here.
    slots: BTreeMap<PartitionId, Slot>,
    outbox: Outbox,
    moves: MoveQueue,
}

impl Host {
    /// A host that serves nothing until it adopts an image.
    pub fn new(settings: Arc<BrokerSettings>, opened: Vec<OpenedDirectory>) -> Host {
        let (troubles, mut state) = (Arc::<Troubles>::default(), State::default());
        let mut directories = Vec::new();
        for OpenedDirectory { id, data, logs } in opened {
            let directory = Arc::new(Directory::new(id, data, troubles.clone()));
            for log in logs {
                let slot = state.slots.entry(log.partition()).or_default();
                slot.spares.push(Spare { directory: directory.clone(), log });
            }
            directories.push(directory);
        }
        let (state, table) = (Mutex::new(state), RwLock::default());
        let board = Switchboard::new(settings.clone());
        Host(Arc::new(Shared { settings, board, directories, troubles, state, table }))
    }

    /// Where the replicas ask for their links to leaders.
    pub fn switchboard(&self) -> &Switchboard {
        &self.0.board
    }

    /// The directories, working or not, in the order that they were given.
    pub fn directories(&self) -> &[Arc<Directory>] {
        &self.0.directories
    }

    /// The ids of the directories that work. It takes no lock.
    pub fn online_directories(&self) -> Vec<Uuid> {
        self.0.directories.iter().filter(|it| it.is_online()).map(|it| it.id).collect()
    }

    /// The broker epoch in which every directory was closed, if none has lost anything since.
    pub fn clean_epoch(&self) -> Option<BrokerEpoch> {
        let epochs = self.0.directories.iter().map(|directory| directory.data.clean_epoch());
        epochs.reduce(|left, right| left.filter(|_| left == right))?
    }

    /// Makes the replicas match `image`, which must not be older than this node's registration.
    /// The first comes with [`Delta::everything`].
    pub fn adopt(&self, image: Arc<Image>, delta: &Delta, now: Monotonic) {
        let state = &mut *self.0.state.lock();
        self.0.board.adopt(image.clone());
        let is_first = std::mem::replace(&mut state.image, image).cluster_id().is_empty();
        let deleted = delta.deleted_topics.iter().flat_map(|topic| state.slots_of(topic.id));
        // These go first, since a new topic may want the name of a deleted one.
        let deleted: Vec<_> = deleted.collect();
        let mut changed = configs::reconfigured(&state.image, delta, self.0.settings.node_id);
        changed.extend(&delta.changed_partitions);
        self.place(state, deleted.into_iter().chain(changed), now);
        if is_first {
            state.warn_of_spares();
        }
        self.0.troubles.wake();
    }

    /// What to tell the controller now. Call it again when `waker` is woken, and at
    /// [`Host::poll_deadline`].
    ///
    /// A report is given again each second until it is accepted or the partition has changed, so
    /// one whose outcome is unknown needs no care.
    pub fn poll_reports(&self, now: Monotonic, waker: &Waker) -> Vec<Report> {
        let state = &mut *self.0.state.lock();
        let troubled = self.0.troubles.take(waker);
        if !troubled.is_empty() {
            self.place(state, troubled, now);
        }
        for proposal in self.0.board.poll_proposals(now, waker) {
            state.outbox.add(proposal, now);
        }
        state.outbox.take_due(now)
    }

    /// When [`Host::poll_reports`] may have more, if nothing wakes it.
    pub fn poll_deadline(&self) -> Option<Monotonic> {
        let repeat = self.0.state.lock().outbox.deadline();
        repeat.into_iter().chain(self.0.board.poll_deadline()).min()
    }

    /// Takes the controller's answer to `report`.
    ///
    /// A refusal changes nothing, since another copy of the report may have been accepted, or may
    /// yet be. Only a new image settles that.
    pub fn handle_verdict(&self, report: &Report, verdict: Result<(), ErrorCode>) {
        match verdict {
            Ok(()) => self.0.state.lock().outbox.handle_acceptance(report),
            Err(code) => tracing::debug!("the controller answered {code} to {report:?}"),
        }
    }

    /// Brings these partitions in line with the image, and shows the result to requests.
    fn place(&self, state: &mut State, ids: impl IntoIterator<Item = PartitionId>, now: Monotonic) {
        let State { image, slots, outbox, moves } = state;
        let mut placement = Placement::new(&self.0, image, moves, now);
        let mut shown = Vec::new();
        for id in ids {
            let partition = image.partition(id);
            let is_ours =
                partition.is_some_and(|it| it.replicas.contains(&self.0.settings.node_id));
            if !is_ours && !slots.contains_key(&id) {
                continue;
            }
            let slot = slots.entry(id).or_default();
            let findings: Vec<Finding> = placement.place(id, slot);
            outbox.update(id, partition.filter(|_| is_ours).map(|it| &**it), findings, now);
            shown.push((id, slot.serving.clone()));
            if slot.serving.is_none() && slot.spares.is_empty() {
                slots.remove(&id);
            }
        }
        placement.finish();
        self.0.table.write().update(image.clone(), shown);
    }
}

impl Shared {
    fn online_directory(&self, id: Uuid) -> Option<&Arc<Directory>> {
        self.directories.iter().find(|directory| directory.id == id && directory.is_online())
    }
}

impl State {
    fn slots_of(&self, topic: TopicId) -> impl Iterator<Item = PartitionId> {
        let all = PartitionId { topic, index: i32::MIN }..=PartitionId { topic, index: i32::MAX };
        self.slots.range(all).map(|(&id, _)| id)
    }

    fn warn_of_spares(&self) {
        let spares = self.slots.iter().flat_map(|(&id, slot)| {
            let is_idle = slot.serving.is_some() || self.image.partition(id).is_none();
            let is_idle = is_idle && self.image.retired_topic(id.topic).is_none();
            slot.spares.iter().filter(move |spare| is_idle && !spare.log.is_missing())
        });
        let places = spares.map(|spare| (spare.log.topic(), spare.directory.data.path()));
        for (topic, path) in places.collect::<BTreeSet<_>>() {
            tracing::warn!(
                "{path:?} has logs of topic {topic:?} that the metadata does not place there; \
                 they are kept and not served, and can be removed while the node is stopped"
            );
        }
    }
}
