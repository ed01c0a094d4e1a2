//! Fetch. The replication core decides what is read; this supplies the waiting and the threads.
//!
//! v6: KAFKA_STORAGE_ERROR. v7: sessions. v9: leader epochs. v12: divergence. v13: topics by id.

use std::future::poll_fn;

use klamm_replication::{DiskAccess, FetchLimits, FetchSessions, FetchStep, PendingFetch};
use klamm_wire::ErrorCode;
use klamm_wire::messages::fetch::{FetchRequest, FetchResponse};

use crate::alarm::Alarm;
use crate::api::Caller;
use crate::replicas::Replicas;
use crate::{blocking, clock};

/// Older clients do not know KAFKA_STORAGE_ERROR, and would give up instead of retrying.
const STORAGE_ERROR_FROM: i16 = 6;

pub(crate) struct Fetch {
    replicas: Replicas,
    sessions: FetchSessions,
}

/// A fetch that no longer needs its request's frame.
pub(crate) struct StartedFetch {
    version: i16,
    pending: Result<PendingFetch, ErrorCode>,
}

impl Fetch {
    pub(super) fn new(replicas: Replicas, limits: FetchLimits) -> Fetch {
        Fetch { replicas, sessions: FetchSessions::new(limits, fastrand::u64(..)) }
    }

    pub(crate) fn start(&self, _: &Caller, version: i16, request: FetchRequest) -> StartedFetch {
        StartedFetch {
            version,
            pending: self.sessions.begin(&request, version, clock::monotonic()),
        }
    }

    /// Waits until there is enough to send or the time is up. Cancelling it ends the session.
    pub(crate) async fn finish(&self, started: StartedFetch, alarm: &mut Alarm) -> FetchResponse {
        let mut fetch = match started.pending {
            Ok(fetch) => fetch,
            Err(error_code) => return FetchResponse { error_code, ..Default::default() },
        };
        let mut now = clock::monotonic();
        let mut step = fetch.advance(&self.replicas, DiskAccess::Forbidden, now);
        loop {
            match step {
                FetchStep::Ready => break,
                FetchStep::NeedsDisk => {
                    let replicas = self.replicas.clone();
                    let advance =
                        move || (fetch.advance(&replicas, DiskAccess::Allowed, now), fetch);
                    (step, fetch) = blocking::run(advance).await;
                }
                FetchStep::WaitUntil(deadline) => {
                    poll_fn(|cx| match fetch.poll_changed(cx) {
                        std::task::Poll::Pending => alarm.poll_until(deadline, cx),
                        changed => changed,
                    })
                    .await;
                    now = clock::monotonic();
                    step = fetch.advance(&self.replicas, DiskAccess::Forbidden, now);
                }
            }
        }

        let mut response = self.sessions.finish(fetch, now);
        if started.version < STORAGE_ERROR_FROM {
            let partitions = response.responses.iter_mut().flat_map(|topic| &mut topic.partitions);
            for partition in partitions.filter(|p| p.error_code == ErrorCode::KAFKA_STORAGE_ERROR) {
                partition.error_code = ErrorCode::NOT_LEADER_OR_FOLLOWER;
            }
        }
        response
    }
}
