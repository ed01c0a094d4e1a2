//! Decides waiting requests and commits them, one entry at a time.

use std::sync::Arc;

use klamm_controller::{Draft, Refusal, Registration};
use klamm_metadata::{Change, Entry, Image, ImageVersion, Origin};
use klamm_quorum::{ProposeError, Quorum};
use klamm_wire::{BrokerEpoch, ErrorCode};
use tokio::sync::{mpsc, oneshot, watch};

use crate::blocking;
use crate::fatal::AbortOnPanic;

/// How many requests can share an entry, and how many can wait for the next.
pub(super) const JOBS_PER_ENTRY_MAX: usize = 64;

/// One request.
pub(super) struct Job {
    pub(super) origin: Origin,
    pub(super) validate_only: bool,
    pub(super) decide: Box<dyn FnOnce(&mut Draft) + Send>,
    /// Told the version from which the decision is true. A refusal waits for this too, since it may
    /// rest on an earlier request of the same entry.
    pub(super) settled: oneshot::Sender<Settled>,
}

type Settled = Result<ImageVersion, Refusal>;

pub(super) struct Proposer {
    pub(super) core: klamm_controller::Controller,
    pub(super) quorum: Arc<Quorum>,
}

impl Proposer {
    /// Registers this broker, which comes before any other request.
    pub(super) async fn register(
        &mut self,
        origin: Origin,
        registration: Registration,
    ) -> Result<BrokerEpoch, Refusal> {
        let image = self.quorum.image();
        let mut draft = self.core.draft(&image);
        let epoch = draft.register_broker(registration)?;
        let changes = vec![Change { origin, records: draft.finish().0 }];
        self.commit(Entry { decided_on: image.version(), changes }).await?;
        Ok(epoch)
    }

    pub(super) async fn run(
        mut self,
        mut queue: mpsc::Receiver<Job>,
        mut stop: watch::Receiver<()>,
    ) {
        let _guard = AbortOnPanic;
        loop {
            let mut jobs = Vec::new();
            tokio::select! {
                1.. = queue.recv_many(&mut jobs, JOBS_PER_ENTRY_MAX) => {}
                _ = stop.changed() => return,
            }
            // Thousands of topics take too long to decide on a thread that serves connections.
            let ((entry, waiting), proposer) =
                blocking::run(move || (self.decide(jobs), self)).await;
            self = proposer;
            let settled = self.commit(entry).await;
            for request in waiting {
                // A request that has timed out no longer listens.
                let _ = request.send(settled.clone());
            }
        }
    }

    fn decide(&mut self, jobs: Vec<Job>) -> (Entry, Vec<oneshot::Sender<Settled>>) {
        let mut scratch = Image::clone(&self.quorum.image());
        let mut entry = Entry { decided_on: scratch.version(), changes: Vec::new() };
        let mut waiting = Vec::new();
        for Job { origin, validate_only, decide, settled } in jobs {
            let mut draft = self.core.draft(&scratch);
            decide(&mut draft);
            let (records, image) = draft.finish();
            if !validate_only && !records.is_empty() {
                entry.changes.push(Change { origin, records });
                scratch = image;
            }
            waiting.push(settled);
        }
        (entry, waiting)
    }

    async fn commit(&self, entry: Entry) -> Settled {
        if entry.changes.is_empty() {
            return Ok(entry.decided_on);
        }
        let error = match self.quorum.propose(&entry).await {
            Ok(()) => return Ok(ImageVersion(entry.decided_on.0 + 1)),
            Err(error) => error,
        };
        let code = match error {
            ProposeError::Stale | ProposeError::NotLeader => ErrorCode::NOT_CONTROLLER,
            ProposeError::Stopped(_) => {
                tracing::error!(
                    "{error}. Topics and settings cannot change until the node is restarted"
                );
                ErrorCode::KAFKA_STORAGE_ERROR
            }
        };
        Err(Refusal::new(code, error))
    }
}
