//! Stands in for a task or a thread. It runs only when it was woken or its time has come, so a
//! core that forgets to wake it is caught.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Wake, Waker};

use klamm_wire::Monotonic;

pub(super) struct Task {
    bell: Arc<Bell>,
    pub(super) waker: Waker,
    pub(super) deadline: Option<Monotonic>,
}

struct Bell(AtomicBool);

impl Wake for Bell {
    fn wake(self: Arc<Bell>) {
        self.0.store(true, Relaxed);
    }
}

impl Task {
    /// One that is woken.
    pub(super) fn new() -> Task {
        let bell = Arc::new(Bell(AtomicBool::new(true)));
        Task { waker: bell.clone().into(), bell, deadline: None }
    }

    pub(super) fn wake(&self) {
        self.bell.0.store(true, Relaxed);
    }

    fn take_wake(&self) -> bool {
        let is_woken = self.bell.0.load(Relaxed);
        self.bell.0.store(false, Relaxed);
        is_woken
    }

    /// Whether it should run now.
    pub(super) fn take_turn(&mut self, now: Monotonic) -> bool {
        self.take_wake() | self.deadline.take_if(|deadline| *deadline <= now).is_some()
    }

    /// As [`Task::take_turn`], for a thread that once woken runs only at the time that `when` gives.
    pub(super) fn take_late_turn(
        &mut self,
        now: Monotonic,
        when: impl FnOnce() -> Monotonic,
    ) -> bool {
        if self.take_wake() {
            self.deadline = self.deadline.into_iter().chain([when()]).min();
        }
        self.deadline.take_if(|deadline| *deadline <= now).is_some()
    }

    /// When it next wants to run.
    pub(super) fn due(&self) -> Option<Monotonic> {
        if self.bell.0.load(Relaxed) { Some(Monotonic::default()) } else { self.deadline }
    }
}
