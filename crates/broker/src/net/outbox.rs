//! Sends a connection's replies: memory in vectored writes, files with `sendfile`.

use std::io::{self, IoSlice};
use std::os::fd::AsFd;
use std::time::Duration;

use klamm_wire::{FileRange, Output, Piece};
use smallvec::SmallVec;
use tokio::io::Interest;
use tokio::net::TcpStream;

use super::PATIENCE_UNDER_PRESSURE;
use super::budget::{Counted, ReplyPool};
use super::closed::Closed;
use crate::platform;

/// The buffer that a connection keeps between replies.
const KEPT_BYTES: usize = 4 << 10;
/// Linux and macOS take this many slices in one write.
const SLICES_MAX: usize = 1024;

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
    pub(super) async fn flush(&mut self, stream: &TcpStream) -> Result<(), Closed> {
        if self.output.is_empty() {
            return Ok(());
        }
        let has_files = self.output.pieces().any(|piece| matches!(piece, Piece::File(_)));
        if has_files {
            platform::set_cork(stream.as_fd(), true)?;
        }
        Sending { outbox: self, stream, held: None }.send_all().await?;
        if has_files {
            platform::set_cork(stream.as_fd(), false)?;
        }
        self.output.clear(KEPT_BYTES);
        Ok(())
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
                self.wait_for_room().await?;
                Ok(0)
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn wait_for_room(&mut self) -> Result<(), Closed> {
        let Outbox { output, pool, idle_timeout } = self.outbox;
        if self.held.is_none() {
            self.held = Some(pool.hold(output.memory_bytes()).ok_or(Closed::HoldingMemory)?);
        }
        let mut waited = Duration::ZERO;
        while waited < *idle_timeout {
            match tokio::time::timeout(PATIENCE_UNDER_PRESSURE, self.stream.writable()).await {
                Ok(writable) => return Ok(writable?),
                Err(_) if pool.is_short() => return Err(Closed::HoldingMemory),
                Err(_) => waited += PATIENCE_UNDER_PRESSURE,
            }
        }
        Err(Closed::Idle)
    }
}
