//! Takes work that would stall a network thread elsewhere.

use std::future::pending;
use std::panic::resume_unwind;

/// Runs `work` on a thread that may wait on the disk or burn CPU. A panic there continues here.
pub(crate) async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(outcome) => outcome,
        Err(Ok(panic)) => resume_unwind(panic),
        // The runtime is stopping, and is about to drop the caller too.
        Err(Err(_)) => pending().await,
    }
}
