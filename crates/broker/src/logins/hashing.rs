//! Bounds the CPU that clients can have spent on them before they have logged in.

use std::sync::Arc;
use std::thread::available_parallelism;

use tokio::sync::Semaphore;

use super::Failure;
use crate::blocking;

/// About a second's work. More than this are turned away at once.
const WAITING_MAX: usize = 512;

/// Runs hashings and checks of signatures on a quarter of the cores, away from the network threads.
pub(super) struct Hashing {
    threads: Arc<Semaphore>,
    waiting_room: Semaphore,
}

impl Hashing {
    pub(super) fn new() -> Hashing {
        let threads = available_parallelism().map_or(1, |cores| cores.get().div_ceil(4));
        let (threads, waiting_room) = (Semaphore::new(threads), Semaphore::new(WAITING_MAX));
        Hashing { threads: Arc::new(threads), waiting_room }
    }

    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let busy = || Failure::Unjudged("too many logins wait to be checked");
        let _place = self.waiting_room.try_acquire().map_err(|_| busy())?;
        let thread = self.threads.clone().acquire_owned().await.map_err(|_| busy())?;
        // The work keeps the permit, since it goes on even if its client leaves.
        Ok(blocking::run(move || (work(), thread).0).await)
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn past_the_waiting_room_a_login_is_turned_away_until_there_is_space() {
        let hashing = Hashing::new();
        let threads = hashing.threads.available_permits() as u32;
        let all_threads = hashing.threads.clone().try_acquire_many_owned(threads).unwrap();
        let mut waiting = Vec::from_iter((0..WAITING_MAX).map(|_| Box::pin(hashing.run(|| ()))));
        assert!(waiting.iter_mut().all(|login| login.now_or_never().is_none()));
        assert!(matches!(pin!(hashing.run(|| ())).now_or_never(), Some(Err(Failure::Unjudged(_)))));

        drop((waiting, all_threads));
        assert!(matches!(hashing.run(|| 7).await, Ok(7)));
    }
}
