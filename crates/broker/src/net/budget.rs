//! Bounds the memory that connections hold, however many there are.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use klamm_wire::messages::produce::ProduceRequest;
use klamm_wire::{ApiKey, Request};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::resources::Resources;

/// Clients with default settings send nothing larger.
const HUGE_FRAME_BYTES: usize = 4 << 20;

pub(crate) struct Budget {
    produce: FramePool,
    /// Apart, so that ordinary frames never queue behind ones that can each fill a pool.
    huge_frames: FramePool,
    other_requests: FramePool,
    /// Apart, so that no client holds up others before it has logged in.
    pub(super) logins: FramePool,
    pub(super) replies: ReplyPool,
    /// Apart, so that no consumer can slow replication.
    pub(super) follower_replies: ReplyPool,
}

impl Budget {
    pub(crate) fn new(resources: &Resources) -> Budget {
        Budget {
            produce: FramePool::new(resources.produce_bytes / 2),
            huge_frames: FramePool::new(resources.produce_bytes / 2),
            other_requests: FramePool::new(resources.request_bytes),
            logins: FramePool::new(resources.request_bytes / 4),
            replies: ReplyPool::new(resources.reply_bytes),
            follower_replies: ReplyPool::new(resources.reply_bytes),
        }
    }

    pub(super) fn pool_for(&self, api: ApiKey, size: usize) -> &FramePool {
        match api {
            _ if size > HUGE_FRAME_BYTES => &self.huge_frames,
            ProduceRequest::KEY => &self.produce,
            _ => &self.other_requests,
        }
    }
}

/// Memory for frames that are being received.
///
/// A frame takes memory as its bytes arrive, so a size that lies reserves little. Frames that are
/// all half received could then wait on each other for ever; to prevent that, one frame at a time
/// may overdraw the pool until it is whole.
pub(super) struct FramePool {
    bytes: Arc<Semaphore>,
    overdraft: Arc<Semaphore>,
    waiting: AtomicUsize,
}

/// The memory that one frame has taken. Dropping it gives that back.
#[derive(Default)]
pub(super) struct Grant {
    bytes: Option<OwnedSemaphorePermit>,
    overdraft: Option<OwnedSemaphorePermit>,
}

impl FramePool {
    fn new(bytes: usize) -> FramePool {
        FramePool {
            bytes: Arc::new(Semaphore::new(bytes.min(Semaphore::MAX_PERMITS))),
            overdraft: Arc::new(Semaphore::new(1)),
            waiting: AtomicUsize::new(0),
        }
    }

    /// Waits until `grant` covers `more_bytes` more than it did.
    pub(super) async fn extend(&self, grant: &mut Grant, more_bytes: u32) {
        if grant.overdraft.is_some() {
            return;
        }
        let _waiting = Counted::add(&self.waiting, 1);
        tokio::select! {
            biased;
            Ok(permit) = self.bytes.clone().acquire_many_owned(more_bytes) => match &mut grant.bytes {
                Some(held) => held.merge(permit),
                none => *none = Some(permit),
            },
            Ok(permit) = self.overdraft.clone().acquire_owned() => grant.overdraft = Some(permit),
        }
    }

    /// Whether some frame is waiting for memory.
    pub(super) fn is_short(&self) -> bool {
        self.waiting.load(Relaxed) > 0
    }
}

/// Memory held by replies that did not fit in their sockets.
///
/// A reply's size is not known until it exists, so this counts afterwards. Nothing ever waits for
/// it, which lets a client that reads its replies go on whatever the others do.
pub(super) struct ReplyPool {
    limit_bytes: usize,
    held_bytes: AtomicUsize,
}

impl ReplyPool {
    fn new(limit_bytes: usize) -> ReplyPool {
        ReplyPool { limit_bytes, held_bytes: AtomicUsize::new(0) }
    }

    /// Counts `bytes` until the result is dropped, unless the pool is spent.
    pub(super) fn hold(&self, bytes: usize) -> Option<Counted<'_>> {
        let is_spent = self.held_bytes.load(Relaxed) > self.limit_bytes;
        (!is_spent).then(|| Counted::add(&self.held_bytes, bytes))
    }

    /// Whether half is gone. Fetch replies then shrink, and clients that do not read are closed.
    pub(super) fn is_short(&self) -> bool {
        self.held_bytes.load(Relaxed) > self.limit_bytes / 2
    }
}

/// Adds to a counter until dropped, which a cancelled wait also does.
pub(super) struct Counted<'a>(&'a AtomicUsize, usize);

impl Counted<'_> {
    fn add(counter: &AtomicUsize, amount: usize) -> Counted<'_> {
        counter.fetch_add(amount, Relaxed);
        Counted(counter, amount)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Waker};

    use super::*;

    fn is_ready(future: std::pin::Pin<&mut impl Future>) -> bool {
        future.poll(&mut Context::from_waker(Waker::noop())).is_ready()
    }

    #[test]
    fn one_frame_may_overdraw_a_spent_pool_and_the_next_waits_for_it() {
        let pool = FramePool::new(100);
        let [mut first, mut second, mut third] = [(); 3].map(|()| Grant::default());
        assert!(is_ready(pin!(pool.extend(&mut first, 100))));
        assert!(is_ready(pin!(pool.extend(&mut second, 1000))));
        assert!(is_ready(pin!(pool.extend(&mut second, 1000))));
        assert!(!pool.is_short());

        let mut waiting = pin!(pool.extend(&mut third, 1));
        assert!(!is_ready(waiting.as_mut()));
        assert!(pool.is_short());
        drop(second);
        assert!(is_ready(waiting));
        assert!(!pool.is_short());
    }
}
