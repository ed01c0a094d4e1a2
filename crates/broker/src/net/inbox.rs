//! Cuts a connection's bytes into frames.
//!
//! An idle connection has no buffer. Small frames are read through the stack and copied once, to
//! an allocation of their own size. A large frame is read in place, into memory from the budget.

use std::future::poll_fn;
use std::io;
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use klamm_wire::frame::SIZE_BYTES;
use klamm_wire::{ApiKey, Monotonic};
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};

use super::budget::{Budget, FramePool, Grant};
use super::closed::Closed;
use super::{Limits, PATIENCE_UNDER_PRESSURE, Stream};
use crate::alarm::Alarm;
use crate::clock;

/// Frames up to this size need nothing from the budget, so they are served whatever others hold.
/// A connection holds at most twice this much that the budget does not count.
const SMALL_FRAME_BYTES: usize = 8 << 10;
/// The memory that a large frame gets on its word alone. Most fit in it, and never move.
const FIRST_STEP_BYTES: usize = 256 << 10;
/// How many times over a full buffer grows. Twice gets a default-sized batch in.
const GROWTH: usize = 3;
/// Room beyond a large frame. If a read leaves it empty the socket is drained, which saves asking
/// again; if a read fills it, it tells the size and API of the next frame.
const LOOKAHEAD_BYTES: usize = SIZE_BYTES + size_of::<ApiKey>();

/// A request without its size.
pub(super) struct Frame {
    pub(super) bytes: Bytes,
    pub(super) grant: Grant,
}

pub(super) struct Inbox<'a> {
    budget: &'a Budget,
    limits: Limits,
    /// The largest frame while the client has yet to log in.
    pub(super) login_bytes_max: Option<usize>,
    /// Starts at a frame's size. Empty while `large` is set.
    unread: Bytes,
    large: Option<LargeFrame<'a>>,
    /// When the client last sent something, or was last kept waiting by the broker.
    active_at: Monotonic,
    alarm: Alarm,
}

struct LargeFrame<'a> {
    size: usize,
    buffer: Vec<u8>,
    pool: &'a FramePool,
    grant: Grant,
    granted_at: Monotonic,
}

