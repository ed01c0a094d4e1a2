//! What the two passes of a round share: their segments, their pace, and the ways to end early.

use std::mem;
use std::ops::ControlFlow;
use std::sync::Arc;

use klamm_wire::{Now, Offset};

use super::Compacted;
use super::aborts::Aborts;
use crate::config::LogConfig;
use crate::dir::OpenFile;
use crate::disk::Window;
use crate::error::Fault;
use crate::log::{Log, State};
use crate::segment::Segment;

/// A sealed segment, as it was when the round began.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub base: Offset,
    /// The next segment's base.
    pub end: Offset,
    pub size: u64,
    /// Whether the first pass found a marker in it.
    pub has_markers: bool,
}

impl Source {
    pub(super) fn of(segment: &Segment, end: Offset) -> Source {
        Source { base: segment.base(), end, size: segment.extent.size, has_markers: false }
    }
}

pub(super) enum Interrupted {
    /// By the caller, or because the log changed under the round.
    Stopped,
    Failed(Fault),
}

impl<E: Into<Fault>> From<E> for Interrupted {
    fn from(fault: E) -> Interrupted {
        Interrupted::Failed(fault.into())
    }
}

pub(super) struct Round<'a> {
    pub log: &'a Log,
    pub generation: u32,
    pub config: Arc<LogConfig>,
    pub now: Now,
    pub aborts: Aborts<'a>,
    /// Joining segments takes more free space, so it is left out after a failure.
    pub may_join: bool,
    pub done: Compacted,
    pace: &'a mut dyn FnMut(usize) -> ControlFlow<()>,
    unpaced_bytes: usize,
}

impl<'a> Round<'a> {
    pub(super) fn begin(
        log: &'a Log,
        state: &State,
        now: Now,
        pace: &'a mut dyn FnMut(usize) -> ControlFlow<()>,
    ) -> Round<'a> {
        Round {
            log,
            generation: state.generation,
            config: state.config.clone(),
            now,
            aborts: Aborts::of(log),
            may_join: state.cleaning.setback.is_none(),
            done: Compacted { cleaned_to: state.cleaning.cleaned.to, ..Compacted::default() },
            pace,
            unpaced_bytes: 0,
        }
    }

    /// Where `group` is among the log's segments, unless the log or its policy has changed under
    /// the round.
    pub(super) fn find(&self, group: &[Source]) -> Result<usize, Interrupted> {
        let state = self.log.open_state()?;
        let index = state.index_of(group[0].base);
        let is_there = |(at, source): (usize, &Source)| {
            state.segments.get(index + at).is_some_and(|segment| segment.base() == source.base)
        };
        let is_intact = state.generation == self.generation
            && state.config.compact
            && group.iter().enumerate().all(is_there);
        if is_intact { Ok(index) } else { Err(Interrupted::Stopped) }
    }

    pub(super) fn open(&self, source: &Source) -> Result<Arc<OpenFile>, Interrupted> {
        let _files = self.log.0.files.read();
        self.find(std::slice::from_ref(source))?;
        Ok(self.log.open_segment(source.base)?)
    }

    /// Accounts for bytes that were read or written.
    pub(super) fn pace(&mut self, bytes: usize) -> Result<(), Interrupted> {
        self.unpaced_bytes += bytes;
        if self.unpaced_bytes >= Window::BULK { self.settle_pace() } else { Ok(()) }
    }

    pub(super) fn settle_pace(&mut self) -> Result<(), Interrupted> {
        match (self.pace)(mem::take(&mut self.unpaced_bytes)) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Interrupted::Stopped),
        }
    }
}
