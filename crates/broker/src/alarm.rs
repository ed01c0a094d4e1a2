//! A timer for deadlines that are set often and seldom reached.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use klamm_wire::Monotonic;
use tokio::time::{Instant, Sleep, sleep_until};

use crate::clock;

/// Arming a tokio timer can cost a system call and a wake-up. This one stays armed for the earliest
/// deadline it was given, and moves to a later one only when that has passed.
#[derive(Default)]
pub(crate) struct Alarm(Option<Pin<Box<Sleep>>>);

impl Alarm {
    pub(crate) fn poll_until(&mut self, deadline: Monotonic, cx: &mut Context<'_>) -> Poll<()> {
        let deadline = Instant::from_std(clock::instant(deadline));
        let sleep = self.0.get_or_insert_with(|| Box::pin(sleep_until(deadline)));
        if sleep.deadline() < deadline {
            ready!(sleep.as_mut().poll(cx));
        }
        if sleep.deadline() != deadline {
            sleep.as_mut().reset(deadline);
        }
        sleep.as_mut().poll(cx)
    }

    pub(crate) async fn until(&mut self, deadline: Monotonic) {
        poll_fn(|cx| self.poll_until(deadline, cx)).await;
    }
}