impl<'a> Inbox<'a> {
    pub(super) fn new(budget: &'a Budget, limits: Limits) -> Inbox<'a> {
        let (active_at, alarm) = (clock::monotonic(), Alarm::default());
        Inbox {
            budget,
            limits,
            login_bytes_max: None,
            unread: Bytes::new(),
            large: None,
            active_at,
            alarm,
        }
    }

    /// How many bytes have arrived and not been taken as frames.
    pub(super) fn received(&self) -> usize {
        self.large.as_ref().map_or(self.unread.len(), |large| SIZE_BYTES + large.buffer.len())
    }

    /// Restarts the timeouts, after the client has had to wait for a reply.
    pub(super) fn note_activity(&mut self) {
        self.active_at = clock::monotonic();
    }

    /// When bytes last came or the broker was last done with something, which is when it turned to
    /// the next request.
    pub(super) fn active_at(&self) -> Monotonic {
        self.active_at
    }

    /// Takes the next frame, if all of it has arrived.
    pub(super) fn next_frame(&mut self) -> Result<Option<Frame>, Closed> {
        if let Some(mut large) = self.large.take_if(|large| large.buffer.len() >= large.size) {
            self.unread = Bytes::copy_from_slice(&large.buffer[large.size..]);
            large.buffer.truncate(large.size);
            return Ok(Some(Frame { bytes: large.buffer.into(), grant: large.grant }));
        }
        let Some((size, body)) = self.unread.split_first_chunk() else { return Ok(None) };
        let (size, limit) = (i32::from_be_bytes(*size), self.limits.frame_bytes_max);
        let within_limit = usize::try_from(size).ok().filter(|size| *size <= limit);
        let size = within_limit.ok_or(Closed::FrameSize { size, limit })?;
        if let Some(limit) = self.login_bytes_max.filter(|&limit| size > limit) {
            return Err(Closed::LoginFrameSize { size, limit });
        }

        if body.len() >= size {
            self.unread.advance(SIZE_BYTES);
            let bytes = self.unread.split_to(size);
            return Ok(Some(Frame { bytes, grant: Grant::default() }));
        }
        if size > SMALL_FRAME_BYTES
            && let Some(api) = body.first_chunk()
        {
            let pool = match self.login_bytes_max {
                Some(_) => &self.budget.logins,
                None => self.budget.pool_for(ApiKey(i16::from_be_bytes(*api)), size),
            };
            let (buffer, grant) = (body.to_vec(), Grant::default());
            self.large = Some(LargeFrame { size, buffer, pool, grant, granted_at: self.active_at });
            self.unread = Bytes::new();
        }
        Ok(None)
    }

    /// Waits for more bytes, after `next_frame` has found none. Cancelling it loses nothing.
    pub(super) async fn fill(
        &mut self,
        stream: &mut (impl AsyncRead + Unpin),
    ) -> Result<(), Closed> {
        if let Some(large) = &mut self.large
            && large.buffer.len() == large.buffer.capacity()
        {
            large.grow().await;
            self.active_at = large.granted_at;
        }
        let mut check_at = self.next_check(self.active_at);
        let count = loop {
            let read = async {
                match &mut self.large {
                    Some(large) => stream.read_buf(&mut large.buffer).await,
                    None => poll_fn(|cx| read_small(stream, &mut self.unread, cx)).await,
                }
            };
            tokio::select! {
                biased;
                count = read => break count?,
                () = self.alarm.until(check_at) => {}
            }
            let now = clock::monotonic();
            self.check_timeouts(now)?;
            check_at = self.next_check(now);
        };
        self.note_activity();
        match (count, self.received()) {
            (0, 0) => Err(Closed::Left),
            (0, received) => Err(Closed::Truncated { received }),
            _ => self.check_pace(),
        }
    }

    /// Takes what a socket holds that has woken nobody, and says whether there was anything. The end
    /// of the stream, and the rest of a large frame, are left to [`Inbox::fill`].
    pub(super) fn fill_unannounced(&mut self, stream: &mut Stream) -> Result<bool, Closed> {
        if self.large.is_some() {
            return Ok(false);
        }
        let mut space = [MaybeUninit::uninit(); SMALL_FRAME_BYTES];
        let has_arrived = stream.read_unannounced(&mut space, |arrived| {
            if !arrived.is_empty() {
                self.unread = [&self.unread, arrived].concat().into();
                self.note_activity();
            }
            !arrived.is_empty()
        });
        Ok(has_arrived?)
    }

    fn next_check(&self, now: Monotonic) -> Monotonic {
        let stalled_at = self.active_at + self.limits.read_timeout;
        match self.received() {
            0 => self.active_at + self.limits.idle_timeout,
            _ if self.large.is_some() => stalled_at.min(now + PATIENCE_UNDER_PRESSURE),
            _ => stalled_at,
        }
    }

    fn check_timeouts(&self, now: Monotonic) -> Result<(), Closed> {
        let waited = now.since(self.active_at);
        match (self.received(), &self.large) {
            (0, _) => Err(Closed::Idle),
            (received, _) if waited >= self.limits.read_timeout => {
                Err(Closed::FrameStalled { received, waited })
            }
            (_, Some(large)) if large.pool.is_short() => Err(Closed::HoldingMemory),
            _ => Ok(()),
        }
    }

    /// A frame that drips in never stalls, but may no more keep memory from others than one that does.
    fn check_pace(&self) -> Result<(), Closed> {
        let is_too_slow = |large: &LargeFrame<'_>| {
            large.buffer.len() < large.size
                && self.active_at.since(large.granted_at) > self.limits.read_timeout
                && large.pool.is_short()
        };
        if self.large.as_ref().is_some_and(is_too_slow) {
            Err(Closed::HoldingMemory)
        } else {
            Ok(())
        }
    }
}

