//! Pauses between attempts, up to a deadline.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use crate::Error;

const PAUSE_MIN: Duration = Duration::from_millis(20);
const PAUSE_MAX: Duration = Duration::from_secs(1);
/// Failures that pass sooner than this, as an election does, are not worth anyone's attention.
const REPORT_AFTER: Duration = Duration::from_secs(3);

/// One run of failures. Its clock starts at the first.
#[derive(Debug)]
pub(crate) struct Retry {
    timeout: Duration,
    since: Option<Instant>,
    pause: Duration,
    setbacks: watch::Sender<Option<Error>>,
}

impl Retry {
    pub(crate) fn new(timeout: Duration, setbacks: watch::Sender<Option<Error>>) -> Retry {
        Retry { timeout, since: None, pause: PAUSE_MIN, setbacks }
    }

    /// Makes the first attempt count against the timeout too.
    pub(crate) fn starting_now(self) -> Retry {
        Retry { since: Some(Instant::now()), ..self }
    }

    /// How long to pause before the next attempt, or `error` itself if there is to be none.
    pub(crate) fn failed(&mut self, error: Error) -> Result<Duration, Error> {
        let failing_for = self.since.get_or_insert_with(Instant::now).elapsed();
        if !error.is_retriable() || failing_for >= self.timeout {
            return Err(error);
        }
        if failing_for >= REPORT_AFTER {
            self.setbacks.send_replace(Some(error));
        }
        // The jitter keeps clients that failed together from coming back together.
        let pause = self.pause.mul_f64(0.75 + fastrand::f64() / 2.0);
        self.pause = PAUSE_MAX.min(self.pause * 2);
        Ok(pause.min(self.timeout - failing_for))
    }

    /// Ends the run: the next failure is a first one.
    pub(crate) fn succeeded(&mut self) {
        (self.since, self.pause) = (None, PAUSE_MIN);
    }

    /// Repeats `attempt` until it succeeds or fails for good.
    pub(crate) async fn run<T, F>(mut self, attempt: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        loop {
            match attempt().await {
                Ok(value) => return Ok(value),
                Err(error) => tokio::time::sleep(self.failed(error)?).await,
            }
        }
    }
}
