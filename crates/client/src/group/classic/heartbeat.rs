//! The task that keeps a member in its group for one generation.

use std::time::Duration;

use klamm_wire::messages::heartbeat::HeartbeatRequest;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Basis, MemberConfig, ends_generation};
use crate::{Client, Error, Route};

/// How often the leader looks for new partitions.
const PLAN_CHECK_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Heartbeats {
    pub(super) client: Client,
    pub(super) config: MemberConfig,
    pub(super) member_id: String,
    pub(super) generation: i32,
}

impl Heartbeats {
    /// Returns once the member must join again.
    pub(super) async fn run(self, basis: Basis) -> Result<(), Error> {
        tokio::select! {
            ended = self.beat() => ended,
            () = self.outdated(&basis), if !basis.subscribed.is_empty() => Ok(()),
        }
    }

    async fn beat(&self) -> Result<(), Error> {
        let request = HeartbeatRequest {
            group_id: self.config.group.as_str().into(),
            generation_id: self.generation,
            member_id: self.member_id.as_str().into(),
            group_instance_id: None,
        };
        let route = Route::Coordinator(&self.config.group);
        let mut session_ends = Instant::now() + self.config.session_timeout;
        loop {
            sleep(self.config.heartbeat_interval).await;
            let sent_at = Instant::now();
            let beat = self.client.try_call(route, &request, Duration::ZERO, |reply| {
                Ok(reply.error_code.into_result()?)
            });
            // After a session's silence, the partitions may be someone else's.
            match timeout_at(session_ends, beat).await {
                Ok(Ok(())) => session_ends = sent_at + self.config.session_timeout,
                Ok(Err(error)) if error.is_retriable() && Instant::now() < session_ends => {}
                Ok(Err(error)) if !error.is_retriable() && !ends_generation(&error) => {
                    return Err(error);
                }
                Ok(Err(_)) | Err(_) => return Ok(()),
            }
        }
    }

    async fn outdated(&self, basis: &Basis) {
        loop {
            sleep(PLAN_CHECK_INTERVAL).await;
            // A cluster that cannot be asked is for the heartbeats to notice.
            let now = Basis::read(&self.client, basis.subscribed.clone()).await;
            if now.is_ok_and(|(now, _)| now != *basis) {
                return;
            }
        }
    }
}
