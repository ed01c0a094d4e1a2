//! Sends a connection's replies: memory in vectored writes, files with `sendfile`. Under TLS both
//! are gathered, encrypted and written a step at a time.

use std::cell::RefCell;
use std::io::{self, IoSlice};
use std::iter::Peekable;
use std::os::fd::AsFd;
use std::time::Duration;

use klamm_wire::{FileRange, Output, Piece};
use smallvec::SmallVec;
use tokio::io::Interest;
use tokio::net::TcpStream;

use super::budget::{Counted, ReplyPool};
use super::closed::Closed;
use super::{PATIENCE_UNDER_PRESSURE, Stream};
use crate::platform;

/// The buffer that a connection keeps between replies.
const KEPT_BYTES: usize = 4 << 10;
/// Linux and macOS take this many slices in one write.
const SLICES_MAX: usize = 1024;
/// How much of a reply is encrypted at a time, and so the most that a full socket leaves waiting.
const STEP_BYTES: usize = 128 << 10;
/// After this many steps, the thread's other connections have a turn.
const STEPS_PER_TURN: usize = 8;

thread_local! {
    static PLAINTEXT: RefCell<Box<[u8]>> = RefCell::new(vec![0; STEP_BYTES].into());
}

pub(super) struct Outbox<'a> {
    /// Encoded replies, in the order of their requests.
    pub(super) output: Output,
    pub(super) pool: &'a ReplyPool,
    idle_timeout: Duration,
}

impl<'a> Outbox<'a> {
    pub(super) fn new(pool: &'a ReplyPool, idle_timeout: Duration) -> Outbox<'a> {
        Outbox { output: Output::default(), pool, idle_timeout }
    }

    /// Sends everything. Cancelling it leaves a reply half sent, so the connection must then close.
    pub(super) async fn flush(&mut self, stream: &mut Stream) -> Result<(), Closed> {
        if self.output.is_empty() {
            return Ok(());
        }
        match stream {
            Stream::Plain(socket) => self.send_plain(socket).await?,
            Stream::Tls(stream) => self.send_encrypted(stream).await?,
        }
        self.output.clear(KEPT_BYTES);
        Ok(())
    }

    async fn send_plain(&self, stream: &TcpStream) -> Result<(), Closed> {
        let has_files = self.output.pieces().any(|piece| matches!(piece, Piece::File(_)));
        if has_files {
            platform::set_cork(stream.as_fd(), true)?;
        }
        Sending { outbox: self, stream, held: None }.send_all().await?;
        if has_files {
            platform::set_cork(stream.as_fd(), false)?;
        }
        Ok(())
    }

    /// Files are read here as `sendfile` would read them: a fetch has had cold ones read ahead.
    async fn send_encrypted(&self, stream: &mut klamm_tls::Stream) -> Result<(), Closed> {
        let mut unsent = Unsent { pieces: self.output.pieces().peekable(), skip: 0 };
        let mut held = None;
        for step in 1..=self.output.len().div_ceil(STEP_BYTES) {
            if step % STEPS_PER_TURN == 0 {
                tokio::task::yield_now().await;
            }
            PLAINTEXT.with_borrow_mut(|buffer| {
                let count = unsent.take(buffer)?;
                stream.encrypt(&buffer[..count]).map_err(Closed::Socket)
            })?;
            while let Err(error) = stream.try_send() {
                if error.kind() != io::ErrorKind::WouldBlock {
                    return Err(error.into());
                }
                let encrypted_bytes = self.output.len().min(STEP_BYTES);
                self.wait_for_room(stream.socket(), &mut held, encrypted_bytes).await?;
            }
        }
        Ok(())
    }

    /// `held` comes to count the reply's memory, and `more_bytes`.
    async fn wait_for_room(
        &self,
        socket: &TcpStream,
        held: &mut Option<Counted<'a>>,
        more_bytes: usize,
    ) -> Result<(), Closed> {
        if held.is_none() {
            let bytes = self.output.memory_bytes() + more_bytes;
            *held = Some(self.pool.hold(bytes).ok_or(Closed::HoldingMemory)?);
        }
        let mut waited = Duration::ZERO;
        while waited < self.idle_timeout {
            match tokio::time::timeout(PATIENCE_UNDER_PRESSURE, socket.writable()).await {
                Ok(writable) => return Ok(writable?),
                Err(_) if self.pool.is_short() => return Err(Closed::HoldingMemory),
                Err(_) => waited += PATIENCE_UNDER_PRESSURE,
            }
        }
        Err(Closed::Idle)
    }
}

/// What is left of the replies, from `skip` bytes into the first piece.
struct Unsent<I: Iterator> {
    pieces: Peekable<I>,
    skip: usize,
}

impl<'a, I: Iterator<Item = Piece<'a>>> Unsent<I> {
    /// Fills `buffer`, or as much of it as is left, and gives the count.
    fn take(&mut self, buffer: &mut [u8]) -> Result<usize, Closed> {
        let mut filled = 0;
        while filled < buffer.len()
            && let Some(piece) = self.pieces.peek()
        {
            let size = match piece {
                Piece::Memory(bytes) => bytes.len(),
                Piece::File(range) => range.size(),
            };
            let count = (size - self.skip).min(buffer.len() - filled);
            let into = &mut buffer[filled..filled + count];
            match piece {
                Piece::Memory(bytes) => into.copy_from_slice(&bytes[self.skip..][..count]),
                Piece::File(range) => {
                    let read = range.read_at(self.skip, into);
                    if range.is_void() {
                        return Err(Closed::ReplyVoided);
                    }
                    read?;
                }
            }
            (filled, self.skip) = (filled + count, self.skip + count);
            if self.skip == size {
                self.pieces.next();
                self.skip = 0;
            }
        }
        Ok(filled)
    }
}

struct Sending<'a> {
    outbox: &'a Outbox<'a>,
    stream: &'a TcpStream,
    /// Set once the socket has been full, since only then does the reply outlast its turn.
    held: Option<Counted<'a>>,
}