impl LargeFrame<'_> {
    /// Enlarges the buffer in proportion to the bytes that have really arrived.
    async fn grow(&mut self) {
        let held = self.buffer.len();
        let more = (GROWTH * held).max(FIRST_STEP_BYTES).min(self.size) - held;
        self.pool.extend(&mut self.grant, more as u32).await;
        self.buffer.reserve_exact(more + LOOKAHEAD_BYTES);
        self.granted_at = clock::monotonic();
    }
}

fn read_small(
    stream: &mut (impl AsyncRead + Unpin),
    unread: &mut Bytes,
    cx: &mut Context<'_>,
) -> Poll<io::Result<usize>> {
    let mut space = [MaybeUninit::uninit(); SMALL_FRAME_BYTES];
    let mut space = ReadBuf::uninit(&mut space);
    ready!(Pin::new(stream).poll_read(cx, &mut space))?;
    *unread = [unread, space.filled()].concat().into();
    Poll::Ready(Ok(space.filled().len()))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::io::AsyncWriteExt;

    use super::*;
    use crate::resources::Resources;

    const LIMITS: Limits = Limits {
        frame_bytes_max: 4 << 20,
        read_timeout: Duration::from_secs(600),
        idle_timeout: Duration::from_secs(600),
    };

    async fn frames_in(bytes: Vec<u8>, bytes_per_read: usize) -> (Vec<Bytes>, Closed) {
        let (mut client, mut server) = tokio::io::duplex(bytes_per_read);
        tokio::spawn(async move { client.write_all(&bytes).await });
        let budget = Budget::new(&Resources::of_this_process(Some(100_000)));
        let mut inbox = Inbox::new(&budget, LIMITS);
        let mut frames = Vec::new();
        loop {
            let step = match inbox.next_frame() {
                Ok(Some(frame)) => {
                    frames.push(frame.bytes);
                    Ok(())
                }
                Ok(None) => inbox.fill(&mut server).await,
                Err(closed) => Err(closed),
            };
            if let Err(closed) = step {
                return (frames, closed);
            }
        }
    }

    fn framed(body: &[u8]) -> Vec<u8> {
        [&(body.len() as i32).to_be_bytes(), body].concat()
    }

    #[tokio::test]
    async fn frames_come_out_whole_however_the_bytes_arrive() {
        let small = SMALL_FRAME_BYTES;
        let sizes = [0, 1, 300, small, small + 1, 0, 3 * small, 1, 2, FIRST_STEP_BYTES + 1, 40];
        let body = |size| (0..size).map(|index| (index % 251) as u8 & 0xfe).collect::<Vec<_>>();
        let bodies = sizes.map(body);
        for bytes_per_read in [61, 4096, small + 3, 8 << 20] {
            let bytes = bodies.iter().flat_map(|body| framed(body)).collect();
            let (frames, closed) = frames_in(bytes, bytes_per_read).await;
            assert!(frames == bodies, "with {bytes_per_read} bytes a read");
            assert!(matches!(closed, Closed::Left), "{closed}");
        }
    }

    #[tokio::test]
    async fn a_size_outside_the_limit_is_refused_before_its_frame_arrives() {
        for size in [-1, (4 << 20) + 1] {
            let (_, closed) = frames_in(i32::to_be_bytes(size).to_vec(), 64).await;
            assert!(matches!(closed, Closed::FrameSize { size: told, .. } if told == size));
        }
    }

    #[tokio::test]
    async fn leaving_in_the_middle_of_a_frame_is_not_routine() {
        let (_, closed) = frames_in(framed(&[0; 20_000])[..9000].to_vec(), 64).await;
        assert!(matches!(closed, Closed::Truncated { received: 9000 }), "{closed}");
    }
}
