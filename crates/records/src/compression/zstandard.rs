//! Reads Zstandard frames with a context that each thread reuses.

use std::cell::Cell;
use std::io;

use zstd::zstd_safe::{DCtx, InBuffer, OutBuffer, ResetDirective, get_error_name};

use super::decompressor::{STEP_BYTES, Window, ends_early};

/// A context above this size serves a frame whose window is wider than 8 MiB.
const NARROW_CONTEXT_BYTES_MAX: usize = 9 << 20;

/// At levels 20 to 22 a producer declares a window of up to 128 MiB, however small its batch.
/// The library reserves that much, but uses only as much as it has decompressed. So a wide
/// window is allowed, and it is the output that is limited.
const WIDE_OUTPUT_BYTES_MAX: usize = 32 << 20;

thread_local! {
    static SPARE_CONTEXT: Cell<Option<DCtx<'static>>> = const { Cell::new(None) };
}

pub(super) struct Decoder<'a> {
    input: InBuffer<'a>,
    context: Option<DCtx<'static>>,
    between_frames: bool,
    size_so_far: usize,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(input: &'a [u8]) -> Decoder<'a> {
        Decoder {
            input: InBuffer::around(input),
            context: SPARE_CONTEXT.take(),
            between_frames: true,
            size_so_far: 0,
        }
    }

    /// Writes a block to the window's room and returns its size, or `None` at the end.
    pub(super) fn next_block(&mut self, window: &mut Window) -> io::Result<Option<usize>> {
        let spent = self.input.pos() == self.input.src.len();
        if spent && self.between_frames {
            return Ok(None);
        }
        let context = self.context.get_or_insert_with(DCtx::create);
        let mut output = OutBuffer::around(window.room(STEP_BYTES));
        let still_expected = context
            .decompress_stream(&mut output, &mut self.input)
            .map_err(|code| io::Error::other(get_error_name(code)))?;
        self.between_frames = still_expected == 0;

        let made = output.pos();
        if spent && made == 0 && !self.between_frames {
            return Err(ends_early());
        }
        self.size_so_far += made;
        if self.size_so_far > WIDE_OUTPUT_BYTES_MAX && context.sizeof() > NARROW_CONTEXT_BYTES_MAX {
            return Err(io::Error::other(
                "a batch of over 32 MiB needs a window of at most 8 MiB; use level 19 or lower",
            ));
        }
        Ok(Some(made))
    }
}

impl Drop for Decoder<'_> {
    fn drop(&mut self) {
        if let Some(mut context) = self.context.take()
            && context.sizeof() <= NARROW_CONTEXT_BYTES_MAX
            && context.reset(ResetDirective::SessionOnly).is_ok()
        {
            SPARE_CONTEXT.set(Some(context));
        }
    }
}