impl Sending<'_> {
    async fn send_all(mut self) -> Result<(), Closed> {
        let mut slices = SmallVec::<[IoSlice<'_>; 4]>::new();
        for piece in self.outbox.output.pieces() {
            match piece {
                Piece::Memory(bytes) => slices.push(IoSlice::new(bytes)),
                Piece::File(range) => {
                    self.send_memory(&mut slices).await?;
                    slices.clear();
                    self.send_file(range).await?;
                }
            }
        }
        self.send_memory(&mut slices).await
    }

    async fn send_memory(&mut self, mut slices: &mut [IoSlice<'_>]) -> Result<(), Closed> {
        while !slices.is_empty() {
            let written = match &*slices {
                [only] => self.stream.try_write(only),
                many => self.stream.try_write_vectored(&many[..many.len().min(SLICES_MAX)]),
            };
            IoSlice::advance_slices(&mut slices, self.settle(written).await?);
        }
        Ok(())
    }

    async fn send_file(&mut self, range: &dyn FileRange) -> Result<(), Closed> {
        let mut sent = 0;
        while sent < range.size() {
            let send = || platform::send_file(self.stream.as_fd(), range, sent);
            let written = self.stream.try_io(Interest::WRITABLE, send);
            // Checked afterwards, since the bytes were sound only if no truncation came before.
            if range.is_void() {
                return Err(Closed::ReplyVoided);
            }
            sent += self.settle(written).await?;
        }
        Ok(())
    }

    /// Gives the number of bytes written; if the socket was full, gives 0 once it has room again.
    async fn settle(&mut self, written: io::Result<usize>) -> Result<usize, Closed> {
        match written {
            Ok(0) => Err(io::Error::from(io::ErrorKind::WriteZero).into()),
            Ok(count) => Ok(count),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.outbox.wait_for_room(self.stream, &mut self.held, 0).await?;
                Ok(0)
            }
            Err(error) => Err(error.into()),
        }
    }
}
